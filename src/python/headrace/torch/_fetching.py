"""Turns a task into a batch, in whichever process does that."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._workers.child import NO_SAMPLE
from ._folders import Recognised
from ._native import NativeSamples
from ._order import Task

NoteSample = Callable[[int], None]


@dataclass
class Fetcher:
    """The caller seeds the global generators."""

    dataset: Any
    collate: Callable[[Any], Any]
    is_batched: bool
    recognised: Recognised | None = None  # If the first transforms run natively.
    native_threads: int | None = None
    _native: NativeSamples | None = None

    def fetch(self, task: Task, note_sample: NoteSample = lambda _: None) -> Any:
        with StopIsAnError():
            samples = self._samples(task, note_sample)
            note_sample(NO_SAMPLE)
            return self.collate(samples)

    def _samples(self, task: Task, note_sample: NoteSample) -> Any:
        if self.recognised is not None:
            self._native = self._native or NativeSamples(self.recognised, self.native_threads)
            rows = self.recognised.rows(self.dataset, task)
            self._native.request(rows)
            return self._native.finish(self.dataset, rows, self._native.collect(rows))
        if not self.is_batched:
            return self.dataset[task.indices]
        if getattr(self.dataset, "__getitems__", None):
            return self.dataset.__getitems__(task.indices)
        samples = []
        for place, index in enumerate(task.indices):
            note_sample(place)
            samples.append(self.dataset[index])
        return samples


class StopIsAnError:
    """Within a `with` block, StopIteration cannot pass for the end of the epoch."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, exception: BaseException | None, trace: object) -> None:
        if isinstance(exception, StopIteration):
            raise RuntimeError("the dataset or collate_fn raised StopIteration") from exception
