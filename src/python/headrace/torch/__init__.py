"""A drop-in for PyTorch's DataLoader: `from headrace.torch import DataLoader`."""

from ._iterable_dataset import IterableDataset
from ._loader import DataLoader

__all__ = ["DataLoader", "IterableDataset"]
