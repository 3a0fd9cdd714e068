"""Runs a map's function in worker processes. The engine sees only a function that waits."""

from __future__ import annotations

import functools
import queue
import reprlib
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _randomness
from .._values import rng_keywords
from .child import Handler, Workplace
from .process import Group, Request, Worker

Functions = dict[bool, Callable[..., Any]]  # By whether the result may hold objects.


@dataclass(frozen=True)
class _Job:
    functions: Functions
    takes_rng: bool
    salt: int

    def __call__(self, _workplace: Workplace) -> Handler:
        return self._handle

    def _handle(self, message: tuple[bool, tuple[Any, ...], tuple[int, int]]) -> Any:
        keeps_objects, args, key = message
        _randomness.seed_globals(_randomness.derived_seed(key, self.salt))
        keywords = rng_keywords(*key) if self.takes_rng else {}
        return self.functions[keeps_objects](*args, **keywords)


class Team:
    """The workers of one pass. Each takes one element at a time, so a death costs only that one."""

    def __init__(self, job: _Job, size: int) -> None:
        self._job = job
        self.group = Group()
        self._idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        for worker in self.group.start([job] * size):
            self._idle.put(worker)

    def answer(self, request: Request) -> Any:
        worker = self._idle.get()
        try:
            if not worker.is_alive:
                self.group.workers.remove(worker)
                (worker,) = self.group.start([self._job])
            return worker.submit(request).result()
        finally:
            self._idle.put(worker)


class WorkerStage:
    """Thread-safe. `salt` tells this stage's random numbers from those of others like it."""

    def __init__(self, functions: Functions, takes_rng: bool, salt: int, size: int) -> None:
        self._job = _Job(functions, takes_rng, salt)
        self._size = size
        self._teams: list[weakref.ref[Team]] = []
        self._own_team: Team | None = None
        self._lock = threading.Lock()

    def begin_pass(self) -> Team:
        """New workers, which see the program as it is now, and last while the result is held."""
        team = Team(self._job, self._size)
        self._teams = [weakref.ref(team), *(each for each in self._teams if each())]
        self._own_team = None
        return team

    def call(self, keeps_objects: bool, *args: Any, key: tuple[int, int]) -> Any:
        describe = functools.partial(_describe, args)
        return self._team().answer(Request((keeps_objects, args, key), describe))

    def _team(self) -> Team:
        with self._lock:
            for each in self._teams:
                if (team := each()) and not team.group.is_inherited:
                    return team
            # No iterator has begun a pass: a spec is being inferred, or flat_map has made this.
            team = self._own_team = self.begin_pass()
            return team


def _describe(args: tuple[Any, ...], _place: int) -> str:
    shown = [value.item() if isinstance(value, np.generic) else value for value in args]
    brief = reprlib.Repr()
    brief.maxstring = 200
    return f"the sample {', '.join(map(brief.repr, shown))}"
