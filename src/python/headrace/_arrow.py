"""Finds the Arrow stream in what `Dataset.from_arrow` is given."""

import contextlib
import os
from collections.abc import Sized
from typing import Any

from .errors import FailedPreconditionError


def is_table(data: Any) -> bool:
    return isinstance(data, Sized)


def capsule(data: Any) -> object:
    if hasattr(data, "with_format") and is_table(data) and not isinstance(data, dict):
        data = data.with_format("arrow")[:]  # Hugging Face's, with its selection of rows applied.
    if not hasattr(data, "__arrow_c_stream__"):
        raise TypeError(
            "from_arrow needs a table or a reader that has __arrow_c_stream__, or a function that "
            f"returns one, but got a {type(data).__name__}"
        )
    return data.__arrow_c_stream__()


class Passes:
    """Gives a stream for each pass. The first is opened at once, for its schema."""

    def __init__(self, data: Any) -> None:
        self._reopen = data if callable(data) else None
        self.unread = [capsule(data() if callable(data) else data)]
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
        return capsule(self._reopen())
