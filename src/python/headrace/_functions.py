"""Makes the stage that maps a Python function, on threads or in worker processes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from . import _arguments, _core, _objects, _spec
from ._arguments import optional_flag, optional_integer
from ._base import Base, Producer
from ._callbacks import Callback, labelled, takes_rng
from ._options import AUTOTUNE
from ._recipes import upstream
from .errors import InvalidArgumentError

D = TypeVar("D", bound=Base)

_MOST_WORKERS = 1024


@dataclass(frozen=True)
class Settings:
    """The arguments of `map`, as the user gave them."""

    num_parallel_calls: int | None
    num_workers: int | None
    deterministic: bool | None
    output_signature: Any

    def workers(self) -> int:
        count = optional_integer("num_workers", self.num_workers, AUTOTUNE, _MOST_WORKERS) or 0
        if count and self.num_parallel_calls is not None:
            raise InvalidArgumentError("give num_workers or num_parallel_calls, and not both")
        return _core.usable_cores() if count == AUTOTUNE else count


def map_options(calls: int | None, deterministic: bool | None, signature: Any) -> _core.MapOptions:
    return _core.MapOptions(
        num_parallel_calls=optional_integer("num_parallel_calls", calls),
        deterministic=optional_flag("deterministic", deterministic),
        output_signature=_spec.signature(signature),
    )


def mapped(source: D, name: str, function: Callable[..., Any], settings: Settings) -> D:
    _arguments.function("map_func", function)
    wants_rng, workers = takes_rng(function), settings.workers()
    opening = _objects.Opening(function) if source._producer else function
    forms = {False: opening}  # By whether the result is boxed.
    if settings.output_signature is None:
        forms[True] = _objects.Boxing(opening)

    stage = None
    if workers:
        from ._workers.stage import WorkerStage  # multiprocessing is slow to import.

        salt = sum(each._workers is not None for each in upstream(source))
        stage = WorkerStage(forms, wants_rng, salt, workers)
        forms = {boxes: functools.partial(stage.call, boxes) for boxes in forms}

    calls = workers or settings.num_parallel_calls
    options = map_options(calls, settings.deterministic, settings.output_signature)
    callbacks = [Callback("map_func", form) for form in forms.values()]
    before = source._for_function
    natives = [
        labelled(before.map_python(name, each.weak, wants_rng, bool(workers), options), function)
        for each in callbacks
    ]
    result = source._then(natives[0], *callbacks)
    result._producer = Producer(*natives) if len(natives) == 2 else None
    result._workers = stage
    return result
