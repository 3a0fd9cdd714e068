"""Runs the bundle's GPU checks, prints a row for each, and packs the logs in one archive.

The exit status is 0 if no step failed, 1 if one failed or had no time to end, and 2 if there was no
GPU to test. The trainer must reach its share of the synthetic rate. Any other goal for speed that
is missed is shown, and is no failure.
"""

import argparse
import contextlib
import enum
import os
import re
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from host import examine
from steps import DEFAULT, SANITIZED, Step, all_steps

BUNDLE = Path(__file__).parents[1]
SANITIZER_SLOWDOWN = 4
SECONDS_TO_PACK = 10
GOAL_MISSED = 3  # The exit status of a step that ran well, but not fast enough.


class Verdict(enum.Enum):
    OK = "ok"
    MISSED = "missed"
    SKIPPED = "skipped"
    NO_GPU = "no GPU"
    FAILED = "FAILED"
    UNFINISHED = "UNFINISHED"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("check", description=__doc__)
    parser.add_argument("steps", nargs="*", metavar="STEP", help="steps or groups, from --list")
    parser.add_argument("--list", action="store_true", help="describe the steps, and run none")
    parser.add_argument("--sanitize", action="store_true", help="run under compute-sanitizer")
    parser.add_argument(
        "--tool",
        choices=["memcheck", "initcheck", "racecheck", "synccheck"],
        help="compute-sanitizer's tool, which implies --sanitize (default: memcheck)",
    )
    parser.add_argument("--minutes", type=float, default=8, help="for the whole run (default: 8)")
    parser.add_argument("--batch-size", type=int, default=256, help="of ResNet-50 (default: 256)")
    parser.add_argument(
        "--archive",
        type=Path,
        default="headrace-gpu-logs.tar.gz",
        help="where the logs go (default: %(default)s)",
    )
    args = parser.parse_args()
    if args.sanitize and not args.tool:
        args.tool = "memcheck"
    return args


def choose(steps: Sequence[Step], names: Sequence[str]) -> list[Step]:
    """The steps that `names` mean, with those that they need, in the usual order."""
    known = {name for step in steps for name in (step.name, *step.groups)}
    if unknown := sorted(set(names) - known):
        sys.exit(f"check: there is no step or group called {unknown[0]}; see --list")
    wanted = [step for step in steps if {step.name, *step.groups} & set(names)]
    needed = {step.needs for step in wanted}
    return [step for step in steps if step in wanted or step.name in needed]


def sanitizer(tool: str) -> list[str]:
    path = f"{os.environ['PATH']}:/usr/local/cuda/bin"
    program = shutil.which("compute-sanitizer", path=path)
    if program is None:
        sys.exit("check: compute-sanitizer is not on the PATH")
    # Libraries probe with calls that fail, and Headrace checks its own.
    return [
        program,
        "--tool",
        tool,
        *["--target-processes", "all", "--report-api-errors", "no"],
        "--error-exitcode",
        "1",
    ]


def run_within(command: Sequence[str], seconds: float, log: Path) -> int | None:
    """The exit status, or None if time ran out. No process of the command outlives this."""
    with log.open("wb") as out:
        process = subprocess.Popen(
            command,
            cwd=BUNDLE,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        return None
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def judge(step: Step, status: int, output: str) -> tuple[Verdict, str]:
    summary = "; ".join(re.findall(step.summary, output, re.MULTILINE))
    failed_tests = re.search(r"\[  FAILED  \]|\d+ failed", output)
    if re.search("there is no GPU|cannot use a GPU", output) and not failed_tests:
        return Verdict.NO_GPU, ""
    if status == 0 and "skipped" in summary and "passed" not in summary:
        return Verdict.SKIPPED, "; ".join(re.findall(r"^SKIPPED .*?: (.*)", output, re.MULTILINE))
    if status in (0, GOAL_MISSED):
        return Verdict.OK if status == 0 else Verdict.MISSED, summary
    return Verdict.FAILED, output.strip().rpartition("\n")[2] or f"the exit status is {status}"


class Run:
    """Runs steps against one deadline, and keeps the table of their results among the logs."""

    def __init__(self, logs: Path, deadline: float, tool: str | None) -> None:
        self.verdicts: dict[str, Verdict] = {}
        self._logs = logs
        self._deadline = deadline
        self._wrapper = sanitizer(tool) if tool else []

    def show(self, name: str, verdict: str, seconds: str, text: object) -> None:
        row = f"{name:<16} {verdict:<10} {seconds:>5}  {text}"
        print(row, flush=True)
        with (self._logs / "table.txt").open("a") as table:
            print(row, file=table)

    def take(self, step: Step) -> None:
        start = time.monotonic()
        verdict, text = self._attempt(step)
        self.verdicts[step.name] = verdict
        self.show(step.name, verdict.value, f"{time.monotonic() - start:.0f} s", text)

    def _attempt(self, step: Step) -> tuple[Verdict, str]:
        left = self._deadline - time.monotonic()
        if left <= 0:
            return Verdict.UNFINISHED, "there was no time left; run it by name"
        if step.needs and self.verdicts[step.needs] != Verdict.OK:
            return Verdict.SKIPPED, f"it needs the step {step.needs}"
        limit = step.seconds * (SANITIZER_SLOWDOWN if self._wrapper else 1)
        log = self._logs / f"{step.name}.log"
        status = run_within([*self._wrapper, *step.command], min(limit, left), log)
        output = log.read_text(errors="replace")
        if status is not None:
            return judge(step, status, output)
        found = "".join(f"{each}; " for each in re.findall(step.summary, output, re.MULTILINE))
        if left < limit:
            return Verdict.UNFINISHED, f"{found}time ran out; run it by name"
        return Verdict.FAILED, f"{found}it was stopped after {limit} seconds"

    def status(self) -> int:
        verdicts = set(self.verdicts.values())
        if verdicts & {Verdict.FAILED, Verdict.UNFINISHED}:
            return 1
        return 2 if Verdict.NO_GPU in verdicts else 0


def check(args: argparse.Namespace, scratch: Path) -> int:
    deadline = time.monotonic() + 60 * args.minutes - SECONDS_TO_PACK
    logs = scratch / "logs"
    logs.mkdir()
    host = examine(BUNDLE)
    steps = all_steps(host, scratch, logs, args.batch_size)
    if args.list:
        for step in steps:
            print(f"{step.name:<14} {', '.join(sorted(step.groups)):<19} {step.purpose}")
        return 0
    chosen = choose(steps, args.steps or [SANITIZED if args.tool else DEFAULT])
    run = Run(logs, deadline, args.tool)
    args.archive.parent.mkdir(parents=True, exist_ok=True)
    # It is opened first, so that a place that cannot be written costs no time on the GPU.
    with tarfile.open(args.archive, "w:gz") as archive:
        try:
            for name, folder in host.libraries.items():
                where = folder or "not in the system or in Python's nvidia packages"
                run.show(name, "found" if folder else "missing", "", where)
            for step in chosen:
                run.take(step)
        finally:
            archive.add(logs, "logs")
    print(f"The logs are in {args.archive}")
    return run.status()


def main() -> int:
    args = parse_arguments()
    # A host that ends the command early still gets the logs so far.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("check: stopped"))
    with tempfile.TemporaryDirectory(prefix="headrace-gpu-") as scratch:
        return check(args, Path(scratch))


if __name__ == "__main__":
    sys.exit(main())
