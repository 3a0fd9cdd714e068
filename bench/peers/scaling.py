"""Reads a file once, and one ten times as large, each in a new process. Use an idle machine."""

import multiprocessing
import os
import statistics
import time
from collections.abc import Iterable
from typing import Any

import data_files
import headrace as hr
import readers
from workloads import peak_mib


def headrace_jsonl(path: str, passes: int) -> Iterable[Any]:
    return hr.io.jsonl(path).repeat(passes).batch(1024).prefetch()


CASES = {
    "tfrecord": (readers.headrace_tfrecord, data_files.tfrecord, 50),
    "csv": (readers.headrace_csv, data_files.table, 200_000),
    "jsonl": (headrace_jsonl, data_files.json_lines, 200_000),
    "webdataset": (readers.headrace_webdataset, data_files.shard, 2),
}


def one_pass(case: str, path: str) -> tuple[float, float]:
    """Seconds, and peak MiB."""
    start = time.perf_counter()
    for _ in CASES[case][0](path, 1):
        pass
    return time.perf_counter() - start, peak_mib()


def main() -> None:
    print("| Reader | File | Ten times as large | Time |\n| --- | --- | --- | --- |")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
        for case, (_, make, size) in CASES.items():
            if missing := data_files.prepare(case):
                print(f"| {case} | Skipped: {missing} |")
                continue
            paths = make(size), make(10 * size)
            turns = [[fresh.apply(one_pass, (case, path)) for path in paths] for _ in range(5)]
            cells, times = [], []
            for path, runs in zip(paths, zip(*turns, strict=True), strict=True):
                seconds, mib = map(statistics.median, zip(*runs, strict=True))
                cells.append(
                    f"{os.path.getsize(path) / 1e6:,.0f} MB: {seconds:.3f} s, {mib:.0f} MiB"
                )
                times.append(seconds)
            print(f"| {case} | {cells[0]} | {cells[1]} | {times[1] / times[0]:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
