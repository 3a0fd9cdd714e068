import dataclasses
import json
import subprocess
import sys
import threading
import time
import warnings

import pytest

import headrace as hr
from support import D, needs_gil


def nap(x):
    time.sleep(0.005)
    return x


def verdict_of(dataset, wanted):
    """Reads until the verdict is `wanted`, which on a busy machine may come late."""
    deadline = time.monotonic() + 60
    with dataset.iterator() as iterator:
        while (stats := iterator.stats()).bottleneck != wanted and time.monotonic() < deadline:
            next(iterator)
    return stats.bottleneck, stats.stages[stats.limiting_stage].name


@needs_gil
@pytest.mark.parametrize("calls", [4, hr.AUTOTUNE])
@pytest.mark.parametrize("length", [20_000, 1_000_000])
def test_blames_the_gil(calls, length):
    def count(_):
        total = 0
        for i in range(length):
            total += i
        return total

    dataset = D.range(10**9).map(count, calls).prefetch().with_options(hr.Options(threads=4))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", hr.PipelineWarning)
        assert verdict_of(dataset, "gil") == ("gil", "map(count)")
        D.range(
            1
        )  # Issues a warning that came after the last next(), before another test meets it.


def test_a_call_that_sleeps_and_computes_is_not_taken_for_gil_bound():
    def download(x):
        time.sleep(0.2)
        compute(0.005)
        return x

    def compute(seconds):
        end = time.thread_time() + seconds
        while time.thread_time() < end:
            pass

    with warnings.catch_warnings():
        warnings.simplefilter("error", hr.PipelineWarning)
        with D.range(10**9).map(download, hr.AUTOTUNE).iterator() as iterator:
            for _ in range(60):
                next(iterator)
                compute(0.01)
            assert iterator.stats().stages[1].calls.value > 4


def test_blames_a_slow_generator_by_its_name():
    def downloads():
        while True:
            yield nap(1)

    dataset = D.from_generator(downloads).batch(2).prefetch()
    assert verdict_of(dataset, "source") == ("source", "from_generator(downloads)")


def test_says_that_a_call_is_stuck():
    released = threading.Event()
    iterator = iter(D.range(1).map(lambda _: released.wait()).prefetch())
    reader = threading.Thread(target=next, args=[iterator])
    reader.start()
    deadline = time.monotonic() + 30
    while not (stuck := "stuck" in iterator.explain()) and time.monotonic() < deadline:
        time.sleep(0.05)
    released.set()
    reader.join()
    assert stuck


def test_stats_are_plain_data_and_outlast_the_iterator():
    with D.range(20).map(nap, 3).map(lambda x: x).batch(5).prefetch().iterator() as iterator:
        assert len(list(iterator)) == 4
    stats = iterator.stats()
    assert [stage.name for stage in stats.stages[1:]] == ["map(nap)", "map", "batch(5)", "prefetch"]
    assert stats.elements == 4
    assert stats.stages[1].calls == hr.StageStats.Setting(3, tuned=False)
    assert stats.stages[2].calls is None
    assert stats.stages[4].depth.tuned
    assert json.loads(json.dumps(dataclasses.asdict(stats)))["stages"][0]["elements"] == 20
    assert "map(nap)" in iterator.explain()


def test_one_trace_holds_every_epoch(tmp_path):
    path = tmp_path / "trace.json"
    dataset = D.range(30).map(nap, 2).prefetch().with_options(hr.Options(trace=path))
    for epochs in (1, 2):
        list(dataset)
        events = json.loads(path.read_text())
        assert sum(e["name"] == "map(nap)" and e["dur"] >= 5000 for e in events) >= 30 * epochs
    threads = {e["args"]["name"] for e in events if e["name"] == "thread_name"}
    assert {"loop", "hr-blocking"} <= threads
    assert {"next", "map(nap) #2 calls"} <= {e["name"] for e in events}


def test_the_variable_traces_a_process_that_is_killed(tmp_path):
    program = """
import os, time, headrace as hr
for i in hr.Dataset.range(100).map(lambda x: time.sleep(0.01) or x):
    if i == 50: os._exit(0)
"""
    path = tmp_path / "trace.json"
    subprocess.run(["env", f"HEADRACE_TRACE={path}", sys.executable, "-c", program], check=True)
    assert sum(event["name"] == "map" for event in json.loads(path.read_text())) >= 30


def test_says_what_it_cannot_write(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(hr.Error, match="Is a directory"):
        iter(D.range(3).with_options(hr.Options(trace=tmp_path)))
    with pytest.raises(hr.Error, match=r"write_summary.*file"):
        iter(D.range(3)).write_summary(tmp_path / "file", 0)
