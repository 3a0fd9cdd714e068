from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch

from .._arguments import integer
from .._dataset import Dataset
from .._frameworks import TorchView

_MOST_WORKERS = 512
_UNSET = -1  # The pipeline's own count of epochs applies.


class IterableDataset(torch.utils.data.IterableDataset):  # type: ignore[misc]
    """An `hr.Dataset` for a trainer that builds its own loader. Its numbers are torch tensors.

    It has a length if the dataset has one. Each pass is a new epoch. If the loader has workers,
    each of them reads its own part.
    """

    def __new__(cls, dataset: Any = None) -> IterableDataset:
        # Trainers look for the method, rather than call it.
        is_sized = _pipeline_of(dataset).cardinality() >= 0 if dataset is not None else False
        instance: IterableDataset = super().__new__(
            _Sized if is_sized and cls is IterableDataset else cls
        )
        return instance

    def __init__(self, dataset: Dataset | TorchView) -> None:
        self._pipeline = _pipeline_of(dataset)
        self._copy = dataset._copy if isinstance(dataset, TorchView) else True
        # The next epoch for each worker of a loader. Workers are copies, so it is shared memory.
        self._epochs = torch.full([_MOST_WORKERS], _UNSET).share_memory_()

    def set_epoch(self, epoch: int) -> None:
        """Names the epoch of the next pass. Later passes count on from it."""
        self._epochs.fill_(integer("epoch", epoch, 0))

    @property
    def _next_epoch(self) -> int:
        return self._epoch_for(0)

    def _epoch_for(self, worker: int) -> int:
        epoch = int(self._epochs[worker])
        return self._pipeline._counting.next_epoch if epoch == _UNSET else epoch

    def _count(self, epoch: int) -> None:
        """Notes in the main process that `epoch` comes next."""
        self._pipeline._counting.next_epoch = epoch
        self._epochs.fill_(_UNSET)

    def __iter__(self) -> Iterator[Any]:
        worker = torch.utils.data.get_worker_info()
        if worker is None:
            part, epoch = self._pipeline, self._next_epoch
            self._count(epoch + 1)
        else:
            part = self._pipeline.shard(worker.num_workers, worker.id)
            epoch = self._epoch_for(worker.id)
            self._epochs[worker.id] = epoch + 1
            if worker.id == 0:  # The next loader may have more workers.
                self._epochs[worker.num_workers :] = epoch + 1
        return part.as_torch(copy=self._copy).iterator(epoch=epoch)


class _Sized(IterableDataset):
    def __len__(self) -> int:
        return len(self._pipeline)


def _pipeline_of(dataset: Any) -> Dataset:
    pipeline = dataset._dataset if isinstance(dataset, TorchView) else dataset
    if not isinstance(pipeline, Dataset):
        raise TypeError(f"IterableDataset takes an hr.Dataset, but got a {type(dataset).__name__}")
    return pipeline
