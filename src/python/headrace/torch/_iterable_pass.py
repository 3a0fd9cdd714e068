"""One pass over an IterableDataset, in the loop's process or in workers."""

from __future__ import annotations

import contextlib
from concurrent.futures import Future
from typing import Any

from .._workers.process import Group, Request
from ._draws import Branch, StandIns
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
    """The dataset starts from the loop's global generators, as it would in torch."""

    def __init__(
        self, settings: Settings, stream: Stream, start: Start, placer: Placer, stand_ins: StandIns
    ) -> None:
        super().__init__(settings, 0)
        self._stream = stream
        self._placer = placer
        self._stand_ins = stand_ins
        self._last_place: Plain | None = None
        place = start.place
        self._own = Branch(stand_ins.everything())
        if place is not None and start.is_new_pass:
            place = {**place, "globals": {}}
        elif place is not None:
            self._own = Branch(place["at_branching"])
        self._at_branching = self._own.states
        with self._own:
            stream.start(place, is_new_pass=start.is_new_pass)

    def __next__(self) -> Any:
        with self._own:
            batches = self._stream.advance()
        if not batches:
            self.is_over = True
            raise StopIteration
        self._count += 1
        return self._placer.place(batches[0])

    def _place(self) -> Plain:
        with self._own:
            return {**self._stream.place(), "at_branching": self._at_branching}

    def position(self) -> Plain:
        return self._position_at([self._last_place or self._place()])

    def describe(self) -> list[str]:
        return ["Path: an IterableDataset, in the loop's own thread."]

    def advice(self) -> str:
        return "Set num_workers=1, so that batches are made while the loop runs."

    def close(self) -> None:
        self._last_place = self._place()
        self._stream.close()
        with self._stand_ins:
            self._own.merge(is_finished=self.is_over)


class InWorkers(IterablePass):
    def __init__(
        self, settings: Settings, group: Group, starts: list[Start], placer: Placer
    ) -> None:
        super().__init__(settings, len(starts))
        self._group = group
        self._placer = placer
        self._places = [start.place if not start.is_new_pass else None for start in starts]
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
        self._starts[number].result()
        step = future.result()
        self._places[number] = step.place
        return step

    def _place_of(self, number: int) -> Plain | None:
        """None has a new worker begin the pass, which is all that one that failed to can do."""
        start = self._starts[number]
        if self._places[number] is None and start.exception() is None:
            self._places[number] = start.result().place
        return self._places[number]

    def position(self) -> Plain:
        return self._position_at(list(map(self._place_of, range(self._workers))))

    def describe(self) -> list[str]:
        return [f"Path: an IterableDataset, in {workers_in_words(self._workers)}."]

    def advice(self) -> str:
        return "Raise num_workers, if the dataset divides its work by get_worker_info()."

    def close(self) -> None:
        self._asked.clear()
        if not self._settings.persistent:
            self._group.close()
