"""Times Headrace and its peers in turns, and prints a table of medians. Use an idle machine."""

import argparse
import json
import math
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import chart
import data_files
from loaders import FIRST_EPOCH, LOADERS, can_run
from measure import OWN_PEERS
from torch_jobs import JOBS
from workloads import BATCH_SIZES, CORES

Results = dict[str, dict[str, dict[str, float]]]  # By workload, loader, and what measure.py gives.


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=BATCH_SIZES, default=list(BATCH_SIZES))
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=4, help="the length of a turn")
    parser.add_argument("--dali-python", help="a Python that has DALI, which is otherwise left out")
    parser.add_argument("--peers-python", help="the same for TurboLoader and tokenizers 1")
    parser.add_argument("--gpu", action="store_true", help="end on the GPU, beside DataLoader only")
    parser.add_argument("--chart", type=Path, help="where to write an SVG chart")
    return parser.parse_args()


def python_for(loader: str, args: argparse.Namespace) -> str | None:
    others = {
        "DALI": args.dali_python,
        **dict.fromkeys(["TurboLoader", "tokenizers"], args.peers_python),
    }
    return others.get(loader, sys.executable)


def measure(loader: str, workload: str, args: argparse.Namespace) -> dict[str, float]:
    python = python_for(loader, args)
    command = [python, Path(__file__).with_name("measure.py"), loader, workload, str(args.seconds)]
    result = subprocess.run(command + ["--gpu"] * args.gpu, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"{loader} failed on {workload}:\n{result.stderr}")
    return json.loads(result.stdout.splitlines()[-1])


def compare(workload: str, args: argparse.Namespace) -> dict[str, dict[str, float]]:
    loaders = (
        ["Headrace", FIRST_EPOCH, "DataLoader"] if args.gpu else OWN_PEERS.get(workload, LOADERS)
    )
    turns = defaultdict(list)
    for _ in range(args.turns):
        for loader in loaders:
            if python_for(loader, args) and can_run(loader, workload):
                turns[loader].append(measure(loader, workload, args))
    return {
        loader: {key: statistics.median(run[key] for run in runs) for key in runs[0]}
        for loader, runs in turns.items()
    }


def main() -> None:
    args = parse_arguments()
    results: Results = {}
    print(f"Elements per second and peak memory, on {CORES} cores\n")
    print("| Workload | Headrace | Peers | Against the fastest |")
    print("| --- " * 4 + "|")
    for workload in args.workloads:
        if missing := data_files.prepare(workload):
            print(f"| {workload} | Skipped: {missing} |")
            continue
        row = results[workload] = compare(workload, args)
        cells = {name: f"{chart.short(r['rate'])}, {r['mib']:.0f} MiB" for name, r in row.items()}
        if workload in JOBS:
            cells = {
                name: f"{cell}, first batch in {1000 * row[name]['first']:.0f} ms"
                for name, cell in cells.items()
            }
        ours = {name: cells.pop(name) for name in ("Headrace", FIRST_EPOCH) if name in cells}
        peers = "; ".join(f"{name} {cell}" for name, cell in cells.items())
        fastest = max((row[name]["rate"] for name in cells), default=math.nan)
        leads = [f"{row[name]['rate'] / fastest:.1f}x" for name in ours]
        join = "; first epoch ".join
        print(f"| {workload} | {join(ours.values())} | {peers} | {join(leads)} |", flush=True)
    if args.chart:
        rates = {name: {k: v["rate"] for k, v in row.items()} for name, row in results.items()}
        args.chart.write_text(
            chart.draw(rates, f"Elements per second from Python, on {CORES} cores")
        )


if __name__ == "__main__":
    main()
