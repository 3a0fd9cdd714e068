"""tf.data's readers of files, made of `hr.io`'s.

Buffers are tuned, and all but fixed-length records show their compression, so those arguments have
no effect.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from . import _arguments, _core, io
from ._arguments import Files, integer
from ._dataset import Dataset
from ._names import nameable
from ._options import AUTOTUNE
from ._storage import located
from .errors import InvalidArgumentError

_AUTOTUNED_READS = 8  # The number decides the order, so it is the same on any machine.


def _reads(given: int | None) -> int:
    return _AUTOTUNED_READS if given == AUTOTUNE else given or 1


def _records(read: Callable[..., Dataset], files: Files | Dataset, reads: int | None) -> Dataset:
    reads = _reads(reads)
    if isinstance(files, Dataset):
        return files.interleave(read, reads, num_parallel_calls=reads if reads > 1 else None)
    return read(files, num_parallel_reads=reads)


@nameable
def TFRecordDataset(
    filenames: Files | Dataset,
    compression_type: str | None = None,
    buffer_size: int | None = None,
    num_parallel_reads: int | None = None,
) -> Dataset:
    """`io.tfrecord`. `filenames` may be a dataset of paths."""
    return _records(io.tfrecord, filenames, num_parallel_reads)


@nameable
def TextLineDataset(
    filenames: Files | Dataset,
    compression_type: str | None = None,
    buffer_size: int | None = None,
    num_parallel_reads: int | None = None,
) -> Dataset:
    """`io.text_lines`. `filenames` may be a dataset of paths."""
    return _records(io.text_lines, filenames, num_parallel_reads)


@nameable
def FixedLengthRecordDataset(
    filenames: Files | Dataset,
    record_bytes: int,
    header_bytes: int | None = None,
    footer_bytes: int | None = None,
    buffer_size: int | None = None,
    compression_type: str | None = None,
    num_parallel_reads: int | None = None,
) -> Dataset:
    """`io.fixed_length_records`. `filenames` may be a dataset of paths."""
    read = functools.partial(
        io.fixed_length_records,
        record_bytes=record_bytes,
        header_bytes=header_bytes or 0,
        footer_bytes=footer_bytes or 0,
        compressed=bool(compression_type) or None,
    )
    return _records(read, filenames, num_parallel_reads)


def make_csv_dataset(
    file_pattern: Files,
    batch_size: int,
    column_names: Sequence[str] | None = None,
    column_defaults: Sequence[Any] | None = None,
    label_name: str | None = None,
    select_columns: Sequence[str | int] | None = None,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    header: bool = True,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: int | None = None,
    prefetch_buffer_size: int | None = None,
    num_parallel_reads: int | None = None,
    sloppy: bool = False,
    num_rows_for_inference: int | None = 100,
    compression_type: str | None = None,
    ignore_errors: bool = False,
    encoding: str = "utf-8",
    *,
    blank_rows: Literal["skip", "keep"] | None = None,
) -> Dataset:
    """Batches of a dict of columns, or with `label_name` of `(features, labels)`, from `io.csv`.

    As in tf.data, an empty cell or `na_value` becomes 0 or "", and by default the batches never
    end. The order of the files follows `Options.seed`. `blank_rows` is `io.csv`'s, for rows of
    only delimiters: "keep" fills them with defaults, as tf.data does.
    """
    if not header and column_names is None:
        raise InvalidArgumentError("make_csv_dataset: with no header, give column_names")
    patterns = _arguments.patterns(file_pattern)
    names = list(column_names or _header_of(patterns, field_delim, use_quote_delim, encoding))
    chosen = names if select_columns is None else _selected(names, select_columns)
    if label_name is not None and label_name not in chosen:
        raise InvalidArgumentError(f'make_csv_dataset: the label "{label_name}" is not in {chosen}')
    types = _types_and_defaults(chosen, column_defaults)
    rows = io.csv(
        patterns,
        columns=None if select_columns is None else chosen,
        **types,
        header=header,
        names=column_names,
        delimiter=field_delim,
        quotes=use_quote_delim,
        encoding=encoding,
        blank_rows=blank_rows or ("keep" if len(names) == 1 else None),
        missing=na_value,
        num_parallel_reads=_reads(num_parallel_reads),
        shuffle_files=shuffle,
    )
    if ignore_errors:
        rows = rows.ignore_errors()
    if shuffle:
        rows = rows.shuffle(shuffle_buffer_size, shuffle_seed)
    if num_epochs != 1:
        rows = rows.repeat(num_epochs)
    batches = rows.batch(batch_size, drop_remainder=num_epochs is None)
    if na_value:
        given = types["defaults"] if column_defaults else {}
        fill = functools.partial(_with_missing_text, na_value, given)
        batches = batches.map(fill, output_signature=batches.element_spec)
    if label_name is not None:
        spec = _with_label_apart(label_name, batches.element_spec)
        batches = batches.map(
            functools.partial(_with_label_apart, label_name), output_signature=spec
        )
    return batches.prefetch(prefetch_buffer_size)


def _header_of(patterns: list[bytes], delimiter: str, quotes: bool, encoding: str) -> list[str]:
    """The names as `io.csv` finds them, but in the file's order, which an element does not keep."""
    names_after = functools.partial(
        _core.csv_names,
        located(patterns, None),
        _arguments.character("field_delim", delimiter),
        _arguments.flag("use_quote_delim", quotes),
        _arguments.encoding_name(encoding),
    )
    # With the wrong delimiter, the header is one cell, and would be taken for a title.
    first_row = names_after(0)
    for other in ";\t":
        if len(first_row) == 1 and other in first_row[0] and delimiter == ",":
            raise InvalidArgumentError(
                f"make_csv_dataset: the header {first_row[0]!r} has no commas; "
                f"give field_delim={other!r}"
            )
    return names_after(None)


def _selected(names: list[str], selection: Sequence[str | int]) -> list[str]:
    """In the order of the file, which is that of `column_defaults`."""
    wanted = {
        each if isinstance(each, str) else names[integer("a column", each, 0, len(names) - 1)]
        for each in selection
    }
    if unknown := wanted - set(names):
        raise InvalidArgumentError(
            f"make_csv_dataset: there is no column {min(unknown)!r} in {names}"
        )
    return [name for name in names if name in wanted]


def _types_and_defaults(names: list[str], given: Sequence[Any] | None) -> dict[str, Any]:
    """An entry is a default, or a list of one. A dtype or an empty array requires a value."""
    if given is None:
        return {"defaults": 0}
    if len(given) != len(names):
        raise InvalidArgumentError(
            f"make_csv_dataset: there are {len(names)} columns, and {len(given)} column_defaults"
        )
    dtypes, defaults = {}, {}
    for name, entry in zip(names, given, strict=True):
        if isinstance(entry, np.dtype | type) or hasattr(entry, "as_numpy_dtype"):
            dtypes[name] = entry
            continue
        values = np.asarray(entry).ravel()
        dtypes[name] = values.dtype
        if values.size > 0:
            defaults[name] = values[0].item()
    return {"dtypes": dtypes, "defaults": defaults}


def _with_missing_text(mark: str, defaults: dict[str, Any], columns: dict[str, Any]) -> Any:
    """`io.csv` takes such a mark for a gap only among numbers."""
    for name, column in columns.items():
        if column.dtype == object:
            column[column == mark] = defaults.get(name, "")
    return columns


def _with_label_apart(label: str, columns: dict[str, Any]) -> tuple[dict[str, Any], Any]:
    return {name: column for name, column in columns.items() if name != label}, columns[label]
