"""The tutorials that need no framework. frameworks/test_torch_tutorials.py has the others."""

import json
import os

import pytest

from tutorials import decimals_in, follow


def test_the_starved_loop(tmp_path):
    def threads_that_fetch(trace):
        events = json.loads((tmp_path / trace).read_text())
        return {each["tid"] for each in events if each["ph"] == "X" and "fetch" in each["name"]}

    slow, fast = follow("starved-loop", tmp_path)
    assert "map(fetch)" in slow
    assert "auto" in fast
    assert len(threads_that_fetch("slow.json")) == 1
    assert len(threads_that_fetch("fast.json")) > 1


@pytest.mark.skipif("headrace_ROOT" not in os.environ, reason="the library is not installed")
def test_the_cpp_trainer(tmp_path):
    _, unbroken, resumed = follow("cpp-trainer", tmp_path)
    x, y = decimals_in(unbroken.splitlines()[-1])
    assert decimals_in(resumed)[2:] == [x, y]
    assert x / y == pytest.approx(-2, abs=0.2)  # The line's, within the noise of 4,000 points.
