"""General operations for `Dataset.map`. They run in parallel, without the GIL."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

from . import _columns, _core
from ._arguments import field_name, integer, number, optional_integer
from ._op import Op
from ._recipes import recorded
from ._spec import dtype_name

__all__ = [
    "cast",
    "chain",
    "decode_raw",
    "hash_bucket",
    "lookup",
    "maybe",
    "one_hot",
    "one_of",
    "read_file",
    "rescale",
    "reshape",
    "select",
    "stack",
    "views",
]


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
def one_hot(depth: int, *, smoothing: float = 0) -> Op:
    """Turns integers from 0 to `depth - 1` into float32 vectors, on a new last axis.

    `smoothing` is the share of each vector's sum that is spread evenly over all the classes.
    """
    options = _core.OneHotOptions(smoothing=number("smoothing", smoothing))
    return Op(_core.one_hot(integer("depth", depth), options))


@recorded
def reshape(shape: int | Iterable[int]) -> Op:
    """The same values in another shape, in which one size may be -1."""
    sizes = shape if isinstance(shape, Iterable) else [shape]
    return Op(_core.reshape([integer("a size", size) for size in sizes]))


@recorded
def hash_bucket(count: int) -> Op:
    """Turns strings or integers into int64 buckets, from 0 to `count - 1`. They will never change.

    They are those of TensorFlow's `to_hash_bucket_fast`. An integer is hashed as its digits.
    """
    return Op(_core.hash_bucket(integer("count", count)))


@recorded
def lookup(vocabulary: Iterable[str | bytes | int], default: int | None = None) -> Op:
    """Turns strings or integers into their places in `vocabulary`, as int64.

    Any other value becomes `default`, and without one is an error.
    """
    if isinstance(vocabulary, str | bytes | Mapping | Set):
        raise TypeError(
            "the vocabulary must be a list, in the order of the ids, but got a "
            + type(vocabulary).__name__
        )
    return Op(_core.lookup(list(vocabulary), optional_integer("default", default)))


@recorded
def stack(columns: Iterable[str], name: str, *, dtype: Any = None) -> Op:
    """Replaces those fields of a dict with one called `name`, which has them on a new last axis.

    They must have one shape, and one dtype unless they are to be cast to `dtype`.
    """
    if isinstance(columns, set | frozenset):
        raise TypeError("the columns must be a list, since a set has no order")
    kind = None if dtype is None else dtype_name(dtype)
    return Op(_core.stack(_columns.names("columns", columns), field_name(name), kind))


@recorded
def select(fields: str | Iterable[str]) -> Op:
    """Keeps only those fields of a dict."""
    return Op(_core.select(_columns.names("fields", fields)))


@recorded
def chain(ops: Iterable[Op]) -> Op:
    """Each operation in turn."""
    return Op(_core.chain(_natives("chain", ops)))


@recorded
def one_of(ops: Iterable[Op], weights: Iterable[float] | None = None) -> Op:
    """One of the operations, drawn for each element or batch. By default they are equally likely.

    Their results must agree in structure, dtypes and ranks.
    """
    chances = [] if weights is None else [number("a weight", weight) for weight in weights]
    return Op(_core.one_of(_natives("one_of", ops), chances))


@recorded
def maybe(op: Op, p: float = 0.5) -> Op:
    """The operation with probability `p`, and otherwise nothing."""
    return Op(_core.maybe(_natives("maybe", [op])[0], number("p", p)))


@recorded
def views(ops: Iterable[Op]) -> Op:
    """A tuple of each operation's result from the same input, such as several crops of one photo.

    Each has random numbers of its own, even if it is listed twice.
    """
    return Op(_core.views(_natives("views", ops)))


def _natives(name: str, ops: Iterable[Op]) -> list[_core.Op]:
    if isinstance(ops, Op):
        raise TypeError(f"{name} needs a list of operations, but got one")
    natives = []
    for op in ops:
        if not isinstance(op, Op):
            raise TypeError(f"{name} takes native operations, such as hr.image's, but got {op!r}")
        natives.append(op._native)
    return natives
