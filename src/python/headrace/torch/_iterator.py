"""What `iter(loader)` returns, and the record of a pass that outlives it."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable
from typing import Any

from ..errors import FailedPreconditionError
from ._lightning import LightningFetcher
from ._placing import Placer
from ._style import Pass, Plain, Settings

_NOTABLE_WAIT = 0.05  # As a share of the loop's time.


class Progress:
    """A pass, and how far the loop has come in it. It can still tell that once it is closed."""

    def __init__(self, batches: Pass, placer: Placer, epoch: int) -> None:
        self.epoch = epoch
        self.fetcher: LightningFetcher | None = None
        self.is_closed = False
        self._batches = batches
        self._placer = placer
        self._earlier: Plain = {}  # The position before the batch that Lightning holds back.
        self._count = 0
        self._waited = self._first = self._last = 0.0

    def take(self) -> Any:
        if self.fetcher and self.fetcher.looks_ahead():
            self._earlier = self._batches.position()
        start = time.perf_counter()
        batch = next(self._batches)
        self._last = time.perf_counter()
        if self._count == 0:
            self._first = self._last
        else:
            self._waited += self._last - start
        self._count += 1
        return batch

    def was_only_looked_at(self) -> bool:
        return self.is_closed and self._count <= 1 and not self._batches.is_over

    def _is_ahead(self) -> bool:
        return self.fetcher is not None and self.fetcher.holds_a_batch()

    def is_over(self) -> bool:
        return self._batches.is_over and not self._is_ahead()

    def position(self) -> Plain:
        return self._earlier if self._is_ahead() else self._batches.position()

    def explain(self) -> str:
        lines = self._batches.describe()
        if self._count > 1:
            share = self._waited / (self._last - self._first)
            lines.append(
                f"Epoch {self.epoch}: {self._count} batches. After the first, the loop waited for "
                f"them {share:.0%} of the time."
            )
            if share >= _NOTABLE_WAIT:
                lines.append(self._batches.advice())
        return "\n".join(filter(None, lines))

    def close(self) -> None:
        if not self.is_closed:
            self.is_closed = True
            self._batches.close()
            self._placer.close()


class LoaderIterator:
    """Dropping it ends the pass, and any workers that are not persistent."""

    def __init__(
        self,
        settings: Settings,
        begin: Callable[[], Progress | None],
        note_use: Callable[[Progress], None],
    ) -> None:
        self._note_use = note_use
        self._settings = settings
        self._begin: Callable[[], Progress | None] | None = begin
        self._progress: Progress | None = None
        self._has_ended = False
        self._owner = os.getpid()
        self._fetcher = LightningFetcher.among_callers()

    @property
    def is_for_lightning(self) -> bool:
        return self._fetcher is not None

    def start(self) -> None:
        if self._begin is not None:
            self._progress, self._begin = self._begin(), None
            self._has_ended = self._progress is None
            if self._progress is not None:
                self._progress.fetcher = self._fetcher

    def __iter__(self) -> LoaderIterator:
        return self

    def __len__(self) -> int:
        return len(self._settings.sampler)

    def __next__(self) -> Any:
        if self._owner != os.getpid():
            raise FailedPreconditionError("DataLoader: an iterator does not survive fork()")
        self.start()
        if self._has_ended:
            raise StopIteration
        if self._progress is None or self._progress.is_closed:
            raise FailedPreconditionError(
                "DataLoader: this pass has been ended by load_state_dict, or by a newer pass on "
                "the same persistent workers"
            )
        self._note_use(self._progress)
        try:
            return self._progress.take()
        except StopIteration:
            self._has_ended = True
            self.close()
            raise

    def close(self) -> None:
        self._begin = None
        if self._progress is not None and self._owner == os.getpid():
            self._progress.close()

    def __del__(self) -> None:
        if not sys.is_finalizing():
            self.close()
