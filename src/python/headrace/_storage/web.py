"""What both clients of web servers share: the headers to send, and what a status means."""

from __future__ import annotations

import base64
import urllib.parse
from typing import Any

from .. import errors

# A client keeps these from another host that it is redirected to, or they are no secret.
_SAFE_HEADERS = "authorization", "cookie", "accept", "user-agent"

PATIENCE_SECONDS = 30


def prepared(url: str, options: dict[str, Any]) -> tuple[str, dict[str, str]]:
    """The URL without its login, and the headers that stand for that and for `options`."""
    headers = {**options.get("headers", {}), **options}
    for name in "headers", "client_options", "retry_config":
        headers.pop(name, None)
    if refused := [name for name in headers if name.lower() not in _SAFE_HEADERS]:
        raise errors.InvalidArgumentError(
            "storage_options for a web server may have the headers Authorization, Cookie, Accept "
            f"and User-Agent, but not {refused[0]!r}, which a redirect would pass on"
        )
    parts = urllib.parse.urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    if login:
        pair = urllib.parse.unquote_to_bytes(login if ":" in login else login + ":")
        headers.setdefault("Authorization", "Basic " + base64.b64encode(pair).decode())
    return parts._replace(netloc=host).geturl(), headers


def error_for(status: int) -> errors.Error:
    reply = f"the server answered {status}"
    if status in (404, 410):
        return errors.NotFoundError(f"{reply}; check the name")
    if status in (401, 403):
        return errors.PermissionDeniedError(
            f"{reply}; check the credentials in storage_options, or sign the URL again"
        )
    passes = status in (408, 429) or status >= 500
    return (errors.UnavailableError if passes else errors.FailedPreconditionError)(reply)


def untrusted() -> errors.Error:
    return errors.PermissionDeniedError(
        "the server's certificate is not trusted; name its authority's in $SSL_CERT_FILE"
    )
