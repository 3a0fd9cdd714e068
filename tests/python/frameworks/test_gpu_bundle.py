"""The GPU bundle's ResNet-50 steps, rehearsed on the CPU at a small size."""

import os
import re

import pytest

import fewest_cores
import make_photos
import resnet_step


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for number in range(40):
        make_photos.write_photo(folder, number)
    return folder


def test_the_photos_are_distinct_and_about_as_large_as_imagenets(photos):
    contents = {path.read_bytes() for path in photos.rglob("*.jpg")}
    assert len(contents) == 40
    assert 90e3 < sum(map(len, contents)) / 40 < 140e3


@pytest.mark.parametrize("most", [1, 2, 16])
def test_the_search_finds_the_fewest_cores_in_a_few_trials(most):
    for needed in range(1, most + 2):
        tried = []

        def share_on(cores, needed=needed, tried=tried):
            tried.append(cores)
            return 0.98 if cores >= needed else 0.979

        assert fewest_cores.fewest(share_on, most) == (needed if needed <= most else None)
        assert len(tried) <= 5


def test_both_loaders_feed_the_step_on_the_cores_that_they_are_given(photos, capsys):
    seen = []

    class Watched(resnet_step.TorchStep):
        def __call__(self, images, labels):
            seen.append((images.shape, images.stride(), images.dtype, labels.shape, labels.dtype))
            assert images.abs().max() < 6, "the pixels are normalised"
            cores.append(len(os.sched_getaffinity(0)))

    cores = []
    trials = fewest_cores.Trials(Watched(False, 8, 32), photos, warm_up=1, steps=2)
    cores.clear()
    try:
        trials.headrace(1)
        trials.dataloader(1)
    finally:
        fewest_cores.confine_to(len(fewest_cores.CORES))
    assert len(set(seen)) == 1
    synthetic = [len(fewest_cores.CORES)] * 3
    assert cores == synthetic + [1] * (2 * 5) + synthetic + [1] * (1 + 5)
    assert re.match(r"Headrace on 1: .*%\nDataLoader on 1: .*%", capsys.readouterr().out)
