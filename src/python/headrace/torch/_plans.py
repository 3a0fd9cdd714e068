"""Splits a torchvision transform into the steps that run natively, and the rest."""

from __future__ import annotations

import functools
import sys
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from .. import image, ops
from .._dataset import Dataset
from .._op import Op
from ..errors import Error
from . import _transforms
from ._transforms import Form

_MODULES = "torchvision.transforms", "torchvision.transforms.v2"


def known_name(transform: Any) -> str | None:
    """The name of its class, if that is exactly one of torchvision's, and nothing is hooked in."""
    kind = type(transform)
    if not any(getattr(sys.modules.get(name), kind.__name__, None) is kind for name in _MODULES):
        return None
    attributes = vars(transform)
    if attributes.get("_forward_hooks") or attributes.get("_forward_pre_hooks"):
        return None
    return (
        None if any(callable(getattr(kind, name, None)) for name in attributes) else kind.__name__
    )


def steps_of(transform: Any) -> list[Any]:
    if known_name(transform) == "Compose":
        return [step for part in transform.transforms for step in steps_of(part)]
    return [] if transform is None else [transform]


@dataclass(frozen=True, eq=False)
class Plan:
    ops: list[Op] = field(default_factory=list)
    form: Form = field(default_factory=Form)
    native: list[Any] = field(default_factory=list)  # The transforms that `ops` stand for.
    rest: list[Any] = field(default_factory=list)

    def to_torchvision(self, pixels: Any) -> Any:
        """An image of the engine's, as the first of `rest` expects it."""
        if self.form.kind == "PIL":
            from PIL import Image

            return Image.fromarray(pixels[..., 0] if self.form.channels == 1 else pixels)
        tensor = torch.from_numpy(pixels)
        if not self.form.is_float:
            tensor = tensor.permute(2, 0, 1).contiguous()
        if self.form.kind == "Image":
            from torchvision import tv_tensors

            return tv_tensors.Image(tensor)
        return tensor


Translation = tuple[list[Op], Form]


def plan_for(transform: Any) -> Plan:
    steps = steps_of(transform)
    found: list[Op] = []
    form, count = Form(), 0
    while count < len(steps) and (translation := _translate(steps[count], form)):
        if not _fit_together(found + translation[0]):
            break
        found, form, count = found + translation[0], translation[1], count + 1
    if form.is_float and not form.is_normalised:
        found.append(_scaled_to_one())
    return Plan(found, form, steps[:count], steps[count:])


def _fit_together(operations: list[Op]) -> bool:
    """False if the engine would refuse every photo, as for a crop that is larger than a resize."""
    try:
        functools.reduce(Dataset.map, [image.decode(), *operations], Dataset.from_tensors(b""))
    except Error:
        return False
    return True


def _scaled_to_one() -> Op:
    return image.normalize(0, 255, "CHW")


def _translate(step: Any, form: Form) -> Translation | None:
    name = known_name(step)
    try:
        if name in ("RandomApply", "RandomChoice"):
            return _branching(name, step, form)
        if name in _transforms.RULES and not form.is_float:
            op = _transforms.RULES[name](step, form)
            channels = step.num_output_channels if name == "Grayscale" else form.channels
            return None if op is None else ([op], replace(form, channels=channels))
        return _on_tensors(name, step, form) or _conversion(name, step, form)
    except (Error, TypeError, ValueError):  # The native operation does not take these settings.
        return None


def _conversion(name: str | None, step: Any, form: Form) -> Translation | None:
    is_pil = form.kind == "PIL"
    is_scaling = name == "ConvertImageDtype" or (name == "ToDtype" and step.scale)
    if name == "ToTensor" and is_pil and torch.get_default_dtype() is torch.float32:
        return [], replace(form, kind="Tensor", is_float=True)
    if name == "PILToTensor" and is_pil:
        return [], replace(form, kind="Tensor")
    if name == "ToImage":
        return [], replace(form, kind="Image")
    if name == "ToPureTensor" and not is_pil:
        return [], replace(form, kind="Tensor")
    if is_scaling and not is_pil and step.dtype is torch.float32:
        return [], replace(form, is_float=True)
    is_idle = name == "ToDtype" and step.dtype is torch.uint8 and not form.is_float
    if is_idle or name == "Identity" or (name == "RGB" and form.channels == 3):
        return [], form
    return None


def _on_tensors(name: str | None, step: Any, form: Form) -> Translation | None:
    normalised = replace(form, is_normalised=True)
    if name == "Normalize" and form.is_float and not form.is_normalised:
        mean, std = (255 * torch.as_tensor(each).double().numpy() for each in (step.mean, step.std))
        if any(each.ndim > 1 or each.size not in (1, form.channels) for each in (mean, std)):
            return None
        return [image.normalize(mean, std, "CHW")], normalised
    if name == "RandomErasing" and form.kind != "PIL":
        erase = _transforms.random_erasing(step, "CHW" if form.is_float else "HWC")
        if erase is None:
            return None
        if not form.is_float or form.is_normalised:
            return [erase], form
        return [_scaled_to_one(), erase], normalised
    return None


def _branching(name: str, step: Any, form: Form) -> Translation | None:
    parts = [_keeping(steps_of(part), form) for part in step.transforms]
    branches = [part for part in parts if part]
    if not branches or len(branches) < len(parts):
        return None
    if name == "RandomChoice":
        return [ops.one_of(map(ops.chain, branches), step.p)], form
    return [ops.maybe(ops.chain([op for branch in branches for op in branch]), step.p)], form


def _keeping(steps: list[Any], form: Form) -> list[Op] | None:
    """The operations for steps that may or may not run, and so must leave the form as it is."""
    found: list[Op] = []
    for step in steps:
        translation = _translate(step, form)
        if translation is None or translation[1] != form:
            return None
        found += translation[0]
    return found
