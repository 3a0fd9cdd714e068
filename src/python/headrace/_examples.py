"""TensorFlow's Example messages, and writing TFRecord files."""

from __future__ import annotations

import os
import threading
import warnings
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from . import _core
from ._arguments import Path, field_name
from ._op import Op
from ._options import UNKNOWN_CARDINALITY as _UNKNOWN
from ._recipes import recorded
from ._spec import TensorSpec, dtype_name
from ._storage import StorageOptions, located
from .errors import InvalidArgumentError, PipelineWarning


@dataclass(frozen=True)
class FixedLenFeature:
    """Exactly the values of `shape`, whose first size may be None.

    The dtype is float32, int64 or string. `default_value` is a scalar or a whole value, for an
    example without the feature. Otherwise that is an error.
    """

    shape: int | Iterable[int | None]
    dtype: Any
    default_value: Any = None


@dataclass(frozen=True)
class VarLenFeature:
    """A dense vector of any length, which is empty in an example without the feature."""

    dtype: Any


Features = Mapping[str, FixedLenFeature | VarLenFeature]


@recorded
def parse_example(features: Features, sequence_features: Features | None = None) -> Op:
    """Turns a serialised Example into a dict. It also takes a batch, if every size is known.

    With `sequence_features`, it turns a SequenceExample into a tuple of two dicts. Those describe
    one step, and the steps are stacked. Those of a VarLenFeature are padded to the longest.
    """
    if not isinstance(features, Mapping):
        raise TypeError("this makes an operation: write dataset.map(parse_example(features))")
    sequences = None if sequence_features is None else _described(sequence_features)
    return Op(_core.parse_example(_described(features), sequences))


def _described(features: Features) -> dict[str, tuple[list[int] | None, str, Any]]:
    def parts(name: str, feature: object) -> tuple[list[int] | None, str, Any]:
        if isinstance(feature, VarLenFeature):
            return None, dtype_name(feature.dtype), None
        if not isinstance(feature, FixedLenFeature):
            raise TypeError(
                f"feature {name!r} must be an hr.io.FixedLenFeature or VarLenFeature, but got a "
                f"{type(feature).__module__}.{type(feature).__name__}"
            )
        shape = TensorSpec(feature.shape).shape
        sizes = [_UNKNOWN if size is None else size for size in shape]
        return sizes, dtype_name(feature.dtype), feature.default_value

    return {field_name(name): parts(name, feature) for name, feature in features.items()}


def serialize_example(features: Mapping[str, Any]) -> bytes:
    """The Example for a dict of values. Integers and bools become int64, and floats float32."""
    return _core.serialize_example(features)


class TFRecordWriter:
    """Writes a TFRecord file, which appears whole on closing, or not at all.

    `compression` is None, "GZIP" or "ZLIB". An exception in a `with` block discards the file, and
    so does never closing it, which warns.
    """

    def __init__(
        self, path: Path, compression: str | None = None, *, storage_options: StorageOptions = None
    ) -> None:
        kinds = ("", "GZIP", "ZLIB")
        kind = "" if compression is None else str(compression).upper()
        if kind not in kinds:
            raise InvalidArgumentError(
                f'compression must be None, "GZIP" or "ZLIB", but got {compression!r}'
            )
        self._place = located(os.fsencode(path), storage_options)
        self._native = _core.TFRecordWriter(self._place[0], kinds.index(kind))
        self._lock = threading.Lock()
        self._unclosed = weakref.finalize(self, _abandon, self._native, path, os.getpid())

    def write(self, record: bytes | bytearray | memoryview | str) -> None:
        """Adds one record, such as `serialize_example` gives. Any thread may call it."""
        if not isinstance(record, bytes | bytearray | memoryview | str):
            raise TypeError(
                f"a record must be bytes, but got a {type(record).__name__}; for a dict, use "
                "serialize_example"
            )
        with self._lock:
            self._native.write(record.encode() if isinstance(record, str) else bytes(record))

    def close(self) -> None:
        """Finishes the file. Closing again does nothing."""
        self.__exit__(None)

    def __enter__(self) -> TFRecordWriter:
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        with self._lock:
            self._unclosed.detach()
            (self._native.close if kind is None else self._native.discard)()


def _abandon(native: _core.TFRecordWriter, path: Path, process: int) -> None:
    """Nothing shows whether an exception cut the writing short."""
    if os.getpid() == process:
        native.discard()
        message = f"TFRecordWriter: {os.fsdecode(path)} was never closed, so it is not written"
        warnings.warn(message, PipelineWarning, stacklevel=1)
