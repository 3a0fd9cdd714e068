"""Times AUTOTUNE beside the best of a grid of fixed settings, and prints a table.

A short pass over the grid finds the best. That and AUTOTUNE then take turns, each measured after
two seconds from its start.
"""

import argparse
import itertools
import os
import statistics
import time
from collections.abc import Iterator

import numpy as np

import headrace as hr
from loaders import headrace
from workloads import BATCH_SIZES, CORES

STEPS = {"latency": 0.004, "bursts": 0.004, "producers": 0.002, "big": 0.05}
DEPTHS = {"big": (1, 2, 4), "photos": (1, 2, 8)}
CALLS = {"latency": (4, 16, 64), "producers": (1, 2)}
CALLS |= dict.fromkeys(("map", "photos"), (1, CORES, 4 * CORES))


def remote_read(_: np.int64) -> np.ndarray:
    time.sleep(0.04)
    return np.zeros(1024, np.float32)


def source(name: str) -> Iterator[np.ndarray]:
    rng = np.random.default_rng()
    for count in itertools.count(1):
        if name == "bursts":
            time.sleep(0.0005 if count % 50 else 0.1)
            yield np.zeros(1024, np.float32)
        elif name == "producers":
            yield rng.standard_normal((128, 1024)).astype(np.float32)
        else:
            yield np.ones((4096, 4096), np.float32)


def pipeline(name: str, calls: int, depth: int) -> hr.Dataset:
    if name in BATCH_SIZES:
        return headrace(name, False, calls, depth)
    dataset = generated = hr.Dataset.from_generator(source, args=[name])
    if name == "latency":
        dataset = hr.Dataset.range(2**62).map(remote_read, calls)
    elif name == "producers":
        dataset = hr.Dataset.range(2).interleave(lambda _: generated, 2, num_parallel_calls=calls)
    return dataset.prefetch(depth)


def loop(batches: hr.Iterator, step: float, seconds: float) -> tuple[float, float]:
    """The steps in a second, and the share of the time that was spent in `next`."""
    steps, waited = 0, 0.0
    start = now = time.perf_counter()
    while now - start < seconds:
        next(batches)
        waited += time.perf_counter() - now
        steps += 1
        if step:
            time.sleep(step)
        now = time.perf_counter()
    return steps / (now - start), waited / (now - start)


def measure(
    name: str, settings: tuple[int, int], before: float, seconds: float
) -> tuple[float, float]:
    with pipeline(name, *settings).iterator() as batches:
        loop(batches, STEPS.get(name, 0), before)
        return loop(batches, STEPS.get(name, 0), seconds)


def row(name: str, turns: int) -> str:
    grid = itertools.product(CALLS.get(name, (1,)), DEPTHS.get(name, (2, 8, 32, 128)))
    start = 2 if name == "photos" else 0.4  # Its large batches take long to get their memory.
    best = max(grid, key=lambda settings: measure(name, settings, start, 0.8)[0])
    pairs = [
        [measure(name, settings, 2, 2) for settings in (best, (hr.AUTOTUNE, hr.AUTOTUNE))]
        for _ in range(turns)
    ]
    share = statistics.median(tuned[0] / fixed[0] for fixed, tuned in pairs)
    waits = [statistics.median(pair[side][1] for pair in pairs) for side in (0, 1)]
    waiting = " | ".join(f"{wait:.1%}" if name in STEPS else "" for wait in waits)
    calls = best[0] if name in CALLS else ""
    return f"| {name} | {calls} | {best[1]} | {share:.0%} | {waiting} |"


def main() -> None:
    names = [*STEPS, "slices", "multimodal", "map", "generator", "photos"]
    if "HEADRACE_PHOTOS" not in os.environ:
        names.remove("photos")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=names, default=names)
    parser.add_argument("--turns", type=int, default=3)
    args = parser.parse_args()
    print(
        "| Workload | Best calls | Best depth | AUTOTUNE's speed | Wait, fixed | Wait, AUTOTUNE |"
    )
    print("| --- " * 6 + "|")
    for name in args.workloads:
        print(row(name, args.turns), flush=True)


if __name__ == "__main__":
    main()
