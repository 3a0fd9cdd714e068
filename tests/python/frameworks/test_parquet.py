"""io.parquet, beside what pyarrow reads from the same files."""

import math
import os
import pickle
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace as hr
from support import D, public_file, run_program, values
from web_server import serving


def write(path, first=0, rows=100, **more):
    numbers = np.arange(first, first + rows)
    columns = {"n": numbers, "x": numbers / 2, "text": list(map(str, numbers)), **more}
    pq.write_table(pa.table(columns), path, row_group_size=10)
    return path


@pytest.fixture
def shards(tmp_path):
    for number in range(4):
        write(tmp_path / f"{number}.parquet", 100 * number)
    return tmp_path / "*.parquet"


def numbers(dataset):
    return [row["n"] for row in values(dataset)]


def test_every_order_keeps_each_rows_values_together(shards):
    rows = hr.io.parquet(shards)
    assert len(rows) == 400
    for ordered, expected in [
        (rows, D.range(400)),
        (rows.shuffle(), D.range(400).shuffle()),
        (rows.block_shuffle(10, 3), D.range(400).block_shuffle(10, 3)),
        (rows.shard(4, 2, by_file=True), D.range(200, 300)),
        (pickle.loads(pickle.dumps(rows)), D.range(400)),
    ]:
        table = [{"n": n, "x": n / 2, "text": str(n)} for n in values(expected)]
        assert values(ordered.iterator(epoch=0)) == table
        assert values(ordered.batch(64).unbatch().iterator(epoch=0)) == table


def test_public_files_read_as_from_arrow_reads_pyarrows_tables():
    files = sorted(public_file("formats/parquet").glob("*.parquet"))
    compared = 0
    for file in files:
        table = pq.read_table(file)
        for name in table.column_names:
            outcomes = []
            for read, source in (D.from_arrow, table), (hr.io.parquet, file):
                try:
                    outcomes.append(repr(values(read(source, columns=[name], defaults=0))))
                except hr.Error as error:
                    outcomes.append(type(error))
            assert outcomes[0] == outcomes[1], (file.name, name)
            compared += isinstance(outcomes[0], str)
    assert compared > 100


def test_checkpoints_follow_their_files_and_refuse_others(shards, tmp_path):
    with hr.io.parquet(shards, shuffle_files=True).iterator(epoch=3) as iterator:
        for _ in range(155):
            next(iterator)
        state, rest = iterator.save(), numbers(iterator)
    moved = shutil.copytree(tmp_path, tmp_path.with_name("moved"))
    assert numbers(hr.io.parquet(moved / "*", shuffle_files=True).iterator(state)) == rest
    write(moved / "2.parquet", rows=99)
    with pytest.raises(hr.Error, match=r"2\.parquet has another name or size"):
        hr.io.parquet(moved / "*", shuffle_files=True).iterator(state)


def test_a_checkpoint_refuses_the_same_values_in_another_order(tmp_path):
    def rows_of(column):
        pq.write_table(pa.table({"n": column}), tmp_path / "t", compression="none")
        return hr.io.parquet(tmp_path / "t")

    state = rows_of(np.arange(10_000)).iterator().save()
    with pytest.raises(hr.Error, match="has other contents"):
        rows_of(np.arange(10_000)[::-1]).iterator(state)


def test_a_url_fetches_only_the_columns_and_groups_that_are_needed(tmp_path):
    rng = np.random.default_rng(0)
    table = pa.table({name: rng.random(400_000) for name in "abcd"})
    pq.write_table(table, tmp_path / "t", row_group_size=50_000, use_dictionary=False)
    with serving() as server:
        server.files["t.parquet"] = (tmp_path / "t").read_bytes()
        rows = hr.io.parquet(f"{server.url}/t.parquet", columns="b")
        (batch,) = rows.skip(350_000).batch(50_000)
        assert np.array_equal(batch["b"], table["b"][350_000:])
        assert sum(server.sent) < len(server.files["t.parquet"]) / 16


def test_schemas_that_differ_are_named(tmp_path):
    first = write(tmp_path / "a", time=pa.array([0] * 100, pa.timestamp("ms")))
    for more, cause in [
        ({}, 'no column "time"'),
        ({"time": pa.array([0] * 100, pa.timestamp("us"))}, r"is timestamp\[us\] here"),
        ({"time": pa.array([0] * 100, pa.timestamp("ms")), "z": [1] * 100}, 'column "z"'),
    ]:
        other = write(tmp_path / "b", **more)
        with pytest.raises(hr.Error, match=f"b: its schema differs from that of .*a: .*{cause}"):
            hr.io.parquet([first, other])
        assert len(hr.io.parquet([first, other], columns=["n"])) == 200


def test_layouts_that_differ_read_alike(tmp_path):
    pq.write_table(pa.table({"n": [1], "s": ["a"]}), tmp_path / "0")
    pq.write_table(pa.table({"s": pa.array(["b"], pa.large_string()), "n": [2]}), tmp_path / "1")
    pq.write_table(
        pa.table({"s": pa.array(["c"]).dictionary_encode(), "n": [None]}), tmp_path / "2"
    )
    pq.write_table(pa.table({"n": [1], "s": ["a"]}).slice(0, 0), tmp_path / "3")
    assert values(hr.io.parquet(tmp_path / "*", defaults=0).batch(3)) == [
        {"n": [1, 2, 0], "s": ["a", "b", "c"]}
    ]


def test_bad_files_are_named(shards, tmp_path):
    with pytest.raises(hr.Error, match=r"fewer files \(4\) than shards or streams \(8\)"):
        D.from_streams(lambda part: hr.io.parquet(shards).shard(8, part.index, by_file=True), 8)
    whole = (tmp_path / "0.parquet").read_bytes()
    for contents in b"", b"n,x\n1,2\n", whole[:-20]:
        (tmp_path / "bad").write_bytes(contents)
        with pytest.raises(hr.errors.DataLossError, match="bad: this is not a whole Parquet file"):
            hr.io.parquet(tmp_path / "bad")
    (tmp_path / "bad").write_bytes(whole[:4] + b"\xff" * 40 + whole[44:])
    with pytest.warns(hr.PipelineWarning, match="row group 0 cannot be decoded.*/bad"):
        assert numbers(hr.io.parquet(tmp_path / "bad").ignore_errors()) == list(range(10, 100))
    rows = hr.io.parquet(shards)
    os.replace(write(tmp_path / "new", rows=50), tmp_path / "1.parquet")
    with pytest.raises(hr.Error, match=r"1\.parquet"):
        list(rows)


def test_a_dataframes_nan_stays_and_its_index_stays_out(tmp_path):
    frame = pd.DataFrame({"x": [1.0, math.nan]}, pd.Index([7, 5], name="id"))
    frame.to_parquet(tmp_path / "frame")
    for read, source in (D.from_arrow, frame), (hr.io.parquet, tmp_path / "frame"):
        assert repr(values(read(source))) == "[{'x': 1.0}, {'x': nan}]"
        rows = read(source, columns=["id", "x"], defaults=0)
        assert values(rows) == [{"id": 7, "x": 1.0}, {"id": 5, "x": 0.0}]


def test_a_huge_row_group_stays_within_the_budget(tmp_path):
    rng = np.random.default_rng(0)
    table = pa.table({name: rng.random(3_000_000) for name in "abcd"})
    pq.write_table(table, tmp_path / "t", row_group_size=len(table), use_dictionary=False)
    peak = run_program(f"""
        import pyarrow, headrace as hr
        rows = hr.io.parquet({str(tmp_path / "t")!r}).batch(8192)
        for _ in rows.with_options(hr.Options(memory_budget=32 << 20)):
            pass
        print(pyarrow.default_memory_pool().max_memory())
    """)
    assert 0 < int(peak) < 32 << 20


def test_a_program_may_end_while_groups_are_being_decoded(shards):
    program = (
        f"import headrace as hr; it = iter(hr.io.parquet({str(shards)!r}).repeat().prefetch())"
    )
    assert run_program(f"{program}; print(next(it)['n'])") == "0"


def test_a_folder_is_read_with_its_partitions(tmp_path):
    frame = pd.DataFrame({"x": [1, 2, 3], "day": [3, 3, 10], "zip": ["02139", "a/b", "02139"]})
    folder = tmp_path / "run=7/[table]"
    frame.to_parquet(folder, partition_cols=["day", "zip"])
    (folder / "_SUCCESS").touch()
    rows = values(hr.io.parquet(folder))
    assert sorted(rows, key=lambda row: row["x"]) == frame.to_dict("records")
    assert sorted(row["day"] for row in hr.io.parquet(folder, columns="day")) == [3, 3, 10]


def test_files_may_have_any_number_of_categories(tmp_path):
    for number, count in enumerate([1, 300]):
        categories = pd.Categorical(list(map(str, range(count))))
        pd.DataFrame({"c": categories}).to_parquet(tmp_path / str(number))
    assert [row["c"] for row in hr.io.parquet(tmp_path)] == ["0", *map(str, range(300))]


def test_a_file_of_only_nulls_or_empty_lists_may_come_first(tmp_path):
    pq.write_table(pa.table({"n": [None], "ids": [[]]}), tmp_path / "0")
    pq.write_table(pa.table({"n": [1], "ids": [[2]]}), tmp_path / "1")
    assert values(hr.io.parquet(tmp_path, defaults=0)) == [
        {"n": 0, "ids": []},
        {"n": 1, "ids": [2]},
    ]


def test_strings_that_repeat_are_held_once(tmp_path):
    texts = ["a" * 10_000, "b"] * 2000
    pq.write_table(pa.table({"text": texts}), tmp_path / "t")
    before = pa.total_allocated_bytes()
    with iter(hr.io.parquet(tmp_path / "t").shuffle()) as rows:
        first = next(rows)
        assert pa.total_allocated_bytes() - before < 1 << 20
        assert sorted(row["text"] for row in [first, *rows]) == sorted(texts)
