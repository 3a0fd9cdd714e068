"""Finds the Arrow stream in what `Dataset.from_arrow` is given."""

import contextlib
import os
import sys
from collections.abc import Iterator, Sized
from typing import Any

import numpy as np

from . import _columns
from ._loans import LEAST_BORROWED
from .errors import FailedPreconditionError, InvalidArgumentError


def is_table(data: Any) -> bool:
    return isinstance(data, Sized)


def detached(table: Any) -> Any:
    """`table`, or a copy if its columns may be arrays that the user can still change."""
    library = type(table).__module__.partition(".")[0]
    if library == "pandas":
        return table.copy(deep=True)
    if library == "polars" and table.estimated_size() < LEAST_BORROWED:
        return table.reverse().reverse()
    if library == "pyarrow" and hasattr(table, "schema") and table.nbytes < LEAST_BORROWED:
        pyarrow = sys.modules[library]
        stream = pyarrow.BufferOutputStream()
        with pyarrow.ipc.new_stream(stream, table.schema) as writer:
            writer.write(table)
        return pyarrow.ipc.open_stream(stream.getvalue()).read_all()
    return table


def _from_frame(frame: Any, columns: list[str], defaults: dict[str, Any]) -> Any:
    """pandas' own conversion would add the index as a column, and make each NaN a null."""
    import pyarrow

    wants_index = any(name in columns for name in frame.index.names if name not in frame.columns)
    table = pyarrow.Table.from_pandas(frame, preserve_index=wants_index)
    for place, (name, dtype) in enumerate(frame.dtypes.items()):
        is_float = isinstance(dtype, np.dtype) and dtype.kind == "f"
        if is_float and not _columns.has_number_for(str(name), defaults):
            values = pyarrow.array(frame.iloc[:, place].to_numpy(), from_pandas=False)
            table = table.set_column(place, table.field(place), values)
    return table


def capsule(data: Any, columns: list[str], defaults: dict[str, Any]) -> object:
    if isinstance(data, getattr(sys.modules.get("pandas"), "DataFrame", ())):
        data = _from_frame(data, columns, defaults)
    if hasattr(data, "with_format") and is_table(data) and not isinstance(data, dict):
        data = data.with_format("arrow")[:]  # Hugging Face's, with its selection of rows applied.
    if not hasattr(data, "__arrow_c_stream__"):
        raise TypeError(
            "from_arrow needs a table or a reader that has __arrow_c_stream__, or a function that "
            f"returns one, but got a {type(data).__name__}"
        )
    if (pyarrow := sys.modules.get("pyarrow")) and isinstance(data, pyarrow.RecordBatchReader):
        data = pyarrow.RecordBatchReader.from_batches(data.schema, _checked_batches(data))
    return data.__arrow_c_stream__()


def _checked_batches(reader: Any) -> Iterator[Any]:
    """Arrow's C interface gives each batch's memory without its types, so they are checked here."""
    for batch in reader:
        if (batch.schema.names, batch.schema.types) != (reader.schema.names, reader.schema.types):
            found, expected = (
                ", ".join(f"{field.name}: {field.type}" for field in each.schema)
                for each in (batch, reader)
            )
            raise InvalidArgumentError(f"a batch has ({found}), but the schema says ({expected})")
        yield batch


class Passes:
    """Gives a stream for each pass. The first is opened at once, for its schema."""

    def __init__(self, data: Any, columns: list[str], defaults: dict[str, Any]) -> None:
        self._settings = columns, defaults
        self._reopen = data if callable(data) else None
        self.unread = [capsule(data() if callable(data) else data, *self._settings)]
        self._process = os.getpid()

    def __call__(self) -> object:
        # A forked child would share the reader's files with its parent, and lack its threads.
        with contextlib.suppress(IndexError):
            if os.getpid() == self._process:
                return self.unread.pop()
        if self._reopen is None:
            raise FailedPreconditionError(
                "from_arrow: a reader can be read only once; pass a function that opens a new one"
            )
        return capsule(self._reopen(), *self._settings)
