"""Keeps large arrays read-only while datasets use their memory."""

import contextlib
import mmap
import os
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ._convert import Array
from .errors import DataLossError

LEAST_BORROWED = 64 << 20


@dataclass
class _Memory:
    loans: int = 0
    frozen: list[Array] = field(default_factory=list)  # Each comes after the one that it views.


_lock = threading.RLock()  # A loan may end during garbage collection, on a thread that holds it.
_borrowed: dict[int, _Memory] = {}  # By the id of the array that all the others view.


def _thaw(view: Array, suppress: Any = contextlib.suppress) -> None:
    # NumPy refuses if the user has since made the array's base read-only.
    with suppress(ValueError):
        view.flags.writeable = True


class _Loan:
    def __init__(self, views: list[Array]) -> None:
        self._views = views
        with _lock:
            memory = _borrowed.setdefault(id(views[0]), _Memory())
            memory.loans += 1
            for view in views:
                if view.flags.writeable:
                    view.flags.writeable = False
                    memory.frozen.append(view)

    def __del__(self, _lock: Any = _lock, _borrowed: Any = _borrowed, _thaw: Any = _thaw) -> None:
        """The globals may have gone, if Python is shutting down."""
        with _lock:
            memory = _borrowed[id(self._views[0])]
            memory.loans -= 1
            if memory.loans == 0:
                del _borrowed[id(self._views[0])]
                for view in memory.frozen:
                    _thaw(view)


def borrow(array: Array) -> object | None:
    """Something that keeps `array` alive and unchanged, or None if it is to be copied."""
    views = _views_of(array)
    if is_mapped(array) or (array.nbytes >= LEAST_BORROWED and _can_freeze(views[0])):
        return _Loan(views)
    return None


def is_mapped(array: Array) -> bool:
    owner: Any = _views_of(array)[0].base
    return isinstance(owner.obj if isinstance(owner, memoryview) else owner, mmap.mmap)


def _views_of(array: Array) -> list[Array]:
    """`array`, after those that it is a view of."""
    views = [array]
    while isinstance(views[0].base, np.ndarray):
        views.insert(0, views[0].base)
    return views


def _can_freeze(array: Array) -> bool:
    """Whether the read-only flag would protect the array's memory, and could be cleared again.

    A torch tensor could still write to what it has lent to NumPy. An unpickled array is writable
    over `bytes`, and NumPy never makes it so a second time.
    """
    with contextlib.suppress(TypeError):
        owner: Any = array.base
        return owner is None or (memoryview(owner).readonly and not array.flags.writeable)
    return False


class MappedFile(NamedTuple):
    """The file behind a `np.memmap`, as it was when a dataset was made of it."""

    path: str
    inode: int
    version: tuple[int, int]

    def check(self) -> None:
        with contextlib.suppress(OSError):  # A file that was moved or deleted stays as it was.
            now = _mapped_file(self.path)
            if now.inode == self.inode and now.version != self.version:
                raise DataLossError(
                    "the memory-mapped file was changed while in use; to read it as it is now, "
                    f"make the dataset again ({self.path})"
                )


def mapped_files(tensors: Any) -> frozenset[MappedFile]:
    """Those of the arrays in nested tuples and dicts."""
    if isinstance(tensors, Mapping | tuple):
        parts = tensors.values() if isinstance(tensors, Mapping) else tensors
        return frozenset().union(*map(mapped_files, parts))
    if isinstance(tensors, np.ndarray) and is_mapped(tensors):
        paths = {getattr(view, "filename", None) for view in _views_of(tensors)} - {None}
        with contextlib.suppress(OSError):
            return frozenset(_mapped_file(str(path)) for path in paths)
    return frozenset()


def _mapped_file(path: str) -> MappedFile:
    status = os.stat(path)
    return MappedFile(path, status.st_ino, (status.st_size, status.st_mtime_ns))
