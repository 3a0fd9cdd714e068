"""tf.data's `make_csv_dataset`, made of `io.csv`."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from . import _arguments, _core, io
from ._arguments import Files, integer
from ._dataset import Dataset
from ._storage import located
from ._tf_readers import parallel_reads
from .errors import InvalidArgumentError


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
    skip_lines: int | None = None,
    blank_rows: Literal["skip", "keep"] | None = None,
) -> Dataset:
    """Batches of a dict of columns, or with `label_name` of `(features, labels)`, from `io.csv`.

    As in tf.data, an empty cell or `na_value` becomes 0 or "", and by default the batches never
    end. The order of the files follows `Options.seed`. `skip_lines` and `blank_rows` are
    `io.csv`'s: with 0 and "keep", no line is passed over, as in tf.data.
    """
    if not header and column_names is None:
        raise InvalidArgumentError("make_csv_dataset: with no header, give column_names")
    patterns = _arguments.patterns(file_pattern)
    names = list(column_names or [])
    if header:
        headers = _headers_in(patterns, names, field_delim, use_quote_delim, encoding, skip_lines)
        names = _checked_names(headers, names, field_delim)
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
        skip_lines=skip_lines,
        blank_rows=blank_rows,
        missing=na_value,
        num_parallel_reads=parallel_reads(num_parallel_reads),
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


@dataclass(frozen=True)
class _Header:
    path: str
    title: str  # The first line above the names, or "".
    names: list[str]


def _headers_in(
    patterns: list[bytes],
    given: list[str],
    delimiter: str,
    quotes: bool,
    encoding: str,
    skip_lines: int | None,
) -> list[_Header]:
    """Each file's header as `io.csv` finds it."""
    found = _core.csv_headers(
        located(patterns, None),
        given,
        _arguments.character("field_delim", delimiter),
        _arguments.flag("use_quote_delim", quotes),
        _arguments.encoding_name(encoding),
        _arguments.optional_integer("skip_lines", skip_lines, 0),
    )
    return [
        _Header(
            os.fsdecode(path),
            title.decode(errors="replace"),
            [name.decode(errors="replace") for name in names],
        )
        for path, title, names in found
    ]


def _checked_names(headers: list[_Header], given: list[str], delimiter: str) -> list[str]:
    """In the order of the first file, which an element does not keep.

    Every column has a default, so `io.csv` would fill in a column that a file lacks.
    """
    names = given or (headers[0].names if headers else [])
    for header in headers:
        where = f"make_csv_dataset: in {header.path}"
        top = header.title or (header.names[0] if len(header.names) == 1 else "")
        for other in ";\t":
            if other in top and delimiter == ",":
                raise InvalidArgumentError(
                    f"{where}, the line {top!r} has no commas; give field_delim={other!r}"
                )
        if not given and sorted(header.names) != sorted(names):
            raise InvalidArgumentError(
                f"{where}, the columns are {header.names}, but the first file's are {names}"
            )
    return names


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
            column[column == mark.encode()] = defaults.get(name, b"")
    return columns


def _with_label_apart(label: str, columns: dict[str, Any]) -> tuple[dict[str, Any], Any]:
    return {name: column for name, column in columns.items() if name != label}, columns[label]
