"""Times a pure-Python map on one thread and on two, beside one and two plain processes.

It is meant for free-threaded Python. With a GIL, the threads take turns.
"""

import multiprocessing
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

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


def main() -> None:
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:

        def in_processes(count: int) -> None:
            list(pool.map(work_on_many, [ELEMENTS // count] * count))

        in_processes(2)
        turns = [(speed_up(in_a_pipeline), speed_up(in_processes)) for _ in range(TURNS)]
    threads, processes = map(statistics.median, zip(*turns, strict=True))
    print(f"Two threads are {threads:.2f} times as fast as one, and two processes {processes:.2f}")


if __name__ == "__main__":
    main()
