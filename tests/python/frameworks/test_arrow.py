import datetime
import decimal
import gc

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace as hr
from support import run_program, values

from_arrow = hr.Dataset.from_arrow

COLUMNS = [
    (pa.int8(), [-1, 2, 3]),
    (pa.uint64(), [2**64 - 1, 0, 1]),
    (pa.float32(), [0.5, -1, 2]),
    (pa.bool_(), [True, False, True]),
    (pa.binary(), [b"a", b"", b"\0c"]),
    (pa.large_binary(), [b"a", b"", b"c"]),
    (pa.binary(2), [b"ab", b"cd", b"ef"]),
    (pa.binary_view(), [b"short", b"", b"more than twelve bytes"]),
    (pa.dictionary(pa.int8(), pa.binary()), [b"x", b"y", b"x"]),
    (pa.list_(pa.int32()), [[1], [], [2, 3]]),
    (pa.large_list(pa.list_(pa.bool_(), 2)), [[[True, False]], [], [[False, True]] * 2]),
    (
        pa.struct({"a": pa.int64(), "b": pa.list_(pa.binary())}),
        [{"a": i, "b": [b"x"] * i} for i in range(3)],
    ),
]


@pytest.mark.parametrize(("kind", "cells"), COLUMNS, ids=lambda value: str(value)[:30])
def test_each_type_is_read_from_sliced_chunks(kind, cells):
    array = pa.array(cells, kind)
    table = pa.table({"x": pa.chunked_array([array[1:], array[:0], array])})
    expected = [{"x": cell} for cell in cells[1:] + cells]
    assert values(from_arrow(table)) == values(from_arrow(table.to_reader())) == expected


def test_polars_tables_have_random_access():
    table = pl.DataFrame({"id": range(100), "text": ["é" * i for i in range(100)]})
    rows = from_arrow(table).shuffle()
    del table
    gc.collect()
    assert len(rows) == 100
    found = [(row["id"], len(row["text"]) // 2) for row in values(rows)]
    assert found != sorted(found) == [(i, i) for i in range(100)]


def test_parquet_streams_and_resumes(tmp_path):
    pq.write_table(pa.table({"x": range(50)}), path := tmp_path / "t.parquet", row_group_size=8)

    def reader():
        file = pq.ParquetFile(path)
        return pa.RecordBatchReader.from_batches(file.schema_arrow, file.iter_batches(8))

    batches = from_arrow(reader).repeat(2).batch(10).prefetch()
    whole = values(batches)
    assert [x for batch in whole for x in batch["x"]] == [*range(50)] * 2
    with batches.take(10).iterator(epoch=0) as iterator:
        for _ in range(7):
            next(iterator)
        assert values(batches.take(10).iterator(iterator.save())) == whole[7:]
    with pytest.raises(hr.errors.FailedPreconditionError, match="only once"):
        values(from_arrow(reader()).repeat(2))


def test_a_forked_child_opens_its_own_reader(tmp_path):
    with pa.ipc.new_stream(path := str(tmp_path / "t"), pa.schema({"x": pa.int64()})) as writer:
        writer.write_table(pa.table({"x": range(50)}))
    program = f"""
        import headrace as hr, pyarrow as pa
        rows = hr.Dataset.from_arrow(lambda: pa.ipc.open_stream(pa.OSFile({path!r})))
        if os.fork():
            os.wait()
        print(len(list(rows)))
    """
    assert run_program(program).split() == ["50", "50"]


def test_nulls_need_defaults():
    table = pa.table({"x": [1, None], "list": [None, [2, None]]})
    with pytest.raises(hr.errors.InvalidArgumentError, match='"x" has no value'):
        values(from_arrow(table, columns=["x"]))
    assert values(from_arrow(table, defaults={"x": -1, "list": 0})) == [
        {"x": 1, "list": []},
        {"x": -1, "list": [2, 0]},
    ]


def test_what_no_tensor_can_hold_is_named():
    table = pa.table({"price": [decimal.Decimal("1.5")], "day": [datetime.date(1970, 1, 3)]})
    with pytest.raises(hr.errors.InvalidArgumentError, match='"price" has the Arrow type'):
        from_arrow(table)
    assert values(from_arrow(table, columns=["day"])) == [{"day": 2}]
    with pytest.raises(TypeError, match="__arrow_c_stream__"):
        from_arrow({"x": [1]})


def test_a_failing_stream_gives_its_reason():
    def batches():
        yield pa.record_batch({"x": [1]})
        raise OSError("the disk is gone")

    reader = pa.RecordBatchReader.from_batches(pa.schema({"x": pa.int64()}), batches())
    with pytest.raises(hr.errors.DataLossError, match="the disk is gone"):
        values(from_arrow(reader))
