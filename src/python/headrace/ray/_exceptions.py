"""Carries an exception from an actor. Ray's pickler also takes the classes of a script."""

from typing import NoReturn

from ray import cloudpickle

from .. import _exceptions


def pack(exception: BaseException) -> bytes:
    return _exceptions.pack(exception, cloudpickle.dumps)


def raise_packed(packed: bytes) -> NoReturn:
    raise _exceptions.unpack(packed)
