"""Carries an exception from an actor, so that it arrives as itself."""

import traceback
from typing import NoReturn

from ray import cloudpickle


class ActorTraceback(Exception):
    """The cause of an exception from an actor. A traceback cannot be pickled, so it is text."""


def pack(exception: BaseException) -> bytes:
    trace = "".join(traceback.format_exception(exception))
    try:
        packed: bytes = cloudpickle.dumps((exception, trace))
        cloudpickle.loads(packed)  # Many exceptions pickle, but do not unpickle.
    except Exception:
        stand_in = RuntimeError(f"{type(exception).__name__}: {exception}")
        packed = cloudpickle.dumps((stand_in, trace))
    return packed


def raise_packed(packed: bytes) -> NoReturn:
    exception, trace = cloudpickle.loads(packed)
    raise exception from ActorTraceback(f"\n{trace}")
