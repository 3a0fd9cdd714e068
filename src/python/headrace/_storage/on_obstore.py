"""S3, GCS, Azure and HTTP, through obstore, which brings the signing and the credentials."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import threading
import urllib.parse
from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import obstore

from .. import errors
from .._core import Reply
from . import clients, web
from .store import FOLDER, Description, Listing, Store

_MOST_CLIENTS = 64

_clients: OrderedDict[tuple[str, int], _Client] = OrderedDict()
_making = threading.Lock()
_process: int | None = None  # That has used obstore.


def store_for(url: str, options: dict[str, Any]) -> Store:
    global _process
    if _process not in (None, os.getpid()):  # Its threads are gone, and any call would hang.
        raise errors.FailedPreconditionError(
            "obstore does not survive fork(), and the parent process has used it; start this "
            "process by spawn, or read the files in the parent"
        )
    _process = os.getpid()
    root, _ = _split(url)
    key = root, id(options) if options else 0
    with _making:
        if key not in _clients:
            _clients[key] = _Client(root, options)
            if len(_clients) > _MOST_CLIENTS:
                _clients.popitem(last=False)
        _clients.move_to_end(key)
        return _clients[key]


def _is_web(url: str) -> bool:
    return url.lower().startswith("http")


@functools.lru_cache(1024)
def _split(url: str) -> tuple[str, str]:
    """What one client serves, and the object's name in that."""
    if _is_web(url):
        parts = urllib.parse.urlsplit(url)
        root = parts._replace(path="/", fragment="").geturl()
        return root, urllib.parse.unquote(parts.path.lstrip("/"))
    scheme, _, rest = url.partition("://")
    bucket, _, name = rest.partition("/")
    return f"{scheme}://{bucket}", name


def _described(meta: Any) -> Description:
    changed = meta["last_modified"]  # It is the start of 1970 if the server does not tell.
    return meta["size"], meta["e_tag"] or (changed.isoformat() if changed.year > 1970 else "")


def _status_in(error: Exception) -> int | None:
    found = re.search(r"status(?: code)?: (\d{3})", str(error))
    return int(found[1]) if found else None


def _ignores_ranges(error: Exception) -> bool:
    return "Range request not supported" in str(error) or "NotPartial" in str(error)


@contextlib.contextmanager
def _plain_errors() -> Iterator[None]:
    """obstore has one class for most failures, so their text must tell them apart."""
    try:
        yield
    except (obstore.exceptions.BaseError, OSError) as error:
        raise _plain(error) from None


def _plain(error: Exception) -> errors.Error:
    text, kinds = str(error), obstore.exceptions
    if isinstance(error, FileNotFoundError):
        return web.error_for(404)
    status, code = _status_in(error), re.search(r"<Code>(\w+)</Code>", text)
    if status == 400 and code:
        passes = code[1] in ("RequestTimeout", "ExpiredToken")
        reply = f"the server answered 400, {code[1]}"
        return errors.UnavailableError(reply) if passes else errors.FailedPreconditionError(reply)
    if "Content-Length" in text and "missing" in text:
        return errors.FailedPreconditionError("the server does not tell the file's size")
    if status:
        return web.error_for(status)
    if isinstance(error, kinds.PermissionDeniedError | kinds.UnauthenticatedError):
        return web.error_for(403)
    if "InvalidCertificate" in text:
        return web.untrusted()
    if "BareRedirect" in text:
        return errors.InvalidArgumentError(
            "the bucket is elsewhere; give region in storage_options"
        )
    passes = isinstance(error, kinds.GenericError | ConnectionError)
    kind = errors.UnavailableError if passes else errors.FailedPreconditionError
    return kind(text.partition("\n")[0])


class _Client:
    def __init__(self, root: str, options: dict[str, Any]) -> None:
        self._root = root
        self._options = options
        self._store = clients.make(root, options)
        self._is_web = _is_web(root)

    def status(self, url: str) -> Description | None:
        name = _split(url)[1]
        with contextlib.suppress(errors.NotFoundError), _plain_errors():
            if self._is_web:  # A redirect may lead to a URL that is signed for GET alone.
                return self._web_status(name)
            if name and not name.endswith("/"):
                return _described(obstore.head(self._store, name))
        if self._is_web:
            return None
        with (
            contextlib.suppress(errors.NotFoundError, errors.PermissionDeniedError),
            _plain_errors(),
        ):
            if next(obstore.list(self._store, name or None, chunk_size=1), None):
                return FOLDER
        return None

    def _web_status(self, name: str) -> Description:
        result, is_whole = self._fetch(name, 0, 1)
        if result is None:
            return 0, ""
        description = _described(result.meta)
        if not is_whole:
            result.buffer()  # Reading the byte keeps the connection.
        return description

    def _fetch(self, name: str, offset: int, size: int) -> tuple[Any, bool]:
        """The reply, or None past the object's end, and whether it has the whole object."""
        try:
            return obstore.get(self._store, name, options={"range": (offset, offset + size)}), False
        except (obstore.exceptions.BaseError, NotImplementedError) as error:
            if _status_in(error) == 416 or "StartTooLarge" in str(error):
                return None, False
            if not _ignores_ranges(error):
                raise
        return obstore.get(self._store, name), True

    def get(self, url: str, offset: int, size: int, reply: Reply) -> None:
        with _plain_errors():
            result, is_whole = self._fetch(_split(url)[1], offset, size)
            if result is None:
                reply.begin((0, ""), False)
            elif reply.begin(_described(result.meta), is_whole):
                # Pieces as they arrive: joining them would cost a copy into fresh memory.
                all(map(reply.append, result.stream(min_chunk_size=1)))

    def list(self, url: str) -> Listing:
        if self._is_web:
            raise errors.InvalidArgumentError("a web server has no listings; name the files")
        folder = _split(url)[1].strip("/")
        with _plain_errors():
            found = obstore.list_with_delimiter(self._store, folder or None)
        start = len(folder) + 1 if folder else 0
        entries = [(path[start:], FOLDER) for path in found["common_prefixes"]]
        entries += [(each["path"][start:], _described(each)) for each in found["objects"]]
        if not entries and folder:
            raise errors.NotFoundError("there is no such folder")
        return [entry for entry in entries if entry[0]]  # A folder may have a marker of its own.

    def put(self, url: str, local_path: str) -> None:
        with _plain_errors():
            file, store = Path(local_path), clients.make(self._root, self._options, uploads=True)
            part_bytes = max(5 << 20, file.stat().st_size // 9000)  # S3 takes 10,000 parts.
            obstore.put(store, _split(url)[1], file, chunk_size=part_bytes)
