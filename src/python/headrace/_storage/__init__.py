"""Finds the store for each URL, on the engine's behalf."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

from .. import errors
from .._values import ERRORS
from .file_system import Adapted, FileSystem
from .options import StorageOptions, located, options_for, set_storage_options, with_real_scheme
from .store import Store
from .web import error_for

__all__ = [
    "FileSystem",
    "StorageOptions",
    "answer",
    "located",
    "register_file_system",
    "set_storage_options",
]

_CLOUDS = "s3", "s3a", "gs", "az", "abfs", "abfss", "azure"

_registered: dict[str, Store] = {}


def register_file_system(scheme: str, file_system: FileSystem | None) -> None:
    """Sends the paths that start with `scheme` and "://" to `file_system`. None undoes that."""
    if not isinstance(scheme, str) or not re.fullmatch(r"[A-Za-z0-9+-]+", scheme):
        raise errors.InvalidArgumentError('a scheme is letters, digits, + and -, with no "://"')
    if file_system is None:
        _registered.pop(scheme.lower(), None)
    elif isinstance(file_system, FileSystem):
        _registered[scheme.lower()] = Adapted(file_system)
    else:
        raise TypeError(f"expected an hr.FileSystem, but got a {type(file_system).__name__}")


def _store_for(url: str, options: dict[str, Any]) -> Store:
    scheme = url.partition("://")[0].lower()
    if scheme in _registered:
        return _registered[scheme]
    try:
        is_web = scheme in ("http", "https")
        if is_web and re.search(r"[?%]|//|/$", url.partition("://")[2]):
            from .on_urllib3 import store_for
        elif is_web or scheme in _CLOUDS:
            from .on_obstore import store_for
        else:
            from .on_fsspec import store_for
    except ModuleNotFoundError as error:
        raise errors.FailedPreconditionError(
            f"{scheme}:// needs {error.name}; pip install 'headrace[remote]'"
        ) from None
    return store_for(url, options)


def answer(method: str, raw_url: bytes, *arguments: Any) -> tuple[int | None, Any]:
    """None and the result of a store's method, or else the code and the cause of an error."""
    options = options_for(os.fsdecode(raw_url))
    url = with_real_scheme(os.fsdecode(raw_url))
    try:
        return None, getattr(_store_for(url, options), method)(url, *arguments)
    except Exception as error:
        cause = (
            str(error) if isinstance(error, errors.Error) else f"{type(error).__name__}: {error}"
        )
        for secret in _secrets_in(options):
            cause = cause.replace(secret, "...")
        return ERRORS.index(_kind_of(error)), cause.encode(errors="backslashreplace").decode()


def _kind_of(error: Exception) -> type[errors.Error]:
    """The clients behind fsspec have exceptions of their own, with no common base."""
    status = getattr(
        getattr(error, "response", None), "status_code", getattr(error, "status", None)
    )
    if isinstance(status, int) and status >= 400:
        return type(error_for(status))
    if any(re.search("Connect|Timeout|Payload", base.__name__) for base in type(error).__mro__):
        return errors.UnavailableError
    for kind, meanings in (
        (errors.NotFoundError, FileNotFoundError),
        (errors.PermissionDeniedError, PermissionError),
    ):
        if isinstance(error, meanings):
            return kind
    return next(
        (kind for kind in ERRORS if isinstance(error, kind)), errors.FailedPreconditionError
    )


def _secrets_in(options: Mapping[str, Any]) -> list[str]:
    found = []
    for name, value in options.items():
        if isinstance(value, Mapping):
            found += _secrets_in(value)
        elif isinstance(value, str) and re.search(
            "key|secret|token|password|auth|cookie", name, re.I
        ):
            found.append(value)
    return [secret for secret in found if len(secret) > 3]
