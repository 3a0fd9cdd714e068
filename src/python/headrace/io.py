"""Readers of data files. `files` is a path, a shell pattern, or a list of either."""

from . import _core
from ._arguments import Files, patterns
from ._convert import Array
from ._dataset import Dataset

__all__ = ["idx", "read_idx"]


def idx(files: Files) -> Dataset:
    """The records of idx files (the format of MNIST), plain or gzipped, read into memory."""
    return Dataset._source(_core.idx(patterns(files)))


def read_idx(files: Files) -> Array:
    """The same records as one array, to pair images with labels in `from_tensor_slices`."""
    return _core.read_idx(patterns(files))
