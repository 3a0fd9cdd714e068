import datetime
import decimal
import gc

import numpy as np
import pandas as pd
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
    found = [(row["id"], len(row["text"])) for row in values(rows)]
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
    table = pa.table({"price": [pa.MonthDayNano([1, 2, 3])], "day": [datetime.date(1970, 1, 3)]})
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


@pytest.mark.parametrize("kind", [pa.decimal128(38, 4), pa.decimal256(60, 4)])
def test_decimals_are_the_nearest_floats(kind):
    texts = "0.1", "-19.99", "0", "-123456789012345678901234.5678", "28147497671.0655"
    table = pa.table({"x": pa.array(map(decimal.Decimal, texts), kind)})
    assert values(from_arrow(table)) == [{"x": float(text)} for text in texts]
    with pytest.raises(hr.Error, match="exactly"):
        values(from_arrow(pa.table({"x": pa.array([decimal.Decimal(2**53 + 1)], kind)})))


def test_whole_decimals_are_integers():
    ids = [-(2**63), 2**63 - 1, -5]
    table = pa.table({"x": pa.array(map(decimal.Decimal, ids), pa.decimal128(20))})
    assert values(from_arrow(table)) == [{"x": number} for number in ids]


def test_tensors_keep_their_shape():
    array = np.arange(24).reshape(2, 3, 4)
    table = pa.table({"x": pa.FixedShapeTensorArray.from_numpy_ndarray(array)})
    assert values(from_arrow(table.slice(1))) == [{"x": array[1].tolist()}]
    turned = pa.FixedShapeTensorArray.from_numpy_ndarray(array.transpose(0, 2, 1))
    with pytest.raises(hr.Error, match="transposed"):
        from_arrow(pa.table({"x": turned}))


@pytest.mark.parametrize("later", [{"a": [1]}, {"a": [0.5], "b": [1]}, {"b": [1], "a": [2]}])
def test_a_batch_that_does_not_fit_the_schema_is_an_error(later):
    batches = [pa.record_batch({"a": [1], "b": [2]}), pa.record_batch(later)]
    rows = from_arrow(lambda: pa.RecordBatchReader.from_batches(batches[0].schema, batches))
    with pytest.raises(hr.Error, match="schema"):
        values(rows)


def test_the_layout_of_any_producers_batch_is_checked():
    class Foreign:
        def __arrow_c_stream__(self, requested_schema=None):
            batches = [pa.record_batch({"a": ["x"]}), pa.record_batch({"a": [1]})]
            reader = pa.RecordBatchReader.from_batches(batches[0].schema, batches)
            return reader.__arrow_c_stream__()

    with pytest.raises(hr.Error, match="schema"):
        values(from_arrow(Foreign()))


def test_hugging_faces_files_are_embedded_or_named(tmp_path):
    (tmp_path / "b").write_bytes(b"B")
    cells = [{"bytes": b"A", "path": None}, {"bytes": None, "path": str(tmp_path / "b")}]
    table = pa.table({"image": cells}, metadata={"huggingface": "{}"})
    assert [row["image"]["bytes"] for row in from_arrow(table)] == [b"A", b"B"]
    with pytest.raises(hr.Error, match="has no value"):
        values(from_arrow(table.replace_schema_metadata(), columns="image.bytes"))


def test_caches_and_checkpoints_notice_another_table(tmp_path):
    def table(changed):
        return pa.table({"n": [i + (i == changed) for i in range(1000)]})

    values(from_arrow(table(None)).cache(tmp_path / "cache"))
    with pytest.raises(hr.Error, match="stale"):
        values(from_arrow(table(501)).cache(tmp_path / "cache"))
    rows = iter(from_arrow(table(None).to_reader))
    next(rows)
    with pytest.raises(hr.Error, match="other data"):
        from_arrow(table(0).to_reader).iterator(rows.save())


@pytest.mark.parametrize(
    "ids",
    [
        pd.Series([2**53 + 1, None], dtype="Int64"),
        pd.DataFrame({"id": [2**53 + 1], "x": [0.5]}),
        pl.DataFrame({"id": [2**53 + 1], "x": [0.5]}),
        pa.array([2**53 + 1, None]),
    ],
)
def test_a_tables_integers_are_not_rounded(ids):
    with pytest.raises(hr.Error, match="exactly"):
        hr.Dataset.from_tensor_slices(ids)


@pytest.mark.parametrize(
    "table", [pa.table, pl.DataFrame, lambda columns: pd.DataFrame(columns, copy=False)]
)
def test_changing_an_array_leaves_the_dataset_of_its_table_alone(table):
    numbers = np.arange(3.0)
    rows = from_arrow(table({"x": numbers}))
    numbers[:] = 9
    assert values(rows) == [{"x": 0}, {"x": 1}, {"x": 2}]


@pytest.mark.parametrize("table", [pa.table, pl.DataFrame, pd.DataFrame])
def test_a_cache_compares_a_table_that_a_function_uses(table, tmp_path):
    def cached(late):
        data = table({"x": [late if i == 57 else 0 for i in range(100)], "s": ["a"] * 100})
        return hr.Dataset.range(100).map(lambda i: np.asarray(data["x"])[i]).cache(tmp_path / "c")

    assert values(cached(0)) == values(cached(0))
    with pytest.raises(hr.errors.FailedPreconditionError, match="stale"):
        values(cached(1))


def test_a_whole_decimal_of_negative_scale_is_never_rounded():
    table = pa.table({"x": pa.array([decimal.Decimal(90071992547409930)], pa.decimal128(20, -1))})
    with pytest.raises(hr.errors.InvalidArgumentError, match="cannot hold exactly"):
        values(from_arrow(table))


def test_large_strings_stay_within_the_memory_budget():
    table = pa.table({"blob": [bytes(100_000)] * 1200})
    dataset = from_arrow(table).ignore_errors().batch(4)
    iterator = iter(dataset.with_options(hr.Options(memory_budget=16 << 20)))
    next(iterator), next(iterator)
    assert sum(stage.bytes for stage in iterator.stats().stages) < 32 << 20
