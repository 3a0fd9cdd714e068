"""Runs guide_programs.py on both libraries, and checks that every name of tf.data is answered."""

import gzip
from collections.abc import Mapping

import numpy as np
import pytest
import tensorflow as tf

import headrace as hr
from guide_programs import PROGRAMS

# Every number is exact in float32, which is what TensorFlow infers.
SHIP = 'survived,age,fare,deck\n0,22.5,7.25,C\n1,,71.5,\n1,26,8,"A,B"\n0,35,53.125,E\n'


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for shard in range(2):
        (tmp_path / f"{shard}.txt").write_text("".join(f"é {n}\n" for n in range(shard, 5)))
        with tf.io.TFRecordWriter(f"{shard}.tfrecord") as writer:
            for n in range(3 + shard):
                writer.write(b"%d.%d" % (shard, n))
    (tmp_path / "poem.txt.gz").write_bytes(gzip.compress(b"one\r\n\nthree"))
    (tmp_path / "ship.csv").write_text(SHIP)
    (tmp_path / "cifar.bin").write_bytes(np.random.default_rng(0).bytes(4 + 9 * 3073))


def plain(value):
    """Without what the manual says differs: the widths of numbers, and text as `str`."""
    if isinstance(value, hr.Dataset | tf.data.Dataset):
        return plain(list(value.as_numpy_iterator()))
    if isinstance(value, Mapping):
        return {name: plain(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    return value.encode() if isinstance(value, str) else value


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.__name__)
def test_a_program_gives_the_same_on_both(program, folder):
    expected = plain(program(tf))
    assert expected
    assert plain(program(hr)) == expected


@pytest.mark.parametrize(
    ("theirs", "ours"), [(tf.data.Dataset, hr.Dataset.range(1)), (tf.data.Options(), hr.Options())]
)
def test_every_public_name_is_there_or_says_what_to_use(theirs, ours):
    for name in (name for name in dir(theirs) if not name.startswith("_")):
        try:
            getattr(ours, name)
        except AttributeError as error:
            assert f"has no {name}: " in str(error)
