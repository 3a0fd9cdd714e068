"""The `name=` that every stage takes."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from ._recipes import Recorded

P = ParamSpec("P")
R = TypeVar("R")

_FUNCTIONS_OF_ELEMENTS = {"map_func", "predicate", "scan_func", "key_func", "class_func"}


def nameable(stage: Callable[P, R]) -> Callable[P, R]:
    """Adds the keyword `name`, which `explain()` and errors then show beside the stage's own."""
    signature = inspect.signature(stage)

    @functools.wraps(stage)
    def named(*args: P.args, **keywords: P.kwargs) -> R:
        name = keywords.pop("name", None)
        if name is None:
            return stage(*args, **keywords)
        if not isinstance(name, str):
            raise TypeError(f"a stage's name must be a string, but got {name!r}")
        call = signature.bind(*args, **keywords)
        for parameter in _FUNCTIONS_OF_ELEMENTS & call.arguments.keys():
            function = call.arguments[parameter]
            if callable(function) and not isinstance(function, Recorded):
                call.arguments[parameter] = _Noting(function, f'In {stage.__name__} "{name}".')
        dataset: Any = stage(*call.args, **call.kwargs)
        result: R = dataset._named(name)
        return result

    keyword = inspect.Parameter("name", inspect.Parameter.KEYWORD_ONLY, default=None)
    vars(named)["__signature__"] = signature.replace(
        parameters=[*signature.parameters.values(), keyword]
    )
    vars(stage)["outer"] = named  # See `recorded`.
    return named


class _Noting:
    """A user's exception arrives as itself, so the stage's name goes in a note of its traceback."""

    def __init__(self, function: Callable[..., Any], note: str) -> None:
        self.__wrapped__ = function
        self.__name__ = getattr(function, "__name__", type(function).__name__)
        self._note = note

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        try:
            return self.__wrapped__(*args, **keywords)
        except Exception as error:
            vars(error).setdefault("__notes__", []).append(self._note)
            raise
