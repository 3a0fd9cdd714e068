"""Photos. An image is an array of [height, width, channels] or [height, width].

Consecutive operations on one field run as a single pass, which decodes only the pixels it needs.
A size is `(height, width)`, or one number for a square.
"""

import os
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np

from . import _core
from ._arguments import Path, integer, patterns
from ._core import Op
from ._dataset import Dataset
from ._spec import dtype_name
from .errors import InvalidArgumentError

__all__ = [
    "center_crop",
    "class_names",
    "decode",
    "folder",
    "normalize",
    "random_flip",
    "random_resized_crop",
    "resize",
]


def folder(directory: Path, classes: Iterable[str] | None = None) -> Dataset:
    """`{"image": path, "label": int64}` for each image under each class folder, in sorted order.

    `classes` names the folders to read, in the order of their labels. The default is
    `class_names(directory)`.
    """
    names = [] if classes is None else patterns(classes)
    return Dataset._source(_core.image_folder(os.fsencode(directory), names))


def class_names(directory: Path) -> list[str]:
    """The names of the folders in `directory`, sorted, without hidden ones."""
    return _core.class_names(os.fsencode(directory))


def decode(channels: int = 3, *, max_pixels: int = 2**28) -> Op:
    """Turns the bytes of a JPEG file into a uint8 image: RGB, or grey if `channels` is 1."""
    return _core.decode(integer("channels", channels, 1, 4), integer("max_pixels", max_pixels))


def resize(size: int | Sequence[int]) -> Op:
    """Scales a uint8 image to that size or, for one number, its shorter side to that length."""
    if isinstance(size, Iterable):
        return _core.resize(_sides(size))
    return _core.resize_shorter_side(integer("size", size))


def center_crop(size: int | Sequence[int]) -> Op:
    """The middle of the image. A smaller image is an error."""
    return _core.center_crop(_sides(size))


def random_resized_crop(
    size: int | Sequence[int],
    scale: tuple[float, float] = (0.08, 1.0),
    ratio: tuple[float, float] = (3 / 4, 4 / 3),
) -> Op:
    """A random part, resized. `scale` bounds its share of the area, and `ratio` its aspect."""
    return _core.random_resized_crop(_sides(size), _pair("scale", scale), _pair("ratio", ratio))


def random_flip() -> Op:
    """Mirrors half of the images left to right."""
    return _core.random_flip()


def normalize(
    mean: float | Sequence[float],
    std: float | Sequence[float],
    layout: Literal["HWC", "CHW"] = "HWC",
    dtype: Any = "float32",
) -> Op:
    """`(pixel - mean) / std`, with one value or one for each channel, from 0 to 255 for uint8."""
    if str(layout).upper() not in ("HWC", "CHW"):
        raise InvalidArgumentError(
            f'normalize: the layout must be "HWC" or "CHW", but got {layout!r}'
        )
    means, deviations = (np.asarray(values, float).ravel().tolist() for values in (mean, std))
    return _core.normalize(means, deviations, layout.upper() == "CHW", dtype_name(dtype))


def _pair(name: str, values: Any) -> tuple[Any, Any]:
    if np.shape(values) != (2,):
        raise InvalidArgumentError(f"{name} must be two numbers, but got {values!r}")
    return values[0], values[1]


def _sides(size: int | Sequence[int]) -> tuple[int, int]:
    height, width = _pair("size", size) if isinstance(size, Iterable) else (size, size)
    return integer("size", height), integer("size", width)
