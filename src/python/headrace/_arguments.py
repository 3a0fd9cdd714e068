"""Checks of arguments, which fail in the user's terms rather than the bindings'."""

import codecs
import numbers
import operator
import os
from collections.abc import Iterable
from typing import Any, SupportsIndex, TypeAlias, get_args

from .errors import InvalidArgumentError

Path: TypeAlias = "str | bytes | os.PathLike[str] | os.PathLike[bytes]"
Files: TypeAlias = "Path | Iterable[Path]"


def integer(name: str, value: SupportsIndex, least: int = -(2**63), most: int = 2**63 - 1) -> int:
    try:
        whole = operator.index(value)
    except TypeError:
        whole = None
    if whole is None or isinstance(value, bool):
        raise TypeError(f"{name} must be an integer, but got {value!r}")
    if not least <= whole <= most:
        raise InvalidArgumentError(f"{name} must be from {least} to {most}, but got {whole}")
    return whole


def optional_integer(name: str, value: SupportsIndex | None, *bounds: int) -> int | None:
    return None if value is None else integer(name, value, *bounds)


def number(name: str, value: float) -> float:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be one number, but got {value!r}")
    return float(value)


def flag(name: str, value: object) -> bool:
    if value not in (False, True, None):
        raise TypeError(f"{name} must be True or False, but got {value!r}")
    return bool(value)


def optional_flag(name: str, value: object) -> bool | None:
    return None if value is None else flag(name, value)


def choice(name: str, given: str, literal: Any) -> int:
    """The place of `given` among the strings of a Literal, in any case."""
    choices = get_args(literal)
    for place, each in enumerate(choices):
        if str(given).lower() == each.lower():
            return place
    raise InvalidArgumentError(f"the {name} must be one of {choices}, but got {given!r}")


def encoding_name(name: str) -> str:
    """Python's own name for it, which the system is likelier to know than an alias."""
    try:
        known_as = codecs.lookup(name).name
    except LookupError:
        return name
    return "macintosh" if known_as == "mac-roman" else known_as


def character(name: str, value: str) -> str:
    if not isinstance(value, str) or len(value) != 1 or not value.isascii():
        raise InvalidArgumentError(f"{name} must be one ASCII character, but got {value!r}")
    return value


def field_name(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"a field's name must be a string, but got {name!r}")
    return name


def seed_bits(seed: SupportsIndex | None) -> int:
    return 0 if seed is None else integer("seed", seed, -(2**63), 2**64 - 1) % 2**64


def function(name: str, value: Any) -> None:
    if not callable(value):
        raise TypeError(f"{name} must be callable, but got a {type(value).__name__}")


def patterns(files: Files) -> list[bytes]:
    if isinstance(files, str | bytes | os.PathLike):
        return [os.fsencode(files)]
    return [os.fsencode(pattern) for pattern in files]
