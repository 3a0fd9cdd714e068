"""Recognises torchvision's ImageFolder, also inside Subset and ConcatDataset."""

from __future__ import annotations

import bisect
import operator
import os
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from .. import image
from .._op import Op
from ._order import Task
from ._plans import Plan, known_name, plan_for, steps_of

_data = torch.utils.data


@dataclass(frozen=True, slots=True)
class Row:
    """One sample of a batch."""

    index: Any  # In the loader's dataset.
    seed: int
    folder: Any = None  # None if the dataset itself is to make the sample.
    path: bytes = b""
    target: Any = None
    plan: int = 0

    def label(self) -> Any:
        change = self.folder.target_transform
        return self.target if change is None else change(self.target)


class Recognised:
    """What can run natively of a dataset, as its transforms were at one time."""

    def __init__(self, dataset: Any, decode: Op) -> None:
        self.decode = decode  # It owns the seek index, so it lasts as long as the loader.
        self.signature = _signature(dataset)
        self.plans: list[Plan] = []
        self._plan_of: list[int] = []  # For each folder, in the order of `_leaves`.
        folders = _leaves(dataset)
        self.obstacle = next(filter(None, map(_obstacle, folders)), None)
        if self.obstacle is not None:
            return
        transforms = {id(folder.transform): folder.transform for folder in folders}
        self.plans = [plan_for(transform) for transform in transforms.values()]
        self._plan_of = [list(transforms).index(id(folder.transform)) for folder in folders]
        for plan in self.plans:
            if plan.rest and not plan.ops:
                self.obstacle = _stopper(plan)

    def is_complete(self) -> bool:
        return not any(plan.rest for plan in self.plans)

    def describe(self) -> list[str]:
        lines = []
        for plan in self.plans:
            lines.append(f"Native: {', '.join(['decoding', *map(_name, plan.native)])}.")
            if plan.rest:
                lines.append(f"In Python: {', '.join(map(_name, plan.rest))}; {_stopper(plan)}.")
        return lines

    def rows(self, dataset: Any, task: Task) -> list[Row]:
        indices = list(task.indices)
        seeds = np.random.SeedSequence(task.seed).generate_state(len(indices), np.uint64).tolist()
        plans = dict(zip(map(id, _leaves(dataset)), self._plan_of, strict=True))
        rows = []
        for index, seed in zip(indices, seeds, strict=True):
            try:
                folder, (path, target) = _locate(dataset, index)
                rows.append(Row(index, seed, folder, os.fsencode(path), target, plans[id(folder)]))
            except (LookupError, TypeError, ValueError):
                rows.append(Row(index, seed))
        return rows


def recognise(dataset: Any, earlier: Recognised | None) -> Recognised:
    """`earlier` itself, if no transform has been replaced or changed since."""
    if earlier is not None and earlier.signature == _signature(dataset):
        return earlier
    return Recognised(dataset, earlier.decode if earlier else image.decode())


def _leaves(dataset: Any) -> list[Any]:
    if type(dataset) is _data.Subset:
        return _leaves(dataset.dataset)
    if type(dataset) is _data.ConcatDataset:
        return [leaf for part in dataset.datasets for leaf in _leaves(part)]
    return [dataset]


def _locate(dataset: Any, index: Any) -> tuple[Any, tuple[Any, Any]]:
    """The folder that has the sample, and its path and target."""
    index = operator.index(index)
    if type(dataset) is _data.Subset:
        return _locate(dataset.dataset, dataset.indices[index])
    if type(dataset) is _data.ConcatDataset:
        index = range(len(dataset))[index]
        part = bisect.bisect_right(dataset.cumulative_sizes, index)
        before = dataset.cumulative_sizes[part - 1] if part else 0
        return _locate(dataset.datasets[part], index - before)
    return dataset, dataset.samples[index]


def _obstacle(dataset: Any) -> str | None:
    module: Any = sys.modules.get("torchvision.datasets.folder")
    if module is None or type(dataset) is not module.ImageFolder:
        return f"the dataset is of the class {_name(dataset)}, and not exactly an ImageFolder"
    if dataset.loader not in (module.default_loader, module.pil_loader):
        return "the ImageFolder has a loader of its own"
    backend = sys.modules["torchvision"].get_image_backend()
    return None if backend == "PIL" else f"torchvision's image backend is {backend}"


def _signature(dataset: Any) -> list[Any]:
    """Equal for as long as the folders keep their transforms, and those keep their settings."""
    return [
        _obstacle(leaf) or (_Same(leaf.target_transform), _settings(leaf.transform))
        for leaf in _leaves(dataset)
    ]


class _Same:
    """Compares by identity, and keeps the object alive so that no other can take its place."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other._value is self._value


def _settings(transform: Any) -> list[Any]:
    found: list[Any] = [_Same(transform)]
    for step in steps_of(transform):
        found.append(_Same(step))
        if known_name(step):
            found.append(repr(vars(step)))
            found += map(_settings, getattr(step, "transforms", ()))
    return found


def _name(value: Any) -> str:
    return str(getattr(value, "__name__", type(value).__name__))


def _stopper(plan: Plan) -> str:
    step = plan.rest[0]
    if known_name(step):
        return f"{_name(step)} has no native form at that place with those settings"
    return f"{_name(step)} is not one of torchvision's own transforms, unchanged"
