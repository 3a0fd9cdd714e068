"""One pass over an IterableDataset, in the loop's process or in workers."""

from __future__ import annotations

import contextlib
from concurrent import futures
from concurrent.futures import Future
from typing import Any

from .. import _randomness
from .._workers.process import Group, Request
from ._makers import first_done, workers_in_words
from ._placing import Placer
from ._streams import Start, Step, Stream
from ._style import Pass, Plain, Settings


class IterablePass(Pass):
    def __init__(self, settings: Settings, workers: int) -> None:
        self._settings = settings
        self._workers = workers
        self._count = 0  # Of the batches that the loop has had.
        self._turn = 0  # The worker that gives the next one.

    def go_on_from(self, position: Plain, is_own: bool) -> None:
        """The streams are at their places already, unless the position is another rank's."""
        if is_own:
            self._count, self._turn = position["count"], position["turn"]
        while self._count < position["count"] and not self.is_over:
            with contextlib.suppress(StopIteration):
                next(self)

    def _position_at(self, places: list[Any]) -> Plain:
        return {
            "workers": self._workers,
            "batch_size": self._settings.batch_size,
            "count": self._count,
            "turn": self._turn,
            "places": places,
        }


class InProcess(IterablePass):
    """The dataset draws from the loop's global generators, as it would in torch."""

    def __init__(self, settings: Settings, stream: Stream, start: Start, placer: Placer) -> None:
        super().__init__(settings, 0)
        self._stream = stream
        self._placer = placer
        self._last_place: Plain | None = None
        resumed = None if start.is_new_pass else start.place
        self._at_start = resumed["globals"] if resumed else _randomness.global_states()
        with _randomness.Borrowed(self._at_start if resumed else {}):
            stream.start(start.place, is_new_pass=start.is_new_pass)

    def __next__(self) -> Any:
        batches = self._stream.advance()
        if not batches:
            self.is_over = True
            raise StopIteration
        self._count += 1
        return self._placer.place(batches[0])

    def position(self) -> Plain:
        place = self._last_place or self._stream.place()
        return self._position_at([{**place, "globals": self._at_start}])

    def describe(self) -> list[str]:
        return ["Path: an IterableDataset, in the loop's own thread."]

    def advice(self) -> str:
        return "Set num_workers=1, so that batches are made while the loop runs."

    def close(self) -> None:
        self._last_place = self._stream.place()
        self._stream.close()


class InWorkers(IterablePass):
    def __init__(
        self, settings: Settings, group: Group, starts: list[Start], placer: Placer
    ) -> None:
        super().__init__(settings, len(starts))
        self._group = group
        self._placer = placer
        self._places: dict[int, Plain] = {}  # Of the workers that the loop has had a step from.
        self._starts = [self._ask(*each) for each in enumerate(starts)]
        self._asked = {  # By worker, until its stream has ended.
            number: [self._ask(number, None) for _ in range(settings.prefetch)]
            for number in range(len(starts))
        }

    def _ask(self, number: int, start: Start | None) -> Future[Step]:
        placer = self._placer

        def begin_placing(step: Step) -> Step:
            return Step(list(map(placer.begin, step.batches)), step.place)

        request = Request(start, lambda _: f"the next batch of worker {number}", begin_placing)
        return self._group.workers[number].submit(request)

    def __next__(self) -> Any:
        while self._asked:
            number = self._ready_worker()
            self._turn = (number + 1) % self._workers
            step = self._take_step(number)
            if step.batches:
                self._count += 1
                return self._placer.end(step.batches[0])
            del self._asked[number]
        self.is_over = True
        raise StopIteration

    def _ready_worker(self) -> int:
        in_turn = sorted(self._asked, key=lambda number: (number - self._turn) % self._workers)
        heads = {self._asked[number][0]: number for number in in_turn}
        candidates = list(heads)[:1] if self._settings.in_order else list(heads)
        return heads[first_done(candidates, self._settings.timeout)]

    def _take_step(self, number: int) -> Step:
        future = self._asked[number].pop(0)
        self._asked[number].append(self._ask(number, None))
        place, step = self._place_of(number), future.result()
        self._places[number] = {**place, **step.place}
        return step

    def _place_of(self, number: int) -> Plain:
        return self._places.get(number) or self._starts[number].result().place

    def position(self) -> Plain:
        return self._position_at(list(map(self._place_of, range(self._workers))))

    def describe(self) -> list[str]:
        return [f"Path: an IterableDataset, in {workers_in_words(self._workers)}."]

    def advice(self) -> str:
        return "Raise num_workers, if the dataset divides its work by get_worker_info()."

    def close(self) -> None:
        self._asked.clear()
        futures.wait(self._starts, self._settings.timeout or None)  # `position` may yet need them.
        if not self._settings.persistent:
            self._group.close()
