"""This process's place in a job of several."""

import sys
from dataclasses import dataclass

from . import _core


@dataclass(frozen=True, slots=True)
class StreamPart:
    """Which of the streams of `Dataset.from_streams` a pipeline is for."""

    index: int
    count: int


def from_torch() -> tuple[int, int] | None:
    """The rank and the count of ranks, once torch.distributed has been initialised."""
    distributed = sys.modules.get("torch.distributed")
    if distributed is None or not distributed.is_available() or not distributed.is_initialized():
        return None
    return distributed.get_rank(), distributed.get_world_size()


def in_job() -> tuple[int, int]:
    """torch.distributed comes first, since some launchers set only a part of the environment."""
    return from_torch() or _core.rank_in_job()
