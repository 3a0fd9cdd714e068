"""Times one workload on one loader, and prints the result as JSON."""

import argparse
import json
import time
from collections.abc import Iterator
from typing import Any

from loaders import LOADERS
from readers import READERS
from speech import SPEECH
from torch_jobs import JOBS
from workloads import BATCH_SIZES, peak_mib

OWN_PEERS = READERS | JOBS | SPEECH  # The workloads that each have loaders of their own.


def rate(batches: Iterator[Any], seconds: float, gpu: bool) -> float:
    start = time.perf_counter()
    for count, _ in enumerate(batches, 1):  # noqa: B007
        if time.perf_counter() - start >= seconds:
            break
    if gpu:
        import torch

        torch.cuda.synchronize()
    return count / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("loader")
    parser.add_argument("workload", choices=BATCH_SIZES)
    parser.add_argument("seconds", type=float)
    parser.add_argument("--gpu", action="store_true")
    args = parser.parse_args()

    if args.workload in OWN_PEERS:
        source = OWN_PEERS[args.workload][args.loader]()
    else:
        source = LOADERS[args.loader](args.workload, args.gpu)
    start = time.perf_counter()
    batches = iter(source)
    next(batches)
    first = time.perf_counter() - start
    rate(batches, args.seconds / 3, args.gpu)  # Time to warm up and tune.
    elements = rate(batches, args.seconds, args.gpu) * BATCH_SIZES[args.workload]
    print(json.dumps({"rate": elements, "mib": peak_mib(), "first": first}))


if __name__ == "__main__":
    main()
