"""Reads a sampler ahead of the loop, in such a way that how far ahead changes nothing."""

from __future__ import annotations

import array
import contextlib
import copy
import zlib
from dataclasses import dataclass
from typing import Any

from .. import _randomness
from . import _samplers
from ._draws import Branch

_END = object()


@dataclass(frozen=True)
class Task:
    """One batch to make."""

    number: int
    indices: Any
    digest: int  # Of the indices of all batches up to this one.
    seed: int


class Order:
    """The tasks of one pass.

    The sampler gives its first indices under the program's global generators, as it would in torch.
    After that it has a copy of them, so that its draws and the loop's never interleave.
    """

    def __init__(self, sampler: Any, indices: Any, seed: tuple[Any, ...]) -> None:
        """`indices` is a new iterator over `sampler`."""
        self._indices = indices
        self._seed = seed
        self._number = self._digest = 0
        self._ahead: list[Any] = [next(indices, _END)]
        is_wild = _samplers.may_draw_late(sampler)
        self._own = Branch(_randomness.global_states() if is_wild else {})

    def is_empty(self) -> bool:
        if not self._ahead:
            with self._own:
                self._ahead.append(next(self._indices, _END))
        return self._ahead[0] is _END

    def take(self) -> Task | None:
        if self.is_empty():
            return None
        indices = self._ahead.pop()
        if isinstance(indices, list):
            indices = copy.copy(indices)  # The sampler may refill it.
        number, self._number = self._number, self._number + 1
        self._digest = zlib.crc32(_as_bytes(indices), self._digest)
        return Task(number, indices, self._digest, _randomness.derived_seed(*self._seed, number))

    def hand_back_generators(self, *, is_finished: bool) -> None:
        if self._own.states and not is_finished:
            self.is_empty()  # With no workers, the sampler may not have been read ahead yet.
        self._own.merge(is_finished=is_finished)


def _as_bytes(indices: Any) -> bytes:
    """Integers and strings only, since other keys may print differently in another process."""
    listed = indices.tolist() if hasattr(indices, "tolist") else indices
    keys = listed if isinstance(listed, list | tuple | range) else [listed]
    with contextlib.suppress(TypeError, OverflowError):
        return array.array("q", keys).tobytes()
    return ascii([key for key in keys if isinstance(key, int | str)]).encode()
