"""Makes a worker process look like one of torch's, to the code that runs in it."""

from __future__ import annotations

import functools
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from .. import _pickling
from .._workers.blocks import Pool
from .._workers.child import Workplace

_utils = torch.utils.data._utils


@dataclass(frozen=True)
class Identity:
    """What `get_worker_info()` tells, and `worker_init_fn`."""

    number: int
    count: int
    base_seed: int
    init: Callable[[int], None] | None

    def assume(self, dataset: Any, workplace: Workplace) -> None:
        seed = self.base_seed + self.number
        torch.set_num_threads(1)
        random.seed(seed)
        np.random.seed(_utils.worker._generate_state(self.base_seed, self.number))
        torch.default_generator.manual_seed(seed)
        _utils.worker._worker_info = _utils.worker.WorkerInfo(
            id=self.number, num_workers=self.count, seed=seed, dataset=dataset
        )
        _collate_into(workplace.pool)
        if self.init is not None:
            self.init(self.number)


def follow_epoch(dataset: Any, epoch: int | None) -> None:
    """A persistent worker's copy of the dataset has missed the `set_epoch` calls since it began."""
    if epoch is not None and getattr(dataset, "epoch", None) != epoch:
        dataset.set_epoch(epoch)


def _collate_into(pool: Pool) -> None:
    """Has `default_collate` stack into our shared memory, also when a collate_fn calls it.

    In a worker it would otherwise make a new file in /dev/shm for each tensor.
    """
    table = _utils.collate.default_collate_fn_map
    if table.get(torch.Tensor) is _utils.collate.collate_tensor_fn:
        table[torch.Tensor] = functools.partial(_stack, pool)


def _stack(pool: Pool, rows: Sequence[Any], *, collate_fn_map: Any = None) -> Any:
    first = rows[0]
    if first.is_nested or first.layout is not torch.strided:
        return _utils.collate.collate_tensor_fn(rows)  # It says that it takes none of these.
    is_uniform = _pickling.is_plain_memory(first) and all(
        isinstance(row, torch.Tensor)
        and (row.dtype, row.shape, row.requires_grad) == (first.dtype, first.shape, False)
        for row in rows
    )
    memory = pool.allocate(len(rows) * first.nbytes) if is_uniform else None
    if memory is None:
        return torch.stack(list(rows))
    batch = torch.from_numpy(memory).view(first.dtype).view(len(rows), *first.shape)
    return torch.stack(list(rows), out=batch)
