"""Orders a pass's elements from the actors, a little ahead, and hands them on in turn."""

from __future__ import annotations

import itertools
import time
import warnings
import weakref
from collections import deque
from concurrent import futures
from dataclasses import dataclass, replace
from typing import Any

import ray

from .. import _core
from ..errors import PipelineWarning, UnavailableError
from . import _exceptions
from ._actor import Delivery, Order, Parcel
from ._crew import Crew

_ORDERS_AHEAD = 3  # For each actor: one being filled, one waiting, and one on its way back.
_MOST_TRIES = 3
_PATIENCE = 0.05  # How long the engine is kept from seeing that it has been closed.
_LONG_START = 60

# An order costs Ray about a millisecond, so small and quick ones grow.
_SHORT_ORDER = 0.02
_SMALL_ORDER = 1 << 20
_LARGEST_COUNT = 1024

_LOSSES = (
    ray.exceptions.RayActorError,
    ray.exceptions.ObjectLostError,
    ray.exceptions.OutOfMemoryError,
)


class Passes:
    """What the engine calls to start a pass."""

    def __init__(self, crew: Crew) -> None:
        self.crew = crew
        self.live: weakref.WeakValueDictionary[int, _Pass] = weakref.WeakValueDictionary()
        self._ids = itertools.count()

    def __call__(self, seed: int, key: tuple[int, int], position: int) -> _Pass:
        pass_id = next(self._ids)
        step = self.crew.size
        firsts = [Order(pass_id, seed, key, position + place, step, 1) for place in range(step)]
        self.live[pass_id] = started = _Pass([_Line(self, *pair) for pair in enumerate(firsts)])
        for line in started.lines:
            line.top_up()
        return started


class _Pass:
    def __init__(self, lines: list[_Line]) -> None:
        self.lines = deque(lines)

    def __call__(self) -> Parcel | None:
        """The next parcel, None if it is still to come, or () at the end."""
        if parcel := self.lines[0].take():
            self.lines.rotate(-1)
        return parcel


@dataclass
class _Sent:
    order: Order
    actor: Any
    delivery: futures.Future[Delivery]


class _Line:
    """One actor's part of a pass."""

    def __init__(self, passes: Passes, place: int, first: Order) -> None:
        self._passes = passes
        self._crew = passes.crew
        self._place = place
        self._next = first
        self._sent: deque[_Sent] = deque()
        self._parcels: deque[Parcel] = deque()
        self._failure: bytes | None = None
        self._ended = False
        self._losses = 0  # Of the first of those sent.
        self._overdue: float | None = time.monotonic() + _LONG_START

    def take(self) -> Parcel | None:
        if not self._parcels and not self._ended:
            self._receive()
        if self._parcels:
            return self._parcels.popleft()
        if self._failure:
            _exceptions.raise_packed(self._failure)
        return () if self._ended else None

    def top_up(self) -> None:
        while len(self._sent) < _ORDERS_AHEAD:
            order = self._next
            self._sent.append(self._send(order))
            self._next = replace(order, first=order.first + order.count * order.step)

    def _send(self, order: Order) -> _Sent:
        return _Sent(order, *self._crew.send(self._place, order, set(self._passes.live.copy())))

    def _receive(self) -> None:
        """Takes in the next delivery, if it comes within a moment."""
        try:
            delivery = self._sent[0].delivery.result(_PATIENCE)
        except futures.TimeoutError:
            self._crew.check_cluster()
            self._warn_if_overdue()
        except _LOSSES as loss:
            self._recover(loss)
        else:
            self._accept(delivery)

    def _accept(self, delivery: Delivery) -> None:
        order = self._sent.popleft().order
        self._losses, self._overdue = 0, None
        self._parcels.extend(delivery.parcels)
        self._failure = delivery.failure
        self._ended = len(delivery.parcels) < order.count
        for text in delivery.warnings:
            _core.warn(text)
        if not self._ended:
            self._resize(order, delivery)
            self.top_up()

    def _resize(self, order: Order, delivery: Delivery) -> None:
        size = sum(len(part) for parcel in delivery.parcels for part in parcel)
        fullness = max(delivery.seconds / _SHORT_ORDER, size / _SMALL_ORDER)
        count = min(int(order.count / fullness), 2 * self._next.count, _LARGEST_COUNT)
        self._next = replace(self._next, count=max(count, 1))

    def _recover(self, loss: Exception) -> None:
        lost = self._sent[0]
        self._losses += 1
        if self._losses == _MOST_TRIES:
            raise UnavailableError(
                f"ray: {_MOST_TRIES} actors in a row were lost before delivering element "
                f"{lost.order.first}. Memory may be running out, or a function may be crashing on "
                f"that element or on a later one, since actors work ahead. Ray says: {loss}"
            ) from loss
        _core.warn(
            f"ray: an actor was lost, and another makes its elements from {lost.order.first} on"
        )
        self._crew.replace(self._place, lost.actor)
        self._sent = deque(self._send(sent.order) for sent in self._sent)

    def _warn_if_overdue(self) -> None:
        if self._overdue is not None and time.monotonic() > self._overdue:
            self._overdue = None
            # Directly, since the loop's thread may never get to it.
            warnings.warn(
                f"ray: an actor has given nothing in {_LONG_START} s. It may be waiting for a CPU, "
                "or for what actor_options asks for, which the cluster does not have free",
                PipelineWarning,
                stacklevel=1,
            )
