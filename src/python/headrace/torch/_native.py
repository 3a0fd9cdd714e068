"""Engine pipelines that decode and transform whichever photos they are asked for."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _core, ops
from .._dataset import Dataset
from .._options import Options
from .._queue import FIFOQueue
from .._spec import TensorSpec, string, uint64
from ..errors import Error
from ._folders import Recognised, Row

_CAPACITY = 2**31 - 1  # The caller decides how far ahead it asks.


def pipeline(found: Recognised, plan: int) -> tuple[FIFOQueue, Dataset]:
    """A queue for `enqueue`, and the images that come of it, in the same order."""
    requests = FIFOQueue(_CAPACITY, (TensorSpec((), uint64), TensorSpec((), string)))
    pairs = Dataset.from_queue(requests)
    images = pairs._then(_core.seeded(pairs._native))
    for op in ops.read_file(), found.decode, *found.plans[plan].ops:
        images = images.map(op)
    return requests, images


def enqueue(requests: FIFOQueue, rows: list[Row]) -> None:
    seeds = np.array([row.seed for row in rows], np.uint64)
    requests.enqueue_many((seeds, [row.path for row in rows]))


class NativeSamples:
    """Makes samples one by one, for any collate_fn. Call `request`, `collect`, then `finish`."""

    def __init__(self, found: Recognised, threads: int | None = None) -> None:
        self._found = found
        self._options = Options(threads=threads, trace="")
        self._lines: dict[int, tuple[FIFOQueue, _core.Iterator]] = {}  # By plan.

    def request(self, rows: list[Row]) -> None:
        for plan in {row.plan for row in rows if row.folder is not None}:
            if plan not in self._lines:
                requests, images = pipeline(self._found, plan)
                self._lines[plan] = (
                    requests,
                    images.with_options(self._options).prefetch().iterator(),
                )
            own = [row for row in rows if row.folder is not None and row.plan == plan]
            enqueue(self._lines[plan][0], own)

    def collect(self, rows: list[Row]) -> list[Any]:
        """The pixels of the oldest request's rows, or None for any that the engine refuses."""
        return [None if row.folder is None else self._next_image(row.plan) for row in rows]

    def _next_image(self, plan: int) -> Any:
        try:
            return next(self._lines[plan][1])
        except Error:
            return None

    def finish(self, dataset: Any, rows: list[Row], images: list[Any]) -> list[Any]:
        """The samples. This runs the user's code, so the caller seeds the global generators."""
        return [
            dataset[row.index] if pixels is None else self._sample(row, pixels)
            for row, pixels in zip(rows, images, strict=True)
        ]

    def _sample(self, row: Row, pixels: Any) -> tuple[Any, Any]:
        plan = self._found.plans[row.plan]
        picture = plan.to_torchvision(pixels)
        for transform in plan.rest:
            picture = transform(picture)
        return picture, row.label()

    def close(self) -> None:
        for _, images in self._lines.values():
            images.close()
