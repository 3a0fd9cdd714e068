"""What `Iterator.stats()` returns. Times are in seconds. `dataclasses.asdict` makes it plain."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class StageStats:
    """One stage as it was written. The datasets that an interleave opens are added up."""

    @dataclass(frozen=True)
    class Setting:
        value: int
        tuned: bool
        """Whether it was left on AUTOTUNE."""

    name: str
    level: int
    """How many joins and interleaves lie between it and the loop."""

    elements: int
    rate: float
    cpu_time: float
    """In its own code, over all threads. For a quick stage it is sampled."""

    wait_time: float
    """The same for waits on files, locks, the GIL or a core, but not on another stage."""

    calls: Setting | None
    depth: Setting | None
    buffered: float
    """The mean number of elements that were ready when one was asked for."""

    bytes: int
    """That it holds now."""

    errors: int
    """That it has dropped or replaced."""

    note: str
    shares: tuple[float, ...]
    """For `sample_from_datasets`: each input's share of the elements, or of what `by` counts."""


@dataclass(frozen=True, kw_only=True)
class Stats:
    """What an iterator has measured since its first element was asked for."""

    elements: int
    time: float
    """From the first call of `next` to the last."""

    startup_time: float
    """The wait for the first element, which `rate` and `wait_share` leave out."""

    rate: float
    wait_share: float
    """Of the loop's time, in `next`."""

    bottleneck: Literal["none", "few_calls", "source", "storage", "cores", "gil", "copy", "buffer"]
    """Why the loop waits. Later versions may add reasons."""

    limiting_stage: int | None
    """An index of `stages`."""

    expected_rate: float
    """With that stage fixed. It is an estimate."""

    advice: str
    """For people: its wording may change."""

    threads: int
    memory_budget: int
    stages: tuple[StageStats, ...]
    """Each comes after its inputs, so the last is what the loop reads."""
