"""Shared memory, in which a worker's large arrays reach the parent with no further copy.

A block is an anonymous file: it takes no room in /dev/shm, and goes with the last process that maps
it. The worker makes blocks, and fills one again once the parent has dropped what was in it.
"""

from __future__ import annotations

import itertools
import os
import pickle
import threading
import weakref
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._convert import Array
from .._pickling import Pickler
from .channel import close_all

_LEAST_BYTES = 64 << 10  # Smaller arrays go inside the message.
_MOST_BLOCKS = 512  # A process may have about 65,000 mappings. Further arrays go inside it too.
_MOST_NEW_BLOCKS = 128  # Each needs a descriptor until it has been sent.
_IDLE_REPLIES = 16  # A block that goes unused for so many is freed.

Place = tuple[int, int, int]  # A block's number, an offset and a size.


@dataclass(frozen=True)
class Packed:
    """A value on its way to the parent, with the changes to the worker's blocks."""

    pickled: bytes
    buffers: list[Place | bytearray]  # Those that the pickle leaves out.
    new: list[tuple[int, int]]  # The number and size of the block in each descriptor.
    freed: list[int]


def _view(memory: Array, offset: int, size: int) -> Array:
    """An array that all later views keep alive. NumPy would skip a plain slice for its base."""
    return np.frombuffer(memory.data[offset : offset + size], np.uint8)


def _address(array: Array) -> int:
    return int(array.__array_interface__["data"][0])


@dataclass(eq=False)
class _Block:
    number: int
    memory: Array
    address: int
    last_used: int = 0
    loans: int = 0  # The parent's buffers that lie in it.
    view: weakref.ref[Array] | None = None  # What `Pool.allocate` gave out.
    is_retired: bool = False

    def is_viewed(self) -> bool:
        return self.view is not None and self.view() is not None

    def is_in_use(self) -> bool:
        return self.loans > 0 or self.is_viewed()


class Pool:
    """The worker's side. Thread-safe, since a dataset's own threads may collate."""

    def __init__(self) -> None:
        self._blocks: dict[int, _Block] = {}
        self._numbers = itertools.count()
        self._unsent: list[tuple[_Block, int]] = []  # With their descriptors.
        self._replies = 0
        self._lock = threading.RLock()

    def allocate(self, size: int) -> Array | None:
        """Bytes that need no copy if they end up in a reply, or None if ordinary ones will do."""
        with self._lock:
            block = self._free_block(size)
            if block is None:
                return None
            view = _view(block.memory, 0, size)
            block.view = weakref.ref(view)
            return view

    def _free_block(self, size: int) -> _Block | None:
        if size < _LEAST_BYTES:
            return None
        capacity = 1 << (size - 1).bit_length()  # Pages that are never written cost nothing.
        for block in self._blocks.values():
            if len(block.memory) == capacity and not block.is_in_use() and not block.is_retired:
                block.last_used = self._replies
                return block
        if len(self._blocks) >= _MOST_BLOCKS or len(self._unsent) >= _MOST_NEW_BLOCKS:
            return None
        file = _core.anonymous_file(capacity)
        memory = _core.map_shared(file, capacity)
        block = _Block(next(self._numbers), memory, _address(memory), self._replies)
        self._blocks[block.number] = block
        self._unsent.append((block, file))
        return block

    def take_back(self, returned: list[tuple[int, bool]]) -> None:
        """Notes each buffer that the parent has dropped: its block, and whether to use it again."""
        with self._lock:
            for number, is_reusable in returned:
                self._blocks[number].loans -= 1
                self._blocks[number].is_retired |= not is_reusable

    def pack(self, holder: list[Any]) -> tuple[Packed, list[int]]:
        """Takes the one value out of `holder`. The caller sends and closes the descriptors."""
        with self._lock:
            return self._pack(holder)

    def _pack(self, holder: list[Any]) -> tuple[Packed, list[int]]:
        found: list[tuple[_Block | None, Array]] = []

        def keeps_in_band(buffer: pickle.PickleBuffer) -> bool:
            data = np.frombuffer(buffer.raw(), np.uint8)
            if len(data) >= _LEAST_BYTES:
                found.append(self._located(data))
            return len(data) < _LEAST_BYTES

        pickled = Pickler.dumps(holder.pop(), keeps_in_band)
        for block, _ in found:
            if block is not None:
                block.loans += 1
        buffers = [self._lend(block, data) for block, data in found]
        unsent, self._unsent = self._unsent, []
        new = [(block.number, len(block.memory)) for block, _ in unsent]
        return Packed(pickled, buffers, new, self._free_idle()), [file for _, file in unsent]

    def _located(self, data: Array) -> tuple[_Block | None, Array]:
        """The block that `data` lies in, if any. The array that comes with it is not its view."""
        address = _address(data)
        for block in self._blocks.values():
            if 0 <= (offset := address - block.address) < len(block.memory):
                return block, block.memory[offset : offset + len(data)]
        return None, data

    def _lend(self, block: _Block | None, data: Array) -> Place | bytearray:
        if block is not None:
            if not block.is_viewed():
                return block.number, _address(data) - block.address, len(data)
            block.loans -= 1  # The dataset has kept the array, and may change it or send it again.
        block = self._free_block(len(data))
        if block is None:
            return bytearray(data.data)
        block.memory[: len(data)] = data
        block.loans += 1
        return block.number, 0, len(data)

    def _free_idle(self) -> list[int]:
        self._replies += 1
        for block in self._blocks.values():
            if block.is_in_use():
                block.last_used = self._replies
        idle = [
            number
            for number, block in self._blocks.items()
            if self._replies - block.last_used > (0 if block.is_retired else _IDLE_REPLIES)
        ]
        for number in idle:
            del self._blocks[number]
        return idle


class Mirror:
    """The parent's side."""

    forks = 0  # How often this process has forked.

    def __init__(self) -> None:
        self._blocks: dict[int, Array] = {}
        self._returned: deque[tuple[int, bool]] = deque()

    def update(self, packed: Packed, files: list[int]) -> None:
        try:
            for (number, size), file in zip(packed.new, files, strict=True):
                self._blocks[number] = _core.map_shared(file, size)
        finally:
            close_all(files)
        for number in packed.freed:
            del self._blocks[number]

    def unpack(self, packed: Packed) -> Any:
        buffers = [
            self._borrow(*each) if isinstance(each, tuple) else each for each in packed.buffers
        ]
        return pickle.loads(packed.pickled, buffers=buffers)

    def _borrow(self, number: int, offset: int, size: int) -> Array:
        view = _view(self._blocks[number], offset, size)
        weakref.finalize(view, _give_back, self._returned, number, Mirror.forks).atexit = False
        return view

    def returned(self) -> list[tuple[int, bool]]:
        """For `Pool.take_back`: the buffers that have been dropped since the last call."""
        return [self._returned.popleft() for _ in range(len(self._returned))]

    def clear(self) -> None:
        self._blocks.clear()


def _give_back(returned: deque[tuple[int, bool]], number: int, forks: int) -> None:
    # A child that was forked meanwhile has the array too, and must not see it change.
    returned.append((number, forks == Mirror.forks))


def _count_fork() -> None:
    Mirror.forks += 1


os.register_at_fork(before=_count_fork)
