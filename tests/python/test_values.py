"""What goes in and comes out, and who owns its memory."""

import gc
import weakref
from pathlib import Path

import numpy as np
import pytest

import headrace as hr
from support import D, address, first, plain, values, yielding

NUMBERS = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64"


@pytest.mark.parametrize("dtype", NUMBERS.split())
def test_every_dtype_survives_slicing_mapping_and_batching(dtype):
    data = np.arange(12).astype(dtype)
    scalar = first(D.from_tensor_slices(data))
    assert type(scalar) is np.dtype(dtype).type
    batch = first(D.from_tensor_slices(data).map(lambda x: x).batch(12))
    assert batch.dtype == dtype
    assert batch.tolist() == data.tolist()


@pytest.mark.parametrize(
    ("given", "dtype", "expected"),
    [
        ([1, 2], "int64", [1, 2]),
        (range(2), "int64", [0, 1]),
        ([1, 2.5], "float64", [1, 2.5]),
        ([True, False], "bool", [True, False]),
        ([(1, 2), (3, 4)], "int64", [[1, 2], [3, 4]]),
        ([np.float64(1), np.float64(2)], "float64", [1, 2]),
        ([np.zeros(1, "uint8")] * 2, "uint8", [[0], [0]]),
        (np.array([1, 2], ">i4"), "int32", [1, 2]),
        (np.array([1, 2], object), "int64", [1, 2]),
        (np.arange(6).reshape(2, 3).T[::2], "int64", [[0, 3], [2, 5]]),
        (np.broadcast_to(np.int8(7), (2, 1)), "int8", [[7], [7]]),
        (np.zeros((2, 0)), "float64", [[], []]),
        (["é", b"a\0"], "object", ["é".encode(), b"a\0"]),
        (np.array([["a"], ["bc"]]), "object", [["a"], ["bc"]]),
        ([Path("a/b"), "\udcff"], "object", ["a/b", "\udcff"]),
    ],
)
def test_sources_take_what_people_have(given, dtype, expected):
    batch = first(D.from_tensor_slices(given).batch(2))
    assert (batch.dtype, batch.tolist()) == (dtype, expected)


def test_nesting_is_kept():
    data = ({"b": [1], "a": ([2.5], ["x"])}, [True])
    assert values(D.from_tensor_slices(data)) == [({"a": (2.5, "x"), "b": 1}, True)]
    assert values(D.from_tensors({"n": 3, "s": "text"})) == [{"n": 3, "s": "text"}]


def test_a_host_dlpack_tensor_is_copied():
    data = np.ones(3)

    class Foreign:
        __dlpack__ = data.__dlpack__
        __dlpack_device__ = data.__dlpack_device__

    dataset = D.from_tensor_slices(Foreign())
    data[1] = 5
    assert values(dataset) == [1, 1, 1]


def test_a_memory_map_is_borrowed(tmp_path):
    huge = np.lib.format.open_memmap(tmp_path / "a.npy", "w+", "uint8", (2**36, 2))
    huge[-1] = 9
    dataset = D.from_tensor_slices(np.load(tmp_path / "a.npy", mmap_mode="r"))
    assert values(dataset.skip(2**36 - 2)) == [[0, 0], [9, 9]]


def test_a_borrowed_array_lives_as_long_as_it_is_needed():
    data = np.ones((4, 2))
    alive = weakref.ref(data)
    iterator = iter(D.from_tensor_slices(data).prefetch(1))
    del data
    gc.collect()
    assert values(iterator) == [[1, 1]] * 4
    del iterator
    assert alive() is None


@pytest.mark.parametrize(
    "stages",
    [
        lambda ds: ds,
        lambda ds: ds.batch(2).prefetch(2),
        lambda ds: ds.map(lambda x: x),
        lambda ds: (
            ds.map(hr.ops.reshape([-1])).prefetch(1).shuffle(3, reshuffle_each_iteration=False)
        ),
    ],
)
def test_writing_to_an_element_changes_nothing_else(stages):
    data = np.arange(4096.0).reshape(4, -1)
    dataset = stages(D.from_tensor_slices(data))
    before = values(dataset)
    for element in dataset:
        element[...] = -1
    assert values(dataset) == before
    assert data.min() == 0


def test_batches_stay_valid_while_held_and_are_reused_after():
    dataset = D.range(100_000).batch(100).prefetch(2)
    held = list(dataset)
    assert np.concatenate(held).tolist() == list(range(100_000))
    assert not held[0].flags.owndata
    assert len({address(batch) for batch in dataset}) < 10


def test_a_result_that_nothing_else_holds_is_not_copied():
    made = []

    def make(_):
        array = np.ones(4096)
        made.append(address(array))
        return {"x": (array,)}

    assert address(first(D.range(1).map(make).map(lambda e: e))["x"][0]) == made[0]


@pytest.mark.parametrize(
    "share", [lambda a: a, lambda a: a[:], lambda a: (a,), lambda a: {"x": a.reshape(2, -1)}]
)
def test_a_generator_may_refill_one_array(share):
    def refill():
        array = np.zeros(4096)
        result = share(array)
        for i in range(50):
            array[:] = i
            yield result

    elements = list(D.from_generator(refill).prefetch(8))
    assert [plain(e) for e in elements] == [plain(share(np.full(4096, i))) for i in range(50)]


def test_a_container_that_is_kept_protects_its_arrays():
    kept = {"x": np.zeros(4096)}

    def refill(i):
        kept["x"][:] = i
        return kept

    assert [e["x"][0] for e in list(D.range(5).map(refill))] == [0, 1, 2, 3, 4]


def test_an_array_returned_twice_gives_two():
    x, y = first(D.range(1).map(lambda _: (np.zeros(4096),) * 2))
    x += 1
    assert y.max() == 0


@pytest.mark.parametrize(
    ("value", "dtype", "expected"),
    [
        (np.array([0.1]), "float32", [np.float32(0.1)]),
        (np.array([-5]), "int32", [-5]),
        ([0.1], "float64", [0.1]),
        ([2**64 - 1], "uint64", [2**64 - 1]),
        (np.ones(1), "uint8", [1]),
        ([1], bool, [True]),
        ((3,), float, [3]),
        ([], hr.string, []),
        ([], hr.int32, []),
    ],
)
def test_a_signature_converts(value, dtype, expected):
    array = first(yielding(value, signature=hr.TensorSpec([None], dtype)))
    assert (array.dtype, array.tolist()) == (np.dtype(dtype), expected)


@pytest.mark.parametrize(
    ("value", "spec", "message"),
    [
        (np.zeros(3), ((2,), "float32"), r"is float32\[3\], but the signature says float32\[2\]"),
        (2**31, ((), "int32"), "holds 2147483648, which overflows int32"),
        (np.array([-1]), ((1,), "uint8"), "holds -1, which overflows uint8: expected 0 to 255"),
        (2**70, ((), "int64"), f"holds {2**70}, which overflows int64"),
        (1e300, ((), "float32"), r"holds a value of size 1e\+300, which overflows float32"),
        (1.5, ((), "int32"), "holds the float 1.5, but the signature says int32"),
        (np.nan, ((), "int32"), "holds the float nan"),
        ("a", ((), "float32"), "is str, but the signature says float32"),
        (1, ((), "string"), "is int64, but the signature says bytes"),
        (None, ((), "int32"), "holds an object of type NoneType; expected numbers"),
    ],
)
def test_a_value_against_its_signature_fails_alone(value, spec, message):
    good = np.zeros(spec[0], "S1" if spec[1] == "string" else spec[1])
    iterator = iter(yielding({"x": value}, {"x": good}, signature={"x": hr.TensorSpec(*spec)}))
    with pytest.raises(hr.errors.InvalidArgumentError, match=f'field "x" {message}') as caught:
        next(iterator)
    assert (caught.value.stage, caught.value.index) == ("from_generator", 0)
    assert len(list(iterator)) == 1


def test_a_signature_fixes_the_structure():
    spec = hr.TensorSpec((), "int32")
    assert values(yielding([1, 2], signature=(spec, spec))) == [(1, 2)]
    with pytest.raises(hr.Error, match=r'signature is {"a": int32\[\]}, but got {"b": tensor}'):
        first(yielding({"b": 1}, signature={"a": spec}))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"x": [[1, 2], [3]]}, r'field "x" is ragged.* \[0\] has \[2\] and row \[1\] has \[1\]'),
        ([[[1], [2, 3]]], r"ragged.* \[0\]\[1\] has \[2\]"),
        ([["a"], ["b", "c"]], "ragged"),
        ((1, np.array([{}, {}])), 'field "1" holds an object of type dict; expected numbers'),
        ([1, "a"], "type str; expected numbers or strings, and not a mix"),
        (["a", 1], "type int; expected numbers or strings, and not a mix"),
        ({"x": [1, 2], "y": [1]}, 'field "x" has 2 rows, but field "y" has 1'),
        ([-1, 2**63], f"holds {2**63}, which overflows int64"),
        (np.zeros(2, complex), "is complex128; expected real numbers"),
        (np.zeros((1,) * 9), "has 9 dimensions, and the most is 8"),
        (np.ma.masked_equal([1, 2], 1), "has masked values"),
        ({1: [1]}, "keys must be strings, but got 1"),
        (3, "is a scalar"),
        ({1, 2}, "type set"),
    ],
)
def test_bad_data_is_named(data, message):
    with pytest.raises(hr.errors.InvalidArgumentError, match=f"^from_tensor_slices: .*{message}"):
        D.from_tensor_slices(data)


def test_a_value_that_holds_itself_is_refused():
    rows, fields = [], {}
    rows.append(rows)
    fields["self"] = fields
    for data in rows, fields:
        with pytest.raises(hr.Error, match="nested too deeply"):
            D.from_tensors(data)


def test_specs_take_any_spelling():
    assert hr.TensorSpec([None, 2], np.float32) == hr.TensorSpec((-1, 2), "f4")
    assert hr.TensorSpec(3, bytes) == hr.TensorSpec((3,), hr.string) != hr.TensorSpec(3, str)
    assert hr.TensorSpec((), hr.bfloat16).dtype == "bfloat16"
    with pytest.raises(ValueError, match="rank must be known"):
        hr.TensorSpec(None)
