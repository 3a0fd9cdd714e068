"""Finds the program's Ray cluster, or starts one."""

import atexit
import contextlib
import os
import signal
from unittest import mock

import ray

from .. import _core

# Exit handlers run last to first, and pipelines must stop calling Ray before it shuts down.
atexit.register(_core.close_all_at_exit)


def connect() -> None:
    if ray.is_initialized():
        return
    handler = signal.getsignal(signal.SIGTERM)
    if os.environ.get("RAY_ADDRESS"):  # As in a job that was submitted to a cluster.
        ray.init()
    else:
        _start_local()
    if callable(handler):  # Ray has replaced it, and it may be what saves a checkpoint.
        with contextlib.suppress(ValueError):  # Only the main thread can do either.
            signal.signal(signal.SIGTERM, handler)


def _start_local() -> None:
    """Ray's own arguments are not enough to keep a cluster to itself.

    It takes 127.0.0.1 to mean the host's public address, unless clusters are turned off. And with
    the dashboard and usage reports both off, it still starts the dashboard's process, which queries
    cloud metadata servers.
    """
    variables = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    with (
        mock.patch.dict(os.environ, variables),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        mock.patch("ray._private.node.Node.start_api_server"),
    ):
        ray.init("local", include_dashboard=False)


def session() -> str | None:
    """Changes when Ray is shut down or initialised anew, which leaves earlier actors behind."""
    if not ray.is_initialized():  # Most other calls would start a cluster.
        return None
    context = ray.get_runtime_context()
    return f"{context.get_node_id()} {context.get_job_id()}"
