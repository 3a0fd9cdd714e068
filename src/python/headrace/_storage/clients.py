"""Makes obstore's client for a bucket or a web server, from a user's storage options."""

from __future__ import annotations

import os
from datetime import timedelta
from pathlib import Path
from typing import Any

import obstore.store

from ..errors import FailedPreconditionError, PermissionDeniedError
from . import web

# What s3fs and pandas call them, and what obstore does.
_S3FS_NAMES = {
    "key": "access_key_id",
    "secret": "secret_access_key",
    "token": "session_token",
    "endpoint_url": "endpoint",
    "region_name": "region",
    "aws_region": "region",
    "anon": "skip_signature",
}


def make(root: str, given: dict[str, Any], *, uploads: bool = False) -> Any:
    """`root` is a URL with no path, but with any login.

    The engine tries a failed read again. But it would start an upload afresh, so a client that
    `uploads` tries each part again itself.
    """
    options = dict(given)
    patience = timedelta(seconds=web.PATIENCE_SECONDS)
    client: dict[str, Any] = {"timeout": timedelta(minutes=30), "connect_timeout": patience}
    if not uploads:  # A whole object may take long to come, so it is silence that counts.
        client |= {"timeout": timedelta(hours=6), "read_timeout": patience}
    client |= options.pop("client_options", {})
    if certificates := os.environ.get("SSL_CERT_FILE"):
        if not Path(certificates).is_file():
            raise FailedPreconditionError(f"$SSL_CERT_FILE is {certificates}, which is no file")
        client.setdefault("root_certificate", Path(certificates).read_bytes())
    shared = {
        "client_options": client,
        "retry_config": options.pop("retry_config", {"max_retries": 3 if uploads else 0}),
    }
    if root.lower().startswith("http"):
        address, headers = web.prepared(root, options)
        client |= {"allow_http": root.lower().startswith("http:"), "default_headers": headers}
        return obstore.store.HTTPStore(address, **shared)
    if root.lower().startswith("s3"):
        options = _s3_options(options)
    endpoints = (
        value for name, value in [*options.items(), *os.environ.items()] if _is_endpoint(name)
    )
    if any(str(endpoint).startswith("http://") for endpoint in endpoints):
        client.setdefault("allow_http", True)
    return obstore.store.from_url(root, **shared, **options)


def _is_endpoint(name: str) -> bool:
    lower = name.lower()
    return lower in ("endpoint", "base_url") or (
        "endpoint" in lower and lower.startswith(("aws", "azure"))
    )


def _s3_options(given: dict[str, Any]) -> dict[str, Any]:
    flat = {**given.pop("client_kwargs", {}), **given}
    options = {_S3FS_NAMES.get(name, name): value for name, value in flat.items()}
    profile = options.pop("profile", None)
    ways = "access_key_id", "aws_access_key_id", "skip_signature", "credential_provider"
    if any(options.get(way) for way in ways) or ("AWS_ACCESS_KEY_ID" in os.environ and not profile):
        return options
    files = Path("~/.aws/credentials").expanduser(), Path("~/.aws/config").expanduser()
    variables = "AWS_PROFILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE"
    if profile or any(name in os.environ for name in variables) or any(map(Path.exists, files)):
        is_placed = any(map(_is_endpoint, [*options, *os.environ]))
        return _from_profile(profile, with_endpoint=not is_placed) | options
    return options


def _from_profile(profile: str | None, *, with_endpoint: bool) -> dict[str, Any]:
    """obstore reads none of the files in ~/.aws."""
    import botocore.session
    from obstore.auth.boto3 import Boto3CredentialProvider

    session = botocore.session.Session(profile=profile)
    if session.get_credentials() is None:
        raise PermissionDeniedError(
            "the AWS profile has no credentials; give the keys in storage_options, or anon=True"
        )
    # botocore renews credentials only in their last minutes, so ask it often.
    options = {"credential_provider": Boto3CredentialProvider(session, ttl=timedelta(minutes=9))}
    config = session.get_scoped_config()
    if with_endpoint and "endpoint_url" in config:
        options["endpoint"] = config["endpoint_url"]
    if "region" in config and not {"AWS_REGION", "AWS_DEFAULT_REGION"} & os.environ.keys():
        options["region"] = config["region"]
    return options
