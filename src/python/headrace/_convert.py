"""Turns Python values into arrays that the engine can hold. Plain ones never come here."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]

_TEXT = (str, bytes, bytearray, os.PathLike)
_STRINGS = ("bytes", "str")
_NUMBER = (int, float, np.number, np.bool_)
_DLPACK_HOST_DEVICES = (1, 3)  # Ordinary and pinned memory.


class Unfit(Exception):
    """Its message follows the name of the field."""


def convert(value: Any, wanted: str) -> tuple[Array, str]:
    """A dense array and the engine's name for its dtype, which is `wanted` if that is not empty.

    Strings are an array of `bytes` objects, and bfloat16 is an array of its bits.
    """
    if value is None or isinstance(value, (list, tuple, range, int, float, *_TEXT)):
        array, natural = _from_python(value, wanted)
    else:
        array, natural = _from_array(value, wanted)
    if wanted and (wanted in _STRINGS) != (natural in _STRINGS):
        if array.size:
            raise Unfit(f"is {natural}, but the signature says {wanted}")
        array = np.empty(array.shape, object if wanted in _STRINGS else np.float32)
    target = wanted or natural
    if (natural, target) == ("bytes", "str"):
        _check_utf8(array)
    if target not in _STRINGS and not natural == target == "bfloat16":
        if natural == "bfloat16":
            array = (array.astype(np.uint32) << np.uint32(16)).view(np.float32)
        array = _to_bfloat16(array) if target == "bfloat16" else _cast(array, np.dtype(target))
    return np.require(array, requirements=("C", "A", "E")), target


def _from_array(value: Any, wanted: str) -> tuple[Array, str]:
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise Unfit("has masked values; expected a plain array, such as filled() gives")
    if not isinstance(value, np.ndarray) and hasattr(value, "__dlpack_device__"):
        if value.__dlpack_device__()[0] not in _DLPACK_HOST_DEVICES:
            raise Unfit("is on a GPU; expected a tensor in host memory")
        if hasattr(value, "detach"):
            value = value.detach()
            if str(value.dtype) == "torch.bfloat16":
                import torch

                return value.view(torch.int16).numpy().view(np.uint16), "bfloat16"
        if not hasattr(value, "__array__"):
            value = np.from_dlpack(value)
    array = np.asarray(value)
    if array.dtype.kind in "OSUT":
        return _from_python(array.tolist() if array.size else array, wanted or _hint(array))
    if array.dtype.name == "bfloat16":
        return array.view(np.uint16), "bfloat16"
    if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
        raise Unfit(f"is {array.dtype}; expected real numbers or strings")
    if not wanted and not isinstance(value, np.ndarray) and _may_have_rounded(array):
        _check_integers(_own_values(value), array.dtype)
    return array, array.dtype.name


def _may_have_rounded(array: Array) -> bool:
    """Whether it is of floats, and has any that are too large to be every whole number."""
    if array.dtype.kind != "f" or array.size == 0:
        return False
    most = max(np.fmax.reduce(array, axis=None), -np.fmin.reduce(array, axis=None))
    return bool(most >= 2.0 ** (np.finfo(array.dtype).nmant + 1))


def _own_values(table: Any) -> Any:
    """The values of pandas, Polars or Arrow, before NumPy gives them all one dtype."""
    if hasattr(table, "isna"):
        return np.asarray(table.astype(object))
    for method in "to_pylist", "to_list", "rows":
        if hasattr(table, method):
            return getattr(table, method)()
    return []


def _check_integers(values: Any, dtype: np.dtype[Any]) -> None:
    for leaf in _leaves(values):
        kind = getattr(getattr(leaf, "dtype", None), "kind", "i" if isinstance(leaf, int) else "")
        for number in map(int, np.ravel(leaf)) if kind in ("i", "u") else ():
            if number.bit_length() > 1023 or int(dtype.type(number)) != number:
                raise Unfit(
                    f"holds the integer {number} among floats or missing values, and {dtype} "
                    "cannot hold it exactly; keep the integers apart, or convert them yourself"
                )


def _check_utf8(strings: Array) -> None:
    for string in strings.flat:
        try:
            string.decode()
        except UnicodeDecodeError:
            raise Unfit(f"holds {string[:60]!r}, which is not UTF-8, so it is no str") from None


def _hint(array: Array) -> str:
    return "" if array.size else "str" if array.dtype.kind in "UT" else "bytes"


def _from_python(value: Any, wanted: str) -> tuple[Array, str]:
    """Python's own integers become int64 and its floats float64. NumPy's keep their dtype."""
    first = next(_leaves(value), None)
    if isinstance(first, _TEXT) or (first is None and wanted in _STRINGS):
        return _strings(value)
    try:
        array = np.asarray(value)
    except ValueError:
        raise Unfit(_raggedness(value)) from None
    if array.dtype.kind in "OSU":
        for leaf in _leaves(value):
            if not isinstance(leaf, _NUMBER):
                raise Unfit(_stranger(leaf))
    if isinstance(first, np.generic) or not isinstance(first, int | float | None):
        if not wanted and _may_have_rounded(array):
            _check_integers(value, array.dtype)
        return _from_array(array, wanted)
    if array.dtype.kind in "bi":
        return array, array.dtype.name
    target = wanted or "int64"
    if first is not None and "int" in target and all(isinstance(x, int) for x in _leaves(value)):
        # These are too large for int64, so NumPy chose something else.
        _check_range(min(_leaves(value)), max(_leaves(value)), np.dtype(target))
        return np.array(value, target), target
    if not wanted and (array.dtype.kind == "O" or _may_have_rounded(array)):
        _check_integers(value, np.dtype(np.float64))
    return array.astype(np.float64, copy=False), "float64"


def _leaves(value: Any, depth: int = 0) -> Iterator[Any]:
    if isinstance(value, np.ndarray) and (value.dtype.kind in "OSUT" or value.size == 0):
        value = value.tolist()
    if not isinstance(value, list | tuple | range):
        yield value
    elif depth > 32:
        raise Unfit("is nested too deeply")
    else:
        for part in value:
            yield from _leaves(part, depth + 1)


def _strings(value: Any) -> tuple[Array, str]:
    try:
        array = np.array(value, object)
    except ValueError:
        raise Unfit(_raggedness(value)) from None
    flat, natural = array.reshape(-1), "str"
    for i, text in enumerate(flat):
        if isinstance(text, list | tuple | np.ndarray):
            raise Unfit(_raggedness(value))
        if not isinstance(text, _TEXT):
            raise Unfit(_stranger(text))
        text = os.fspath(text) if isinstance(text, os.PathLike) else text
        natural = natural if isinstance(text, str) else "bytes"
        # File names that are not UTF-8 come back as the bytes that they were.
        flat[i] = text.encode(errors="surrogateescape") if isinstance(text, str) else bytes(text)
    return flat.reshape(array.shape), natural


def _stranger(leaf: Any) -> str:
    if isinstance(leaf, float) and np.isnan(leaf):
        return "holds NaN, for a missing value, among strings; fill it in, or drop its row"
    kind = type(leaf).__name__
    return f"holds an object of type {kind}; expected numbers or strings, and not a mix"


def _raggedness(rows: Any, place: str = "") -> str:
    shapes = []
    for i, row in enumerate(rows):
        try:
            shapes.append(list(np.shape(row)))
        except ValueError:
            return _raggedness(row, f"{place}[{i}]")
        if shapes[i] != shapes[0]:
            return (
                f"is ragged: expected rows of one shape, but row {place}[0] has {shapes[0]} and "
                f"row {place}[{i}] has {shapes[i]}; pad them, or use from_indexable"
            )
    return "is ragged: expected rows of one shape"


def _check_range(least: int | float, most: int | float, dtype: np.dtype[Any]) -> None:
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if least < low or most > high:
        value = least if least < low else most
        raise Unfit(f"holds {value}, which overflows {dtype}: expected {low} to {high}")


def _cast(array: Array, dtype: np.dtype[Any]) -> Array:
    """Rounds floats, and otherwise loses nothing."""
    if array.dtype == dtype:
        return array
    if dtype.kind == "f":
        try:
            with np.errstate(over="raise"):
                return array.astype(dtype, order="C")
        except FloatingPointError:
            most = np.abs(array[np.isfinite(array)]).max()
            raise Unfit(f"holds a value of size {most}, which overflows {dtype}") from None
    if array.size and not np.can_cast(array.dtype, dtype):
        if array.dtype.kind == "f" and (broken := array[array != np.floor(array)]).size:
            raise Unfit(f"holds the float {broken[0]}, but the signature says {dtype}")
        _check_range(array.min().item(), array.max().item(), dtype)
    return array.astype(dtype, order="C")


def _to_bfloat16(array: Array) -> Array:
    """Rounds to the nearest, and ties to even."""
    floats = _cast(array, np.dtype(np.float32))
    bits = floats.view(np.uint32).astype(np.int64)
    rounded = np.where(np.isnan(floats), bits | 0x400000, bits + 0x7FFF + (bits >> 16 & 1))
    return np.asarray(rounded >> 16, np.uint16)
