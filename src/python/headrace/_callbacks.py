"""Prepares users' functions for the engine."""

import functools
import inspect
import weakref
from collections.abc import Callable
from typing import Any

from . import _arguments, _core, _objects


class Callback:
    """Holds a function for the engine, which gets only a weak reference.

    The garbage collector cannot see into the engine. With a strong reference there, an object that
    kept a dataset over one of its own methods would never be freed.
    """

    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        adapt: Callable[[tuple[Any, ...]], tuple[Any, ...]] | None = None,
        *,
        opener: _objects.Opener | None = None,
    ) -> None:
        """`adapt` changes the positional arguments of each call, and then `opener` the element."""
        _arguments.function(name, function)
        self.takes_rng = takes_rng(function)
        if opener:
            function = _objects.Opening(function, opener)
        self._strong = (
            functools.partial(function)
            if adapt is None
            else lambda *args, **keywords: function(*adapt(args), **keywords)
        )
        self.weak = weakref.proxy(self._strong)


def labelled(native: _core.Dataset, function: Callable[..., Any]) -> _core.Dataset:
    """`native`, whose last stage `explain` shows with the name of its function."""
    while isinstance(function, functools.partial):
        function = function.func
    name = str(getattr(function, "__name__", type(function).__name__))
    return native.labelled(name) if name.isidentifier() else native


def takes_rng(function: Callable[..., Any]) -> bool:
    if isinstance(function, functools.partial) and "rng" in function.keywords:
        return False
    try:
        return "rng" in inspect.signature(function).parameters
    except (TypeError, ValueError):  # Some built-in functions have no signature.
        return False
