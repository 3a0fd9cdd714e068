"""The native operation for each of torchvision's transforms, in v1 and v2.

A rule returns None for any setting whose result it could not match.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .. import image, ops
from .._op import Op


@dataclass(frozen=True)
class Form:
    """What torchvision's image would be after the steps so far."""

    kind: str = "PIL"  # Or "Tensor", or "Image" for a tv_tensors.Image.
    channels: int = 3
    is_float: bool = False  # If so, the engine's is still uint8, until `is_normalised`.
    is_normalised: bool = False


Rule = Callable[[Any, Form], Op | None]

_SMOOTH = {"bilinear", "bicubic"}
_FOR_WARPS = {"nearest", "bilinear"}
_PILLOWS_NUMBERS = {0: "nearest", 2: "bilinear", 3: "bicubic"}


def _method(transform: Any) -> Any:
    mode = transform.interpolation
    return _PILLOWS_NUMBERS.get(mode) if isinstance(mode, int) else getattr(mode, "value", mode)


def _scales_smoothly(transform: Any) -> bool:
    return _method(transform) in _SMOOTH and transform.antialias is True


def _fill(transform: Any) -> Any:
    """v2 reads a table that it made when it was built."""
    table = getattr(transform, "_fill", {"others": transform.fill})
    if table.keys() != {"others"}:
        raise TypeError("a fill for each type")
    return table["others"]


def _ratio(transform: Any) -> tuple[float, float]:
    if not hasattr(transform, "_log_ratio"):
        return transform.ratio[0], transform.ratio[1]
    low, high = map(math.exp, transform._log_ratio.tolist())
    return low, high


def _resize(transform: Any, form: Form) -> Op | None:
    size = transform.size
    if size is None or not _scales_smoothly(transform):
        return None
    if form.kind != "PIL" and _method(transform) == "bicubic":  # A tensor's overshoots differ.
        return None
    if not isinstance(size, int) and len(size) == 1:
        size = size[0]
    if transform.max_size is not None and not (isinstance(size, int) and size < transform.max_size):
        return None
    return image.resize(size, max_size=transform.max_size, method=_method(transform))


def _random_crop(transform: Any, _form: Form) -> Op | None:
    padding = transform.padding or 0
    sides = {padding} if isinstance(padding, int) else set(padding)
    if len(sides) != 1 or transform.padding_mode != "constant":
        return None
    return image.random_crop(transform.size, sides.pop(), transform.pad_if_needed, _fill(transform))


def _random_resized_crop(transform: Any, _form: Form) -> Op | None:
    if not _scales_smoothly(transform):
        return None
    return image.random_resized_crop(
        transform.size, transform.scale, _ratio(transform), method=_method(transform)
    )


def _color_jitter(transform: Any, _form: Form) -> Op | None:
    """Ours takes how far each may go either way, so the ranges must be even."""
    amounts = []
    for name, middle in ("brightness", 1), ("contrast", 1), ("saturation", 1), ("hue", 0):
        low, high = getattr(transform, name) or (middle, middle)
        amount = high - middle
        if not math.isclose(low, max(1 - amount, 0) if middle else -amount, abs_tol=1e-9):
            return None
        amounts.append(amount)
    return image.color_jitter(*amounts)


def _varies(warp: Any) -> bool:
    shear = getattr(warp, "shear", None) or ()
    ranges = warp.degrees, getattr(warp, "scale", None) or (), shear[:2], shear[2:]
    return any(len(set(each)) > 1 for each in ranges) or any(getattr(warp, "translate", None) or ())


def _warp_options(transform: Any) -> dict[str, Any]:
    is_centred = getattr(transform, "center", None) is None
    if (
        _method(transform) not in _FOR_WARPS
        or not is_centred
        or getattr(transform, "expand", False)
    ):
        raise TypeError("another kind of warp")
    if hasattr(transform, "degrees") and not _varies(transform):
        raise TypeError("a fixed warp")  # The picture's edges would differ by more than a level.
    return {"method": _method(transform), "fill": _fill(transform)}


def _random_affine(transform: Any, _form: Form) -> Op:
    motion = transform.degrees, transform.translate, transform.scale, transform.shear
    return image.random_affine(*motion, **_warp_options(transform))


def _random_rotation(transform: Any, _form: Form) -> Op:
    low, high = transform.degrees  # It turns the other way than RandomAffine does.
    return image.random_affine((-high, -low), **_warp_options(transform))


def _trivial_augment(transform: Any, _form: Form) -> Op:
    return image.trivial_augment(transform.num_magnitude_bins, **_warp_options(transform))


def _rand_augment(transform: Any, _form: Form) -> Op:
    amounts = transform.num_ops, transform.magnitude, transform.num_magnitude_bins
    return image.rand_augment(*amounts, **_warp_options(transform))


def _grey(channels: int, form: Form) -> Op:
    return image.grayscale(channels, as_pillow=form.kind == "PIL")


def _sometimes(make: Callable[[Any, Form], Op]) -> Rule:
    """When such an edit is certain, it would magnify the level by which a resize may differ."""
    return lambda each, form: ops.maybe(make(each, form), each.p) if each.p < 1 else None


def random_erasing(transform: Any, layout: Any) -> Op | None:
    values = transform.value if isinstance(transform.value, list | tuple) else [transform.value]
    if len(values) != 1 or not isinstance(values[0], int | float):
        return None
    return image.random_erasing(transform.p, transform.scale, _ratio(transform), values[0], layout)


# For images of uint8, by the name of the transform's class.
RULES: dict[str, Rule] = {
    "Resize": _resize,
    "CenterCrop": lambda each, _: image.center_crop(each.size),
    "RandomCrop": _random_crop,
    "RandomResizedCrop": _random_resized_crop,
    "RandomHorizontalFlip": lambda each, _: image.random_flip(float(each.p)),
    "RandomVerticalFlip": lambda each, _: image.random_flip(float(each.p), vertical=True),
    "ColorJitter": _color_jitter,
    "RandomAffine": _random_affine,
    "RandomRotation": _random_rotation,
    "TrivialAugmentWide": _trivial_augment,
    "RandAugment": _rand_augment,
    "GaussianBlur": lambda each, _: image.gaussian_blur(each.kernel_size, each.sigma),
    "Grayscale": lambda each, form: _grey(each.num_output_channels, form),
    "RandomGrayscale": _sometimes(lambda _, form: _grey(form.channels, form)),
    "RandomSolarize": _sometimes(lambda each, _: image.solarize(each.threshold)),
    "RandomPosterize": _sometimes(lambda each, _: image.posterize(each.bits)),
    "RandomEqualize": _sometimes(lambda *_: image.equalize()),
    "RandomAutocontrast": _sometimes(lambda *_: image.autocontrast()),
    "RandomAdjustSharpness": _sometimes(lambda each, _: image.sharpness(each.sharpness_factor)),
}
