"""Takes and restores the state of a sampler, which seldom has methods for that."""

from __future__ import annotations

import copy
import random
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from .. import _randomness, _states
from .._generators import has_hooks
from ._style import Plain, Settings, cannot_resume

_data = torch.utils.data

# These draw from a global generator only before their first index, if at all.
_TAME = {
    *(_data.BatchSampler, _data.SequentialSampler, _data.RandomSampler),
    *(_data.WeightedRandomSampler, _data.SubsetRandomSampler, _data.DistributedSampler),
    *(list, tuple, range),
}


def chain(sampler: Any) -> list[Any]:
    """`sampler`, and those that it wraps."""
    found = [sampler]
    for outer in found:
        attributes = _attributes(outer)
        # The last of these is where Lightning puts a sampler that it divides among the ranks.
        wrapped = attributes.get("batch_sampler"), attributes.get("sampler")
        for inner in *wrapped, _attributes(attributes.get("dataset")).get("_sampler"):
            if inner is not None and not any(inner is each for each in found):
                found.append(inner)
    return found


def _attributes(value: Any) -> dict[str, Any]:
    return getattr(value, "__dict__", {})


def may_draw_late(sampler: Any) -> bool:
    return not _TAME.issuperset(map(type, chain(sampler)))


def is_random_and_undivided(sampler: Any) -> bool:
    """Whether only its seed makes one rank's indices differ from another's."""
    kinds = set(map(type, chain(sampler))) - {_data.BatchSampler}
    return kinds <= {_data.RandomSampler, _data.WeightedRandomSampler}


def with_epochs(sampler: Any) -> list[Any]:
    """The samplers of the chain that keep the number that `set_epoch` gives them."""
    return [
        each
        for each in chain(sampler)
        if hasattr(each, "set_epoch") and isinstance(_attributes(each).get("epoch"), int)
    ]


# For each sampler of a chain, by attribute. A checksum stands for a list of indices.
Numbers = list[dict[str, int | float]]


def numbers_of(sampler: Any) -> Numbers:
    return [
        {name: value for name, value in _attributes(each).items() if type(value) in (int, float)}
        | {name: zlib.crc32(_states.dump(listed)) for name, listed in _index_lists(each).items()}
        for each in chain(sampler)
    ]


def _index_lists(sampler: Any) -> dict[str, list[Any]]:
    """The attributes that a sampler may shuffle in place: lists of indices, or of such lists."""
    if type(sampler) in _TAME or has_hooks(sampler):
        return {}
    return {
        name: _listed(value)
        for name, value in _attributes(sampler).items()
        if _is_of_indices(value)
    }


def _is_of_indices(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0 and value.dtype.kind in "iu"
    if isinstance(value, torch.Tensor):
        return value.ndim > 0 and value.dtype in (torch.int32, torch.int64)
    return type(value) is list and all(
        isinstance(item, int | np.integer) or _is_of_indices(item) for item in value
    )


def _listed(indices: Any) -> Any:
    if isinstance(indices, list):
        return [item if type(item) is int else _listed(item) for item in indices]
    return indices.tolist()


def _reorder(sampler: Any, name: str, saved: list[Any]) -> None:
    """Other indices than the sampler has now may be another rank's, and are left alone."""
    value = _attributes(sampler).get(name)
    if not _is_of_indices(value) or sorted(_flat(_listed(value))) != sorted(_flat(saved)):
        return
    if isinstance(value, torch.Tensor):
        setattr(sampler, name, torch.tensor(saved, dtype=value.dtype))
    else:
        setattr(
            sampler,
            name,
            np.array(saved, value.dtype) if isinstance(value, np.ndarray) else copy.deepcopy(saved),
        )


def _flat(indices: list[Any]) -> Iterator[int]:
    for item in indices:
        yield from _flat(item) if isinstance(item, list) else [item]


def snapshot(settings: Settings, first: Numbers) -> Plain:
    """Numbers that have changed since `first` are state, such as a count of passes or a
    list that is shuffled in place.

    The others may be settings, such as a rank, and are left out.
    """
    own = chain(settings.sampler)
    samplers = list(map(_state_of, own))
    for each, state, then, now in zip(
        own, samplers, first, numbers_of(settings.sampler), strict=False
    ):
        values = now | _index_lists(each)
        state["attributes"] |= {name: values[name] for name in now if now[name] != then.get(name)}
    generator = settings.generator and _randomness.torch_state(settings.generator)
    return {"samplers": samplers, "generator": generator}


def restore(settings: Settings, state: Plain, *, with_epochs: bool) -> None:
    samplers = chain(settings.sampler)
    if len(samplers) != len(state["samplers"]):
        raise cannot_resume("the sampler is of another kind than the saved one")
    for sampler, saved in zip(samplers, state["samplers"], strict=True):
        keeps_epoch = not with_epochs and hasattr(sampler, "set_epoch")
        epoch = _attributes(sampler).get("epoch")
        _restore_one(sampler, saved)
        if keeps_epoch and epoch is not None:
            sampler.epoch = epoch
    if settings.generator is not None and state["generator"] is not None:
        _randomness.set_torch_state(settings.generator, state["generator"])


def _state_of(sampler: Any) -> Plain:
    """Its own state if it has hooks, its epoch, and the generators among its attributes."""
    state: Plain = {"hooks": None, "attributes": {}}
    if has_hooks(sampler):
        state["hooks"] = _states.dump(sampler.state_dict())
    for name, value in _attributes(sampler).items():
        if isinstance(value, torch.Generator):
            state["attributes"][name] = _randomness.torch_state(value)
        elif isinstance(value, np.random.Generator):
            state["attributes"][name] = _randomness.plain(value.bit_generator.state)
        elif isinstance(value, np.random.RandomState):
            state["attributes"][name] = _randomness.plain(value.get_state(legacy=False))
        elif type(value) is random.Random:
            state["attributes"][name] = value.getstate()
        elif name == "epoch" and isinstance(value, int):
            state["attributes"][name] = int(value)
    return state


def _restore_one(sampler: Any, state: Plain) -> None:
    for name, saved in state["attributes"].items():
        value = _attributes(sampler).get(name)
        if isinstance(value, torch.Generator):
            _randomness.set_torch_state(value, saved)
        elif isinstance(value, np.random.Generator):
            value.bit_generator.state = saved
        elif isinstance(value, np.random.RandomState):
            value.set_state(saved)
        elif isinstance(value, random.Random):
            value.setstate(saved)
        elif name == "epoch" and hasattr(sampler, "set_epoch"):
            sampler.set_epoch(saved)
        elif isinstance(saved, int | float):
            setattr(sampler, name, saved)
        elif isinstance(saved, list):
            _reorder(sampler, name, saved)
    if state["hooks"] is not None:
        sampler.load_state_dict(_states.load(state["hooks"]))
