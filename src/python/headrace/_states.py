"""Loads the Python values in a checkpoint, such as a generator's state, without running code."""

import io
import pickle
import weakref
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np

from .errors import FailedPreconditionError

Saved: TypeAlias = bytes | Sequence[bytes]  # One checkpoint, or that of each replica.

_PLAIN = {
    "builtins": {"bool", "bytearray", "complex", "dict", "float", "frozenset", "int", "list"}
    | {"range", "set", "slice", "str", "tuple"},
    "collections": {"Counter", "OrderedDict", "defaultdict", "deque"},
    "headrace._pickling": {"tensor_from_buffer"},
    "numpy": {"dtype"},
    "numpy._core.multiarray": {"scalar"},
    "numpy._core.numeric": {"_frombuffer"},
    "torch._utils": {"_rebuild_tensor_v2"},
}


class Trust:
    """While this lives, the states in `checkpoint` may hold any object, on any thread."""

    def __init__(self, checkpoint: bytes) -> None:
        self.checkpoint = checkpoint
        _trusts.add(self)


_trusts: "weakref.WeakSet[Trust]" = weakref.WeakSet()


def listed(saved: Saved) -> list[bytes]:
    states: Sequence[Any] = saved if isinstance(saved, list | tuple) else [saved]
    for state in states:
        if not isinstance(state, bytes | bytearray | memoryview):
            raise TypeError(
                f"the state must be bytes, not {state!r:.40}; for an epoch, write epoch="
            )
    return list(map(bytes, states))


def dump(state: Any) -> bytes:
    return pickle.dumps(state, protocol=5)


def load(state: bytes) -> Any:
    if any(state in trust.checkpoint for trust in list(_trusts)):
        return pickle.loads(state)
    return _PlainUnpickler(io.BytesIO(state)).load()


def check_plain(data: bytes, offset: int) -> None:
    """Raises unless the pickle at `offset` is safe even for the ordinary unpickler."""
    file = io.BytesIO(data)
    file.seek(offset)
    unpickler = _PlainUnpickler(file)
    unpickler.stand_ins = {}
    unpickler.load()


def _empty_array(*_: object) -> Any:
    return np.empty(0)


def _torch_storage(saved: bytes) -> Any:
    import torch

    return torch.load(io.BytesIO(saved), weights_only=True)


# The real ones could be given any memory to read as objects, or any pickle to load.
_STAND_INS = {
    ("numpy", "ndarray"): None,
    ("numpy._core.multiarray", "_reconstruct"): _empty_array,
    ("torch.storage", "_load_from_bytes"): _torch_storage,
}


_STEPS: Any = pickle._Unpickler.dispatch


class _PlainUnpickler(pickle._Unpickler):
    """The unpickler that is written in Python, since only that one lets BUILD be checked."""

    stack: list[Any]
    stand_ins = _STAND_INS

    def _build(self) -> None:
        """Sets an object's state, which could otherwise alter a class or forge a dtype."""
        target, state = self.stack[-2:]
        if isinstance(target, np.dtype):
            natural: Any = np.dtype(target.str).__reduce__()
            is_plain = isinstance(state, tuple) and state[2:8] == natural[2][2:8]
        else:
            is_plain = type(target) in (np.ndarray, OrderedDict)
        if not is_plain:
            _refuse(f"a {type(target).__name__} with a state of its own")
        _STEPS[pickle.BUILD[0]](self)

    dispatch = _STEPS | {pickle.BUILD[0]: _build}

    def find_class(self, module: str, name: str) -> Any:
        known_as = module.replace("numpy.core.", "numpy._core.")
        if (known_as, name) in self.stand_ins:
            return self.stand_ins[known_as, name]
        if name in _PLAIN.get(known_as, ()):
            return super().find_class(module, name)
        _refuse(f"{module}.{name}")


def _refuse(what: str) -> NoReturn:
    raise FailedPreconditionError(
        f"restore: the checkpoint holds {what}, and loading that could run any code; "
        "if you trust the checkpoint, write iterator(state, trusted=True)"
    )
