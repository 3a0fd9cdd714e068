"""The arguments that say which columns of a table to read, and how."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from ._arguments import field_name
from ._spec import dtype_name
from .errors import InvalidArgumentError

Names: TypeAlias = str | Iterable[str] | None
ByName: TypeAlias = Mapping[str, Any] | None
Defaults: TypeAlias = ByName | float | str | bytes  # A lone value is for every column it suits.


def names(argument: str, value: Names) -> list[str]:
    if value is None:
        return []
    listed = [value] if isinstance(value, str) else [field_name(name) for name in value]
    if not listed:
        raise InvalidArgumentError(f"{argument} is empty; leave it out, or name a column")
    return listed


def dtypes(value: ByName) -> dict[str, str]:
    return {name: dtype_name(dtype) for name, dtype in _items("dtypes", value)}


def defaults(value: Defaults) -> dict[str, Any]:
    if isinstance(value, int | float | str | bytes | np.generic):
        return {"*": value}
    return dict(_items("defaults", value))


def has_number_for(column: str, fills: dict[str, Any]) -> bool:
    """Whether the result of `defaults` has one for that column of numbers."""
    is_named = column.lower() in map(str.lower, fills)
    return is_named or not isinstance(fills.get("*", ""), str | bytes)


def _items(argument: str, value: ByName) -> list[tuple[str, Any]]:
    if not isinstance(value, Mapping | None):
        raise TypeError(f"{argument} must be a dict by the columns' names, but got {value!r:.40}")
    return [(field_name(name), setting) for name, setting in (value or {}).items()]
