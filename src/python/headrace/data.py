"""The names of `tf.data`, so that `tf.data.Dataset` ports as `hr.data.Dataset`."""

import sys
from typing import TYPE_CHECKING, Any

from . import _missing
from ._core import Iterator
from ._dataset import Dataset
from ._options import AUTOTUNE, INFINITE_CARDINALITY, UNKNOWN_CARDINALITY, Options
from ._tf_csv import make_csv_dataset
from ._tf_readers import FixedLengthRecordDataset, TextLineDataset, TFRecordDataset

# Older programs spell these `tf.data.experimental.AUTOTUNE` and so on.
experimental = sys.modules[__name__]

__all__ = [
    "AUTOTUNE",
    "INFINITE_CARDINALITY",
    "UNKNOWN_CARDINALITY",
    "Dataset",
    "FixedLengthRecordDataset",
    "Iterator",
    "Options",
    "TFRecordDataset",
    "TextLineDataset",
    "experimental",
    "make_csv_dataset",
]

if not TYPE_CHECKING:  # A type checker would take any name for a member.

    def __getattr__(name: str) -> Any:
        raise _missing.error_for("headrace.data", name, _missing.OF_MODULE)
