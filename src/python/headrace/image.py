"""Photos. An image is an array of [height, width, channels] or [height, width].

Consecutive operations on one field run as a single pass, which decodes only the pixels it needs.
A size is `(height, width)`, or one number for a square.

Decoding and the geometric operations take `.on("image", boxes=, masks=, labels=)`, and those fields
then follow the same random draw. Boxes are left, top, right and bottom, in pixels. One that is left
with no area is dropped, with its row of each of `labels`.
"""

import numbers
import os
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np

from . import _core
from ._arguments import Path, choice, flag, integer, optional_integer, patterns
from ._dataset import Dataset
from ._op import Op
from ._recipes import recorded
from ._spec import dtype_name
from .errors import InvalidArgumentError

__all__ = [
    "center_crop",
    "class_names",
    "color_jitter",
    "cutmix",
    "decode",
    "folder",
    "mixup",
    "normalize",
    "random_crop",
    "random_erasing",
    "random_flip",
    "random_resized_crop",
    "resize",
]

# In the order of the C++ enums.
_Layout = Literal["HWC", "CHW"]
_Method = Literal["nearest", "bilinear", "bicubic"]


@recorded
def folder(directory: Path, classes: Iterable[str] | None = None) -> Dataset:
    """`{"image": path, "label": int64}` for each image under each class folder, in sorted order.

    `classes` names the folders to read, in the order of their labels, and some may be absent. The
    default is `class_names(directory)`.
    """
    names = [] if classes is None else patterns(classes)
    return Dataset(_core.image_folder(os.fsencode(directory), names))


def class_names(directory: Path) -> list[str]:
    """The classes that `folder` gives labels to: the folders in `directory`, sorted.

    For a folder such as "val" that lacks some classes of the training folder beside it, they are
    that folder's, so that the labels agree.
    """
    return _core.class_names(os.fsencode(directory))


@recorded
def decode(
    channels: int = 3,
    *,
    apply_orientation: bool = False,
    min_size: int | None = None,
    palette_indices: bool = False,
    max_pixels: int = 2**28,
    index_bytes: int | None = None,
    dtype: Any = None,
) -> Op:
    """Turns the bytes of a JPEG, PNG or WebP file into an image: RGB, grey (1) or RGBA (4).

    `apply_orientation` turns it upright, as its EXIF data says. With `min_size`, a JPEG is decoded
    at a half, a quarter or an eighth of its size, if no side then falls below that. With
    `palette_indices` and one channel, a PNG gives the numbers that it stores, as a mask should.

    `dtype` is uint8 or uint16, and levels other than indices are scaled to its range. The default
    is uint8, but a grey PNG of 16 bits needs it said.

    `index_bytes` limits this operation's index of JPEG files, which makes crops quicker from a
    file's second visit on and changes no pixel. 0 turns it off. The default is 1/32 of memory.
    """
    options = _core.DecodeOptions(
        channels=integer("channels", channels, -(2**31), 2**31 - 1),
        apply_orientation=flag("apply_orientation", apply_orientation),
        min_size=optional_integer("min_size", min_size),
        palette_indices=flag("palette_indices", palette_indices),
        max_pixels=integer("max_pixels", max_pixels),
        index_bytes=optional_integer("index_bytes", index_bytes, 0),
        dtype=None if dtype is None else dtype_name(dtype),
    )
    return Op(_core.decode(options))


@recorded
def resize(size: int | Sequence[int], *, method: _Method = "bilinear") -> Op:
    """Scales an image to that size or, for one number, its shorter side to that length.

    "nearest" takes any image. The others antialias, and take uint8 images of up to 4 channels.
    """
    options = _core.ResizeOptions(method=choice("method", method, _Method))
    if isinstance(size, Iterable):
        return Op(_core.resize(_sides(size), options))
    return Op(_core.resize_shorter_side(integer("size", size), options))


@recorded
def center_crop(size: int | Sequence[int]) -> Op:
    """The middle of the image. A smaller image is an error."""
    return Op(_core.center_crop(_sides(size)))


@recorded
def random_crop(size: int | Sequence[int], padding: int = 0) -> Op:
    """A part of that size, anywhere in the image with `padding` pixels of zeros all round."""
    options = _core.RandomCropOptions(padding=integer("padding", padding))
    return Op(_core.random_crop(_sides(size), options))


@recorded
def random_resized_crop(
    size: int | Sequence[int],
    scale: tuple[float, float] = (0.08, 1.0),
    ratio: tuple[float, float] = (3 / 4, 4 / 3),
    *,
    method: _Method = "bilinear",
) -> Op:
    """A random part, resized. `scale` bounds its share of the area, and `ratio` its aspect."""
    options = _core.RandomResizedCropOptions(
        scale=_pair("scale", scale),
        ratio=_pair("ratio", ratio),
        method=choice("method", method, _Method),
    )
    return Op(_core.random_resized_crop(_sides(size), options))


@recorded
def random_flip() -> Op:
    """Mirrors half of the images left to right."""
    return Op(_core.random_flip())


@recorded
def color_jitter(
    brightness: float = 0, contrast: float = 0, saturation: float = 0, hue: float = 0
) -> Op:
    """Varies those of a uint8 image, in a random order.

    The first three are multiplied by a factor that is up to that far from 1. The hue is turned
    either way by up to that share of the circle, at most 0.5.
    """
    options = _core.ColorJitterOptions(
        brightness=_number("brightness", brightness),
        contrast=_number("contrast", contrast),
        saturation=_number("saturation", saturation),
        hue=_number("hue", hue),
    )
    return Op(_core.color_jitter(options))


@recorded
def random_erasing(
    probability: float = 0.5,
    scale: tuple[float, float] = (0.02, 0.33),
    ratio: tuple[float, float] = (0.3, 3.3),
    value: float = 0,
    layout: _Layout = "HWC",
) -> Op:
    """Fills a random rectangle of some images with `value`. `layout` is that of the input."""
    options = _core.RandomErasingOptions(
        probability=_number("probability", probability),
        scale=_pair("scale", scale),
        ratio=_pair("ratio", ratio),
        value=_number("value", value),
        layout=choice("layout", layout, _Layout),
    )
    return Op(_core.random_erasing(options))


@recorded
def mixup(alpha: float = 0.2) -> Op:
    """Blends each image of a batch with the one before it: `mixup().on("image", labels="label")`.

    The labels are floats, such as `one_hot` gives. The shares are drawn from Beta(alpha, alpha).
    """
    return Op(_core.mixup(_core.MixupOptions(alpha=_number("alpha", alpha))))


@recorded
def cutmix(alpha: float = 1, layout: _Layout = "HWC") -> Op:
    """As `mixup`, but it pastes a rectangle from the other image. `layout` is that of the input."""
    options = _core.CutmixOptions(
        alpha=_number("alpha", alpha), layout=choice("layout", layout, _Layout)
    )
    return Op(_core.cutmix(options))


@recorded
def normalize(
    mean: float | Sequence[float],
    std: float | Sequence[float],
    layout: _Layout = "HWC",
    dtype: Any = "float32",
) -> Op:
    """`(pixel - mean) / std`, with one value or one for each channel, from 0 to 255 for uint8.

    It takes an image or a batch, and gives `layout`. Straight after `to_device`, the GPU runs it.
    """
    means, deviations = (np.asarray(values, float).ravel().tolist() for values in (mean, std))
    options = _core.NormalizeOptions(
        layout=choice("layout", layout, _Layout), dtype=dtype_name(dtype)
    )
    return Op(_core.normalize(means, deviations, options))


def _number(name: str, value: float) -> float:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be one number, but got {value!r}")
    return float(value)


def _pair(name: str, values: Any) -> tuple[Any, Any]:
    if np.shape(values) != (2,):
        raise InvalidArgumentError(f"{name} must be two numbers, but got {values!r}")
    return values[0], values[1]


def _sides(size: int | Sequence[int]) -> tuple[int, int]:
    height, width = _pair("size", size) if isinstance(size, Iterable) else (size, size)
    return integer("size", height), integer("size", width)
