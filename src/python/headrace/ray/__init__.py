"""Runs a part of a pipeline on Ray actors. It needs the extra: `pip install 'headrace[ray]'`."""

from collections.abc import Mapping
from typing import Any

from .. import _core
from .._arguments import integer, optional_integer
from .._callbacks import Callback
from .._dataset import Dataset, checked
from .._recipes import Recipe, recorded
from ..errors import InvalidArgumentError

try:
    from ._crew import Crew
    from ._passes import Passes
except ModuleNotFoundError as error:
    if error.name != "ray":
        raise
    raise ModuleNotFoundError("headrace.ray needs Ray: pip install 'headrace[ray]'") from error

__all__ = ["distribute"]

# These cost nothing, so where they are in the way of dividing, this process runs them.
_RELAYS = Dataset.prefetch, Dataset.repeat, Dataset.skip, Dataset.take, Dataset.with_options


@recorded
def distribute(
    dataset: Dataset,
    num_actors: int | None = None,
    *,
    threads_per_actor: int = 1,
    actor_options: Mapping[str, Any] | None = None,
) -> Dataset:
    """The same elements as `dataset`, in the same order, made by Ray actors that take turns.

    Each actor runs the engine on `threads_per_actor` threads. By default there are enough actors
    for the cluster's CPUs. `actor_options` are Ray's, such as `num_cpus`, `resources` or
    `runtime_env`. The actors last as long as the result does, and one that dies is replaced.

    If Ray has not been initialised, this starts a cluster on this machine alone.
    """
    if checked("distribute", dataset)._is_only_for_spec:
        return dataset  # It has the same spec, and needs no actors.
    count = optional_integer("num_actors", num_actors, 1, 65536)
    threads = integer("threads_per_actor", threads_per_actor, 1, 1024)
    divided, relays = _divide(dataset)
    start = Callback("start", Passes(Crew(divided, count, threads, dict(actor_options or {}))))
    result = divided._copy(_core.received(divided._native, start.weak), start)
    for relay in reversed(relays):
        result = relay.function(result, *relay.args[1:], **relay.keywords)
    result._recipe = None  # In favour of this call's.
    return result


def _divide(dataset: Dataset) -> tuple[Dataset, list[Recipe]]:
    """The part for the actors, and the stages after it, from the last one back."""
    relays: list[Recipe] = []
    while True:
        try:
            _core.check_divisible(dataset._native)
            return dataset, relays
        except InvalidArgumentError:
            if dataset._recipe is None or dataset._recipe.function not in _RELAYS:
                raise
            relays.append(dataset._recipe)
            dataset = dataset._recipe.args[0]
