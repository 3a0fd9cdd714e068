"""Makes obstore's client for a bucket or a web server, from a user's storage options."""

from __future__ import annotations

import os
from datetime import timedelta
from pathlib import Path
from typing import Any

import obstore.store

from ..errors import FailedPreconditionError
from . import web

# What s3fs and pandas call them, and what obstore does.
_S3FS_NAMES = {
    "key": "access_key_id",
    "secret": "secret_access_key",
    "token": "session_token",
    "endpoint_url": "endpoint",
    "region_name": "region",
    "anon": "skip_signature",
}


def make(root: str, given: dict[str, Any]) -> Any:
    """`root` is a URL with no path, but with any login."""
    options = dict(given)
    patience = timedelta(seconds=web.PATIENCE_SECONDS)
    # The whole of a large object may take long, so it is silence that counts.
    client: dict[str, Any] = {"timeout": timedelta(hours=6), "read_timeout": patience}
    client |= {"connect_timeout": patience, **options.pop("client_options", {})}
    if certificates := os.environ.get("SSL_CERT_FILE"):
        client.setdefault("root_certificate", Path(certificates).read_bytes())
    shared = {
        "client_options": client,
        "retry_config": options.pop("retry_config", {"max_retries": 0}),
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
    names_files = any(name in os.environ for name in ("AWS_PROFILE", "AWS_SHARED_CREDENTIALS_FILE"))
    if (
        profile or names_files or any(file.exists() for file in files)
    ):  # obstore reads none of them.
        try:
            import boto3
            from obstore.auth.boto3 import Boto3CredentialProvider
        except ModuleNotFoundError:
            raise FailedPreconditionError(
                "the credentials in ~/.aws need boto3; pip install boto3, or give the keys in "
                "storage_options"
            ) from None
        options["credential_provider"] = Boto3CredentialProvider(
            boto3.Session(profile_name=profile)
        )
    return options
