"""Hashes a function with all that it uses: its code, constants and captured values.

Installed libraries count by their names. What a function changes itself, such as a count of its
calls, is left out, or the function would never equal itself.
"""

import contextlib
import datetime
import enum
import functools
import hashlib
import importlib.util
import numbers
import os
import re
import sys
import sysconfig
import types
import uuid
from collections import deque
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from . import _bytecode
from ._bytecode import Change
from ._convert import Array
from ._loans import is_mapped
from ._recipes import Recorded

DIALECT = f"{sys.implementation.cache_tag}/1"
"""Digests compare only within one version of the bytecode, and of this file's rules."""

_DEEPEST = 40
_SAMPLED = 1000
_DATA_LIBRARIES = {"jax", "jaxlib", "pandas", "polars", "pyarrow", "torch"}
_SPELLED_OUT = (
    *(type(None), type(...), numbers.Number, str, bytes, bytearray, range, slice, enum.Enum),
    *(np.generic, np.dtype, datetime.date, datetime.time, datetime.timedelta, uuid.UUID),
)


def digest(value: Any, *, lasting: bool) -> bytes:
    """A `lasting` digest is for later runs, so it has all of the data.

    Any other only samples large data, but also has the public attributes of a library's objects,
    which could differ from run to run.
    """
    return _Digester(lasting).of(value, 0)


class _Digester:
    def __init__(self, lasting: bool) -> None:
        self._lasting = lasting
        self._seen: dict[int, tuple[object, bytes]] = {}  # The object keeps its id from reuse.
        self._names: set[str] = set()  # That the functions so far use.
        self._changes: set[Change] = set()  # That the functions so far make.

    def of(self, value: Any, depth: int) -> bytes:
        if type(value) in (str, int, float, bytes):
            return _hash(type(value).__name__.encode(), _spelling(value))
        if id(value) not in self._seen:
            self._seen[id(value)] = value, b"itself"
            parts = self._parts(value, depth + 1) if depth < _DEEPEST else ()
            self._seen[id(value)] = value, _hash(type(value).__name__.encode(), *parts)
        return self._seen[id(value)][1]

    def _parts(self, value: Any, depth: int) -> Iterable[bytes]:
        if isinstance(value, _SPELLED_OUT):
            return [_spelling(value)]
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return [repr((value.dtype, value.shape)).encode(), self._hash_array(value)]
        if isinstance(value, set | frozenset):
            return sorted(self.of(item, depth) for item in value)
        if isinstance(value, dict):
            return sorted(self.of(item, depth) for item in self._some(list(value.items())))
        return [self.of(part, depth) for part in self._ingredients(value)]

    def _ingredients(self, value: Any) -> Iterable[Any]:
        if isinstance(value, list | tuple | deque):
            return len(value), *self._some(list(value))
        if isinstance(value, np.ndarray):
            return value.shape, *self._some(value.ravel().tolist())
        if isinstance(value, os.PathLike):
            return [os.fspath(value)]
        if isinstance(value, re.Pattern):
            return value.pattern, value.flags
        if isinstance(value, Recorded):
            recipe = value._recipe
            return (recipe.function, recipe.args, recipe.keywords) if recipe else ()
        return self._callable_ingredients(value) if callable(value) else self._object(value)

    def _callable_ingredients(self, value: Any) -> Iterable[Any]:
        if isinstance(value, functools.partial):
            return value.func, value.args, value.keywords
        if isinstance(value, types.MethodType):
            self._names.add(value.__name__)
            return value.__func__, value.__self__
        if isinstance(value, types.BuiltinMethodType | types.MethodWrapperType):
            return value.__qualname__, value.__self__
        if isinstance(value, type):
            return value.__qualname__, self._used_members(value)
        if isinstance(value, types.FunctionType) and not _is_library(value.__code__.co_filename):
            return self._function(value)
        if isinstance(value, types.FunctionType | np.ufunc) or "__wrapped__" in _attributes(value):
            return getattr(value, "__name__", None), _wrapped_by(value)
        return self._object(value)

    def _function(self, function: types.FunctionType) -> Iterable[Any]:
        code = function.__code__
        names, changes = _bytecode.names_in(code), _bytecode.changes_by(code)
        self._names |= names
        self._changes |= changes
        variables = {
            name: _used_part_of(value, names)
            for name, value in _bytecode.variables_of(function).items()
        }
        reads_environment = names & {"environ", "getenv"}
        settings = _bytecode.strings_in(code) if reads_environment else ()
        return (
            *(code, function.__defaults__, function.__kwdefaults__),
            _unchanged(variables, changes, attributes=False),
            [_own_source(module) for module in _bytecode.imports_of(function)],
            {name: os.environ.get(name) for name in sorted(settings) if name.isidentifier()},
        )

    def _object(self, value: Any) -> Iterable[Any]:
        if isinstance(value, types.CodeType):
            return value.co_code, value.co_consts, value.co_names, value.co_argcount
        if isinstance(value, types.ModuleType):
            return [value.__name__]
        members = self._used_members(type(value))
        attributes = _unchanged(_attributes(value), self._changes, attributes=True)
        if members or type(value).__name__ in ("SimpleNamespace", "Namespace"):
            return members, attributes
        if (data := self._data_of(value)) is not None:
            return data
        kept = _is_array_or_callable if self._lasting else lambda _: True
        return [{name: part for name, part in attributes.items() if name[0] != "_" and kept(part)}]

    def _data_of(self, value: Any) -> list[Any] | None:
        """The values of a table, a column or a tensor, or None for any other object."""
        library = type(value).__module__.partition(".")[0]
        if library == "datasets":
            return [_attributes(value).get("_fingerprint")]
        if library not in _DATA_LIBRARIES or not hasattr(type(value), "__array__"):
            return None
        if not self._lasting and getattr(value, "ndim", 1) > 0 and len(value) > _SAMPLED:
            step = len(value) // _SAMPLED + 1
            value = (value.iloc if library == "pandas" else value)[::step]
        index = [value.index] if library == "pandas" and hasattr(value, "iloc") else []
        if library == "pandas" and value.ndim == 2:
            return [*index, [(name, np.asarray(column)) for name, column in value.items()]]
        names = getattr(value, "column_names", None) or getattr(value, "columns", None)
        if isinstance(names, list):
            return [(name, value[name]) for name in names]
        if library == "torch":
            # NumPy lacks the narrow floats, and cannot read sparse or lazy tensors at all.
            with contextlib.suppress(TypeError, RuntimeError, ValueError):
                narrow = value.is_floating_point() and value.element_size() < 4
                return [(value.float() if narrow else value).numpy(force=True)]
            return []
        return [*index, np.asarray(value)]

    def _used_members(self, cls: type) -> dict[str, Any]:
        """The constants of the user's class, and the methods that the functions so far may call."""
        members = _members_of(cls)
        methods = {name: each.__code__ for name, each in members.items() if _is_function(each)}
        makers = "__init__", "__post_init__"
        left = [name for name in methods if name in self._names or _is_entry(name)]
        while left:
            name = left.pop()
            if name in methods and name not in makers:
                code = methods.pop(name)
                self._changes |= _bytecode.changes_by(code)
                left += _bytecode.names_in(code)
        used = {name: each for name, each in members.items() if name not in methods}
        # What a constructor does shows in an object's attributes, but a class has only its code.
        used |= {name: methods[name] for name in makers if name in methods}
        return _unchanged(used, self._changes, attributes=True)

    def _some(self, items: Sequence[Any]) -> Sequence[Any]:
        return items if self._lasting else items[:: len(items) // _SAMPLED + 1]

    def _hash_array(self, array: Array) -> bytes:
        if not self._lasting or is_mapped(array):
            array = array.flat[:: array.size // (64 * _SAMPLED) + 1]
        return hashlib.sha256(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data).digest()


def _hash(*parts: bytes) -> bytes:
    return hashlib.sha256(b"\0".join(parts)).digest()


def _spelling(value: Any) -> bytes:
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    plain = value.item() if isinstance(value, np.generic) else value
    return (hex(plain) if type(plain) is int else ascii(plain)).encode()


@functools.cache
def _is_library(file: str) -> bool:
    homes = sysconfig.get_path("stdlib") + os.sep, os.path.dirname(__file__) + os.sep, "<frozen "
    return file.startswith(homes) or bool(re.search(r"/(site|dist)-packages/", file))


def _is_own(module: object) -> bool:
    """Whether it is the user's. A notebook's has no file, and nor does one built into Python."""
    names = _attributes(module)
    file = names.get("__file__")
    if str(names.get("__name__")).partition(".")[0] == __package__:
        return False
    file = file or next(iter(names.get("__path__", ())), None)  # A package may be only a folder.
    return names.get("__name__") == "__main__" or (file is not None and not _is_library(file))


def _attributes(value: Any) -> dict[str, Any]:
    """Those that it stores, which can be read without running any of its code."""
    found = {}
    for cls in type(value).__mro__:
        for name, slot in vars(cls).items() if "__slots__" in vars(cls) else ():
            if isinstance(slot, types.MemberDescriptorType) and hasattr(value, name):
                found[name] = slot.__get__(value)
    try:
        return found | dict(object.__getattribute__(value, "__dict__"))
    except AttributeError:
        return found


def _members_of(cls: type) -> dict[str, Any]:
    """The methods and constants that the user's own classes give it."""
    members: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        if not _is_own(sys.modules.get(base.__module__)):
            continue
        members["__name__"] = base.__name__
        for name, member in vars(base).items():
            if isinstance(member, staticmethod | classmethod | property):
                members[name] = member.fget if isinstance(member, property) else member.__func__
            elif isinstance(member, types.FunctionType) or not name.startswith(("__", "_abc_")):
                members[name] = member
    return members


def _is_function(member: Any) -> bool:
    return isinstance(member, types.FunctionType)


def _is_entry(method: str) -> bool:
    """Whether Python or a framework calls the method with no code of the user's naming it."""
    return method.startswith("__") or method in ("forward", "call", "transform")


def _is_array_or_callable(value: Any) -> bool:
    parts = value if isinstance(value, list | tuple) else [value]
    return bool(parts) and all(isinstance(part, np.ndarray) or callable(part) for part in parts)


def _unchanged(
    values: dict[str, Any], changes: Iterable[Change], *, attributes: bool
) -> dict[str, Any]:
    """`values` in order of name, without what `changes` touch."""
    kept = dict(sorted(values.items(), key=lambda item: str(item[0])))
    for name, is_attribute, key in changes:
        if is_attribute != attributes or name not in kept:
            continue
        if key is not None and isinstance(kept[name], dict):
            kept[name] = {other: part for other, part in kept[name].items() if other != key}
        else:
            del kept[name]
    return kept


def _wrapped_by(function: Any) -> Any:
    """The user's function inside a library's decorator, if there is one.

    Headrace's own functions count by name alone, so that no release makes a cache stale by
    decorating one of them.
    """
    is_ours = _is_function(function) and str(function.__module__).startswith(f"{__package__}.")
    return None if is_ours else _attributes(function).get("__wrapped__")


def _used_part_of(value: Any, names: set[str], outer: tuple[Any, ...] = ()) -> Any:
    """Of a module of the user's, only the members that have one of `names`."""
    if not isinstance(value, types.ModuleType) or not _is_own(value) or value in outer:
        return value
    members = vars(value)
    return {
        name: _used_part_of(members[name], names, (*outer, value))
        for name in sorted(names & members.keys())
    }


def _own_source(module: str) -> bytes | None:
    """The text of a module of the user's, which need not have been imported yet."""
    try:
        # Finding a submodule imports its package, which for a library may take seconds.
        for name in module.partition(".")[0], module:
            spec = importlib.util.find_spec(name)
            if spec is None or (
                spec.origin and (not spec.has_location or _is_library(spec.origin))
            ):
                return None
    except (ImportError, ValueError):
        return None
    return Path(spec.origin).read_bytes() if spec and spec.origin else None
