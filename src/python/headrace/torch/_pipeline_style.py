"""A loader over an `hr.Dataset`. The pipeline has threads and checkpoints of its own."""

from __future__ import annotations

import itertools
from typing import Any

import torch

from .. import _core, _ranks
from .._dataset import Dataset
from .._recipes import upstream
from ..errors import Error, FailedPreconditionError, InvalidArgumentError
from ._iterable_dataset import IterableDataset
from ._placing import Placer
from ._style import Pass, Plain, Saved, Settings, Style, cannot_resume


class PipelineStyle(Style):
    name = "an hr.Dataset"
    counts_every_pass = True

    def __init__(self, dataset: IterableDataset) -> None:
        self._dataset = dataset

    @property
    def next_epoch(self) -> int:
        return self._dataset._next_epoch

    @next_epoch.setter
    def next_epoch(self, epoch: int) -> None:
        self._dataset._count(epoch)

    def start(self, settings: Settings, placer: Placer, epoch: int, saved: Saved | None) -> Pass:
        pipeline = self._dataset._pipeline
        division = _checked_division(pipeline)
        staged = pipeline._native.device
        is_as_made = settings.collate is torch.utils.data.default_convert
        if staged is not None and str(staged) != "cpu":
            if settings.device not in (None, str(staged)):
                raise InvalidArgumentError(
                    f"DataLoader: device is {settings.device}, but the pipeline ends on {staged}"
                )
            placer = Placer()
        elif staged is None and settings.device is not None and is_as_made:
            pipeline, placer = pipeline.to_device(settings.device), Placer()
        view = pipeline.as_torch(copy=self._dataset._copy)
        if saved is None or saved.position is None:
            return _PipelinePass(view.iterator(epoch=epoch), settings, placer, 0)

        checkpoint, count = saved.position["checkpoint"], saved.position["elements"]
        if checkpoint is None:
            raise cannot_resume(f"the position could not be saved: {saved.position['obstacle']}")
        if saved.rank == settings.rank or division == "for_replica":
            return _PipelinePass(view.iterator(checkpoint), settings, placer, count)
        # Lightning gives every rank the state of rank 0, whose shard is another.
        if saved.ranks != settings.ranks:
            raise cannot_resume("the number of ranks has changed; use for_replica to allow that")
        elements = view.iterator(epoch=epoch)
        for _ in itertools.islice(elements, count):
            pass
        return _PipelinePass(elements, settings, placer, count)


def _checked_division(pipeline: Dataset) -> str | None:
    """The stage that divides the rows among the ranks. Raises if one is needed and missing."""
    _, ranks = _ranks.in_job()
    for dataset in reversed(upstream(pipeline)):
        recipe = dataset._recipe
        if recipe and recipe.function is Dataset.shard:
            return "shard"
        if recipe and recipe.function is Dataset._of_streams:
            if recipe.args[2] > 1:
                return "from_streams"
            break  # Its shards are all in this one replica.
        if recipe and recipe.function is Dataset.for_replica and recipe.args[2] > 1:
            return "for_replica"
    if ranks > 1:
        raise FailedPreconditionError(
            f"DataLoader: all {ranks} ranks would get the same rows. End the pipeline with "
            "batch(global_size).for_replica(), and build it once the processes have started, as "
            "in Lightning's train_dataloader(). If the rows are as you mean them, add shard(1, 0)"
        )
    return None


class _PipelinePass(Pass):
    def __init__(
        self, elements: _core.Iterator, settings: Settings, placer: Placer, count: int
    ) -> None:
        self._elements = elements
        self._settings = settings
        self._placer = placer
        self._count = count  # Of the elements that have been read.
        self._length = settings.dataset._pipeline.cardinality()
        self._last_position: Plain | None = None

    def __next__(self) -> Any:
        size, least = self._settings.batch_size, 1
        if size and self._settings.drop_last:
            least = size
        rows = []
        for row in itertools.islice(self._elements, size or 1):
            rows.append(row)
            self._count += 1
        # A pipeline is always read to its very end, where a cache is completed.
        if 0 <= self._length < self._count + least or len(rows) < (size or 1):
            for _ in self._elements:
                pass
            self.is_over = True
        if len(rows) < least:
            raise StopIteration
        return self._placer.place(self._settings.collate(rows if size else rows[0]))

    def position(self) -> Plain:
        if self._last_position is not None:
            return self._last_position
        position = {"elements": self._count, "checkpoint": None, "obstacle": None}
        try:
            return {**position, "checkpoint": self._elements.save()}
        except Error as error:  # A trainer saves unasked, and that must not end the training.
            return {**position, "obstacle": str(error)}

    def describe(self) -> list[str]:
        return ["Path: an hr.Dataset, on its own threads.", self._elements.explain()]

    def advice(self) -> str:
        return ""

    def close(self) -> None:
        if not self.is_over:
            self._last_position = self.position()
        self._elements.close()
