"""What the loader asks of each style of dataset: map-style, iterable-style, or a pipeline."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from ..errors import FailedPreconditionError
from ._placing import Placer

Plain = dict[str, Any]  # Data that `torch.load` takes with `weights_only=True`.


@dataclass(frozen=True)
class Settings:
    """A loader's attributes, as they were when a pass began."""

    dataset: Any
    sampler: Any  # It gives the indices for each step.
    batch_size: int | None
    is_batched: bool
    drop_last: bool
    collate: Callable[[Any], Any]
    generator: Any
    workers: int  # It may be AUTOTUNE.
    prefetch: int
    persistent: bool
    in_order: bool
    timeout: float
    worker_init: Callable[[int], None] | None
    context: Any
    native: bool
    pins: bool
    device: Any
    rank: int
    ranks: int

    @property
    def dataset_epoch(self) -> int | None:
        """The number that the dataset's `set_epoch` has left in its attribute `epoch`."""
        epoch = getattr(self.dataset, "epoch", None) if hasattr(self.dataset, "set_epoch") else None
        return epoch if isinstance(epoch, int) else None

    def draw_seed(self) -> int:
        """The one number that torch's loader draws too, when it starts its workers."""
        return int(torch.empty((), dtype=torch.int64).random_(generator=self.generator).item())


@dataclass(frozen=True)
class Saved:
    """A loaded state."""

    epoch: int  # That is in progress, or else comes next.
    finished_epoch: int | None  # That has just ended.
    dataset_epoch: int | None
    rank: int
    ranks: int
    carried: Plain  # What one pass leaves for the next.
    position: Plain | None  # None between passes.


class Pass(ABC):
    """One trip through the data."""

    is_over = False  # Whether the last batch is known to have been handed out.

    @abstractmethod
    def __next__(self) -> Any: ...

    @abstractmethod
    def position(self) -> Plain:
        """Where the next batch comes from."""

    @abstractmethod
    def describe(self) -> list[str]:
        """Sentences on how the batches are made."""

    @abstractmethod
    def advice(self) -> str:
        """What to do if the loop waits."""

    @abstractmethod
    def close(self) -> None: ...


class Style(ABC):
    """Starts the passes of one loader, and keeps what lasts from one to the next."""

    name: str
    next_epoch = 0
    counts_every_pass = False  # Whether even a look at the first batch uses up an epoch.

    @abstractmethod
    def start(self, settings: Settings, placer: Placer, epoch: int, saved: Saved | None) -> Pass:
        """A new pass or, if `saved` has a position, the rest of that one."""

    def carried(self, settings: Settings) -> Plain:
        return {}

    def on_load(self, settings: Settings, saved: Saved) -> None:  # noqa: B027
        """Is called as soon as a state is loaded, which may be long before `start`."""

    def epoch_named_since_load(self, settings: Settings, saved: Saved) -> int | None:
        """The epoch that the program has asked for, other than through the loader's `set_epoch`."""
        return None


def cannot_resume(reason: str) -> FailedPreconditionError:
    return FailedPreconditionError(f"DataLoader: cannot resume, because {reason}")
