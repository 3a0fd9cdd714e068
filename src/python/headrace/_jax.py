"""A dataset whose batches are JAX arrays, put on their devices ahead of the loop."""

from __future__ import annotations

import functools
from collections import deque
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from . import _iterators, _sizes
from ._bookmarks import Bookmarks
from ._core import DeviceTensor
from ._states import Saved
from ._stats import Stats
from .errors import InvalidArgumentError


class JaxView:
    """What `Dataset.as_jax` returns. It shares that dataset's count of epochs."""

    def __init__(self, dataset: Any, sharding: Any, buffer_size: int) -> None:
        self._dataset = dataset
        self._sharding = sharding
        self._buffer_size = buffer_size

    @functools.cached_property
    def element_spec(self) -> Any:
        """The dataset's, with the sizes that hold. Once it has been asked for, they are checked."""
        return _sizes.sized_spec(self._dataset)

    def iterator(
        self, state: Saved | None = None, *, epoch: int | None = None, trusted: bool = False
    ) -> JaxIterator:
        """As `Dataset.iterator`."""
        return JaxIterator(self, self._dataset._open(state, epoch, None, trusted))

    def __iter__(self) -> JaxIterator:
        return self.iterator()

    def __len__(self) -> int:
        return len(self._dataset)

    def __bool__(self) -> bool:
        return True

    def _placed(self, batch: Any) -> Any:
        if "element_spec" in vars(self):
            _sizes.checked(self.element_spec, batch)
        if isinstance(self._sharding, dict | tuple):
            return jax.tree.map(_place_all, self._sharding, batch)
        return _place_all(self._sharding, batch)


def _place_all(sharding: Any, values: Any) -> Any:
    return jax.tree.map(functools.partial(_place, sharding), values)


def _place(sharding: Any, value: Any) -> Any:
    """JAX holds a NumPy array until it has read it, and Headrace reuses no memory that is held."""
    if isinstance(value, DeviceTensor):
        return jax.device_put(jax.dlpack.from_dlpack(value), sharding)
    if isinstance(value, str | bytes) or value.dtype == object:
        return value
    in_range(value)
    try:
        if getattr(sharding, "is_fully_addressable", True):
            return jax.device_put(value, sharding)
        return jax.make_array_from_process_local_data(sharding, value)
    except ValueError as error:
        raise InvalidArgumentError(
            f"as_jax: an array of the shape {value.shape} does not fit the sharding; if it is a "
            "short last batch, give batch drop_remainder=True"
        ) from error


def in_range(value: Any) -> Any:
    """`value`, unless JAX would wrap one of its integers around, as it does without a word."""
    array = np.asarray(value)
    if array.dtype.kind not in "iu" or array.itemsize < 8 or array.size == 0:
        return value
    narrow = jax.dtypes.canonicalize_dtype(array.dtype)
    if array.min() < np.iinfo(narrow).min or array.max() > np.iinfo(narrow).max:
        raise InvalidArgumentError(
            f"a value does not fit {narrow} in JAX; set jax_enable_x64, or hash or cast it first"
        )
    return value


@dataclass
class _Ahead:
    """A batch or an exception, with the position from before it."""

    bookmark: Any
    steps: int | None
    outcome: Any = None
    is_placed: bool = False


class JaxIterator:
    """As `Iterator`. Its position is that of the loop, whatever is already on the devices."""

    def __init__(self, view: JaxView, iterator: Any) -> None:
        self._view = view
        self._iterator = iterator
        self._ahead: deque[_Ahead] = deque()
        self._bookmarks = Bookmarks(iterator)

    def __iter__(self) -> JaxIterator:
        return self

    def __next__(self) -> Any:
        while self._has_room():
            self._fetch()
        for each in self._ahead:
            if not each.is_placed:
                self._place(each)
        outcome = self._ahead.popleft().outcome
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _has_room(self) -> bool:
        if self._ahead and isinstance(self._ahead[-1].outcome, Exception):
            return False
        return len(self._ahead) <= self._view._buffer_size

    def _fetch(self) -> None:
        entry = _Ahead(self._bookmarks.here(), _iterators.steps_of(self._iterator))
        try:
            entry.outcome = next(self._iterator)
        except Exception as error:
            entry.outcome, entry.is_placed = error, True
        self._ahead.append(entry)

    def _place(self, entry: _Ahead) -> None:
        """This is apart from fetching so that Ctrl-C, which may come meanwhile, loses no batch."""
        try:
            entry.outcome = self._view._placed(entry.outcome)
        except Exception as error:
            entry.outcome = error
        entry.is_placed = True

    def _steps(self) -> int | None:
        return self._ahead[0].steps if self._ahead else _iterators.steps_of(self._iterator)

    def save(self) -> bytes:
        if not self._ahead:
            return bytes(self._iterator.save())
        return self._bookmarks.save(self._ahead[0].bookmark)

    def state_dict(self) -> dict[str, Any]:
        return _iterators.state_of(self.save(), self._steps())

    def load_state_dict(self, state: Any, *, trusted: bool = False) -> None:
        self._iterator.load_state_dict(state, trusted=trusted)
        self._ahead.clear()
        self._bookmarks = Bookmarks(self._iterator)

    @property
    def epoch(self) -> int:
        return int(self._iterator.epoch)

    def stats(self) -> Stats:
        stats: Stats = self._iterator.stats()
        return stats

    def explain(self) -> str:
        return str(self._iterator.explain())

    def close(self) -> None:
        self._ahead.clear()
        self._iterator.close()

    def __len__(self) -> int:
        return _iterators.left_after(self._iterator, self._steps())

    def __bool__(self) -> bool:
        return True

    def __enter__(self) -> JaxIterator:
        return self

    def __exit__(self, *exception: object) -> None:
        self._ahead.clear()
        self._iterator.__exit__(*exception)
