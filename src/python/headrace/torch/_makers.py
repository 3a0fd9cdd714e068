"""The ways to make the batches of a map-style dataset with Python: here, or in workers."""

from __future__ import annotations

import functools
import reprlib
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent import futures
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from .. import _core, _randomness
from .._options import AUTOTUNE
from .._workers.child import NO_SAMPLE, Handler, Workplace
from .._workers.process import Group, Request
from ..errors import WorkerError
from ._fetching import Fetcher
from ._in_worker import Identity, follow_epoch
from ._order import Task
from ._pace import Pace
from ._placing import Placer
from ._style import Settings


class Maker(ABC):
    """Makes the batches of one pass. Only the loop's thread calls it."""

    depth = 0  # How many tasks it takes ahead of the loop.
    notes: Sequence[str] = ()  # Why this way was chosen.

    @abstractmethod
    def submit(self, task: Task) -> Future[Any]: ...

    def wait(self, pending: list[Future[Any]]) -> Future[Any]:
        """The one to hand out next, once it is done."""
        return pending[0]

    @abstractmethod
    def complete(self, task: Task, future: Future[Any]) -> Any: ...

    @abstractmethod
    def path(self) -> str: ...

    @abstractmethod
    def advice(self) -> str: ...

    def describe(self) -> list[str]:
        return [f"Path: {self.path()}.", *self.notes]

    def close(self, *, is_idle: bool) -> None:  # noqa: B027
        """`is_idle` tells that every task has been completed."""


def first_done(candidates: list[Future[Any]], timeout: float) -> Future[Any]:
    futures.wait(candidates, timeout or None, futures.FIRST_COMPLETED)
    for future in candidates:
        if future.done():
            return future
    raise WorkerError(f"DataLoader timed out after {timeout} seconds")


class InProcess(Maker):
    def __init__(self, fetcher: Fetcher, placer: Placer) -> None:
        self._fetcher = fetcher
        self._placer = placer

    def submit(self, task: Task) -> Future[Any]:
        return Future()

    def complete(self, task: Task, future: Future[Any]) -> Any:
        with _randomness.Seeded(task.seed):
            batch = self._fetcher.fetch(task)
        return self._placer.place(batch)

    def path(self) -> str:
        return "Python, in the loop's own thread"

    def advice(self) -> str:
        return "Set num_workers=hr.AUTOTUNE, so that batches are made while the loop runs."


@dataclass(frozen=True)
class _Job:
    fetcher: Fetcher
    identity: Identity

    def __call__(self, workplace: Workplace) -> Handler:
        self.identity.assume(self.fetcher.dataset, workplace)

        def handle(message: tuple[Task, int | None]) -> Any:
            task, dataset_epoch = message
            follow_epoch(self.fetcher.dataset, dataset_epoch)
            _randomness.seed_globals(task.seed)
            return self.fetcher.fetch(task, workplace.note_sample)

        return handle


class Crew:
    """The workers of a map-style dataset. On AUTOTUNE, more can be started later."""

    def __init__(self, settings: Settings, fetcher: Fetcher, seed: int, size: int) -> None:
        self.most = _core.usable_cores() if settings.workers == AUTOTUNE else settings.workers
        self.group = Group(settings.context)
        self._jobs = [
            _Job(fetcher, Identity(number, self.most, seed, settings.worker_init))
            for number in range(self.most)
        ]
        self.grow_to(size if settings.workers == AUTOTUNE else self.most)

    def __len__(self) -> int:
        return len(self.group.workers)

    def grow_to(self, size: int) -> None:
        self.group.start(self._jobs[len(self) : size])

    def is_sound(self) -> bool:
        return not self.group.is_inherited and all(each.is_alive for each in self.group.workers)


class InWorkers(Maker):
    def __init__(self, settings: Settings, crew: Crew, placer: Placer) -> None:
        self._settings = settings
        self._crew = crew
        self._placer = placer
        self._pace = Pace()
        self._dataset_epoch = settings.dataset_epoch

    @property
    def depth(self) -> int:  # type: ignore[override]
        return self._settings.prefetch * len(self._crew)

    def submit(self, task: Task) -> Future[Any]:
        workers = self._crew.group.workers
        if self._settings.in_order and self._settings.workers != AUTOTUNE:
            worker = workers[task.number % len(workers)]  # As in torch.
        else:
            worker = min(workers, key=lambda each: each.backlog)
        describe = functools.partial(_describe, task, self._settings.is_batched)
        return worker.submit(Request((task, self._dataset_epoch), describe, self._placer.begin))

    def wait(self, pending: list[Future[Any]]) -> Future[Any]:
        start = time.perf_counter()
        done = first_done(
            pending[:1] if self._settings.in_order else pending, self._settings.timeout
        )
        size = len(self._crew)
        if size < self._crew.most and self._pace.needs_more(start, time.perf_counter(), size):
            self._crew.grow_to(2 * size)
        return done

    def complete(self, task: Task, future: Future[Any]) -> Any:
        return self._placer.end(future.result())

    def path(self) -> str:
        tuned = f", of up to {self._crew.most}" if self._settings.workers == AUTOTUNE else ""
        return f"Python, in {workers_in_words(len(self._crew))}{tuned}"

    def advice(self) -> str:
        cores = _core.usable_cores()
        if len(self._crew) < cores:
            return f"There are {cores} cores, so raise num_workers, or set it to hr.AUTOTUNE."
        return "Each core has a worker. Make the samples cheaper or, if they wait, add workers."

    def close(self, *, is_idle: bool) -> None:
        if not self._settings.persistent:
            self._crew.group.close()


def workers_in_words(count: int) -> str:
    return "1 worker process" if count == 1 else f"{count} worker processes"


def _describe(task: Task, is_batched: bool, place: int) -> str:
    if is_batched and place == NO_SAMPLE:
        return f"batch {task.number}, of the samples {reprlib.repr(task.indices)}"
    return f"sample {list(task.indices)[place] if is_batched else task.indices}"
