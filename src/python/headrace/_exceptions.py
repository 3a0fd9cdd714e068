"""Carries an exception from another process, so that it arrives as itself."""

import contextlib
import pickle
import traceback
from collections.abc import Callable
from typing import Any


class RemoteTraceback(Exception):
    """The cause of an exception from another process: its traceback, which pickles only as text."""


class _Uninitialised:
    """Pickles an exception whose `__init__` does not take its `args`, as many do not."""

    def __init__(self, exception: BaseException) -> None:
        self._exception = exception

    def __reduce__(self) -> tuple[Any, ...]:
        exception = self._exception
        return _new, (type(exception), exception.args), vars(exception)


def _new(kind: type[BaseException], args: tuple[Any, ...]) -> BaseException:
    return kind.__new__(kind, *args)


def pack(exception: BaseException, dumps: Callable[[Any], bytes] = pickle.dumps) -> bytes:
    trace = "".join(traceback.format_exception(exception))
    for form in exception, _Uninitialised(exception):
        with contextlib.suppress(Exception):
            packed = dumps((form, trace))
            pickle.loads(packed)
            return packed
    return dumps((RuntimeError(f"{type(exception).__name__}: {exception}"), trace))


def unpack(packed: bytes) -> BaseException:
    contents: tuple[BaseException, str] = pickle.loads(packed)
    exception, trace = contents
    exception.__cause__ = RemoteTraceback(f"\n{trace}")
    return exception
