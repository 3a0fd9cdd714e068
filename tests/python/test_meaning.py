"""Values keep their meaning on the way in and out."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import headrace as hr
from support import D, address, first, values, yielding

BIG = 2**53 + 1


@pytest.fixture
def write(tmp_path):
    def write_file(contents, name="data"):
        (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return tmp_path / name

    return write_file


def test_floats_are_float64_unless_float32_is_asked_for(write):
    table, lines = write("x\n0.1\n", "a.csv"), write('{"x": 0.1}\n', "a.jsonl")
    for read, file in (hr.io.csv, table), (hr.io.jsonl, lines):
        assert values(read(file)) == [{"x": 0.1}]
        assert first(read(file, floats=hr.float32))["x"].dtype == np.float32
        with pytest.raises(hr.Error, match="floats must be"):
            read(file, floats=int)
    assert values(hr.io.csv(write("x,y\n,1\n2,1\n"), defaults={"x": 0.1}))[0]["x"] == 0.1
    assert values(yielding(0.1, [0.1, 2])) == [0.1, [0.1, 2]]
    assert first(yielding(np.float32(0.1))).dtype == np.float32
    assert first(yielding(0.1, signature=hr.TensorSpec([], "float32"))).dtype == np.float32


@pytest.mark.parametrize(
    "value",
    [[BIG, 0.5], [[0.5], [BIG]], [np.int64(BIG), 0.5], [10**400, 0.5], [np.uint64(BIG), -1]],
)
def test_an_integer_is_not_rounded_to_join_floats(value):
    with pytest.raises(hr.Error, match="exactly"):
        D.from_tensor_slices(value)


def test_an_integer_in_a_file_is_rounded_only_on_request(write):
    assert values(D.from_tensor_slices([2**60, 0.5, 1e300])) == [2**60, 0.5, 1e300]
    for read, text in (hr.io.csv, "x\n0.5\n{}\n"), (hr.io.jsonl, '{{"x": 0.5}}\n{{"x": {}}}\n'):
        assert values(read(write(text.format(2**70))))[1] == {"x": 2**70}
        for number, floats in (BIG, "float64"), (2**70 + 1, "float64"), (2**24 + 1, "float32"):
            file = write(text.format(number))
            with pytest.raises(hr.Error, match=f"cannot hold .{number}"):
                values(read(file, floats=floats))
            assert len(values(read(file, dtypes={"x": floats}))) == 2


def test_text_stays_str_through_every_stage_that_rebuilds_it(write, tmp_path):
    words = D.from_tensor_slices({"word": ["é", "b"], "raw": [b"\xff", b""]})
    expected = [{"word": "é", "raw": b"\xff"}, {"word": "b", "raw": b""}]
    stored = words.cache(tmp_path / "cache")
    for dataset in (
        words.map(lambda row: row),
        words.batch(2).unbatch(),
        words.padded_batch(2).unbatch(),
        words.window(1).unbatch(),
        stored,
        stored,
        pickle.loads(pickle.dumps(words)),
    ):
        assert values(dataset) == expected
    assert words.element_spec["word"] == hr.TensorSpec([], str) != words.element_spec["raw"]
    assert values(yielding(Path("a/b"), np.str_("c"), np.array(["d"]))) == ["a/b", "c", ["d"]]
    assert values(D.list_files(write("x"))) == [str(tmp_path / "data")]


def test_a_signature_says_which_kind_of_string():
    assert values(yielding("é", signature=hr.TensorSpec([], hr.string))) == ["é".encode()]
    assert values(yielding("é".encode(), signature=hr.TensorSpec([], str))) == ["é"]
    with pytest.raises(hr.Error, match="not UTF-8"):
        values(yielding(b"\xff", signature=hr.TensorSpec([], str)))
    examples = D.from_tensor_slices([hr.io.serialize_example({"s": s}) for s in ("é", b"\xff")])
    parsed = iter(examples.map(hr.io.parse_example({"s": hr.io.FixedLenFeature([], str)})))
    assert next(parsed) == {"s": "é"}
    with pytest.raises(hr.Error, match="not UTF-8"):
        next(parsed)


@pytest.mark.parametrize("encoding", ["cp1252", "latin_1", "UTF-16", "mac_roman", "utf-8-sig"])
def test_files_in_other_encodings(write, encoding):
    text = "name,n\n" + "".join(f"café {i},{i}\n" for i in range(20_000))
    file = write(text.encode(encoding))
    assert values(hr.io.text_lines(file, encoding=encoding)) == text.splitlines()
    rows = iter(hr.io.csv(file, encoding=encoding).batch(19_999))
    next(rows)
    rest = hr.io.csv(file, encoding=encoding).batch(19_999).iterator(rows.save())
    assert values(rest) == [{"name": ["café 19999"], "n": [19_999]}]


def test_text_that_is_not_utf8_names_the_cure(write):
    file = write(b"name,n\nok,1\ncaf\xe9,2\n")
    for dataset in (
        hr.io.csv(file),
        hr.io.text_lines(file),
        hr.io.text_lines(file, encoding="ascii"),
    ):
        with pytest.raises(hr.Error, match="encoding=") as caught:
            values(dataset)
        assert caught.value.index == 3
    assert values(hr.io.csv(file, dtypes={"name": hr.string}))[1]["name"] == b"caf\xe9"
    assert values(hr.io.csv(file, columns="n")) == [{"n": 1}, {"n": 2}]
    with pytest.raises(hr.Error, match="no encoding"):
        hr.io.csv(file, encoding="utf-8//IGNORE")


@pytest.mark.parametrize("odd", ["$1234.5", "#DIV/0!", "12%", "(5.00)", '"€1,200"'])
@pytest.mark.parametrize("plain", [0, 3, 30])
def test_a_column_of_numbers_does_not_turn_into_text(write, odd, plain):
    file = write("id,price\n" + "1,2.5\n" * plain + f"2,{odd}\n")
    with pytest.raises(hr.Error, match="dtypes"):
        values(hr.io.csv(file))
    assert values(hr.io.csv(file, dtypes={"price": str}))[-1]["price"] == odd.strip('"')


def test_json_as_python_writes_it(write):
    rows = [
        {"x": float("-inf"), "s": "\U0001f600", "o": {"n": 10**30}},
        {"x": 1, "s": "\ud83c", "o": {}},
    ]
    file = write("".join(json.dumps(row) + "\n" for row in rows))
    assert values(hr.io.jsonl(file, columns="x")) == [{"x": float("-inf")}, {"x": 1}]
    read = iter(hr.io.jsonl(file, dtypes={"o": str}))
    assert next(read) == {**rows[0], "o": f'{{"n":{10**30}}}'}
    with pytest.raises(hr.Error, match="surrogate"):
        next(read)


def test_lists_that_hold_arrays_are_tuples_at_any_depth():
    a, b = np.zeros(2), np.ones(2)
    element = first(yielding({"views": [a, b], "deep": [[a], 7], "plain": [[1, 2], [3, 4]]}))
    assert [type(element[name]) for name in ("views", "deep", "plain")] == [
        tuple,
        tuple,
        np.ndarray,
    ]
    assert element["deep"][0][0].tolist() == [0, 0]
    assert first(D.from_tensors({"views": [a, b]}))["views"].shape == (2, 2)
    assert first(yielding([a, b], signature=hr.TensorSpec([2, 2]))).shape == (2, 2)


def test_a_large_array_is_read_only_for_as_long_as_it_is_borrowed():
    whole = np.zeros((2, 64 << 20), np.uint8)
    half = whole[1]
    of_half, of_whole = D.from_tensor_slices(half), D.from_tensors(whole).batch(1)
    for array in whole, half:
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1
    del of_half
    assert not whole.flags.writeable
    del of_whole
    assert whole.flags.writeable and half.flags.writeable


def test_what_cannot_be_frozen_is_copied():
    memory = bytearray(64 << 20)
    dataset = D.from_tensor_slices(np.frombuffer(memory, np.uint8))
    memory[0] = 1
    assert first(dataset) == 0


def test_a_memory_map_is_never_copied(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(4))
    mapped = np.load(tmp_path / "a.npy", mmap_mode="r+")
    dataset = D.from_tensor_slices(mapped)
    (held, _) = dataset._recipe.args[0].__reduce__()[1]
    assert address(held) == address(mapped)
    assert not mapped.flags.writeable


def test_pack_gives_labels_the_end_token_and_no_target_in_the_padding():
    rows = yielding({"tokens": [5, 6], "labels": [-100, 6], "mask": [1, 1]})
    (row,) = values(rows.pack(5, eos=9))
    assert (row["labels"], row["mask"]) == ([-100, 6, 9, -100, -100], [1, 1, 0, 0, 0])


@pytest.mark.parametrize(("shape", "axis"), [(lambda n: (n, 3), 0), (lambda n: (3, n), 1)])
def test_buckets_pad_only_the_length(shape, axis):
    clips = yielding(*({"audio": np.ones(shape(n)), "speaker": np.ones(2)} for n in (4, 6, 6)))
    batches = clips.bucket_by_sequence_length(
        lambda row: row["audio"].shape[axis], [9], [2, 2], pad_to_bucket_boundary=True
    )
    shapes = [(batch["audio"].shape, batch["speaker"].shape) for batch in batches]
    assert shapes == [((2, *shape(8)), (2, 2)), ((1, *shape(8)), (1, 2))]


def test_pack_lets_the_end_token_be_attended_to():
    rows = D.from_tensors({"tokens": [5, 6], "attention_mask": [1, 1]}).pack(4, eos=9)
    assert values(rows)[0]["attention_mask"] == [1, 1, 1, 0]


def test_an_unpickled_array_is_writable_after_its_dataset():
    array = pickle.loads(pickle.dumps(np.zeros(65 << 20, "uint8"), protocol=4))
    rows = D.from_tensor_slices(array)
    del rows
    array[0] = 1


@pytest.mark.parametrize("encoding", ["shift_jis", "cp932", "johab"])
def test_a_backslash_stays_one_in_every_encoding(encoding, tmp_path):
    (path := tmp_path / "a.txt").write_text("C:\\dir ~x", encoding)
    assert values(hr.io.text_lines(path, encoding=encoding)) == ["C:\\dir ~x"]


@pytest.mark.parametrize("layout", ["{0}/images", "seg_{0}/seg_{0}"])
def test_labels_agree_when_the_classes_are_a_level_deeper(layout, tmp_path):
    for part, classes in ("train", "abc"), ("test", "ac"):
        for name in classes:
            (folder := tmp_path / layout.format(part) / name).mkdir(parents=True)
            (folder / "1.jpg").touch()
    assert [row["label"] for row in hr.image.folder(tmp_path / layout.format("test"))] == [0, 2]


@pytest.mark.parametrize("floats", [hr.float32, hr.float64])
def test_a_numeric_mark_is_a_gap_however_it_is_written(write, floats):
    path = write("id;depth\n1;-9,9\n2;-9,90\n3;-99e-1\n4;-9,5\n")
    for mark in -9.9, "-9,9":
        rows = hr.io.csv(path, decimal=",", missing=mark, defaults={"depth": 7}, floats=floats)
        assert [row["depth"] for row in values(rows)] == [7, 7, 7, -9.5]


def test_defaults_do_not_stand_in_for_a_whole_csv_file(write):
    files = [write("a,b\n1,2\n", "0.csv"), write("Sales, North\na,b\n3,4\n", "1.csv")]
    with pytest.raises(hr.Error, match="none of the first file's columns"):
        values(hr.io.csv(files, defaults=0))


def test_a_row_of_numbers_is_not_lost_as_a_header_or_split_at_its_decimal_comma(write):
    saved = write("# x y\n1,2\n3,4\n")
    with pytest.raises(hr.Error, match="say which with skip_lines"):
        hr.io.csv(saved, names=["a", "b"], header=True)
    assert len(values(hr.io.csv(saved, names=["a", "b"], header=True, skip_lines=0))) == 2
    column = write("1,5\n3,5\n", "column")
    with pytest.raises(hr.Error, match="say which with delimiter"):
        hr.io.csv(column, decimal=",", header=False)
    rows = hr.io.csv(column, decimal=",", header=False, delimiter=";")
    assert values(rows) == [{"0": 1.5}, {"0": 3.5}]
