"""The actors of one dataset."""

import threading
from typing import Any

import ray

from .._dataset import Dataset
from ..errors import FailedPreconditionError
from . import _cluster
from ._actor import HeadraceActor, Order, Shipment


class Crew:
    """Thread-safe. Ray stops the actors once this object has gone."""

    def __init__(
        self, dataset: Dataset, size: int | None, threads: int, options: dict[str, Any]
    ) -> None:
        shipment = Shipment(dataset)
        _cluster.connect()
        self.size = size or max(int(ray.cluster_resources().get("CPU", 0)) // threads, 1)
        self._session = _cluster.session()
        self._threads = threads
        self._kind = ray.remote(HeadraceActor).options(
            **{"scheduling_strategy": "SPREAD", **options}
        )
        self._shipment = ray.put(shipment)
        self._lock = threading.Lock()
        self._actors = [self._kind.remote(threads) for _ in range(self.size)]

    def check_cluster(self) -> None:
        if _cluster.session() != self._session:
            raise FailedPreconditionError(
                "ray: Ray has been shut down since this dataset was made; call distribute again"
            )

    def send(self, place: int, order: Order, live_passes: set[int]) -> tuple[Any, Any]:
        """The actor that has been given `order`, and a reference to its delivery."""
        actor = self._actors[place]
        return actor, actor.fill.remote([self._shipment], order, live_passes)

    def replace(self, place: int, dead: Any) -> None:
        with self._lock:
            if self._actors[place] is dead:  # Or another pass has seen to it.
                ray.kill(dead)
                self._actors[place] = self._kind.remote(self._threads)
