"""Reads one copy of an iterable-style dataset, in a worker or in the loop's process."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from .. import _randomness, _states
from .._generators import STARTING_STATE, has_hooks
from .._randomness import States
from .._workers.child import Handler, Workplace
from ._fetching import StopIsAnError
from ._in_worker import Identity, follow_epoch
from ._style import Plain


@dataclass(frozen=True)
class Step:
    """What a stream gives for one request."""

    batches: list[Any]  # One, or none at the end.
    place: Plain  # Where the stream is afterwards, for `Stream.start`.


class Stream:
    def __init__(
        self, dataset: Any, batch_size: int | None, drop_last: bool, collate: Callable[[Any], Any]
    ) -> None:
        self.dataset = dataset
        self._batch_size = batch_size
        self._least = batch_size if batch_size and drop_last else 1
        self._collate = collate
        self._samples: Iterator[Any] = iter(())
        self._holder: Any = None  # The dataset or its iterator, if that has state hooks.
        self._count = 0  # Of the batches in this pass.
        self._has_ended = self._was_loaded = self._may_be_spent = False
        self._start_place: Plain = {}
        self._after_first: States | None = None  # The global generators, after the first sample.
        self._noisy: set[str] = set()  # Those that have been drawn from since.

    def start(self, place: Plain | None, *, is_new_pass: bool) -> None:
        """Goes on from `place`, which is in this pass, or else at the end of the last one."""
        is_new_pass |= bool(place and not place["count"] and not place["has_ended"])
        resumed = None if is_new_pass else place
        self._count = resumed["count"] if resumed else 0
        self._has_ended = bool(resumed and resumed["has_ended"])
        self._after_first, self._noisy = None, set(resumed["noisy"] if resumed else ())
        state = place["state"] if place else None
        _randomness.set_global_states(place["globals"] if place else {})
        self._start_place = self._place_at(state, _randomness.global_states())
        self._open(state)
        # After its last state, one dataset starts its next epoch, and another has nothing left.
        self._may_be_spent = is_new_pass and state is not None
        if self._has_ended:  # What opening has drawn, it had drawn before.
            _randomness.set_global_states(self._start_place["globals"])
        elif state is None:
            for _ in range(self._count):
                self._read()

    def _open(self, state: bytes | None) -> None:
        self.close()  # A generator's clean-up must not come after the load.
        self._was_loaded = state is not None
        if state is not None and has_hooks(self.dataset):
            self.dataset.load_state_dict(_states.load(state))
        self._samples = iter(self.dataset)
        self._holder = next(filter(has_hooks, (self.dataset, self._samples)), None)
        if state is not None and self._holder is self._samples:
            self._holder.load_state_dict(_states.load(state))

    def _read(self) -> list[Any]:
        wanted = self._batch_size or 1
        if self._has_ended:
            return []
        rows = list(itertools.islice(self._samples, 1))
        self._after_first = self._after_first or _randomness.global_states()
        rows += itertools.islice(self._samples, wanted - 1 if rows else 0)
        if not rows and self._may_be_spent:
            self._may_be_spent, self._after_first = False, None
            _randomness.set_global_states(self._start_place["globals"])
            self._open(None)
            return self._read()
        self._may_be_spent, self._has_ended = False, len(rows) < wanted
        return rows if len(rows) >= self._least else []

    def advance(self) -> list[Any]:
        """The next batch in a list, which is empty at the end."""
        rows = self._read()
        if not rows:
            return []
        self._count += 1
        with StopIsAnError():
            return [self._collate(rows if self._batch_size else rows[0])]

    def close(self) -> None:
        self._samples, self._holder = iter(()), None
        if self._was_loaded and hasattr(self.dataset, STARTING_STATE):
            setattr(self.dataset, STARTING_STATE, None)

    def place(self) -> Plain:
        """With the global generators that a stream needs to go on from here."""
        if self._after_first is None:
            return self._start_place
        at_start, now = self._start_place["globals"], _randomness.global_states()
        state = None if self._holder is None else _states.dump(self._holder.state_dict())
        if self._has_ended:
            return self._place_at(state, now)
        if state is None:  # The pass will be read again.
            return self._place_at(state, at_start)
        # A generator that served only before the first sample has shuffled, and will do so again.
        self._noisy |= {name for name in now if now[name] != self._after_first[name]}
        return self._place_at(state, {**at_start, **{name: now[name] for name in self._noisy}})

    def _place_at(self, state: bytes | None, generators: States) -> Plain:
        return {
            "count": self._count,
            "has_ended": self._has_ended,
            "state": state,
            "globals": generators,
            "noisy": sorted(self._noisy),
        }


@dataclass(frozen=True)
class Start:
    """Tells a worker to begin a pass. A request of None asks for its next `Step`."""

    place: Plain | None
    is_new_pass: bool
    dataset_epoch: int | None


class StreamJob:
    """The global generators are not seeded for each batch, as they are for a map-style dataset.

    Workers may seed them alike, to shuffle one list of files and each take a part of it.
    """

    def __init__(self, stream: Stream, identity: Identity) -> None:
        self._stream = stream
        self._identity = identity

    def __call__(self, workplace: Workplace) -> Handler:
        self._identity.assume(self._stream.dataset, workplace)
        return self._handle

    def _handle(self, start: Start | None) -> Step:
        if start is None:
            return Step(self._stream.advance(), self._stream.place())
        follow_epoch(self._stream.dataset, start.dataset_epoch)
        self._stream.start(start.place, is_new_pass=start.is_new_pass)
        return Step([], self._stream.place())
