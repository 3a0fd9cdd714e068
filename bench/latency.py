"""How long Python waits for `import headrace`, and for Ctrl-C to get out of `next()`."""

import compileall
import os
import signal
import statistics
import subprocess
import sys
import threading
import time

import headrace as hr

TURNS = 21
IMPORT = """
import time, numpy
start = time.perf_counter()
import headrace
print(time.perf_counter() - start)
"""


def import_seconds() -> float:
    return float(subprocess.check_output([sys.executable, "-c", IMPORT]))


def interrupt_seconds(delay: float) -> float:
    release = threading.Event()
    sent = []

    def press() -> None:
        sent.append(time.perf_counter())
        os.kill(os.getpid(), signal.SIGINT)

    with iter(hr.Dataset.range(1).map(lambda _: release.wait()).prefetch()) as iterator:
        threading.Timer(delay, press).start()
        try:
            next(iterator)
        except KeyboardInterrupt:
            return time.perf_counter() - sent[0]
        finally:
            release.set()
    raise RuntimeError("next() returned by itself")


def report(name: str, seconds: list[float]) -> None:
    median, most = 1000 * statistics.median(seconds), 1000 * max(seconds)
    print(f"{name}: median {median:.0f} ms, longest {most:.0f} ms")


if __name__ == "__main__":
    compileall.compile_dir(hr.__path__[0], quiet=1)  # As pip does when it installs.
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.
    report("import, after NumPy", [import_seconds() for _ in range(TURNS)])
    report("Ctrl-C", [interrupt_seconds(0.05 + 0.007 * turn) for turn in range(TURNS)])
