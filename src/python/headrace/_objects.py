"""Lets Python objects pass untouched from one function of a pipeline to the next.

The engine holds only arrays. So for a later function's sake, a result that has a torch tensor, a
PIL image or anything else that is not an array is *boxed*: pickled into one field, which that
function's stage opens again. A pipeline that goes on in any other way never sees a box.
"""

from __future__ import annotations

import os
import pickle
import re
import sys
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from . import _pickling, _states
from ._values import fields_or_values
from .errors import DataLossError, InvalidArgumentError

# Gives the object that an element stands for, or else the element itself.
Opener: TypeAlias = Callable[[Any], Any]

_FIELD = "__headrace_box__"
_MARK = b"Headrace box 1\0"  # It comes before the pickle.

_LEAVES = (np.ndarray, np.generic, int, float, str, bytes, bytearray, range, os.PathLike)
_COMMON_LEAVES = {np.ndarray, bool, int, float, str, bytes}
_ARRAY_PROTOCOLS = "__array__", "__array_interface__", "__dlpack__", "__buffer__"
_MOST_DEPTH = 32


def holds_objects(value: Any, depth: int = 0) -> bool:
    if isinstance(value, _LEAVES) or depth > _MOST_DEPTH:
        return False
    if isinstance(value, Mapping):
        if not all(isinstance(key, str) for key in value):
            return True
        value = list(value.values())
    if isinstance(value, tuple | list):
        if set(map(type, value)) <= _COMMON_LEAVES:
            return False
        return any(holds_objects(part, depth + 1) for part in value)
    for module, name in ("torch", "Tensor"), ("PIL.Image", "Image"):
        if isinstance(value, getattr(sys.modules.get(module), name, ())):
            return True
    return not any(hasattr(value, protocol) for protocol in _ARRAY_PROTOCOLS)


_local_classes: weakref.WeakValueDictionary[int, type] = weakref.WeakValueDictionary()
_recent_classes: deque[type] = deque(maxlen=4096)  # A call may define one, and then end.


def _local_class(number: int) -> type:
    if number not in _local_classes:
        raise InvalidArgumentError(
            "an object whose class is defined inside a function cannot leave its process; "
            "define the class at the top of a module"
        )
    return _local_classes[number]


class _Pickler(_pickling.Pickler):
    """Also takes the classes that have no importable name, for use in the same process."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and "<locals>" in value.__qualname__:
            _local_classes[id(value)] = value
            _recent_classes.append(value)
            return _local_class, (id(value),)
        return super().reducer_override(value)


def _is_like_a_box(value: Any) -> bool:
    return isinstance(value, Mapping) and _FIELD in value


def boxed(value: Any) -> Any:
    """Data that only looks like a box is boxed too, or opening it could run code."""
    if not holds_objects(value) and not _is_like_a_box(value):
        return value
    try:
        contents = _Pickler.dumps(fields_or_values(value) if type(value) is list else value)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise InvalidArgumentError(
            f"a function's result must be arrays, or objects that pickle: {error}"
        ) from error
    return {_FIELD: np.frombuffer(_MARK + contents, np.uint8)}


def opened(value: Any) -> Any:
    if type(value) is not dict or _FIELD not in value:
        return value
    contents = value[_FIELD].data
    if contents[: len(_MARK)] != _MARK:
        raise DataLossError("an object in the checkpoint is damaged")
    return pickle.loads(contents[len(_MARK) :])


def check_untrusted(checkpoint: bytes) -> None:
    """Raises if opening one of the boxes that a checkpoint holds could run code."""
    for mark in re.finditer(re.escape(_MARK), checkpoint):
        _states.check_plain(checkpoint, mark.end())


@dataclass(frozen=True)
class Boxing:
    """`function`, with its result boxed."""

    function: Callable[..., Any]

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return boxed(self.function(*args, **keywords))


@dataclass(frozen=True)
class Opening:
    """`function`, with its element opened, and a tuple in that spread over the parameters."""

    function: Callable[..., Any]
    opener: Opener

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        if len(args) == 1 and (value := self.opener(args[0])) is not args[0]:
            args = value if isinstance(value, tuple) else (value,)
        return self.function(*args, **keywords)


def open_each(opener: Opener | None, args: tuple[Any, ...]) -> tuple[Any, ...]:
    """The arguments for a function of a list of elements."""
    return (list(map(opener, args[0])),) if opener else args


def boxing_passes(start: Callable[..., Any], state: bytes | None) -> tuple[Iterator[Any], Any]:
    """A pass of a generator's `Source`, with its elements boxed."""
    elements, save = start(state)
    return map(boxed, elements), save
