"""Finds the program's Ray cluster, or starts one."""

import contextlib
import os
import signal
from collections.abc import Iterator
from typing import Any
from unittest import mock

import ray

from ..errors import FailedPreconditionError, InvalidArgumentError

_process: int | None = None  # That has connected.
_local: str | None = None  # The session of the cluster that was started here.
_outdated: list[object] = []  # References that must never be dropped.


@contextlib.contextmanager
def visit(expected: str | None) -> Iterator[None]:
    """Surrounds a brief call of Ray, which would end the process if Ray shut down during it."""
    _check_process()
    with ray._private.worker._connect_or_shutdown_lock:
        if session() != expected:
            raise FailedPreconditionError(
                "ray: Ray has been shut down since this dataset was made; call distribute again"
            )
        yield


def _check_process() -> None:
    if _process not in (None, os.getpid()):
        raise FailedPreconditionError("ray: Ray does not survive fork(); start processes by spawn")


def connect() -> None:
    global _local, _process
    _check_process()
    _process = os.getpid()
    if ray.is_initialized():
        return
    handler = signal.getsignal(signal.SIGTERM)
    if os.environ.get("RAY_ADDRESS"):  # As in a job that was submitted to a cluster.
        ray.init()
    else:
        _start_local()
        _local = session()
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
        # The kernel would end the cluster with this thread. Ray's other way waits for the process.
        mock.patch("ray._private.utils.detect_fate_sharing_support", return_value=False),
    ):
        ray.init("local", include_dashboard=False)


def session() -> str | None:
    """Changes when Ray is shut down or initialised anew, which leaves earlier actors behind."""
    if not ray.is_initialized():  # Most other calls would start a cluster.
        return None
    context = ray.get_runtime_context()
    return f"{context.get_node_id()} {context.get_job_id()}"


def drop(reference: object, made_in: str | None) -> None:
    """A new cluster numbers its objects afresh, so dropping an old reference could free one."""
    if session() != made_in:
        _outdated.append(reference)


def check_resources(options: dict[str, Any]) -> None:
    """Any other cluster may grow to have them."""
    if session() != _local:
        return
    wanted = {"CPU": options.get("num_cpus"), "GPU": options.get("num_gpus")}
    for name, amount in {**wanted, **(options.get("resources") or {})}.items():
        if (amount or 0) > (total := ray.cluster_resources().get(name, 0)):
            raise InvalidArgumentError(
                f"ray: actor_options asks for {amount} of {name!r}, but the local cluster has "
                f"{total:g}; to use another cluster, call ray.init first"
            )
