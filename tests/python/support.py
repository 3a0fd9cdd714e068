import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import headrace as hr

D = hr.Dataset
HAS_GIL = getattr(sys, "_is_gil_enabled", lambda: True)()
needs_gil = pytest.mark.skipif(not HAS_GIL, reason="this Python is free-threaded")


def plain(element):
    """An element with lists and numbers in place of arrays."""
    if isinstance(element, dict):
        return {name: plain(value) for name, value in element.items()}
    if isinstance(element, tuple):
        return tuple(map(plain, element))
    return element if isinstance(element, bytes | str) else element.tolist()


def values(dataset):
    return [plain(element) for element in dataset]


def first(dataset):
    with dataset.iterator(epoch=0) as iterator:
        return next(iterator)


def yielding(*items, signature=None):
    return D.from_generator(lambda: items, output_signature=signature)


def address(array):
    return np.asarray(array).__array_interface__["data"][0]


def start_program(source, **options):
    prelude = "import os, signal, sys, threading, time\nimport numpy as np\n"
    # A shell starts a background job with Ctrl-C ignored, and the job's children inherit that.
    prelude += "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    return subprocess.Popen(
        [sys.executable, "-X", "faulthandler", "-c", prelude + textwrap.dedent(source)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env={**os.environ, "PYTHONUNBUFFERED": "1"},
        **options,
    )


def finish_program(process):
    """What the program prints, which must end well."""
    try:
        out, err = process.communicate(timeout=120)
    finally:
        process.kill()
    assert process.returncode == 0, err
    return out.strip()


def run_program(source):
    return finish_program(start_program(source))


def public_file(name):
    """One of the public test files, which are not part of the project."""
    path = Path(os.environ.get("HEADRACE_TEST_DATA", ""), name)
    if not path.exists():
        pytest.skip(f"{path} is missing; see CONTRIBUTING.md")
    return path
