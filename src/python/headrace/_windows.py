"""What a function gets of a window: an array that has a dataset's methods too."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._spec import map_structure


class WindowArray(np.ndarray[Any, np.dtype[Any]]):
    """Where both have a name, as with `take` and `repeat`, it is the array's."""

    def __getattr__(self, name: str) -> Any:
        from ._dataset import Dataset  # That module stands on this one.

        if name.startswith("_") or not hasattr(Dataset, name):
            raise AttributeError(f"a window has no attribute {name!r}")
        return getattr(Dataset.from_tensor_slices(np.asarray(self)), name)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()] if array.ndim == 0 else np.asarray(array)


@dataclass(frozen=True)
class OnWindows:
    """`function`, with such arrays for its arguments."""

    function: Callable[..., Any]

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self.function(*viewed(args), **keywords)


def viewed(args: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(map_structure(lambda array: array.view(WindowArray), args))
