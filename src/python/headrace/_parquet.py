"""Chooses the columns of Parquet files, and decodes their row groups with pyarrow."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from . import _columns, _core, errors
from ._footers import RangedFile, Source, Summary, footer_of, leaves_by_field, summary_of
from ._partitions import partition_table
from ._schemas import common_schema, difference

_FOOTERS_AT_ONCE = 32
_BUFFER_BYTES = 1 << 20  # A larger column is read in pieces.

# A remote group's columns are fetched in few requests, if they take up to this much.
_MOST_FETCHED_BYTES = 32 << 20
_MOST_GAP_BYTES = 64 << 10


def open_files(
    paths: Sequence[bytes], columns: list[str], defaults: dict[str, Any], shuffle_files: bool
) -> _core.Dataset:
    sources = [Source(file.identity, file) for file in _core.find_parquet(paths)]
    summaries = _summaries_of(sources)
    stored = common_schema(summaries)
    partitions = partition_table([source.file.path for source in sources], paths, stored.names)
    offered = stored if columns else _without_index(stored)
    for name, values in partitions.items():
        offered = offered.append(pa.field(name, values.type))
    fills = _nans_of_pandas(offered, defaults) | defaults
    chosen = _core.ArrowColumns(offered.__arrow_c_schema__(), columns, fills)
    fields = [offered.field(index) for index in chosen.drop_unused_fields()]
    schema = pa.schema(field for field in fields if field.name not in partitions)
    footers = []
    for source, summary in zip(sources, summaries, strict=True):
        own = summary.schema if columns else _without_index(summary.schema)
        if cause := difference(schema, own, allows_more=bool(columns)):
            other = os.fsdecode(sources[0].file.path)
            raise source.error(
                errors.InvalidArgumentError, f"its schema differs from that of {other}: {cause}"
            )
        sizes = [summary.row_bytes[summary.schema.get_field_index(name)] for name in schema.names]
        footers.append((source.file, summary.group_rows, int(sum(sizes)) + 1, summary.digest))
    constants = {field.name: partitions[field.name] for field in fields if field.name in partitions}
    return _core.parquet(footers, chosen, _Decoder(sources, schema, constants), shuffle_files)


def _summaries_of(sources: list[Source]) -> list[Summary]:
    if not sources[0].file.is_remote:
        return list(map(summary_of, sources))
    with ThreadPoolExecutor(_FOOTERS_AT_ONCE) as threads:
        return list(threads.map(summary_of, sources))


def _without_index(schema: Any) -> Any:
    """A DataFrame's index is stored as columns, and is not data unless it is asked for."""
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    return pa.schema([field for field in schema if field.name not in index], schema.metadata)


def _nans_of_pandas(schema: Any, defaults: dict[str, Any]) -> dict[str, float]:
    """pandas stores each NaN as a null. A user's default for those columns comes first."""
    return {
        name: math.nan
        for column in (schema.pandas_metadata or {}).get("columns", [])
        if str(column.get("numpy_type")).startswith("float")
        and (name := column.get("field_name")) in schema.names
        and not _columns.has_number_for(name, defaults)
    }


@dataclass(frozen=True)
class _Decoder:
    sources: list[Source]
    schema: Any  # The engine expects these stored columns,
    constants: dict[str, Any]  # and then these, which have one value for each file.

    def __call__(self, file: int, group: int, rows: int) -> Iterator[tuple[object, int] | str]:
        """Each batch's capsule and its bytes or, in place of the rest, why they cannot be had."""
        try:
            for batch in self._batches(self.sources[file], group, rows):
                fitted = batch.select(self.schema.names)
                if fitted.schema.types != self.schema.types:
                    fitted = fitted.cast(self.schema)
                for name, values in self.constants.items():
                    fitted = fitted.append_column(name, pa.repeat(values[file], batch.num_rows))
                yield fitted.__arrow_c_array__()[1], fitted.get_total_buffer_size()
        except errors.Error:
            raise
        except (pa.ArrowException, OSError) as error:
            yield f"row group {group} cannot be decoded: {' '.join(str(error).split())}"

    def _batches(self, source: Source, group: int, rows: int) -> Iterator[Any]:
        footer, summary = footer_of(source).metadata, summary_of(source)
        by_name = dict(zip(summary.schema.names, leaves_by_field(summary.schema), strict=True))
        leaves = [leaf for name in self.schema.names for leaf in by_name[name]]
        with contextlib.closing(RangedFile(source.file)) as file:
            if source.file.is_remote:
                for start, end in _ranges_to_fetch(footer.row_group(group), leaves):
                    file.fetch(start, end)
            # With no threads of its own, pyarrow never calls Python behind the engine's back.
            reader = pq.ParquetFile(
                file,
                metadata=footer,
                read_dictionary=[
                    field.name
                    for field in self.schema
                    if pa.types.is_dictionary(field.type) and field.name in summary.in_dictionaries
                ],
                buffer_size=_BUFFER_BYTES,
                pre_buffer=False,
                page_checksum_verification=True,
            )
            yield from reader.iter_batches(rows, [group], self.schema.names, use_threads=False)


def _ranges_to_fetch(group: Any, leaves: list[int]) -> list[tuple[int, int]]:
    ranges: list[tuple[int, int]] = []
    for chunk in map(group.column, sorted(leaves)):
        start = min(filter(None, [chunk.dictionary_page_offset, chunk.data_page_offset]), default=0)
        end = start + chunk.total_compressed_size
        if ranges and 0 <= start - ranges[-1][1] <= _MOST_GAP_BYTES:
            start = ranges.pop()[0]
        ranges.append((start, end))
    return ranges if sum(end - start for start, end in ranges) <= _MOST_FETCHED_BYTES else []
