from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import torch

from .. import _ranks
from .._arguments import flag, integer
from .._dataset import Dataset
from .._frameworks import TorchView
from .._options import AUTOTUNE
from ..errors import FailedPreconditionError, InvalidArgumentError
from ._epochs import Epochs, Naming
from ._iterable_dataset import IterableDataset
from ._iterable_style import IterableStyle
from ._lightning import load_state_left_behind
from ._map_style import MapStyle
from ._pipeline_style import PipelineStyle
from ._samplers import chain
from ._style import Plain, Settings, Style


class DataLoader(torch.utils.data.DataLoader):  # type: ignore[misc]
    """PyTorch's DataLoader, with exact resume, and a native path for torchvision's ImageFolder.

    It takes every argument of torch's. `dataset` may also be an `hr.Dataset` of batches, and
    `num_workers` may be `hr.AUTOTUNE`. With `device`, batches are copied there ahead of the loop.
    With `native=False`, torchvision's own code always makes the samples.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Any] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: Any = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
        device: Any = None,
        native: bool = True,
    ) -> None:
        if isinstance(dataset, Dataset | TorchView):
            if batch_size not in (1, None) or shuffle or drop_last:
                raise InvalidArgumentError(
                    "DataLoader: an hr.Dataset is taken to give batches, so write "
                    "dataset.shuffle().batch(size) in place of batch_size, shuffle and drop_last"
                )
            dataset, batch_size = IterableDataset(dataset), None
        super().__init__(
            dataset,
            batch_size,
            shuffle,
            sampler,
            batch_sampler,
            1 if num_workers == AUTOTUNE else num_workers,
            collate_fn,
            pin_memory,
            drop_last,
            timeout,
            worker_init_fn,
            multiprocessing_context,
            generator,
            prefetch_factor=prefetch_factor,
            persistent_workers=persistent_workers,
            pin_memory_device=pin_memory_device,
            in_order=in_order,
        )
        self.num_workers = num_workers
        self.device = device
        self.native = flag("native", native)
        self._naming = Naming()
        self._epochs = Epochs(_style_of(dataset), self._naming)
        if sampler is None:  # Lightning tells the epoch to the sampler alone.
            self.sampler.set_epoch = self._naming.set_epoch

    def __iter__(self) -> Iterator[Any]:
        if self._is_data_pipe():
            batches: Iterator[Any] = super().__iter__()
            return batches
        if self.pin_memory and not torch.accelerator.is_available():
            warnings.warn("pin_memory has no effect, since there is no accelerator", stacklevel=2)
        load_state_left_behind(self)
        return self._epochs.iterator(self._settings())

    @property
    def epoch(self) -> int:
        """The epoch that is in progress, or else comes next. A loaded state sets it."""
        own: int | None = vars(self).get("epoch")
        return self._epochs.current() if own is None else own

    @epoch.setter
    def epoch(self, epoch: int) -> None:
        self.__dict__["epoch"] = epoch  # A subclass that was written for torch may keep its own.

    def set_epoch(self, epoch: int) -> None:
        """Names the next pass's epoch, also to a sampler or a dataset that has `set_epoch`."""
        self._naming.set_epoch(integer("epoch", epoch, 0))
        for each in *chain(self._index_sampler), self.dataset:
            if hasattr(each, "set_epoch") and not isinstance(each, IterableDataset):
                each.set_epoch(epoch)

    def state_dict(self) -> Plain:
        """The position after the last batch that the loop was given, as plain data."""
        return {} if self._is_data_pipe() else self._epochs.state(self._settings())

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Makes the next pass go on from there. After an epoch's last batch, a new one begins."""
        if self._is_data_pipe():
            raise FailedPreconditionError("DataLoader: a pass over a DataPipe cannot be resumed")
        self._epochs.load(self._settings(), state_dict)

    def explain(self) -> str:
        """How the latest pass makes its batches, how long the loop waited, and what to change."""
        if self._is_data_pipe():
            return "Path: torch's own loader, since the dataset is a DataPipe."
        return self._epochs.explain()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_epochs": self._epochs.detached(_style_of(self.dataset))}

    def _is_data_pipe(self) -> bool:
        """torch shards and seeds the graph of a DataPipe itself."""
        data = torch.utils.data
        pipes = data.datapipes.datapipe
        return isinstance(
            self.dataset, data.IterDataPipe | data.MapDataPipe | pipes._DataPipeSerializationWrapper
        )

    def _settings(self) -> Settings:
        rank, ranks = _ranks.from_torch() or (0, 1)
        return Settings(
            dataset=self.dataset,
            sampler=self._index_sampler,
            batch_size=self.batch_size,
            is_batched=self.batch_sampler is not None,
            drop_last=self.drop_last,
            collate=self.collate_fn,
            generator=self.generator,
            workers=self.num_workers,
            prefetch=self.prefetch_factor or 2,
            persistent=self.persistent_workers,
            in_order=self.in_order,
            timeout=self.timeout,
            worker_init=self.worker_init_fn,
            context=self.multiprocessing_context,
            native=self.native,
            pins=self.pin_memory and torch.accelerator.is_available(),
            device=_gpu_named(self.device),
            rank=rank,
            ranks=ranks,
        )


def _style_of(dataset: Any) -> Style:
    if isinstance(dataset, IterableDataset):
        return PipelineStyle(dataset)
    return IterableStyle() if isinstance(dataset, torch.utils.data.IterableDataset) else MapStyle()


def _gpu_named(device: Any) -> str | None:
    """None for the CPU. To PyTorch, "cuda" is the current GPU, and a number is that GPU."""
    if device is None:
        return None
    place = torch.device(device if isinstance(device, int) else str(device))
    if place.type == "cuda" and place.index is None and torch.cuda.is_available():
        return f"cuda:{torch.cuda.current_device()}"
    return None if place.type == "cpu" else str(place)
