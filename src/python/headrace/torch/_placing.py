"""Puts batches where the loop wants them: in pinned memory, or on a device."""

from __future__ import annotations

import copy
import dataclasses
import queue
import threading
import weakref
from collections import UserList, deque
from collections.abc import Callable, Mapping, MutableMapping
from dataclasses import dataclass
from typing import Any

import torch

from .. import _frameworks, _pickling
from .._dataset import Dataset


class Placer:
    """Leaves batches as they are. The work of others has two halves, so that it can run ahead."""

    def begin(self, batch: Any) -> Any:
        """Any thread calls this, as soon as the batch has been made."""
        return batch

    def end(self, begun: Any) -> Any:
        """The loop's thread calls this, when it wants the batch."""
        return begun

    def place(self, batch: Any) -> Any:
        return self.end(self.begin(batch))

    def close(self) -> None:
        """Frees what was begun and not ended."""


class Pinner(Placer):
    def __init__(self) -> None:
        self._device = torch.accelerator.current_device_index()
        self._loops_thread = threading.current_thread()

    def begin(self, batch: Any) -> Any:
        if threading.current_thread() is not self._loops_thread:  # As in torch's pinning thread.
            torch.set_num_threads(1)
            torch.accelerator.set_device_index(self._device)
        return torch.utils.data._utils.pin_memory.pin_memory(batch)


@dataclass(eq=False)
class _Copy:
    """A tensor on its way to the device, as bytes."""

    layout: tuple[Any, list[int], list[int]]  # The dtype, sizes and strides.
    subclass: tuple[type, dict[str, Any]]
    staged: Any = None


class Stager(Placer):
    """Sends each tensor of a batch through `to_device`, which copies on a stream of its own."""

    def __init__(self, device: Any) -> None:
        self._device = device
        self._sent: deque[_Copy] = deque()
        self._sending = threading.Lock()
        self._queue: queue.SimpleQueue[Any] = queue.SimpleQueue()
        memory = _received(self._queue)
        dataset = Dataset.from_generator(lambda: memory).to_device(device)
        self._to_torch = _frameworks.torch_converter(dataset, copy=True)
        self._staged = dataset.iterator()
        self._stop = weakref.finalize(self, self._queue.put, None)

    def begin(self, batch: Any) -> Any:
        return map_leaves(self._send, batch)

    def _send(self, leaf: Any) -> Any:
        if not isinstance(leaf, torch.Tensor) or not _pickling.is_plain_memory(leaf):
            return leaf
        memory, strides = _pickling.dense_bytes(leaf.as_subclass(torch.Tensor))
        sent = _Copy((leaf.dtype, list(leaf.shape), strides), (type(leaf), vars(leaf)))
        with self._sending:
            self._sent.append(sent)
            self._queue.put(memory)
        return sent

    def end(self, begun: Any) -> Any:
        return map_leaves(self._fetch, begun)

    def _fetch(self, leaf: Any) -> Any:
        if not isinstance(leaf, _Copy):
            return leaf.to(self._device) if _moves_itself(leaf) else leaf
        while leaf.staged is None:  # Workers finish in any order.
            self._sent[0].staged = next(self._staged)
            self._sent.popleft()
        dtype, shape, strides = leaf.layout
        tensor = self._to_torch(leaf.staged).view(dtype).as_strided(shape, strides)
        return _pickling.as_subclass(tensor, *leaf.subclass)

    def close(self) -> None:
        self._stop()
        self._staged.close()


def _received(memory: queue.SimpleQueue[Any]) -> Any:
    while (array := memory.get()) is not None:
        yield array


def _moves_itself(value: Any) -> bool:
    return not isinstance(value, Mapping | type) and callable(getattr(value, "to", None))


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    """A copy of nested containers, of the same types, with `function` applied to all else."""
    if _moves_itself(value) or isinstance(value, _Copy):
        return function(value)
    if isinstance(value, Mapping):
        parts = {key: map_leaves(function, part) for key, part in value.items()}
        if not isinstance(value, MutableMapping):
            return parts
        mapping = copy.copy(value)
        mapping.update(parts)
        return mapping
    if isinstance(value, tuple | list | deque | UserList):
        items = [map_leaves(function, part) for part in value]
        return getattr(value, "_make", type(value))(items)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        result = copy.copy(value)
        for field in dataclasses.fields(value):
            object.__setattr__(result, field.name, map_leaves(function, getattr(value, field.name)))
        return result
    return function(value)


def placer_for(device: Any, pins: bool) -> Placer:
    if device is not None:
        return Stager(device)
    return Pinner() if pins else Placer()
