"""Views of a dataset for PyTorch and TensorFlow, which are imported only when asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Protocol

import numpy as np

from . import _core, _sizes
from ._core import DeviceTensor, Iterator
from ._options import UNKNOWN_CARDINALITY
from ._spec import TensorSpec, dtype_name, map_structure
from ._states import Saved


class Viewed(Protocol):
    """What a view needs of a dataset."""

    _native: _core.Dataset

    @property
    def element_spec(self) -> Any: ...
    def cardinality(self) -> int: ...
    def __len__(self) -> int: ...
    def _open(
        self, state: Saved | None, epoch: int | None, convert: Any, trusted: bool = False
    ) -> Iterator: ...


class TorchView:
    """What `Dataset.as_torch` returns. It shares that dataset's count of epochs."""

    def __init__(self, dataset: Viewed, copy: bool) -> None:
        self._dataset = dataset
        self._copy = copy
        self._to_torch = torch_converter(dataset, copy)

    def iterator(
        self, state: Saved | None = None, *, epoch: int | None = None, trusted: bool = False
    ) -> Iterator:
        """As `Dataset.iterator`."""
        return self._dataset._open(state, epoch, self._to_torch, trusted)

    def __iter__(self) -> Iterator:
        return self.iterator()

    def __reduce__(self) -> tuple[Any, ...]:
        return TorchView, (self._dataset, self._copy)

    def __len__(self) -> int:
        return len(self._dataset)

    def __bool__(self) -> bool:
        return True


def torch_converter(dataset: Viewed, copy: bool) -> Callable[[Any], Any]:
    """A function that turns one of `dataset`'s tensors into PyTorch's."""
    import torch

    stream = dataset._native.stream

    def to_torch(value: Any) -> Any:
        if isinstance(value, DeviceTensor):
            shared = torch.from_dlpack(value)
            return _owned_by_torch(shared, stream) if copy and shared.is_cuda else shared
        if isinstance(value, bytes | str) or value.dtype == object:
            return value
        return torch.from_numpy(np.asarray(value))

    return to_torch


def _owned_by_torch(shared: Any, stream_address: int) -> Any:
    """A copy in PyTorch's own GPU memory, which is the only kind that `record_stream` protects.

    `stream_address` is the stream that `to_device` promises to make wait for each batch.
    """
    import torch

    owned = shared.clone()
    current = torch.cuda.current_stream(owned.device)
    if current.cuda_stream != stream_address:
        promised = (
            torch.cuda.ExternalStream(stream_address, owned.device)
            if stream_address
            else torch.cuda.default_stream(owned.device)
        )
        promised.wait_stream(current)
        owned.record_stream(promised)
    return owned


def tf_dataset(dataset: Viewed) -> Any:
    spec = _sizes.sized_spec(dataset)

    def elements() -> Iterable[Any]:
        with dataset._open(None, None, None) as iterator:
            yield from (_sizes.checked(spec, element) for element in iterator)

    return tf_dataset_of(elements, spec, dataset.cardinality())


def tf_dataset_of(elements: Callable[[], Iterable[Any]], spec: Any, count: int) -> Any:
    import tensorflow as tf

    def tf_spec(spec: TensorSpec) -> Any:
        name = dtype_name(spec.dtype)
        return tf.TensorSpec(spec.shape, "string" if name in ("bytes", "str") else name)

    result = tf.data.Dataset.from_generator(elements, output_signature=map_structure(tf_spec, spec))
    if count == UNKNOWN_CARDINALITY:
        return result
    return result.apply(tf.data.experimental.assert_cardinality(count))
