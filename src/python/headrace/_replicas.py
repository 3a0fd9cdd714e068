"""One process that feeds several devices."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from . import _core
from ._dataset import Dataset, checked, natives
from ._recipes import recorded
from .errors import InvalidArgumentError


@dataclass(frozen=True, slots=True)
class InputContext:
    """Which replica a pipeline is for."""

    num_input_pipelines: int = 1
    input_pipeline_id: int = 0
    num_replicas_in_sync: int = 1

    def get_per_replica_batch_size(self, global_batch_size: int) -> int:
        """Raises unless the replicas divide it evenly."""
        size, rest = divmod(global_batch_size, self.num_replicas_in_sync)
        if rest:
            raise InvalidArgumentError(
                f"a batch of {global_batch_size} does not divide evenly among "
                f"{self.num_replicas_in_sync} replicas"
            )
        return size


def distribute_datasets_from_function(
    dataset_fn: Callable[[InputContext], Dataset], devices: Iterable[Any]
) -> Dataset:
    """Calls `dataset_fn` once for each device, and adds `to_device` unless it has.

    An element is a tuple of each device's, until the shortest ends. Pipelines that have a `shard`
    or `for_replica` shuffle alike before it, so that their parts are disjoint. Any others each get
    shuffles and random numbers of their own.
    """
    if isinstance(devices, str) or not isinstance(devices, Iterable):
        raise TypeError(f'devices must be a list, as in ["cuda:0", "cuda:1"], but got {devices!r}')
    places = [_core.Device(str(device)) for device in devices]
    count = len(places)
    inputs = [
        checked("distribute_datasets_from_function", dataset_fn(InputContext(count, rank, count)))
        for rank in range(count)
    ]
    return _distributed(inputs, places)


@recorded
def _distributed(inputs: list[Dataset], places: list[_core.Device]) -> Dataset:
    return Dataset(_core.distributed(natives(inputs), places), *inputs)
