"""Hashes the files that a function names, since the engine cannot see it open them."""

import functools
import hashlib
import os
import types
from collections.abc import Iterable, Iterator
from typing import Any

from . import _bytecode

_HASHED_BYTES = 256 << 20  # Of all the files together. Each gets an equal part.
_MOST_HASHED_FILES = 1000  # Any more count by their sizes alone.
_WRITING_MODES = {"a", "ab", "at", "w", "wb", "wt"}
_TABLE_SUFFIXES = ".parquet", ".arrow", ".feather", ".ipc", ".orc", ".csv"


def digest(parts: Iterable[Any], *, cache: bytes, with_folders: bool) -> bytes:
    """`parts` are a stage's function and its arguments. `cache` is the file that they fill."""
    names = sorted({name for part in parts for name in _strings(part, 0)})
    own = os.path.abspath(os.fsdecode(cache))
    paths = [
        path
        for name in names
        for path in _files_at(name, with_folders)
        if not os.path.abspath(path).startswith(own + ".partial") and os.path.abspath(path) != own
    ]
    result = hashlib.sha256()
    for path in paths:
        size = os.path.getsize(path)
        result.update(b"%d," % size)
        if len(paths) <= _MOST_HASHED_FILES and os.access(path, os.R_OK):
            result.update(_ends_of(path, size, _HASHED_BYTES // len(paths)))
    return result.digest()


def _strings(value: Any, depth: int) -> Iterator[str]:
    if isinstance(value, str | os.PathLike):
        yield os.fsdecode(value)
    elif depth < 3:
        for part in _within(value, depth):
            yield from _strings(part, depth + 1)


def _within(value: Any, depth: int) -> Iterable[Any]:
    if isinstance(value, list | tuple):
        # A long list is as likely to be of texts as of paths, and its first item tells which.
        first = value[0] if value else None
        return value if len(value) < 100 or _is_file(first) else ()
    if isinstance(value, functools.partial):
        return value.func, *value.args, *value.keywords.values()
    if isinstance(value, types.FunctionType):
        return _used_by(value)
    if depth > 0:
        return ()
    owner = value.__self__ if isinstance(value, types.MethodType) else value
    methods = [each for each in vars(type(owner)).values() if isinstance(each, types.FunctionType)]
    if any(_writes(method.__code__) for method in methods):
        return ()
    return getattr(owner, "__dict__", {}).values()


def _used_by(function: types.FunctionType) -> Iterator[Any]:
    code = function.__code__
    if _writes(code):
        return
    yield from _bytecode.strings_in(code)
    yield from function.__defaults__ or ()
    names = _bytecode.names_in(code)
    for value in _bytecode.variables_of(function).values():
        yield value
        if not isinstance(value, types.ModuleType):  # As in open(args.input).
            yield from (
                part for name, part in getattr(value, "__dict__", {}).items() if name in names
            )


def _writes(code: types.CodeType) -> bool:
    """Whether the code may keep a log, which would differ in every run."""
    return "open" in _bytecode.names_in(code) and bool(_WRITING_MODES & _bytecode.strings_in(code))


def _is_file(name: Any) -> bool:
    if not isinstance(name, str | os.PathLike):
        return False
    return os.path.isfile(name) and not os.fsdecode(name).startswith(("/proc/", "/sys/"))


def _files_at(name: str, with_folders: bool) -> list[str]:
    if _is_file(name):
        return [name]
    if not with_folders or not name.strip("./") or not os.path.isdir(name):
        return []
    return sorted(
        os.path.join(folder, file)
        for folder, _, files in os.walk(name)
        for file in files
        if file.endswith(_TABLE_SUFFIXES)
    )


def _ends_of(path: str, size: int, most: int) -> bytes:
    """A hash of the whole file or, if that has over `most` bytes, of its start and its end."""
    with open(path, "rb") as file:
        result = hashlib.sha256(file.read(most // 2))
        file.seek(max(file.tell(), size - most // 2))
        result.update(file.read(most // 2))
    return result.digest()
