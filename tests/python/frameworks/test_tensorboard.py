import time

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import headrace as hr


def test_tensorboard_reads_the_scalars(tmp_path):
    iterator = iter(hr.Dataset.range(1000).map(lambda x: time.sleep(0.001) or x).batch(4))
    seen = []
    for step in (10, 2**40):
        for _ in range(5):
            next(iterator)
            time.sleep(0.002)
        iterator.write_summary(tmp_path / "run", step)
        seen.append(iterator.stats())

    events = EventAccumulator(str(tmp_path / "run")).Reload()
    waits = events.Scalars("headrace/wait_share")
    assert [wait.step for wait in waits] == [10, 2**40]
    assert waits[0].value == pytest.approx(seen[0].wait_share)
    rates = events.Scalars("headrace/rate/3 batch(4)")
    assert rates[1].value == pytest.approx(5 / (seen[1].time - seen[0].time))
    assert len(events.Tags()["scalars"]) == 4
