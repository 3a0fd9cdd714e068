"""Input pipelines that keep a GPU fed. Start with `Dataset`."""

import importlib as _importlib
import types as _types

from . import audio, data, errors, image, io, ops, text, train
from ._cache_dir import set_cache_dir
from ._core import Device, DeviceTensor, Iterator, __version__
from ._dataset import Dataset
from ._frameworks import TorchView
from ._op import Op
from ._options import AUTOTUNE, INFINITE_CARDINALITY, UNKNOWN_CARDINALITY, Options
from ._queue import FIFOQueue
from ._ranks import StreamPart
from ._replicas import InputContext, distribute_datasets_from_function
from ._spec import (
    TensorSpec,
    bfloat16,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    string,
    uint8,
    uint16,
    uint32,
    uint64,
)
from ._spec import bool_ as bool
from ._stats import StageStats, Stats
from ._storage import FileSystem, register_file_system, set_storage_options
from ._storage.file_system import FileInfo
from ._threads import Coordinator, QueueRunner
from .errors import Error, OutOfRangeError, PipelineWarning

__all__ = [
    "AUTOTUNE",
    "INFINITE_CARDINALITY",
    "UNKNOWN_CARDINALITY",
    "Coordinator",
    "Dataset",
    "Device",
    "DeviceTensor",
    "Error",
    "FIFOQueue",
    "FileInfo",
    "FileSystem",
    "InputContext",
    "Iterator",
    "Op",
    "Options",
    "OutOfRangeError",
    "PipelineWarning",
    "QueueRunner",
    "StageStats",
    "Stats",
    "StreamPart",
    "TensorSpec",
    "TorchView",
    "__version__",
    "audio",
    "bfloat16",
    "bool",
    "data",
    "distribute_datasets_from_function",
    "errors",
    "float16",
    "float32",
    "float64",
    "image",
    "int8",
    "int16",
    "int32",
    "int64",
    "io",
    "ops",
    "register_file_system",
    "set_cache_dir",
    "set_storage_options",
    "string",
    "text",
    "train",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]


def __getattr__(name: str) -> _types.ModuleType:
    if name not in ("ray", "torch"):  # Optional extras, and slow to import.
        raise AttributeError(f"module 'headrace' has no attribute {name!r}")
    return _importlib.import_module(f"headrace.{name}")
