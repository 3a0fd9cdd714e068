"""One pass over a map-style dataset: what has been asked for, and what the loop has had."""

from __future__ import annotations

from concurrent.futures import Future
from typing import Any

from .._randomness import Borrowed
from ._makers import Maker
from ._order import Order, Task
from ._style import Pass, Plain, cannot_resume


class Ledger:
    """Which batches of a pass the loop has had."""

    def __init__(self, start: Plain, length: int | None) -> None:
        self._start = start
        self._length = length
        self._count = self._digest = 0  # Of the batches before the first that is still to come.
        self._early: dict[int, int | None] = {}  # The digests of those that overtook it.

    def has(self, task: Task) -> bool:
        return task.number in self._early

    def note(self, task: Task) -> None:
        self._early[task.number] = task.digest
        while (digest := self._early.get(self._count)) is not None:
            del self._early[self._count]
            self._count, self._digest = self._count + 1, digest

    def is_full(self) -> bool:
        return self._length is not None and self._count >= self._length

    def position(self) -> Plain:
        return {
            "start": self._start,
            "length": self._length,
            "count": self._count,
            "digest": self._digest,
            "early": sorted(self._early),
        }

    def replay(self, order: Order, position: Plain, is_own: bool) -> None:
        """Runs the sampler up to `position`, and checks that it gives what it gave before."""
        if self._length != position["length"]:
            raise cannot_resume(
                f"an epoch had {position['length']} batches when the state was saved, and has "
                f"{self._length} now; keep the dataset, the sampler and the batch size the same"
            )
        while self._count < position["count"] and (task := order.take()):
            self.note(task)
        if self._count < position["count"] or (is_own and self._digest != position["digest"]):
            raise cannot_resume(
                "the sampler gives other indices than when the state was saved. If it has not been "
                "changed, give it a seed, or state_dict() and load_state_dict()"
            )
        self._early = dict.fromkeys(position["early"])


class MapPass(Pass):
    def __init__(self, order: Order, ledger: Ledger, maker: Maker, stand_ins: Borrowed) -> None:
        self._order = order
        self._ledger = ledger
        self._maker = maker
        self._stand_ins = stand_ins
        self._pending: dict[Future[Any], Task] = {}  # In order.
        self._top_up(maker.depth)

    def _top_up(self, depth: int) -> None:
        while len(self._pending) < depth and (task := self._order.take()):
            if self._ledger.has(task):
                self._ledger.note(task)
            else:
                self._pending[self._maker.submit(task)] = task

    def __next__(self) -> Any:
        self._top_up(self._maker.depth + 1)
        if not self._pending:
            self._finish()
            raise StopIteration
        future = self._maker.wait(list(self._pending))
        task = self._pending[future]
        try:
            batch = self._maker.complete(task, future)
        except Exception:  # As in torch, the loop may go on to the next batch. Ctrl-C loses none.
            self._hand_out(future)
            raise
        self._hand_out(future)
        return batch

    def _hand_out(self, future: Future[Any]) -> None:
        self._ledger.note(self._pending.pop(future))
        if not self._pending and self._ledger.is_full() and self._order.is_empty():
            self._finish()

    def _finish(self) -> None:
        self.is_over = True
        with self._stand_ins:
            self._order.hand_back_generators(is_finished=True)

    def position(self) -> Plain:
        return self._ledger.position()

    def describe(self) -> list[str]:
        return self._maker.describe()

    def advice(self) -> str:
        return self._maker.advice()

    def close(self) -> None:
        self._maker.close(is_idle=not self._pending)
        self._pending.clear()
