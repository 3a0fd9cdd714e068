"""Web URLs that must be sent just as they are, such as signed ones, through urllib3.

obstore rewrites escapes and slashes in a path, needs a client for each query, and tells that query
to any host that it is redirected to.
"""

from __future__ import annotations

import contextlib
import functools
import os
import urllib.parse
import urllib.request
from collections.abc import Iterator
from typing import Any

import urllib3

from .. import errors
from .._core import Reply
from . import web
from .store import Description, Listing, Store

_CHUNK_BYTES = 1 << 20
_ONLY_REDIRECTS = urllib3.Retry(None, connect=0, read=0, redirect=10, status=0, other=0)


@functools.cache
def _connections(_process: int, proxy: str | None) -> Any:
    """A forked child must not use its parent's."""
    kept = {"num_pools": 32, "maxsize": 512}
    if proxy is None:
        return urllib3.PoolManager(**kept)
    login = urllib.parse.unquote(urllib3.util.parse_url(proxy).auth or "")
    headers = urllib3.make_headers(proxy_basic_auth=login or None)
    return urllib3.ProxyManager(proxy, proxy_headers=headers, **kept)


def _proxy_for(url: str) -> str | None:
    parts = urllib.parse.urlsplit(url)
    is_direct = urllib.request.proxy_bypass(parts.netloc)
    return None if is_direct else urllib.request.getproxies().get(parts.scheme)


def _described(response: Any) -> Description:
    headers = response.headers
    whole = headers.get("Content-Range", "").rpartition("/")[2] or headers.get("Content-Length", "")
    if not whole.isdigit():
        raise errors.FailedPreconditionError("the server does not tell the file's size")
    return int(whole), headers.get("ETag") or headers.get("Last-Modified", "")


class _Verbatim:
    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options

    @contextlib.contextmanager
    def _response(self, url: str, offset: int, size: int) -> Iterator[Any]:
        address, headers = web.prepared(url, self._options)
        try:
            with _connections(os.getpid(), _proxy_for(address)).request(
                "GET",
                address,
                headers={**headers, "Range": f"bytes={offset}-{offset + size - 1}"},
                preload_content=False,
                decode_content=False,
                retries=_ONLY_REDIRECTS,
                timeout=web.PATIENCE_SECONDS,
            ) as response:
                if response.status not in (200, 206, 416):
                    raise web.error_for(response.status)
                start = response.headers.get("Content-Range", "")
                if response.status == 206 and not start.startswith(f"bytes {offset}-"):
                    raise errors.UnavailableError("the server sent another range")
                yield response
        except urllib3.exceptions.HTTPError as error:  # Its text may have the query.
            cause = getattr(error, "reason", error)
            if "CERTIFICATE_VERIFY_FAILED" in str(cause):
                raise web.untrusted() from None
            raise errors.UnavailableError(f"the request failed ({type(cause).__name__})") from None

    def status(self, url: str) -> Description | None:
        # A URL that is signed for GET refuses HEAD.
        with contextlib.suppress(errors.NotFoundError), self._response(url, 0, 1) as response:
            if response.status == 206:
                response.read()  # That keeps the connection.
            return (0, "") if response.status == 416 else _described(response)
        return None

    def get(self, url: str, offset: int, size: int, reply: Reply) -> None:
        with self._response(url, offset, size) as response:
            if response.status == 416:
                reply.begin((0, ""), False)
            elif reply.begin(_described(response), response.status == 200):
                all(map(reply.append, response.stream(_CHUNK_BYTES, decode_content=False)))

    def list(self, url: str) -> Listing:
        raise errors.InvalidArgumentError("a web server has no listings; name the files")

    def put(self, url: str, local_path: str) -> None:
        raise errors.InvalidArgumentError("a web server can only be read")


def store_for(url: str, options: dict[str, Any]) -> Store:
    return _Verbatim(options)
