"""PyTorch Datasets, on torch's DataLoader and on Headrace's, with the same arguments."""

import functools
import importlib
import itertools
import os
import random
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from workloads import BATCH_SIZES, CORES, CROP, MEAN, STD


def image_folder() -> Any:
    from torchvision import datasets, transforms

    steps = [transforms.RandomResizedCrop(CROP), transforms.RandomHorizontalFlip()]
    steps += [
        transforms.ToTensor(),
        transforms.Normalize(np.divide(MEAN, 255), np.divide(STD, 255)),
    ]
    return datasets.ImageFolder(os.environ["HEADRACE_PHOTOS"], transforms.Compose(steps))


class Synthetic:
    """Each sample is an array of floats, and a label that takes `tosses` of a coin in Python."""

    def __init__(self, shape: tuple[int, ...], tosses: int) -> None:
        self._shape = shape
        self._tosses = tosses

    def __len__(self) -> int:
        return 100_000

    def __getitem__(self, index: int) -> tuple[np.ndarray, int]:
        heads = sum(random.random() < 0.5 for _ in range(self._tosses))
        return np.full(self._shape, index, np.float32), heads


DATASETS = {
    "image_folder": image_folder,
    "large_samples": lambda: Synthetic((3, CROP, CROP), 1),
    "python_bound": lambda: Synthetic((256,), 5000),
}


def batches(module: str, job: str) -> Iterable[Any]:
    loader = importlib.import_module(module).DataLoader(
        DATASETS[job](),
        BATCH_SIZES[job],
        shuffle=True,
        drop_last=True,
        num_workers=CORES,
        persistent_workers=True,
    )
    return itertools.chain.from_iterable(itertools.repeat(loader))


JOBS: dict[str, dict[str, Callable[[], Iterable[Any]]]] = {
    job: {
        "Headrace": functools.partial(batches, "headrace.torch", job),
        "DataLoader": functools.partial(batches, "torch.utils.data", job),
    }
    for job in DATASETS
}
