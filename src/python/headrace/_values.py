"""What the native module calls, by name, for work that is plainer in Python."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from . import errors
from ._arguments import integer
from ._consumers import check_gpu_consumer as check_gpu_consumer
from ._convert import Array, Unfit, convert
from ._iterators import elements_left as elements_left
from ._iterators import iterator_state as iterator_state
from ._iterators import load_iterator_state as load_iterator_state
from ._loans import borrow as borrow
from ._options import UNKNOWN_CARDINALITY as _UNKNOWN
from ._spec import TensorSpec, dtype_name

# In the order of headrace::Code.
ERRORS = (
    errors.InvalidArgumentError,
    errors.NotFoundError,
    errors.PermissionDeniedError,
    errors.DataLossError,
    errors.ResourceExhaustedError,
    errors.FailedPreconditionError,
    errors.UnavailableError,
    errors.CancelledError,
    errors.OutOfRangeError,
)


def make_error(code: int, message: bytes, stage: bytes, file: bytes, index: int) -> errors.Error:
    error = ERRORS[code](message.decode(errors="backslashreplace"))
    error.stage = stage.decode(errors="backslashreplace") or None
    error.file = os.fsdecode(file) or None
    error.index = index if index >= 0 else None
    return error


def warn(message: bytes) -> None:
    """Points at the first caller outside this package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(message.decode(errors="backslashreplace"), errors.PipelineWarning, level)


def raise_for_stop_iteration(cause: StopIteration) -> NoReturn:
    raise RuntimeError("a pipeline's function raised StopIteration") from cause


def to_array(value: Any, wanted: str) -> tuple[Array, str] | str:
    """`convert`, or the reason why not."""
    try:
        return convert(value, wanted)
    except Unfit as reason:
        return str(reason)


def is_mapping(value: Any) -> bool:
    return isinstance(value, Mapping)


def fields_or_values(result: list[Any]) -> Any:
    """A function's `[x, label]` is a tuple of fields, and its `[1, 2, 3]` one tensor."""
    kinds = set(map(_kind_of, set(map(type, result))))
    if "field" in kinds or len(kinds - {"plain"}) > 1 or kinds == {"plain", "text"}:
        return tuple(result)
    return result


def _kind_of(cls: type) -> str:
    if issubclass(cls, str | bytes | os.PathLike):
        return "text"
    if issubclass(cls, np.generic):
        return "integer" if issubclass(cls, np.integer) else np.dtype(cls).kind
    return "plain" if issubclass(cls, int | float | list | tuple) else "field"


def rng_keywords(low: int, high: int) -> dict[str, Any]:
    return {"rng": np.random.Generator(np.random.PCG64(high << 64 | low))}


def key_keywords(low: int, high: int) -> dict[str, Any]:
    return {"key": (low, high)}


def bfloat16_dtype() -> np.dtype[Any]:
    try:
        import ml_dtypes
    except ImportError:
        raise errors.UnavailableError(
            "NumPy has no bfloat16; install ml_dtypes, or read this dataset through as_torch()"
        ) from None
    dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return dtype


def make_spec(sizes: list[int], dtype: str) -> TensorSpec:
    return TensorSpec([None if size == _UNKNOWN else size for size in sizes], dtype)


def read_spec(spec: TensorSpec) -> tuple[list[int], str]:
    return [_UNKNOWN if size is None else size for size in spec.shape], dtype_name(spec.dtype)


def stream_address(stream: Any) -> int:
    """The cudaStream_t of a PyTorch or CuPy stream, or of a number."""
    address = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    return 0 if address is None else integer("stream", address, 0, 2**64 - 1)
