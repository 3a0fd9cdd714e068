"""Datasets and comparisons for the tests of headrace.torch."""

import dataclasses
import io
import random
from collections.abc import Mapping

import numpy as np
import torch
from torch.utils import data


def described(value):
    """Plain data that tells apart all that a loop could: types, dtypes, shapes and values."""
    if isinstance(value, torch.Tensor | np.ndarray):
        contents = str(value.dtype), tuple(value.shape), value.tolist()
    elif isinstance(value, Mapping):
        contents = [(key, described(part)) for key, part in value.items()]
    elif isinstance(value, list | tuple):
        contents = list(map(described, value))
    else:
        contents = described(vars(value)) if dataclasses.is_dataclass(value) else value
    return type(value).__name__, contents


def listed(batches):
    return list(map(described, batches))


def through_a_file(state):
    file = io.BytesIO()
    torch.save(state, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


def seed_everything(seed):
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def draw():
    return random.random(), np.random.rand(), torch.rand(()).item()


class Noisy(data.Dataset):
    """Notes in shared memory which samples have been loaded."""

    def __init__(self, size=22):
        self.loaded = torch.zeros(size, dtype=torch.bool).share_memory_()

    def __len__(self):
        return len(self.loaded)

    def __getitem__(self, index):
        self.loaded[index] = True
        return index, *draw()


def own_share(size):
    worker = data.get_worker_info()
    return range(worker.id, size, worker.num_workers) if worker else range(size)


class Numbers(data.IterableDataset):
    def __iter__(self):
        return ((number, *draw()) for number in own_share(17))


class NumbersWithHooks(data.IterableDataset):
    offset = 0

    def __init__(self):
        self.loaded = torch.zeros(17, dtype=torch.bool).share_memory_()

    def __iter__(self):
        for number in own_share(17)[self.offset :]:
            self.offset += 1
            self.loaded[number] = True
            yield number
        self.offset = 0

    def state_dict(self):
        return {"offset": self.offset}

    def load_state_dict(self, state):
        self.offset = state["offset"]


class LateDraws(data.Sampler):
    """Draws from the global generators as it goes."""

    def __len__(self):
        return 22

    def __iter__(self):
        for _ in range(22):
            yield (random.randrange(22) + int(torch.randint(22, ()))) % 22


class Buffered(data.IterableDataset):
    """A shuffle buffer, which draws from the generators that the loop does."""

    def __iter__(self):
        numbers = list(own_share(17))
        while numbers:
            yield numbers.pop(int(torch.randint(min(5, len(numbers)), ())))


class ShuffledWithHooks(NumbersWithHooks):
    def __iter__(self):
        numbers = random.sample(range(17), 17)
        return ((numbers[place], np.random.rand()) for place in super().__iter__())


class ByEpoch(data.IterableDataset):
    epoch = 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        return (100 * self.epoch + number for number in own_share(17))
