"""Finds the store for each URL, on the engine's behalf."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

from .. import errors
from .._arguments import Files, patterns
from .._values import ERRORS
from .file_system import Adapted, FileSystem
from .store import Store

__all__ = ["FileSystem", "answer", "located", "register_file_system", "set_storage_options"]

StorageOptions = Mapping[str, Any] | None

_registered: dict[str, Store] = {}
_options: dict[str, dict[str, Any]] = {}  # By the start of the URLs that they are for.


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


def set_storage_options(prefix: str, storage_options: Mapping[str, Any]) -> None:
    """Gives credentials and other settings to every URL that starts with `prefix`.

    The longest prefix counts. A source's own `storage_options` do this for its files.
    """
    if not isinstance(storage_options, Mapping):
        raise TypeError(f"storage_options must be a dict, not a {type(storage_options).__name__}")
    site, slash, path = _without_login(prefix).partition("://")[2].partition("/")
    if not site:
        raise errors.InvalidArgumentError("storage options are for a URL, such as s3://bucket/")
    # With the slash, "https://host" does not stand for "https://host.other" too.
    _options[f"{prefix.partition('://')[0]}://{site}{slash or '/'}{path}"] = dict(storage_options)


def located(files: Files, storage_options: StorageOptions) -> list[bytes]:
    """The patterns for the engine. Any options now apply to the folders that they start in."""
    found = patterns(files)
    if storage_options is not None:
        urls = [url for url in map(os.fsdecode, found) if "://" in url]
        if found and not urls:
            raise errors.InvalidArgumentError("storage_options were given, but no path is a URL")
        for start in {re.split(r"[*?\[{]", _without_login(url))[0] for url in urls}:
            is_site = start.count("/") == 2
            set_storage_options(
                start if is_site else start[: start.rfind("/") + 1], storage_options
            )
    return found


def _without_login(url: str) -> str:
    return re.sub(r"(?<=://)[^/?]*:[^/?]*@", "", url, count=1)


def _options_for(url: str) -> dict[str, Any]:
    plain = _without_login(url) + "/"
    starts = [start for start in list(_options) if plain.startswith(start)]
    return _options[max(starts, key=len)] if starts else {}


def _store_for(url: str) -> Store:
    scheme = url.partition("://")[0].lower()
    if scheme in _registered:
        return _registered[scheme]
    try:
        if scheme in ("http", "https") and "?" in url:
            from .on_urllib3 import store_for
        elif scheme in ("s3", "s3a", "gs", "az", "abfs", "abfss", "azure", "http", "https"):
            from .on_obstore import store_for
        else:
            from .on_fsspec import store_for
    except ModuleNotFoundError as error:
        raise errors.FailedPreconditionError(
            f"{scheme}:// needs {error.name}; pip install 'headrace[remote]'"
        ) from None
    return store_for(url, _options_for(url))


def answer(method: str, raw_url: bytes, *arguments: Any) -> tuple[int | None, Any]:
    """None and the result of a store's method, or else the code and the cause of an error."""
    url = os.fsdecode(raw_url)
    try:
        return None, getattr(_store_for(url), method)(url, *arguments)
    except Exception as error:
        cause = (
            str(error) if isinstance(error, errors.Error) else f"{type(error).__name__}: {error}"
        )
        for secret in _secrets_in(_options_for(url)):
            cause = cause.replace(secret, "...")
        return ERRORS.index(_kind_of(error)), cause.encode(errors="backslashreplace").decode()


def _kind_of(error: Exception) -> type[errors.Error]:
    for kind, meanings in (
        (errors.NotFoundError, FileNotFoundError),
        (errors.PermissionDeniedError, PermissionError),
        (errors.UnavailableError, ConnectionError | TimeoutError),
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
        elif isinstance(value, str) and re.search("key|secret|token|password|auth", name, re.I):
            found.append(value)
    return [secret for secret in found if len(secret) > 3]
