"""The actors of one dataset."""

import weakref
from concurrent.futures import Future
from typing import Any

import ray

from .. import _core
from .._dataset import Dataset
from . import _cluster
from ._actor import Delivery, HeadraceActor, Order, Shipment


class Crew:
    """Thread-safe. Ray stops the actors once this object has gone."""

    def __init__(
        self, dataset: Dataset, size: int | None, threads: int, options: dict[str, Any]
    ) -> None:
        shipment = Shipment(dataset)
        _cluster.connect()
        _cluster.check_resources(options)
        self.size = size or max(int(ray.cluster_resources().get("CPU", 0)) // threads, 1)
        self._session = _cluster.session()
        self._threads = threads
        self._cache_dir = _core.cache_dir()
        self._kind = ray.remote(HeadraceActor).options(
            **{"scheduling_strategy": "SPREAD", **options}
        )
        self._shipment = ray.put(shipment)
        weakref.finalize(self, _cluster.drop, self._shipment, self._session).atexit = False
        self._actors = [self._kind.remote(threads, self._cache_dir) for _ in range(self.size)]

    def check_cluster(self) -> None:
        with _cluster.visit(self._session):
            pass

    def send(self, place: int, order: Order, live_passes: set[int]) -> tuple[Any, Future[Delivery]]:
        """The actor that has been given `order`, and its delivery, which is fetched when ready."""
        with _cluster.visit(self._session):
            actor = self._actors[place]
            return actor, actor.fill.remote([self._shipment], order, live_passes).future()

    def replace(self, place: int, dead: Any) -> None:
        with _cluster.visit(self._session):
            if self._actors[place] is dead:  # Or another pass has seen to it.
                ray.kill(dead)
                self._actors[place] = self._kind.remote(self._threads, self._cache_dir)
