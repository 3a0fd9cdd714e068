"""The arguments that say which columns of a table to read, and how."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from ._arguments import field_name
from ._spec import dtype_name
from .errors import InvalidArgumentError

Names: TypeAlias = str | Iterable[str] | None
ByName: TypeAlias = Mapping[str, Any] | None


def names(argument: str, value: Names) -> list[str]:
    if value is None:
        return []
    listed = [value] if isinstance(value, str) else [field_name(name) for name in value]
    if not listed:
        raise InvalidArgumentError(f"{argument} is empty; leave it out, or name a column")
    return listed


def dtypes(value: ByName) -> dict[str, str]:
    return {name: dtype_name(dtype) for name, dtype in _items("dtypes", value)}


def defaults(value: ByName) -> dict[str, Any]:
    return dict(_items("defaults", value))


def _items(argument: str, value: ByName) -> list[tuple[str, Any]]:
    if not isinstance(value, Mapping | None):
        raise TypeError(f"{argument} must be a dict by the columns' names, but got {value!r:.40}")
    return [(field_name(name), setting) for name, setting in (value or {}).items()]
