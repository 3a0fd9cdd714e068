"""What the footers of Parquet files say: their columns, and the sizes of their row groups."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from . import _core, errors

_END_BYTES = 2048
_SAMPLED_GROUPS = 8
_WIDTHS = {"BOOLEAN": 1, "INT32": 4, "FLOAT": 4, "BYTE_ARRAY": 4}  # Any other counts as 8 bytes.


@dataclass(frozen=True)
class Source:
    """One version of one file. Equal sources share what has been read of their footers."""

    identity: bytes
    file: _core.FoundFile = field(compare=False)

    def error(self, kind: type[errors.Error], cause: str) -> errors.Error:
        path = os.fsdecode(self.file.path)
        error = kind(f"parquet: {path}: {cause}")
        error.stage, error.file = "parquet", path
        return error


class RangedFile:
    """A file for pyarrow, which reads through the engine, and so from any store."""

    closed = False

    def __init__(self, file: _core.FoundFile) -> None:
        self._file = file
        self._offset = 0
        self._fetched: dict[int, bytes] = {}

    def fetch(self, start: int, end: int) -> None:
        """Reads a range now, in one request, for the reads within it."""
        self._fetched[start] = self._file.read(start, min(end, self._file.size) - start)

    def read(self, size: int) -> bytes:
        offset, size = self._offset, max(min(size, self._file.size - self._offset), 0)
        self._offset += size
        for start, data in self._fetched.items():
            if start <= offset <= start + len(data) - size:
                return data[offset - start : offset - start + size]
        return self._file.read(offset, size)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._offset = offset + (0, self._offset, self._file.size)[whence]
        return self._offset

    def tell(self) -> int:
        return self._offset

    def close(self) -> None:
        self._fetched.clear()


@dataclass(frozen=True)
class Footer:
    metadata: Any
    digest: int  # Of the footer, with its sizes and statistics, and of the first values.


@dataclass(frozen=True)
class Summary:
    """A footer may take megabytes, so a dataset keeps only this of each."""

    schema: Any
    digest: int
    group_rows: tuple[int, ...]
    row_bytes: tuple[float, ...]  # An estimate for each field of the schema, once decoded.
    in_dictionaries: frozenset[str]  # The fields of strings that are stored as indices alone.


@functools.lru_cache(maxsize=256)
def footer_of(source: Source) -> Footer:
    """pyarrow would read 64 KiB for this, which adds up when every rank reads every footer."""
    file = source.file
    head = file.read(0, min(_END_BYTES, file.size))
    tail = file.read(file.size - len(head), len(head))
    # The file ends with the footer, its length in four bytes, and a mark in four.
    length = int.from_bytes(tail[-8:-4], "little") + 8
    if tail.endswith(b"PAR1") and len(tail) < length <= file.size:
        tail = file.read(file.size - length, length)
    digest = hashlib.blake2b(head + tail, digest_size=8).digest()
    with _as_damage(source):
        return Footer(pq.read_metadata(pa.BufferReader(tail)), int.from_bytes(digest, "little"))


@functools.lru_cache(maxsize=1 << 16)
def summary_of(source: Source) -> Summary:
    footer, digest = footer_of(source).metadata, footer_of(source).digest
    with _as_damage(source):
        schema = pq.ParquetFile(RangedFile(source.file), metadata=footer).schema_arrow
        groups = [footer.row_group(number) for number in range(footer.num_row_groups)]
        sample = groups[:: len(groups) // _SAMPLED_GROUPS + 1]
        rows = max(sum(group.num_rows for group in sample), 1)
        row_bytes = tuple(
            sum(_decoded_bytes(group.column(leaf)) for group in sample for leaf in leaves) / rows
            for leaves in leaves_by_field(schema)
        )
        in_dictionaries = frozenset(
            name
            for name, leaves in zip(schema.names, leaves_by_field(schema), strict=True)
            if all(_has_only_indices(group.column(leaves[0]), name) for group in sample)
        )
    group_rows = tuple(group.num_rows for group in groups)
    return Summary(schema, digest, group_rows, row_bytes, in_dictionaries)


def leaves_by_field(schema: Any) -> list[range]:
    """For each field, the numbers of the file's columns that store it."""
    ranges = [range(0)]
    for kind in schema.types:
        ranges.append(range(ranges[-1].stop, ranges[-1].stop + _leaf_count(kind)))
    return ranges[1:]


def _leaf_count(kind: Any) -> int:
    kind = getattr(kind, "storage_type", kind)
    return sum(_leaf_count(kind.field(i).type) for i in range(kind.num_fields)) or 1


def _has_only_indices(chunk: Any, name: str) -> bool:
    """A writer goes on with whole strings once its dictionary is full, and those take more room."""
    if (chunk.physical_type, chunk.path_in_schema) != ("BYTE_ARRAY", name):
        return False
    dictionary = chunk.data_page_offset - (chunk.dictionary_page_offset or chunk.data_page_offset)
    return bool(dictionary > 0 and chunk.total_compressed_size - dictionary <= 3 * chunk.num_values)


def _decoded_bytes(chunk: Any) -> int:
    width = _WIDTHS.get(chunk.physical_type, 8)
    return int(max(chunk.total_uncompressed_size, chunk.num_values * width))


@contextlib.contextmanager
def _as_damage(source: Source) -> Iterator[None]:
    try:
        yield
    except errors.Error:
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        cause = f"this is not a whole Parquet file: {error}"
        raise source.error(errors.DataLossError, cause) from None
