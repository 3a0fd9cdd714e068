"""What runs in an actor, and the messages that it takes and gives."""

from __future__ import annotations

import contextlib
import itertools
import os
import pickle
import random
import socket
import sys
import time
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import ray

from .. import _core
from .._convert import Array
from .._dataset import Dataset
from .._recipes import Recorded
from ..errors import Error, FailedPreconditionError, InvalidArgumentError, PipelineWarning
from . import _exceptions

Parcel = tuple[Any, ...]  # One element, as the engine packs it.


class Shipment:
    """A dataset on its way to the actors. Those of one host share its arrays, with no copy."""

    def __init__(self, dataset: Dataset) -> None:
        buffers: list[pickle.PickleBuffer] = []
        try:
            self._pickled = ray.cloudpickle.dumps(dataset, 5, buffer_callback=buffers.append)
        except Exception as error:
            raise InvalidArgumentError(
                f"ray: {_unpicklable(dataset)} cannot be pickled, which the actors need: {error}. "
                "Have a function make locks, files and connections when it is first called"
            ) from error
        self._arrays: list[Array] = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]
        self._fingerprint = _core.fingerprint(dataset._native)
        self._version = _core.__version__
        self._folder = os.getcwd()
        self._module_path = list(sys.path)

    def unpack(self) -> Dataset:
        where = f"the actor on {socket.gethostname()}"
        if self._version != _core.__version__:
            raise FailedPreconditionError(
                f"ray: {where} has Headrace {_core.__version__}, and not {self._version}"
            )
        with contextlib.suppress(OSError):  # A host without it may be given absolute paths.
            os.chdir(self._folder)
        sys.path += [folder for folder in self._module_path if folder not in sys.path]
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", PipelineWarning)  # The trainer has had them.
                dataset: Dataset = pickle.loads(self._pickled, buffers=self._arrays)
        except Exception as error:
            kind = type(error) if isinstance(error, Error) else FailedPreconditionError
            raise kind(
                f"ray: {where} cannot build the pipeline: {error}. Every node needs the same files "
                "and modules, at the same paths"
            ) from error
        if _core.fingerprint(dataset._native) != self._fingerprint:
            raise FailedPreconditionError(
                f"ray: {where} sees other files than the trainer did: a name or a size differs"
            )
        return dataset


def _unpicklable(recorded: Recorded) -> str:
    """Names the first argument in the pipeline that does not pickle, or is empty."""
    if recorded._recipe is None:
        return "a queue"
    recipe = recorded._recipe
    for value in (*recipe.args, *recipe.keywords.values()):
        try:
            ray.cloudpickle.dumps(value, 5, buffer_callback=lambda _: None)
        except Exception:
            parts = value.values() if isinstance(value, dict) else value
            for part in parts if isinstance(value, dict | list | tuple) else [value]:
                if isinstance(part, Recorded) and (culprit := _unpicklable(part)):
                    return culprit
            name = getattr(value, "__qualname__", f"the {type(value).__name__}")
            return f"{name}, which was given to {recipe.function.__name__},"
    return ""


@dataclass(frozen=True)
class Order:
    """For `count` elements of one pass, `step` apart. Any actor can fill it, at any time."""

    pass_id: int
    seed: int
    key: tuple[int, int]
    first: int
    step: int
    count: int


@dataclass(frozen=True)
class Delivery:
    parcels: list[Parcel]
    """Fewer than were ordered, if the pass has ended or failed."""

    failure: bytes | None
    warnings: list[str]
    seconds: float


def _reseed() -> None:
    """A module that seeds a global generator would make every actor draw the same numbers."""
    random.seed()
    np.random.seed()
    if torch := sys.modules.get("torch"):
        torch.seed()


class HeadraceActor:
    def __init__(self, threads: int, cache_dir: tuple[bytes, int]) -> None:
        # The node's own setting comes first, and the driver's folder may not suit this node.
        if cache_dir[0] and not _core.cache_dir()[0]:
            with contextlib.suppress(Error):
                _core.set_cache_dir(*cache_dir)
        self._threads = threads
        self._dataset: Dataset | None = None
        self._open: dict[tuple[int, int], _core.Iterator] = {}  # By pass and next position.

    def fill(self, shipment: list[Any], order: Order, live_passes: set[int]) -> Delivery:
        """`shipment` holds a reference, which Ray would otherwise fetch for every call."""
        start = time.perf_counter()
        self._open = {at: run for at, run in self._open.items() if at[0] in live_passes}
        parcels: list[Parcel] = []
        failure = None
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", PipelineWarning)
            try:
                run = self._take_run(shipment[0], order)
                for parcel in itertools.islice(run, order.count):
                    parcels.append(parcel)  # Those before a failure are still wanted.
                _core.issue_warnings()
                self._open[order.pass_id, order.first + order.count * order.step] = run
            except Exception as error:
                failure = _exceptions.pack(error)
        texts = []
        for warning in caught:
            if warning.category is PipelineWarning:
                texts.append(str(warning.message))
            else:
                warnings.showwarning(
                    warning.message, warning.category, warning.filename, warning.lineno
                )
        return Delivery(parcels, failure, texts, time.perf_counter() - start)

    def _take_run(self, shipment: Any, order: Order) -> _core.Iterator:
        if (run := self._open.pop((order.pass_id, order.first), None)) is not None:
            return run
        if self._dataset is None:
            self._dataset = ray.get(shipment).unpack()
            _reseed()
        native = self._dataset._native
        parcels = _core.parcels(
            native, order.seed, order.key, order.first, order.step, self._threads
        )
        return parcels.iterator(None, 0, None)
