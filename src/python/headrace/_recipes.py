"""Datasets and operations pickle as the calls that made them, which unpickling makes again."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Iterator, MappingView
from typing import Any, NamedTuple, ParamSpec, TypeVar

from ._options import Options


class Recipe(NamedTuple):
    function: Callable[..., Any]
    args: tuple[Any, ...]
    keywords: dict[str, Any]

    def make(self) -> Any:
        return self.function(*self.args, **self.keywords)


class Recorded:
    _recipe: Recipe | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Recipe.make, (self._recipe,)


R = TypeVar("R", bound=Recorded)
P = ParamSpec("P")


def made_by(result: R, function: Callable[..., Any], *args: Any, **keywords: Any) -> R:
    """`result`, which that call makes again. One that has a recipe keeps it."""
    if result._recipe is None:
        result._recipe = Recipe(function, args, keywords)
    return result


def recorded(function: Callable[P, R]) -> Callable[P, R]:
    """For a function whose arguments are settings, functions and datasets, rather than data."""

    @functools.wraps(function)
    def record(*args: P.args, **keywords: P.kwargs) -> R:
        kept: Any = tuple(map(_frozen, args))
        named: Any = {name: _frozen(value) for name, value in keywords.items()}
        return made_by(function(*kept, **named), record, *kept, **named)

    return record


def _frozen(value: Any) -> Any:
    """`value`, in a form that a call cannot use up, nor its owner change afterwards."""
    if type(value) is dict:
        return {key: _frozen(part) for key, part in value.items()}
    if type(value) is list or (isinstance(value, Iterator | MappingView) and not callable(value)):
        return list(value)  # type: ignore[arg-type]
    return copy.copy(value) if isinstance(value, Options) else value
