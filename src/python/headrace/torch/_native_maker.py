"""Makes the batches of a recognised ImageFolder on the engine's threads, with no workers."""

from __future__ import annotations

import os
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import torch

from .. import _randomness
from ..errors import Error
from . import _native
from ._fetching import StopIsAnError
from ._folders import Recognised, Row
from ._makers import Maker, first_done
from ._native import NativeSamples
from ._order import Task
from ._placing import Placer
from ._style import Settings

_BATCHES_AHEAD = 4


@dataclass(frozen=True)
class _Layout:
    """What decides the pipelines of a pass."""

    fused_size: int | None  # That of the batches which the engine stacks itself.
    device: str | None
    process: int


class Pipelines:
    """They outlast a pass that reads them to the end, and so keep their memory and their tuning."""

    def __init__(self, found: Recognised, layout: _Layout) -> None:
        self.layout = layout
        self.samples = NativeSamples(found)
        self.retries = NativeSamples(found)  # For a fused batch that has failed.
        self.collector = ThreadPoolExecutor(1, "hr-collector")
        self.batches = None
        if layout.fused_size is not None:
            self.requests, images = _native.pipeline(found, 0)
            staged = images.batch(layout.fused_size).to_device(layout.device or "cpu")
            self.batches = staged.as_torch().iterator()

    def next_batch(self) -> Any:
        """None if the engine refuses one of the photos, or their sizes differ."""
        try:
            return next(self.batches or iter(()))
        except Error:
            return None

    def close(self) -> None:
        self.collector.shutdown(wait=False, cancel_futures=True)
        if self.batches is not None:
            self.batches.close()
        self.samples.close()
        self.retries.close()


def _fused_size(settings: Settings, found: Recognised) -> int | None:
    size = getattr(settings.sampler, "batch_size", None)
    stacks = settings.collate is torch.utils.data.default_collate
    is_uniform = len(found.plans) == 1 and found.plans[0].form.is_float
    return size if stacks and is_uniform and isinstance(size, int) else None


class NativeMaker(Maker):
    def __init__(
        self, settings: Settings, found: Recognised, placer: Placer, idle: list[Pipelines]
    ) -> None:
        """Takes its pipelines from `idle` if it can, and leaves them there."""
        self.depth = max(_BATCHES_AHEAD, settings.prefetch)
        self._settings = settings
        self._found = found
        self._placer = placer
        self._idle = idle
        layout = _Layout(_fused_size(settings, found), settings.device, os.getpid())
        spare = idle.pop() if idle else None
        self._pipelines = spare if spare and spare.layout == layout else Pipelines(found, layout)
        self._rows: dict[int, list[Row]] = {}  # By task.
        self._refused = 0

    def _is_fused(self, rows: list[Row]) -> bool:
        is_whole = len(rows) == self._pipelines.layout.fused_size
        return is_whole and all(row.folder is not None for row in rows)

    def submit(self, task: Task) -> Future[Any]:
        pipelines = self._pipelines
        rows = self._rows[task.number] = self._found.rows(self._settings.dataset, task)
        if not self._is_fused(rows):
            pipelines.samples.request(rows)
            return pipelines.collector.submit(pipelines.samples.collect, rows)
        _native.enqueue(pipelines.requests, rows)
        if self._settings.device is None:
            return pipelines.collector.submit(self._collect_fused)
        later: Future[Any] = Future()  # A GPU's batch must be fetched on the loop's stream.
        later.set_result([])
        return later

    def _collect_fused(self) -> list[Any]:
        images = self._pipelines.next_batch()
        return [None if images is None else self._placer.begin(images)]

    def wait(self, pending: list[Future[Any]]) -> Future[Any]:
        return first_done(pending[:1], self._settings.timeout)

    def complete(self, task: Task, future: Future[Any]) -> Any:
        rows, images = self._rows[task.number], future.result()
        if self._is_fused(rows) and not images:
            images.append(self._pipelines.next_batch())
        with _randomness.Seeded(task.seed), StopIsAnError():
            batch = self._batch(rows, images)
        del self._rows[task.number]
        return batch

    def _batch(self, rows: list[Row], images: list[Any]) -> Any:
        collate, retries = self._settings.collate, self._pipelines.retries
        if self._is_fused(rows):
            if images[0] is not None:
                return [images[0], self._placer.place(collate([row.label() for row in rows]))]
            retries.request(rows)
            images = self._pipelines.collector.submit(retries.collect, rows).result()
        self._refused += sum(pixels is None for pixels in images)
        return self._placer.place(collate(retries.finish(self._settings.dataset, rows, images)))

    def path(self) -> str:
        return "native, on Headrace's threads, with no workers"

    def describe(self) -> list[str]:
        lines = super().describe()
        if self._refused:
            lines.append(
                f"Samples that native code refused, and the dataset made: {self._refused}."
            )
        return lines

    def advice(self) -> str:
        if self._pipelines.layout.fused_size is None:
            return (
                "The loop's thread collates the samples. The engine would, given a batch_size, "
                "the default collate_fn, and one transform that ends in floats."
            )
        return (
            "Decoding has every core. Set HEADRACE_CACHE_DIR, store smaller photos, or add cores."
        )

    def close(self, *, is_idle: bool) -> None:
        if is_idle and not self._idle:
            self._idle.append(self._pipelines)
        else:
            self._pipelines.close()
