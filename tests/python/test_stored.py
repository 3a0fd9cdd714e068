"""Checkpoints and caches that earlier releases wrote."""

import json
import shutil

import numpy as np
import pytest

import headrace as hr
import stored
from stored import EPOCH, POSITION, STORED
from support import values

FORMATS = "format1", "format2"
EXPECTED = json.loads((STORED / "format1/expected.json").read_text())


@pytest.fixture(autouse=True)
def beside_the_samples(monkeypatch):
    monkeypatch.chdir(STORED)


def as_json(elements):
    return json.loads(json.dumps(values(elements), default=bytes.decode))


def typed(element):
    """The values, with their dtypes. `str` and `bytes` are never equal as they are."""
    if isinstance(element, dict):
        return {name: typed(part) for name, part in element.items()}
    if isinstance(element, tuple | list):
        return [typed(part) for part in element]
    return element if isinstance(element, str | bytes) else (element.dtype, element.tolist())


@pytest.mark.parametrize("pipeline", [stored.every_stage, stored.on_a_table, stored.on_files])
def test_the_order_is_that_of_the_first_release(pipeline):
    assert as_json(pipeline().iterator(epoch=EPOCH)) == EXPECTED[pipeline.__name__]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("pipeline", stored.CHECKPOINTS)
def test_a_checkpoint_goes_on_in_todays_dtypes(format, pipeline):
    state = (STORED / format / f"{pipeline.__name__}.checkpoint").read_bytes()
    rest = typed(list(pipeline().iterator(epoch=EPOCH))[POSITION:])
    assert typed(list(pipeline().iterator(state))) == rest != []
    assert typed(list(pipeline().iterator(pipeline().iterator(state).save()))) == rest


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("pipeline", stored.CACHES)
def test_a_cache_is_read_in_todays_dtypes_and_left_as_it_is(format, pipeline, tmp_path):
    sample = STORED / format / f"{pipeline.__name__}.cache"
    path = shutil.copy(sample, tmp_path / "cache")
    fresh = pipeline(stored.unchanged).cache()
    assert typed(list(pipeline(stored.unchanged).cache(path))) == typed(list(fresh)) != []
    assert path.read_bytes() == sample.read_bytes()


def test_the_values_of_a_cache_come_from_its_file(tmp_path):
    def blanked(row):
        return {**row, "n": np.int64(-1)}

    path = shutil.copy(STORED / "format1/rows.cache", tmp_path)
    assert as_json(stored.rows(blanked).cache(path)) == EXPECTED["cached"]


@pytest.mark.parametrize("format", FORMATS)
def test_another_pipeline_is_refused(format, tmp_path):
    state = (STORED / format / "holding_floats_and_text.checkpoint").read_bytes()
    with pytest.raises(hr.errors.FailedPreconditionError, match="another pipeline"):
        stored.holding_floats_and_text().batch(2).iterator(state)
    path = shutil.copy(STORED / format / "rows.cache", tmp_path)
    with pytest.raises(hr.errors.FailedPreconditionError, match="another pipeline"):
        values(stored.rows(stored.unchanged).skip(1).cache(path))


def test_a_saved_dataset_is_loaded_with_its_spec_and_length():
    loaded, fresh = hr.Dataset.load("format2/saved"), stored.rows(stored.unchanged)
    assert typed(list(loaded)) == typed(list(fresh))
    assert (loaded.element_spec["x"].dtype, len(loaded)) == (np.float16, 3)
