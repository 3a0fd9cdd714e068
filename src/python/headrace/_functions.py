"""Makes the stage that maps a Python function, on threads, in worker processes or on lists."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Any, TypeVar

from . import _arguments, _core, _objects, _spec, _tokenizer, _windows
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
    opening = _objects.Opening(function, source._opener) if source._opener else function
    if source._windows:
        opening = _windows.OnWindows(opening)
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
    result = _produced(source, natives, callbacks)
    result._workers = stage
    return result


def mapped_in_rows(source: D, function: Callable[..., Any], rows: int, settings: Settings) -> D:
    _arguments.function("map_func", function)
    if settings.workers() or takes_rng(function):
        raise TypeError("a function of several rows can have neither num_workers nor rng")
    forms = [_OnRows(function, boxes=False)]
    if settings.output_signature is None:
        forms.append(_OnRows(function, boxes=True))
    options = map_options(settings.num_parallel_calls, None, settings.output_signature)
    adapt = functools.partial(_objects.open_each, source._opener)
    callbacks = [Callback("map_func", form, adapt) for form in forms]
    before = source._for_function
    natives = [labelled(before.map_rows(each.weak, rows, options), function) for each in callbacks]
    return _produced(source, natives, callbacks)


def tokenised(source: D, tokenizer: _tokenizer.Tokenizer, settings: Settings) -> D:
    if settings.output_signature is not None:
        raise TypeError("a tokenizer's result is known, so it takes no output_signature")
    # The library has threads of its own. A second call keeps them busy while the first converts.
    calls = 2 if settings.num_parallel_calls is None else settings.num_parallel_calls
    encoder, path = tokenizer._encoder, list(tokenizer._path)
    identity, options = f"{encoder.identity}{path}", map_options(calls, None, None)
    return source._then(source._native.tokenise(encoder, path, identity, _tokenizer.ROWS, options))


@dataclass(frozen=True)
class _OnRows:
    function: Callable[..., Any]
    boxes: bool

    def __call__(self, rows: list[Any]) -> list[Any]:
        results = self.function(rows)
        if isinstance(results, str | bytes | Mapping | Set) or not isinstance(results, Iterable):
            raise InvalidArgumentError(
                "with rows, the function must return a list with a result for each element, but "
                f"gave a {type(results).__name__}"
            )
        return list(map(_objects.boxed, results) if self.boxes else results)


def _produced(source: D, natives: list[_core.Dataset], callbacks: list[Callback]) -> D:
    """`natives` has the stage that converts its results, and perhaps the one that boxes them."""
    result = source._then(natives[0], *callbacks)
    result._producer = Producer(*natives) if len(natives) == 2 else None
    return result
