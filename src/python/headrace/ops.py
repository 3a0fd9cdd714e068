"""General operations for `Dataset.map`. They run in parallel, without the GIL."""

from collections.abc import Iterable
from typing import Any

from . import _core
from ._arguments import integer
from ._op import Op
from ._recipes import recorded
from ._spec import dtype_name

__all__ = ["cast", "decode_raw", "one_hot", "read_file", "rescale", "reshape"]


@recorded
def read_file() -> Op:
    """Turns a path into the file's contents. Later errors name the file."""
    return Op(_core.read_file())


@recorded
def cast(dtype: Any) -> Op:
    """Converts numbers. Floats are truncated and clamped to an integer type, and integers wrap."""
    return Op(_core.cast(dtype_name(dtype)))


@recorded
def decode_raw(dtype: Any) -> Op:
    """Turns one byte string into the vector of little-endian numbers that it holds."""
    return Op(_core.decode_raw(dtype_name(dtype)))


@recorded
def rescale(scale: float, offset: float = 0) -> Op:
    """`value * scale + offset`, in float32."""
    return Op(_core.rescale(float(scale), float(offset)))


@recorded
def one_hot(depth: int) -> Op:
    """Turns integers from 0 to `depth - 1` into float32 vectors, on a new last axis."""
    return Op(_core.one_hot(integer("depth", depth)))


@recorded
def reshape(shape: int | Iterable[int]) -> Op:
    """The same values in another shape, in which one size may be -1."""
    sizes = shape if isinstance(shape, Iterable) else [shape]
    return Op(_core.reshape([integer("a size", size) for size in sizes]))
