"""The sizes that hold for every element, which Keras and JAX need and a Python function hides."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from . import _generators
from ._recipes import upstream
from ._spec import TensorSpec, map_structure
from .errors import InvalidArgumentError

_SAMPLES = 8
_PADDING_STAGES = {"padded_batch", "bucket_by_sequence_length", "batch_by_tokens"}


def sized_spec(dataset: Any) -> Any:
    """`element_spec`, with each size that the first elements agree on, unless it is meant to vary.

    A batch's size is meant to vary, as is a padded length.
    """
    declared = dataset.element_spec
    if dataset._native.element_spec() is not None:
        return declared
    stages = upstream(dataset)
    # A queue could not give more before the loop has taken some.
    count = _SAMPLES if all(stage._recipe for stage in stages) else 1
    padded = {size for stage in stages for size in _padded_sizes(stage)}

    def sized(spec: TensorSpec, *samples: TensorSpec) -> TensorSpec:
        sizes = list(spec.shape)
        for axis in range(1, len(sizes)):
            seen = {sample.shape[axis] for sample in samples if len(sample.shape) == len(sizes)}
            if sizes[axis] is None and len(seen) == 1 and (axis, *seen) not in padded:
                sizes[axis] = seen.pop()
        return TensorSpec(sizes, spec.dtype)

    return map_structure(sized, declared, *_samples_of(dataset, count))


def _samples_of(dataset: Any, count: int) -> list[Any]:
    with _generators.inferring():
        return list(dataset._native.sampled_specs(count))


def _padded_sizes(stage: Any) -> Iterator[tuple[int, int]]:
    """The first batch's axes and sizes, and those one off, as a function may shift tokens."""
    if stage._recipe is None or stage._recipe.function.__name__ not in _PADDING_STAGES:
        return
    (first,) = _samples_of(stage, 1)
    rows = map(leaves, _samples_of(stage._inputs[0], _SAMPLES))
    padded_axes = {1} | {
        axis
        for field in zip(*rows, strict=True)
        for axis, sizes in enumerate(zip(*(row.shape for row in field), strict=True), start=1)
        if len(set(sizes)) > 1
    }
    for spec, sample in zip(leaves(stage.element_spec), leaves(first), strict=True):
        for axis, (declared, size) in enumerate(zip(spec.shape, sample.shape, strict=True)):
            if axis in padded_axes and declared is None:
                yield from ((axis, near) for near in (size - 1, size, size + 1))


def leaves(structure: Any) -> list[Any]:
    found: list[Any] = []
    map_structure(found.append, structure)
    return found


def checked(spec: Any, element: Any) -> Any:
    """`element`, unless it contradicts the result of `sized_spec`."""
    map_structure(_check, spec, element)
    return element


def _check(spec: TensorSpec, value: Any) -> None:
    shape = np.shape(value) if isinstance(value, str | bytes) else tuple(value.shape)
    if len(shape) != len(spec.shape) or any(
        size not in (None, found) for size, found in zip(spec.shape, shape, strict=True)
    ):
        raise InvalidArgumentError(
            f"an element has the shape {shape}, but the first ones all had {spec.shape}; give the "
            "last function an output_signature, with None for each size that varies"
        )
