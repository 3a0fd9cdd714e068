"""The data and the settings that every loader is given."""

import gzip
import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

PHOTO_WORKLOADS = "photos", "dense_photos", "recipe", "png"
BATCH_SIZES = {
    **{"slices": 32, "multimodal": 32, "map": 256, "generator": 1},
    **dict.fromkeys(PHOTO_WORKLOADS, 64),
    **dict.fromkeys(["image_folder", "large_samples", "python_bound"], 64),
    **{"tfrecord": 1024, "csv": 1024, "webdataset": 64, "wordpiece": 1024},
    "parquet": 8192,
    "speech": 64,
}
CORES = len(os.sched_getaffinity(0))
SHUFFLE_BUFFER = 10_000
CROP = 224
MEAN = (123.675, 116.28, 103.53)
STD = (58.395, 57.12, 57.375)
READY_SHAPES = (128, 1024), (128, 1)

Columns = dict[str, np.ndarray]


def pure_python(number: int) -> int:
    """A millisecond or two of bytecode, which threads cannot share if there is a GIL."""
    total = int(number)
    for i in range(10_000):
        total = (total * 31 + i) % 1_000_003
    return total


def fashion_mnist() -> tuple[np.ndarray, np.ndarray]:
    folder = Path(os.environ.get("HEADRACE_FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
    # The GPU bundle has only the test split.
    images = max(folder.glob("*-images-idx3-ubyte.gz"))
    labels = max(folder.glob("*-labels-idx1-ubyte.gz"))
    pixels = np.frombuffer(gzip.decompress(images.read_bytes())[16:], np.uint8)
    classes = np.frombuffer(gzip.decompress(labels.read_bytes())[8:], np.uint8)
    return pixels.reshape(-1, 28, 28).copy(), classes.astype(np.int64)


def five_fields() -> tuple[Columns, Columns]:
    rng = np.random.default_rng(0)
    inputs = {"text": 768, "transaction": 12, "structured": 8}
    outputs = {"regression": 3, "prob": 2}
    first, second = (
        {name: rng.random((10_000, width), np.float32) for name, width in part.items()}
        for part in (inputs, outputs)
    )
    return first, second


def arrays(workload: str) -> tuple[np.ndarray, np.ndarray] | tuple[Columns, Columns]:
    return five_fields() if workload == "multimodal" else fashion_mnist()


def ready_batches() -> Iterator[tuple[np.ndarray, np.ndarray]]:
    features = np.random.default_rng(0).standard_normal(READY_SHAPES[0], np.float32)
    labels = np.ones(READY_SHAPES[1], np.int32)
    while True:
        yield features, labels


def photos() -> list[str]:
    files = Path(os.environ["HEADRACE_PHOTOS"]).rglob("*")
    return sorted(str(path) for path in files if path.suffix.lower() in {".jpg", ".jpeg"})


def peak_mib() -> float:
    """Of this process. getrusage would count its parent's peak too."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
