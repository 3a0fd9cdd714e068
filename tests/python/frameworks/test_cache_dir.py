"""The JPEG seek index in a cache folder, which several processes share."""

import glob
import os
import signal

import numpy as np
import pytest
from PIL import Image

import headrace as hr
from support import finish_program, start_program

PROGRAM = """
    import hashlib
    import headrace as hr

    photos = hr.Dataset.list_files({folder!r} + "/*.jpg").repeat({passes})
    for op in hr.ops.read_file(), hr.image.decode(), hr.image.random_resized_crop(32):
        photos = photos.map(op)
    print("started")
    with photos.iterator() as crops:
        print(hashlib.sha256(b"".join(crop.tobytes() for crop in crops)).hexdigest())
        print("HEADRACE_CACHE_DIR" in crops.explain())
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    for number in range(40):
        pixels = np.random.default_rng(number).integers(0, 256, (100, 150, 3), np.uint8)
        Image.fromarray(pixels).save(tmp_path / f"{number}.jpg", quality=95)
    monkeypatch.delenv("HEADRACE_CACHE_DIR", raising=False)
    return lambda passes=1: start_program(PROGRAM.format(folder=str(tmp_path), passes=passes))


def test_each_photo_is_surveyed_once_and_no_damage_changes_a_pixel(start, tmp_path, monkeypatch):
    expected = finish_program(start())
    monkeypatch.setenv("HEADRACE_CACHE_DIR", str(tmp_path / "cache"))
    entries = tmp_path / "cache/index-1.entries"
    with start(passes=-1) as killed:
        killed.stdout.readline()
        killed.send_signal(signal.SIGKILL)
    assert [finish_program(each) for each in [start(), start()]] == [expected] * 2
    assert finish_program(start()) == expected  # It makes up for any entry that a race has lost.
    filled = entries.read_bytes()
    assert len(filled) > 40 * 100
    assert finish_program(start()) == expected
    assert entries.read_bytes() == filled

    damaged = np.frombuffer(filled, np.uint8).copy()
    damaged[::97] ^= 1
    entries.write_bytes(damaged.tobytes())
    assert finish_program(start()) == expected
    assert entries.stat().st_size > len(filled)


def test_explain_suggests_a_folder_only_under_a_launcher_that_has_none(
    start, tmp_path, monkeypatch
):
    assert finish_program(start()).endswith("False")
    for name, value in {"RANK": 0, "LOCAL_RANK": 0, "WORLD_SIZE": 2, "LOCAL_WORLD_SIZE": 2}.items():
        monkeypatch.setenv(name, str(value))
    assert finish_program(start()).endswith("True")
    monkeypatch.setenv("HEADRACE_CACHE_DIR", str(tmp_path / "cache"))
    assert finish_program(start()).endswith("False")


def test_ray_actors_use_the_drivers_folder(start, tmp_path):
    program = f"""
        import headrace as hr

        hr.set_cache_dir({str(tmp_path / "cache")!r})
        files = hr.Dataset.list_files({str(tmp_path / "*.jpg")!r}).map(hr.ops.read_file())
        print(len(list(hr.ray.distribute(files.map(hr.image.decode()).batch(8), num_actors=1))))
    """
    assert finish_program(start_program(program)).endswith("5")
    assert os.path.getsize(tmp_path / "cache/index-1.entries") > 40 * 100


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(hr.Error, match="file/cache"):
        hr.set_cache_dir(tmp_path / "file/cache")


def test_a_folder_may_be_in_the_home_and_be_set_again_and_again(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    counts = set()
    for _ in range(20):
        hr.set_cache_dir("~/index")
        hr.set_cache_dir(None)
        links = (os.path.realpath(link) for link in glob.glob("/proc/self/fd/*"))
        counts.add(sum(link.startswith(str(tmp_path / "index")) for link in links))
    assert counts == {2}
