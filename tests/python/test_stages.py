"""What the Python layer adds to the stages. The C++ tests cover the stages themselves."""

import gc
import threading

import numpy as np
import pytest

import headrace as hr
from support import D, first, values, yielding

Invalid = hr.errors.InvalidArgumentError


def test_a_predicate_cannot_change_what_it_keeps():
    def spoil(x, y):
        x[:] = -1
        return y > 0

    rows = D.from_tensor_slices((np.eye(2), [0, 1])).map(lambda x, y: (x + 1, y))
    assert values(rows.filter(spoil)) == [([1, 2], 1)]


def test_a_predicate_may_draw_and_must_answer():
    thinned = D.range(1000).filter(lambda _, rng: rng.random() < 0.25)
    assert 200 < len(values(thinned)) < 300
    assert values(thinned.iterator(epoch=1)) == values(thinned.iterator(epoch=1))
    with pytest.raises(Invalid, match="filter: the predicate returned None"):
        first(D.range(3).filter(lambda _: None))
    with pytest.raises(ValueError, match="ambiguous"):
        first(D.range(3).batch(2).take_while(lambda x: x > 0))


def test_inner_datasets_keep_their_callbacks_alive():
    def inner(n):
        gc.collect()
        return D.from_generator(lambda: range(n)).map(lambda x: 10 * n + x)

    for calls in None, 2:
        assert values(D.range(4).interleave(inner, 2, 1, calls)) == [10, 20, 21, 30, 31, 32]
    assert D.range(1, 4).flat_map(inner).element_spec == hr.TensorSpec([], "int64")
    with pytest.raises(
        Invalid, match="flat_map: the function must return a Dataset, but gave a list"
    ):
        first(D.range(1).flat_map(lambda x: [x]))


def test_windows_are_datasets_where_tf_data_has_them():
    windows = D.from_tensor_slices((range(4), list("abcd"))).window(3, 1, drop_remainder=True)
    assert [(values(n), values(s)) for n, s in windows.skip(1)] == [([1, 2, 3], ["b", "c", "d"])]
    sums = windows.shuffle(1).flat_map(lambda n, _: n.batch(3)).map(np.sum)
    assert values(sums) == values(windows.map(lambda n, _: n.sum())) == [3, 6]


def test_zip_nests_as_its_arguments_do():
    a, b = D.range(2), D.range(5, 9).map(lambda x: x)
    assert values(D.zip(a, b)) == values(D.zip((a, b))) == [(0, 5), (1, 6)]
    nested = D.zip(datasets={"y": (a, b), "x": a})
    assert first(nested) == {"x": 0, "y": (0, 5)}
    assert nested.element_spec["y"][1] == hr.TensorSpec([], "int64")
    with pytest.raises(TypeError, match="zip needs a Dataset, but got a ndarray"):
        D.zip(a, np.zeros(2))


def test_scan_reduce_and_apply():
    sums = D.range(4).scan({"n": 0}, lambda state, x: ({"n": state["n"] + x}, state["n"]))
    assert values(sums) == [0, 0, 1, 3]
    assert sums.apply(lambda dataset: dataset.skip(2)).reduce(10, lambda a, b: a + b) == 14
    with pytest.raises(Invalid, match=r"must return \(state, output\)"):
        first(D.range(4).scan(0, lambda state, x: x))


def test_collate_gets_a_list_of_elements():
    batches = D.range(3).enumerate(7).batch(2, collate=lambda rows: {"all": np.ravel(rows)})
    assert values(batches) == [{"all": [7, 0, 8, 1]}, {"all": [9, 2]}]
    assert len(batches) == 2


def test_padding_is_nested_as_the_elements_are():
    rows = yielding(({"a": [0.5], "s": ["x"]}, 1), ({"a": [1.0, 2.0], "s": ["y", "z"]}, 2))
    padded = rows.padded_batch(2, ({"a": [3]}, []), ({"a": -0.25, "s": "_"}, None))
    assert values(padded) == [
        ({"a": [[0.5, -0.25, -0.25], [1, 2, -0.25]], "s": [["x", "_"], ["y", "z"]]}, [1, 2])
    ]
    fields = rows.map(lambda fields, _: fields)
    assert first(fields.padded_batch(2, lengths={"a": "n"}))["n"].tolist() == [1, 2]
    assert values(yielding([1], [2, 3]).padded_batch(2, 3, 9)) == [[[1, 9, 9], [2, 3, 9]]]
    with pytest.raises(hr.errors.DataLossError, match="does not fit"):
        first(yielding([1], [2, 3]).padded_batch(2, [1]))


def test_buckets_and_packing():
    sequences = yielding([1], [2, 2, 2], [3])
    assert values(sequences.bucket_by_sequence_length(len, [2], [2, 2])) == [
        [[1], [3]],
        [[2, 2, 2]],
    ]
    assert values(sequences.pack(8, eos=0, drop_remainder=True)) == [
        {
            "tokens": [1, 0, 2, 2, 2, 0, 3, 0],
            "segment_ids": [1, 1, 2, 2, 2, 2, 3, 3],
            "positions": [0, 1, 0, 1, 2, 3, 0, 1],
        }
    ]


def test_ignore_errors_reports_python_exceptions():
    dataset = D.range(3).map(lambda x: {0: 5, 1: 6}[x])
    with pytest.warns(hr.PipelineWarning, match=r"KeyError: .*2.* \(element 2\)"):
        assert values(dataset.ignore_errors()) == [5, 6]
    with pytest.warns(hr.PipelineWarning, match="KeyError"):
        assert values(dataset.ignore_errors(substitute=True))[2] in (5, 6)


def test_split_is_the_answer_to_skip_after_shuffle():
    dataset = D.range(10).map(lambda x: x)
    shuffled = dataset.shuffle(10)
    rest = shuffled.skip(2)
    assert rest.element_spec.dtype == np.int64 and len(values(rest.repeat(2))) == 16
    with pytest.raises(hr.errors.FailedPreconditionError, match="use split"):
        values(shuffled.take(2))
    train, test = dataset.split([0.8, 0.2])
    assert sorted(values(train.shuffle()) + values(test)) == list(range(10))


def test_quick_elements_overtake_when_allowed():
    gate = threading.Event()
    dataset = D.range(5).map(lambda x: x if x or gate.wait() else -1, 2)
    with iter(dataset.with_options(hr.Options(deterministic=False))) as iterator:
        assert [next(iterator) for _ in range(4)] == [1, 2, 3, 4]
        gate.set()
        assert values(iterator) == [0]


def test_mixtures():
    zeros, ones = D.from_tensors(0).repeat(), D.from_tensors(1).repeat()
    assert 50 < sum(D.sample_from_datasets([zeros, ones], np.array([0.9, 0.1])).take(1000)) < 150
    assert values(D.choose_from_datasets([zeros, ones], yielding(1, 0, 1))) == [1, 0, 1]
    with pytest.raises(TypeError, match="a list of datasets"):
        D.sample_from_datasets(zeros)


def test_replicas():
    batches = D.from_tensor_slices({"x": np.arange(1, 6)}).batch(4)
    assert values(batches.for_replica(1, 2, pad=True)) == [
        ({"x": [3, 4]}, [True, True]),
        ({"x": [0, 0]}, [False, False]),
    ]

    def make(context):
        assert context.get_per_replica_batch_size(4) == 2
        return D.range(8).map(lambda x: -x).batch(4).for_replica(context.input_pipeline_id, 2)

    steps = hr.distribute_datasets_from_function(make, ["cpu", hr.Device.cpu()])
    assert values(steps) == values(steps) == [([0, -1], [-2, -3]), ([-4, -5], [-6, -7])]
    assert steps.element_spec == (hr.TensorSpec([None], "int64"),) * 2
    with pytest.raises(Invalid, match="does not divide evenly among 3"):
        hr.distribute_datasets_from_function(make, ["cpu"] * 3)


def test_an_empty_list_takes_its_neighbours_dtype():
    words = D.from_tensor_slices(["", "a b"]).map(str.split)
    assert values(words.padded_batch(2)) == [[["", ""], ["a", "b"]]]
    assert first(yielding([], [1], []).pack(4, eos=9))["tokens"].tolist() == [9, 1, 9, 9]


@pytest.mark.parametrize(
    ("slip", "name"),
    [
        (lambda rows: rows.batch(2, hr.AUTOTUNE), "drop_remainder"),
        (lambda rows: rows.batch(2, drop_remainder="False"), "drop_remainder"),
        (lambda rows: rows.shuffle(True), "buffer_size"),
        (lambda rows: rows.batch(2).pack(4, True), "eos"),
        (lambda _: hr.text.wordpiece("vocab.txt", 4), "lowercase"),
    ],
)
def test_flags_and_counts_do_not_pass_for_each_other(slip, name):
    with pytest.raises(TypeError, match=f"{name} must be"):
        slip(D.range(5))


def test_flags_may_be_numpys_or_0_and_1():
    assert [len(D.range(5).batch(2, drop)) for drop in (np.True_, 1, 0)] == [2, 2, 3]
