"""Carries an exception from an actor, so that it arrives as itself."""

import contextlib
import traceback
from typing import Any, NoReturn

from ray import cloudpickle


class ActorTraceback(Exception):
    """The cause of an exception from an actor. A traceback cannot be pickled, so it is text."""


class _Uninitialised:
    """Pickles an exception whose `__init__` does not take its `args`, as many do not."""

    def __init__(self, exception: BaseException) -> None:
        self._exception = exception

    def __reduce__(self) -> tuple[Any, ...]:
        exception = self._exception
        return _new, (type(exception), exception.args), vars(exception)


def _new(kind: type[BaseException], args: tuple[Any, ...]) -> BaseException:
    return kind.__new__(kind, *args)


def pack(exception: BaseException) -> bytes:
    trace = "".join(traceback.format_exception(exception))
    packed: bytes
    for form in exception, _Uninitialised(exception):
        with contextlib.suppress(Exception):
            packed = cloudpickle.dumps((form, trace))
            cloudpickle.loads(packed)
            return packed
    packed = cloudpickle.dumps((RuntimeError(f"{type(exception).__name__}: {exception}"), trace))
    return packed


def raise_packed(packed: bytes) -> NoReturn:
    exception, trace = cloudpickle.loads(packed)
    raise exception from ActorTraceback(f"\n{trace}")
