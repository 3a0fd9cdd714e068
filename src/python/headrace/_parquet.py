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
    first = summaries[0].schema
    offered = first if columns else _without_index(first)
    fills = _nans_of_pandas(offered, defaults) | defaults
    chosen = _core.ArrowColumns(offered.__arrow_c_schema__(), columns, fills)
    schema = pa.schema([offered.field(index) for index in chosen.drop_unused_fields()])
    footers = []
    for source, summary in zip(sources, summaries, strict=True):
        own = summary.schema if columns else _without_index(summary.schema)
        if difference := _difference(schema, own, allows_more=bool(columns)):
            other = os.fsdecode(sources[0].file.path)
            cause = f"its schema differs from that of {other}: {difference}"
            raise source.error(errors.InvalidArgumentError, cause)
        sizes = [summary.row_bytes[summary.schema.get_field_index(name)] for name in schema.names]
        footers.append((source.file, summary.group_rows, int(sum(sizes)) + 1, summary.digest))
    return _core.parquet(footers, chosen, _Decoder(sources, schema), shuffle_files)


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


def _difference(wanted: Any, own: Any, allows_more: bool) -> str | None:
    for field in wanted:
        if (count := own.names.count(field.name)) != 1:
            return f'it has {"several columns called" if count else "no column"} "{field.name}"'
        kind = own.field(field.name).type
        if _meaning_of(kind) != _meaning_of(field.type) and not pa.types.is_null(kind):
            return f'column "{field.name}" is {kind} here, and {field.type} there'
    extra = [name for name in own.names if name not in wanted.names]
    if extra and not allows_more:
        return f'it also has the column "{extra[0]}"; name the columns to read'
    return None


def _meaning_of(kind: Any) -> Any:
    """Equal for types that differ only in how they are laid out, as two writers' strings may."""
    if pa.types.is_dictionary(kind):
        return _meaning_of(kind.value_type)
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return [_meaning_of(kind.value_type)]
    if pa.types.is_struct(kind):
        return [(field.name, _meaning_of(field.type)) for field in kind]
    for plain in pa.string(), pa.binary():
        if str(kind) in (f"large_{plain}", f"{plain}_view"):
            return plain
    return kind


@dataclass(frozen=True)
class _Decoder:
    sources: list[Source]
    schema: Any  # Of the batches that the engine expects.

    def __call__(self, file: int, group: int, rows: int) -> Iterator[tuple[object, int] | str]:
        """Each batch's capsule and its bytes or, in place of the rest, why they cannot be had."""
        try:
            for batch in self._batches(self.sources[file], group, rows):
                fitted = batch.select(self.schema.names)
                if fitted.schema.types != self.schema.types:
                    fitted = fitted.cast(
                        pa.schema(field.with_nullable(True) for field in self.schema)
                    )
                yield fitted.__arrow_c_array__()[1], fitted.get_total_buffer_size()
        except errors.Error:
            raise
        except (pa.ArrowException, OSError) as error:
            yield f"row group {group} cannot be decoded: {' '.join(str(error).split())}"

    def _batches(self, source: Source, group: int, rows: int) -> Iterator[Any]:
        footer, schema = footer_of(source).metadata, summary_of(source).schema
        by_name = dict(zip(schema.names, leaves_by_field(schema), strict=True))
        leaves = [leaf for name in self.schema.names for leaf in by_name[name]]
        with contextlib.closing(RangedFile(source.file)) as file:
            if source.file.is_remote:
                for start, end in _ranges_to_fetch(footer.row_group(group), leaves):
                    file.fetch(start, end)
            # With no threads of its own, pyarrow never calls Python behind the engine's back.
            reader = pq.ParquetFile(
                file,
                metadata=footer,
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
