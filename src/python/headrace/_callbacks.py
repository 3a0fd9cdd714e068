"""Prepares users' functions for the engine."""

import functools
import inspect
import weakref
from collections.abc import Callable
from typing import Any

from . import _arguments


class Callback:
    """Holds a function for the engine, which gets only a weak reference.

    The garbage collector cannot see into the engine. With a strong reference there, an object that
    kept a dataset over one of its own methods would never be freed.
    """

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        _arguments.function(name, function)
        self._function = function
        self._strong = functools.partial(function)
        self.weak = weakref.proxy(self._strong)

    def takes_rng(self) -> bool:
        try:
            return "rng" in inspect.signature(self._function).parameters and not self._binds_rng()
        except (TypeError, ValueError):  # Some built-in functions have no signature.
            return False

    def _binds_rng(self) -> bool:
        return "rng" in self._strong.keywords
