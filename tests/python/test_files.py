"""The readers from Python, on what Python's own libraries write and on public files."""

import bz2
import csv
import gzip
import io
import json
import lzma
import random
import subprocess
import tarfile

import numpy as np
import pytest

import headrace as hr
from support import first, plain, public_file, run_program, values


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_compression_is_known_by_content(tmp_path, compress):
    lines = [f"line {i}" for i in range(100_000)]
    (path := tmp_path / "données.txt").write_bytes(packed := compress("\n".join(lines).encode()))
    assert values(hr.io.text_lines(path).batch(len(lines))) == [lines]
    path.write_bytes(packed[:-9])
    with pytest.raises(hr.errors.DataLossError, match=r"cut short.*données\.txt"):
        values(hr.io.text_lines(path).batch(len(lines) + 1))


@pytest.mark.filterwarnings("ignore:.*by an error that was skipped")
def test_a_damaged_file_is_reported_though_its_first_line_is_skipped(tmp_path):
    packed = gzip.compress(b"".join(b"line %d\n" % i for i in range(1000)))
    (path := tmp_path / "a.gz").write_bytes(packed[:-12] + bytes(12))
    with pytest.warns(hr.PipelineWarning, match=r"all of .*a\.gz is left out"):
        assert values(hr.io.text_lines(path).skip(1).ignore_errors()) == []


@pytest.mark.filterwarnings("ignore:ignore_errors", "ignore:text_lines")
@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_ignore_errors_keeps_no_wrong_record_of_a_damaged_file(tmp_path, compress):
    rng = random.Random(0)
    lines = [str(rng.random()) for _ in range(60_000)]
    packed = compress("".join(line + "\n" for line in lines).encode())
    (tmp_path / "b").write_text("next file")

    def kept(contents):
        (tmp_path / "a").write_bytes(contents)
        *first_file, last = hr.io.text_lines([tmp_path / "a", tmp_path / "b"]).ignore_errors()
        assert last == "next file"
        return first_file

    assert kept(packed) == lines
    for at in range(100, len(packed), len(packed) // 5):
        assert kept(packed[:at] + bytes([packed[at] ^ 4]) + packed[at + 1 :]) == []
        assert kept(packed[:at].ljust(len(packed), b"\0")) == []
        assert kept(packed[:at] + compress(b"a writer has started again\n")) == []


@pytest.mark.filterwarnings("ignore:ignore_errors", "ignore:.*is left out")
def test_a_damaged_first_file_does_not_decide_the_columns(tmp_path):
    def files(name, text, damage):
        stored = gzip.compress(text, compresslevel=0)
        (bad := tmp_path / f"bad.{name}").write_bytes(damage(stored))
        (good := tmp_path / f"good.{name}").write_bytes(stored)
        return [bad, good]

    for damage in lambda data: data.replace(b"id", b"hd"), lambda data: data[:12]:
        table, lines = files("csv", b"id,n\n1,2\n", damage), files("jsonl", b'{"id": 1}', damage)
        assert values(hr.io.csv(table).ignore_errors()) == [{"id": 1, "n": 2}]
        assert values(hr.io.jsonl(lines).ignore_errors()) == [{"id": 1}]
    batches = hr.data.make_csv_dataset(table, 9, num_epochs=1, ignore_errors=True)
    assert values(batches) == [{"id": [1], "n": [2]}]


@pytest.mark.parametrize("start", [bytes(99), b"\x1e" + gzip.compress(b"a\nb\n" * 9, mtime=0)[1:]])
def test_a_file_whose_signature_is_damaged_is_not_read_as_text(tmp_path, start):
    (path := tmp_path / "a.gz").write_bytes(start)
    with pytest.raises(hr.errors.DataLossError, match="not text"):
        values(hr.io.text_lines(path))


@pytest.mark.parametrize(
    ("name", "spelling"),
    [
        ("Höhe", "HÖHE"),
        ("Maße", "MASSE"),
        ("âge", "a\u0302ge"),
        ("net price", "net\u00a0price"),
        ("id", "ID "),
    ],
)
def test_a_later_json_key_matches_as_a_csv_name_does(tmp_path, name, spelling):
    (tmp_path / "a").write_text(f'{{"{name}": 1}}\n')
    (tmp_path / "b").write_text(f'{{"other": 9, "{spelling}": 2}}\n' * 2)
    rows = hr.io.jsonl([tmp_path / "a", tmp_path / "b"], columns=[name], defaults=0)
    assert values(rows) == [{name: 1}, {name: 2}, {name: 2}]


def test_json_keys_are_one_column_unless_a_line_has_both_spellings(tmp_path):
    (tmp_path / "a").write_text('{"m": {"price": 2}}\n{"m": {"Price": 3}}\n')
    rows = hr.io.jsonl(tmp_path / "a", defaults=0)
    assert [row["m"] for row in rows] == [{"price": 2}, {"price": 3}]

    (tmp_path / "b").write_text('{"t": 1, "T": 2}\n{"T": 20}\n')
    assert values(hr.io.jsonl(tmp_path / "b", defaults=0)) == [{"t": 1, "T": 2}, {"t": 0, "T": 20}]
    assert values(hr.io.jsonl(tmp_path / "b", columns=["t"], defaults=0)) == [{"t": 1}, {"t": 0}]


@pytest.mark.parametrize("line", ['{"ID": 2, "id": 3}', '{"id": 3, "ID": 2}'])
def test_a_later_line_with_both_spellings_loses_neither_unasked(tmp_path, line):
    files = [tmp_path / "a", tmp_path / "b"]
    files[0].write_text('{"id": 1}\n')
    files[1].write_text(line)
    with pytest.raises(hr.errors.InvalidArgumentError, match='do not have the key "ID"'):
        values(hr.io.jsonl(files))
    assert values(hr.io.jsonl(files, columns=["id"])) == [{"id": 1}, {"id": 3}]


def test_an_index_is_not_used_with_names_that_end_the_file_sooner(tmp_path):
    files = [tmp_path / "a.csv", tmp_path / "b.csv"]
    files[0].write_text("h,w\nx,y\n")
    files[1].write_text("cm,kg\nx,y\nw,h\ny,x\n")
    options = {"names": ["p", "q"], "header": True}
    hr.io.write_index(hr.io.csv(files[1], **options))
    with pytest.warns(hr.PipelineWarning, match="in another order"):
        rows = values(hr.io.csv(files, index=True, **options).ignore_errors())
    assert rows == [{"p": "x", "q": "y"}] * 2


def test_skipping_the_error_that_ends_a_file_warns(tmp_path):
    (tmp_path / "a").write_text("id,n\n1,2\nn,id\n" + "4,3\n" * 20)
    with pytest.warns(hr.PipelineWarning, match="the rest of .* is left out"):
        assert values(hr.io.csv(tmp_path / "a").skip(10)) == []


@pytest.mark.parametrize("seed", range(20))
def test_csv_reads_what_python_writes(tmp_path, seed):
    rng = random.Random(seed)
    pieces = ["a", "é", " b", ",", ";", "\t", '"', "\n", "\r\n", "1"]
    rows = [
        {name: "x" + "".join(rng.choices(pieces, k=rng.randrange(5))) for name in "abc"}
        for _ in range(50)
    ]
    with (path := tmp_path / "t.csv").open("w", newline="", encoding="utf-8-sig") as out:
        quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        writer = csv.DictWriter(out, "abc", delimiter=rng.choice(",;\t"), quoting=quoting)
        writer.writeheader()
        writer.writerows(rows)
    assert values(hr.io.csv(path, quotes=True)) == rows


def test_csv_reads_public_samples():
    folder = public_file("formats/csv")
    for path in folder.glob("csvs/*.csv"):
        expected = json.loads((folder / f"json/{path.stem}.json").read_text("utf-8"))
        table = hr.io.csv(path, dtypes=dict.fromkeys(expected[0], str))
        assert values(table) == expected, path


def test_csv_takes_its_options(tmp_path):
    (path := tmp_path / "t.csv").write_text('a title\n1;0,1;"x\n2;;y\n')
    options = {"names": ["n", "f", "s"], "skip_lines": 1, "delimiter": ";", "decimal": ","}
    table = hr.io.csv(path, dtypes={"f": np.float64}, defaults={"f": 0.3}, quotes=False, **options)
    assert values(table.batch(2)) == [{"n": [1, 2], "f": [0.1, 0.3], "s": ['"x', "y"]}]
    assert len(hr.io.csv(path, columns="n", quotes=False, index=True, **options)) == 2
    with pytest.raises(TypeError, match="skip_lines"):
        hr.io.csv(path, header=1)
    with pytest.raises(hr.errors.InvalidArgumentError, match="one ASCII character"):
        hr.io.csv(path, delimiter="::")


def test_jsonl_reads_what_python_writes(tmp_path):
    rows = [{"text": "é😀" * i, "meta": {"id": 2**62 + i}, "ids": [i] * i} for i in range(3)]
    (path := tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert values(hr.io.jsonl(path)) == rows
    assert values(hr.io.jsonl(path, columns=["ids"]).padded_batch(3)) == [
        {"ids": [[0, 0], [1, 0], [2, 2]]}
    ]


@pytest.mark.parametrize("style", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_webdataset_reads_long_and_foreign_names(tmp_path, style):
    keys = ["short", "写真/" + "long" * 40, "é"]
    with tarfile.open(tmp_path / "train-07.tar", "w", format=style) as archive:
        for i, key in enumerate(keys):
            member = tarfile.TarInfo(f"{key}.cls")
            member.size = 1
            archive.addfile(member, io.BytesIO(b"%d" % i))
    expected = [{"__key__": key, "cls": i} for i, key in enumerate(keys)]
    for index in False, True:
        shards = tmp_path / "train-{07..07}.tar"
        assert values(hr.io.webdataset(shards, dtypes={"cls": "int64"}, index=index)) == expected


def test_webdataset_fills_the_holes_of_a_sparse_member(tmp_path):
    with (tmp_path / "a.bin").open("wb") as sparse:
        sparse.seek(1 << 20)
        sparse.write(b"x" * 600_000)
    subprocess.run(["tar", "--sparse", "-cf", "t.tar", "a.bin"], cwd=tmp_path, check=True)
    assert first(hr.io.webdataset(tmp_path / "t.tar"))["bin"] == bytes(1 << 20) + b"x" * 600_000


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_gives_dicts_of_rows(tmp_path, save):
    x, y = np.arange(24, dtype=">f4").reshape(4, 2, 3), np.array([True, False, True, True])
    save(path := tmp_path / "t.npz", x=np.asfortranarray(x), y=y, classes=np.arange(2))
    rows = hr.io.npy(path, columns=["x", "y"])
    assert plain(first(rows.batch(4))) == {"x": x.tolist(), "y": y.tolist()}
    with pytest.raises(hr.errors.InvalidArgumentError, match="say which arrays go together"):
        hr.io.npy(path)


def test_npz_checksums_are_verified(tmp_path):
    np.savez(path := tmp_path / "t.npz", x=np.frombuffer(b"sound", np.uint8))
    path.write_bytes(path.read_bytes().replace(b"sound", b"wound"))
    with pytest.raises(hr.errors.DataLossError, match=r"t\.npz"):
        hr.io.npy(path)


def test_npy_reads_public_samples_as_numpy_does():
    for path in public_file("formats/npy").glob("*/*.npy"):
        array = np.atleast_1d(np.load(path))
        if array.dtype.kind in "biuf":
            np.testing.assert_array_equal(first(hr.io.npy(path).batch(len(array))), array)
        else:
            with pytest.raises(hr.errors.InvalidArgumentError, match=path.name):
                hr.io.npy(path)


def test_changing_a_mapped_row_changes_nothing_else(tmp_path):
    np.save(path := tmp_path / "t.npy", np.zeros((2, 3)))
    rows = hr.io.npy(path)
    first(rows)[:] = 1
    assert not first(rows).any()


def test_examples_go_through_a_file(tmp_path):
    pixels = np.arange(4, dtype=np.uint16)
    with hr.io.TFRecordWriter(path := tmp_path / "t.tfrecord", "gzip") as writer:
        writer.write(hr.io.serialize_example({"raw": pixels.tobytes(), "ids": [1, 2], "x": 0.5}))
    features = {
        "raw": hr.io.FixedLenFeature([], hr.string),
        "ids": hr.io.VarLenFeature(hr.int64),
        "x": hr.io.FixedLenFeature([], hr.float32),
        "name": hr.io.FixedLenFeature([], hr.string, "none"),
    }
    examples = hr.io.tfrecord(path).map(hr.io.parse_example(features))
    assert values(examples.map(hr.ops.decode_raw(hr.uint16).on("raw"))) == [
        {"raw": [0, 1, 2, 3], "ids": [1, 2], "x": 0.5, "name": b"none"}
    ]


def test_an_exception_discards_what_was_written(tmp_path):
    with (
        pytest.raises(TypeError, match="serialize_example"),
        hr.io.TFRecordWriter(tmp_path / "t") as writer,
    ):
        writer.write(b"one")
        writer.write({"two": 2})
    assert not list(tmp_path.iterdir())


def test_a_writer_that_is_never_closed_leaves_nothing(tmp_path):
    with pytest.warns(hr.PipelineWarning, match="never closed"):
        hr.io.TFRecordWriter(tmp_path / "t").write(b"one")
    assert not list(tmp_path.iterdir())


def test_a_forked_child_leaves_a_writer_alone(tmp_path):
    run_program(f"""
        import headrace as hr
        with hr.io.TFRecordWriter({str(tmp_path / "t")!r}) as writer:
            writer.write(b"one")
            if os.fork() == 0:
                sys.exit()
            os.wait()
    """)
    assert list(hr.io.tfrecord(tmp_path / "t")) == [b"one"]


def test_an_empty_list_is_of_any_kind():
    records = hr.Dataset.from_tensors(hr.io.serialize_example({"a": [], "b": []}))
    features = {"a": hr.io.VarLenFeature(hr.int64), "b": hr.io.FixedLenFeature([None], hr.float32)}
    assert values(records.map(hr.io.parse_example(features))) == [{"a": [], "b": []}]


def test_a_link_in_a_shard_is_an_error(tmp_path):
    (tmp_path / "a.cls").write_text("1")
    (tmp_path / "b.cls").hardlink_to(tmp_path / "a.cls")
    subprocess.run(["tar", "-cf", "t.tar", "a.cls", "b.cls"], cwd=tmp_path, check=True)
    with pytest.raises(hr.errors.InvalidArgumentError, match=r'"b".*hard-dereference'):
        values(hr.io.webdataset(tmp_path / "t.tar"))


def test_skipped_rows_are_counted(tmp_path):
    (path := tmp_path / "t.csv").write_text("a,b\n1,2\n3\n4,5\n")
    with (
        pytest.warns(hr.PipelineWarning, match="line 3"),
        iter(hr.io.csv(path).ignore_errors()) as rows,
    ):
        assert [row["a"] for row in rows] == [1, 4]
        assert sum(stage.errors for stage in rows.stats().stages) == 1
