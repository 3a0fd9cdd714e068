"""Photos. An image is an array of [height, width, channels] or [height, width].

Consecutive operations on one field run as a single pass, which decodes only the pixels it needs.
A size is `(height, width)`, or one number for a square.

An operation on one image also takes a clip, [frames, height, width, channels], with one draw.

Decoding and the geometric operations take `.on("image", boxes=, masks=, labels=, keypoints=)`, and
those fields then follow the same random draw. Boxes are left, top, right and bottom, in pixels. One
that is left with no area is dropped, with its row of each of `labels`.
"""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np

from . import _core
from ._arguments import Path, choice, flag, integer, number, optional_integer, patterns
from ._dataset import Dataset
from ._op import Op
from ._recipes import recorded
from ._show import show
from ._spec import dtype_name
from ._storage import StorageOptions, located
from .errors import InvalidArgumentError

__all__ = [
    "autocontrast",
    "center_crop",
    "class_names",
    "color_jitter",
    "cutmix",
    "decode",
    "equalize",
    "folder",
    "gaussian_blur",
    "grayscale",
    "mixup",
    "normalize",
    "posterize",
    "rand_augment",
    "random_affine",
    "random_crop",
    "random_erasing",
    "random_flip",
    "random_resized_crop",
    "resize",
    "sharpness",
    "show",
    "solarize",
    "trivial_augment",
]

# In the order of the C++ enums.
_Layout = Literal["HWC", "CHW"]
_Method = Literal["nearest", "bilinear", "bicubic"]

_Numbers = float | Sequence[float]


@recorded
def folder(
    directory: Path, classes: Iterable[str] | None = None, *, storage_options: StorageOptions = None
) -> Dataset:
    """`{"image": path, "label": int64}` for each image under each class folder, in sorted order.

    `classes` names the folders to read, in the order of their labels, and some may be absent. The
    default is `class_names(directory)`.
    """
    names = [] if classes is None else patterns(classes)
    place = located(directory, storage_options)
    return Dataset(_core.image_folder(place[0], names), place)


def class_names(directory: Path, *, storage_options: StorageOptions = None) -> list[str]:
    """The classes that `folder` gives labels to: the folders in `directory`, sorted.

    For a folder such as "val" that lacks some classes of the training folder beside it, they are
    that folder's, so that the labels agree.
    """
    return _core.class_names(located(directory, storage_options)[0])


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
    """Turns the bytes of a file into an image: RGB, grey (1) or RGBA (4).

    The file is a JPEG, PNG, WebP, GIF, TIFF, BMP, PPM, PGM or PBM.
    `apply_orientation` turns it upright, as its EXIF data says. With `min_size`, a JPEG is decoded
    at a half, a quarter or an eighth of its size, if no side then falls below that. With
    `palette_indices` and one channel, a file gives the numbers that it stores, as a mask should.

    `dtype` is uint8 or uint16, and levels other than indices are scaled to its range. The default
    is uint8, but a grey image of 16 bits needs it said.

    `index_bytes` limits this operation's index of JPEG files, which makes them quicker from their
    second visit on and changes no pixel. 0 turns it off. The default is 1/32 of memory.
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
def resize(
    size: int | Sequence[int], *, max_size: int | None = None, method: _Method = "bilinear"
) -> Op:
    """Scales an image to that size or, for one number, its shorter side to that length.

    If the longer side would then be over `max_size`, it is scaled to that instead. "nearest" takes
    any image. The others antialias, and take uint8 or uint16 images of up to 4 channels.
    """
    options = _core.ResizeOptions(
        method=choice("method", method, _Method), max_size=optional_integer("max_size", max_size)
    )
    if isinstance(size, Iterable):
        return Op(_core.resize(_sides(size), options))
    return Op(_core.resize_shorter_side(integer("size", size), options))


@recorded
def center_crop(size: int | Sequence[int]) -> Op:
    """The middle of the image. A smaller image is an error."""
    return Op(_core.center_crop(_sides(size)))


@recorded
def random_crop(
    size: int | Sequence[int],
    padding: int = 0,
    pad_if_needed: bool = False,
    fill: _Numbers | None = None,
    mask_fill: float = 0,
) -> Op:
    """A part of that size, anywhere in the image with `padding` pixels all round.

    With `pad_if_needed`, an image that is still too small gets what it lacks on both sides. The
    padding is `fill`, one level or one for each channel, and that of masks is `mask_fill`.
    """
    options = _core.RandomCropOptions(
        padding=integer("padding", padding),
        pad_if_needed=flag("pad_if_needed", pad_if_needed),
        fill=_levels(fill),
        mask_fill=number("mask_fill", mask_fill),
    )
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
def random_flip(
    probability: float = 0.5, *, vertical: bool = False, keypoint_order: Iterable[int] = ()
) -> Op:
    """Mirrors some of the images left to right, or top to bottom if `vertical`.

    A mirrored left eye is a right eye. After a flip, keypoint i is the one that was number
    `keypoint_order[i]`. By default they keep their order.
    """
    if isinstance(probability, bool):
        raise TypeError("the first argument is a probability; write vertical=True")
    options = _core.RandomFlipOptions(
        vertical=flag("vertical", vertical),
        probability=number("probability", probability),
        keypoint_order=[integer("a keypoint's number", each) for each in keypoint_order],
    )
    return Op(_core.random_flip(options))


@recorded
def random_affine(
    degrees: _Numbers,
    translate: tuple[float, float] | None = None,
    scale: tuple[float, float] | None = None,
    shear: _Numbers | None = None,
    *,
    method: _Method = "nearest",
    fill: _Numbers | None = None,
    mask_fill: float = 0,
) -> Op:
    """Shears, turns and scales a uint8 image about its middle, and then moves it.

    `degrees` and `shear` are two bounds, or one number for either way. Two more bounds in `shear`
    are for the y axis. `translate` bounds the move, in shares of the width and the height.
    """
    shears: Any = 0 if shear is None else shear
    has_both = np.shape(shears) == (4,)
    options = _core.RandomAffineOptions(
        degrees=_either_way("degrees", degrees),
        translate=(0, 0) if translate is None else _pair("translate", translate),
        scale=(1, 1) if scale is None else _pair("scale", scale),
        shear_x=_either_way("shear", shears[:2] if has_both else shears),
        shear_y=_either_way("shear", shears[2:] if has_both else 0),
        method=choice("method", method, _Method),
        fill=_levels(fill),
        mask_fill=number("mask_fill", mask_fill),
    )
    return Op(_core.random_affine(options))


@recorded
def gaussian_blur(kernel_size: int | Sequence[int], sigma: _Numbers = (0.1, 2.0)) -> Op:
    """Blurs a uint8 image. `sigma` is one number, or the bounds of a random one.

    As in torchvision, `kernel_size` is one odd number, or a width and then a height.
    """
    width, height = _sides(kernel_size)
    bounds = _pair("sigma", sigma if isinstance(sigma, Iterable) else (sigma, sigma))
    return Op(_core.gaussian_blur((height, width), _core.GaussianBlurOptions(sigma=bounds)))


@recorded
def grayscale(num_output_channels: int = 1, *, as_pillow: bool = False) -> Op:
    """The grey of a uint8 image, as 1 channel or as 3 that are equal.

    It is rounded down, as torchvision does for a tensor, or `as_pillow` to the nearest level.
    """
    options = _core.GrayscaleOptions(as_pillow=flag("as_pillow", as_pillow))
    return Op(_core.grayscale(integer("num_output_channels", num_output_channels, 1, 3), options))


@recorded
def solarize(threshold: float = 128) -> Op:
    """Inverts each level of a uint8 image from `threshold` up."""
    return Op(_core.solarize(number("threshold", threshold)))


@recorded
def posterize(bits: int) -> Op:
    """Keeps that many of the highest bits of each level of a uint8 image."""
    return Op(_core.posterize(integer("bits", bits, 0, 8)))


@recorded
def equalize() -> Op:
    """Spreads the levels of each channel of a uint8 image, so that they are equally common."""
    return Op(_core.equalize())


@recorded
def autocontrast() -> Op:
    """Stretches the levels of each channel of a uint8 image, so that they run from 0 to 255."""
    return Op(_core.autocontrast())


@recorded
def sharpness(factor: float) -> Op:
    """A `factor` of 0 blurs a uint8 image a little, 1 changes nothing, and 2 sharpens it."""
    return Op(_core.sharpness(number("factor", factor)))


@recorded
def trivial_augment(
    num_magnitude_bins: int = 31,
    *,
    method: _Method = "bilinear",
    fill: _Numbers | None = None,
    mask_fill: float = 0,
) -> Op:
    """One of fourteen edits of a uint8 image, at a random strength: TrivialAugmentWide."""
    return Op(_core.trivial_augment(_augment_options(num_magnitude_bins, method, fill, mask_fill)))


@recorded
def rand_augment(
    num_ops: int = 2,
    magnitude: int = 9,
    num_magnitude_bins: int = 31,
    *,
    method: _Method = "bilinear",
    fill: _Numbers | None = None,
    mask_fill: float = 0,
) -> Op:
    """`num_ops` of fourteen edits of a uint8 image, each at that magnitude: RandAugment."""
    amounts = integer("num_ops", num_ops), integer("magnitude", magnitude)
    options = _augment_options(num_magnitude_bins, method, fill, mask_fill)
    return Op(_core.rand_augment(*amounts, options))


@recorded
def color_jitter(
    brightness: float = 0, contrast: float = 0, saturation: float = 0, hue: float = 0
) -> Op:
    """Varies those of a uint8 image, in a random order.

    The first three are multiplied by a factor that is up to that far from 1. The hue is turned
    either way by up to that share of the circle, at most 0.5.
    """
    options = _core.ColorJitterOptions(
        brightness=number("brightness", brightness),
        contrast=number("contrast", contrast),
        saturation=number("saturation", saturation),
        hue=number("hue", hue),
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
        probability=number("probability", probability),
        scale=_pair("scale", scale),
        ratio=_pair("ratio", ratio),
        value=number("value", value),
        layout=choice("layout", layout, _Layout),
    )
    return Op(_core.random_erasing(options))


@recorded
def mixup(alpha: float = 0.2) -> Op:
    """Blends each image of a batch with the one before it: `mixup().on("image", labels="label")`.

    The labels are floats, such as `one_hot` gives. The shares are drawn from Beta(alpha, alpha).
    """
    return Op(_core.mixup(_core.MixupOptions(alpha=number("alpha", alpha))))


@recorded
def cutmix(alpha: float = 1, layout: _Layout = "HWC") -> Op:
    """As `mixup`, but it pastes a rectangle from the other image. `layout` is that of the input."""
    options = _core.CutmixOptions(
        alpha=number("alpha", alpha), layout=choice("layout", layout, _Layout)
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


def _augment_options(
    bins: int, method: _Method, fill: _Numbers | None, mask_fill: float
) -> _core.AutoAugmentOptions:
    return _core.AutoAugmentOptions(
        num_magnitude_bins=integer("num_magnitude_bins", bins),
        method=choice("method", method, _Method),
        fill=_levels(fill),
        mask_fill=number("mask_fill", mask_fill),
    )


def _levels(fill: _Numbers | None) -> list[float]:
    return [] if fill is None else [number("fill", level) for level in np.ravel(fill).tolist()]


def _either_way(name: str, bounds: _Numbers) -> tuple[float, float]:
    if isinstance(bounds, Iterable):
        return _pair(name, bounds)
    return 0 - number(name, bounds), number(name, bounds)


def _pair(name: str, values: Any) -> tuple[Any, Any]:
    if np.shape(values) != (2,):
        raise InvalidArgumentError(f"{name} must be two numbers, but got {values!r}")
    return values[0], values[1]


def _sides(size: int | Sequence[int]) -> tuple[int, int]:
    height, width = _pair("size", size) if isinstance(size, Iterable) else (size, size)
    return integer("size", height), integer("size", width)
