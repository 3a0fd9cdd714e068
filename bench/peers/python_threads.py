"""Times a pure-Python map on one thread and on two, beside plain threads and plain processes.

It is meant for free-threaded Python. With a GIL, the threads take turns. Run `python -m compileall`
on this folder first: without cached bytecode, threads contend for the workload's constants.
"""

import functools
import multiprocessing
import statistics
import time
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor

import headrace as hr
from workloads import pure_python

ELEMENTS = 2000
TURNS = 9


def work_on_many(count: int) -> int:
    return sum(map(pure_python, range(count)))


def in_a_pipeline(threads: int) -> None:
    for _ in hr.Dataset.range(ELEMENTS).map(pure_python, threads).batch(64).prefetch():
        pass


def speed_up(run: Callable[[int], object]) -> float:
    seconds = []
    for count in 1, 2:
        start = time.perf_counter()
        run(count)
        seconds.append(time.perf_counter() - start)
    return seconds[0] / seconds[1]


def in_a_pool(pool: Executor, count: int) -> None:
    list(pool.map(work_on_many, [ELEMENTS // count] * count))


def main() -> None:
    spawn = multiprocessing.get_context("spawn")
    with ThreadPoolExecutor(2) as threads, ProcessPoolExecutor(2, spawn) as processes:
        in_a_pool(processes, 2)
        ways = {
            "Headrace's threads": in_a_pipeline,
            "plain threads": functools.partial(in_a_pool, threads),
            "plain processes": functools.partial(in_a_pool, processes),
        }
        turns = [[speed_up(run) for run in ways.values()] for _ in range(TURNS)]
    for name, ratios in zip(ways, zip(*turns, strict=True), strict=True):
        print(f"Two of {name} are {statistics.median(ratios):.2f} times as fast as one")


if __name__ == "__main__":
    main()
