"""Looking at a pipeline: printing, names, single elements, iterators' states and pictures."""

import json
import pickle
import zlib
from collections import deque

import numpy as np
import pytest

import headrace as hr
from support import D, values


def test_print_shows_each_stage_and_reads_nothing():
    rows = D.zip(D.range(1200), D.counter()).batch(2, name="pairs").map(lambda a, b: 1 / 0)
    assert str(rows).splitlines() == [
        "stage                 length  element",
        "  range(0, 1200, 1)    1,200  int64[]",
        "  counter(0)         endless  int64[]",
        "zip                    1,200  (int64[], int64[])",
        'batch(2) "pairs"         600  (int64[?], int64[?])',
        "map                      600  ?",
    ]


def test_users_text_stays_text_when_it_is_shown():
    rows = D.from_tensors({"<img src=x>": 1}).take(1, name="</td><script>\x1b[2J")
    assert "<script" not in rows._repr_html_()
    assert "&lt;img src=x&gt;" in rows._repr_html_()
    assert "\x1b" not in str(rows)


class Wrapped:
    def __init__(self, value):
        self.value = value


def unwrap(wrapped, rng):
    return 1 // int(wrapped.value)


def test_a_name_changes_only_what_is_shown():
    rows = D.range(2, name="rows").map(Wrapped, name="wrap").filter(lambda _: True, name="all")
    with iter(rows.map(unwrap, name="invert")) as iterator:
        with pytest.raises(ZeroDivisionError) as raised:
            next(iterator)
        assert raised.value.__notes__ == ['In map "invert".']
        assert values(iterator) == [1]
        assert 'map(unwrap) "invert"' in iterator.explain()
    assert values(pickle.loads(pickle.dumps(D.range(3, name="a").map(abs, name="b").skip(1)))) == [
        1,
        2,
    ]


def test_at_and_an_operation_give_one_result():
    rows = D.range(10).shuffle().map(lambda n: {"n": n})
    assert [rows.at(3, epoch=2), rows.at(-1, epoch=2)] == list(rows.iterator(epoch=2))[3::6]
    with pytest.raises(hr.OutOfRangeError):
        rows.at(-11)
    image = np.arange(300, dtype="uint8").reshape(10, 10, 3)
    crops = [hr.image.random_crop(2)(image, seed).tolist() for seed in (0, 0, 1)]
    assert crops[0] == crops[1] != crops[2]
    assert hr.ops.cast("int8").on("x")({"x": 2.5}) == {"x": 2}


def test_an_iterator_knows_what_is_left_and_goes_to_a_state():
    rows = D.range(10).shuffle().map(lambda n: n).prefetch()
    iterator, other = rows.iterator(epoch=5), iter(rows)
    next(iterator)
    other.load_state_dict(json.loads(json.dumps(iterator.state_dict())))
    assert (len(iterator), len(other), other.epoch) == (9, 9, 5)
    with pytest.raises(hr.Error, match="another pipeline"):
        other.load_state_dict(iter(D.range(3)).state_dict())
    assert values(other) == values(iterator)
    assert other
    for unknown in iter(rows.filter(bool)), rows.iterator(other.save()):
        with pytest.raises(TypeError):
            len(unknown)


def test_a_window_is_an_array_with_a_datasets_methods():
    windows = D.range(6).window(3).filter(lambda w: w.cardinality() == len(w))
    assert values(windows.map(lambda w: (w.sum(), w[1:], w.batch(3).get_single_element() * w))) == [
        (3, [1, 2], [0, 1, 4]),
        (12, [4, 5], [9, 16, 25]),
    ]


def test_options_come_back_and_tf_datas_others_say_what_to_use():
    options = D.range(1).with_options(hr.Options(seed=3)).batch(1).options()
    assert options == hr.Options(seed=3)
    with pytest.raises(AttributeError, match="set deterministic"):
        options.experimental_deterministic = False


def test_a_queue_takes_any_iterable():
    queue = hr.FIFOQueue(9, ["int64", "float32"])
    queue.enqueue_many((n, n / 2) for n in range(2))
    queue.enqueue_many(deque([(5, 1.0)]))
    queue.enqueue_many(([7], [2.0]))
    assert values([queue.dequeue_many(4)]) == [([0, 1, 5, 7], [0, 0.5, 1, 2])]
    assert hr.train.Coordinator is hr.Coordinator


def test_show_undoes_normalisation_and_draws_boxes_and_masks():
    images = np.random.default_rng(0).integers(0, 256, (3, 8, 10, 3), "uint8")
    normalised = hr.image.normalize([120, 110, 100], 60, layout="CHW")(images)
    grid = hr.image.show((normalised, [0, 1, 2]), mean=[120, 110, 100], std=60)
    assert grid.shape == (18, 22, 3)
    assert np.array_equal(grid[10:, :10], images[2])
    assert np.array_equal(hr.image.show(images / 255), grid)
    rows = zlib.decompress(grid._repr_png_()[41:-16])
    assert np.array_equal(np.frombuffer(rows, "uint8").reshape(18, -1)[:, 1:].ravel(), grid.ravel())

    mask = np.zeros((1, 8, 10), "uint8")
    mask[0, 7, 9] = 1
    batch = {"image": np.zeros((1, 8, 10)), "boxes": [[[1, 2, 4, 6], [0, 0, 0, 0]]], "mask": mask}
    expected = mask[0].astype(bool)
    expected[2:6, 1:4] = True
    expected[3:5, 2] = False
    assert np.array_equal(hr.image.show(batch).any(axis=2), expected)


def test_json_objects_are_not_saved_as_text(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"a": 1}\n')
    with pytest.raises(hr.Error, match="map them to fields"):
        hr.io.jsonl(tmp_path / "a.jsonl", objects=True).save(tmp_path / "saved")
