"""The names of `tf.data`, so that `tf.data.Dataset` ports as `hr.data.Dataset`."""

import sys

from ._core import Iterator
from ._dataset import Dataset
from ._options import AUTOTUNE, INFINITE_CARDINALITY, UNKNOWN_CARDINALITY, Options

# Older programs spell these `tf.data.experimental.AUTOTUNE` and so on.
experimental = sys.modules[__name__]

__all__ = [
    "AUTOTUNE",
    "INFINITE_CARDINALITY",
    "UNKNOWN_CARDINALITY",
    "Dataset",
    "Iterator",
    "Options",
    "experimental",
]
