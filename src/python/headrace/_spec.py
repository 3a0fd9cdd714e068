"""Dtypes, and descriptions of tensors."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Final

import numpy as np

from ._arguments import integer
from .errors import InvalidArgumentError

bool_: Final = np.dtype("bool")
int8: Final = np.dtype("int8")
int16: Final = np.dtype("int16")
int32: Final = np.dtype("int32")
int64: Final = np.dtype("int64")
uint8: Final = np.dtype("uint8")
uint16: Final = np.dtype("uint16")
uint32: Final = np.dtype("uint32")
uint64: Final = np.dtype("uint64")
float16: Final = np.dtype("float16")
bfloat16: Final = "bfloat16"  # NumPy has no such dtype.
float32: Final = np.dtype("float32")
float64: Final = np.dtype("float64")
string: Final = np.dtype(object)


def dtype_name(dtype: Any) -> str:
    """The engine's name for a dtype of NumPy, TensorFlow or PyTorch, in any spelling."""
    if type(dtype).__module__.startswith(("tensorflow", "torch")):
        dtype = getattr(dtype, "name", str(dtype)).removeprefix("torch.")
    if isinstance(dtype, str) and dtype in ("bfloat16", "string"):
        return "bytes" if dtype == "string" else dtype
    if dtype is None:
        raise TypeError("a dtype is needed, but got None")
    resolved = np.dtype(dtype)
    if resolved.kind in "OSUT":
        return "str" if resolved.kind in "UT" else "bytes"
    if resolved.name == "bfloat16" or (resolved.kind in "biuf" and resolved.itemsize <= 8):
        return str(resolved.name)
    raise InvalidArgumentError(f"the dtype must be of real numbers or strings, but got {resolved}")


@dataclass(frozen=True, init=False, repr=False)
class TensorSpec:
    """The shape and dtype of a tensor. A size of None is unknown.

    `dtype` is a NumPy dtype: `object` for `bytes`, and `np.dtype(str)` for text.
    For bfloat16 it is that word.
    """

    shape: tuple[int | None, ...]
    dtype: np.dtype[Any] | str

    def __init__(
        self, shape: int | Iterable[int | None], dtype: Any = "float32", name: str | None = None
    ) -> None:
        """`name` is accepted for programs written for TensorFlow, and not used."""
        if shape is None:
            raise InvalidArgumentError("the rank must be known; write (None,) for any vector")
        sizes = shape if isinstance(shape, Iterable) else [shape]
        checked = (None if size in (None, -1) else integer("a size", size, 0) for size in sizes)
        object.__setattr__(self, "shape", tuple(checked))
        kind = dtype_name(dtype)
        resolved = kind if kind == bfloat16 else np.dtype(object if kind == "bytes" else kind)
        object.__setattr__(self, "dtype", resolved)

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self.shape}, dtype={dtype_name(self.dtype)!r})"


def map_structure(function: Any, structure: Any, *others: Any) -> Any:
    """Applies `function` to each leaf of `structure`, and to what `others` have in its place."""
    if isinstance(structure, Mapping):
        return {
            key: map_structure(function, value, *(other[key] for other in others))
            for key, value in structure.items()
        }
    if isinstance(structure, tuple | list):
        return tuple(
            map_structure(function, *parts) for parts in zip(structure, *others, strict=True)
        )
    return function(structure, *others)


def signature(structure: Any) -> Any:
    """An output_signature as tuples and dicts of TensorSpec, or None."""

    def leaf(spec: Any) -> TensorSpec:
        if not hasattr(spec, "shape") or not hasattr(spec, "dtype") or isinstance(spec, type):
            raise TypeError(f"an output_signature is made of TensorSpec, but got {spec!r}")
        return TensorSpec(spec.shape, spec.dtype)

    return None if structure is None else map_structure(leaf, structure)
