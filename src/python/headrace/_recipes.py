"""The one record that a dataset or an operation keeps: the call that made it.

Pickles repeat those calls, specs are inferred by repeating them on other inputs, and caches hash
them. Nothing here recurses along a pipeline, so a pipeline may be of any length.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Iterator, Mapping, MappingView, Sequence, Set
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar

from ._options import Options


@dataclass(frozen=True, slots=True, eq=False)
class Recipe:
    function: Callable[..., Any]
    args: tuple[Any, ...]
    keywords: dict[str, Any]
    inputs: tuple[Pipeline, ...] = ()  # The datasets among the arguments.
    depth: int = 0  # The most calls that lie between this one and a source.

    def make(self) -> Any:
        return self.function(*self.args, **self.keywords)

    def arguments_with(self, replace: Callable[[Any], Any]) -> tuple[Any, Any]:
        """The positional and named arguments, with `replace(input)` in place of each input."""
        both = self.args, self.keywords
        return _replaced(both, replace) if self.inputs else both


class Recorded:
    _recipe: Recipe | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Recipe.make, (self._recipe,)


class Pipeline(Recorded):
    """A dataset, as far as recipes know it."""

    @property
    def _inputs(self) -> tuple[Any, ...]:
        return self._recipe.inputs if self._recipe else ()

    def __reduce__(self) -> tuple[Any, ...]:
        if self._recipe is None:
            raise TypeError("a dataset over a queue cannot be pickled")
        # pickle recurses into the inputs that it has not seen. So every sixteenth stage lists all
        # those before it, oldest first, and the recursion goes no deeper than that.
        earlier = upstream(self)[:-1] if self._recipe.depth % 16 == 15 else []
        return _made_after, (earlier, self._recipe)


R = TypeVar("R", bound=Recorded)
D = TypeVar("D", bound=Pipeline)
P = ParamSpec("P")


def upstream(last: D, stops_at: Callable[[D], bool] = lambda _: False) -> list[D]:
    """`last` and the datasets that it is made from, each once and after its own inputs."""
    found, seen, left = [], set(), [(last, False)]
    while left:
        dataset, has_its_inputs = left.pop()
        if has_its_inputs:
            found.append(dataset)
        elif id(dataset) not in seen and not stops_at(dataset):
            seen.add(id(dataset))
            left.append((dataset, True))
            left += ((each, False) for each in reversed(dataset._inputs))
    return found


def made_by(result: R, function: Callable[..., Any], *args: Any, **keywords: Any) -> R:
    """`result`, which that call makes again. One that has a recipe keeps it."""
    if result._recipe is None:
        inputs: list[Pipeline] = []
        _replaced((args, keywords), inputs.append)
        depth = max((each._recipe.depth + 1 if each._recipe else 1 for each in inputs), default=0)
        result._recipe = Recipe(function, args, keywords, tuple(inputs), depth)
    return result


def made_from_data(result: R, function: Callable[..., Any], *args: Any, **keywords: Any) -> R:
    """`made_by`, for a source. No argument is an input, even if it is or holds a dataset."""
    result._recipe = Recipe(function, args, keywords)
    return result


def recorded(function: Callable[P, R]) -> Callable[P, R]:
    """For a function whose arguments are settings, functions and datasets, rather than data."""

    @functools.wraps(function)
    def record(*args: P.args, **keywords: P.kwargs) -> R:
        kept: Any = tuple(map(_frozen, args))
        named: Any = {name: _frozen(value) for name, value in keywords.items()}
        public = vars(record).get("outer", record)  # pickle finds a function by its name.
        return made_by(function(*kept, **named), public, *kept, **named)

    return record


def _made_after(_earlier: list[Pipeline], recipe: Recipe) -> Any:
    return recipe.make()


def _replaced(value: Any, replace: Callable[[Any], Any]) -> Any:
    if isinstance(value, Pipeline):
        return replace(value)
    if isinstance(value, Mapping) and not callable(value):
        return {key: _replaced(part, replace) for key, part in value.items()}
    # A list of a million paths need not be searched.
    if isinstance(value, tuple) or (isinstance(value, list) and value and _may_nest(value[0])):
        parts = [_replaced(part, replace) for part in value]
        return parts if isinstance(value, list) else tuple(parts)
    return value


def _may_nest(value: Any) -> bool:
    return isinstance(value, Pipeline | Mapping | tuple | list)


def _frozen(value: Any) -> Any:
    """`value`, in a form that a call cannot use up, nor its owner change afterwards."""
    if type(value) is dict:
        return {key: _frozen(part) for key, part in value.items()}
    if type(value) is list or (isinstance(value, Iterator | MappingView) and not callable(value)):
        return list(value)  # type: ignore[arg-type]
    if _holds_datasets(value):
        return list(value)
    return copy.copy(value) if isinstance(value, Options) else value


def _holds_datasets(values: Any) -> bool:
    """Whether `values` is a deque, a set or the like of datasets. Named tuples keep their type."""
    if isinstance(values, tuple) or not isinstance(values, Sequence | Set):
        return False
    return isinstance(next(iter(values), None), Pipeline)
