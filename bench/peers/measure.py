"""Times one workload on one loader, and prints the result as JSON."""

import argparse
import json
import time
from collections.abc import Iterator
from typing import Any

from loaders import LOADERS
from readers import READERS
from workloads import BATCH_SIZES, peak_mib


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

    if args.workload in READERS:
        batches = iter(READERS[args.workload][args.loader]())
    else:
        batches = iter(LOADERS[args.loader](args.workload, args.gpu))
    next(batches)
    rate(batches, args.seconds / 3, args.gpu)  # Time to warm up and tune.
    elements = rate(batches, args.seconds, args.gpu) * BATCH_SIZES[args.workload]
    print(json.dumps({"rate": elements, "mib": peak_mib()}))


if __name__ == "__main__":
    main()
