"""Takes and restores the state of a sampler, which seldom has methods for that."""

from __future__ import annotations

import random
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


Numbers = list[dict[str, int | float]]  # For each sampler of a chain, by attribute.


def numbers_of(sampler: Any) -> Numbers:
    return [
        {name: value for name, value in _attributes(each).items() if type(value) in (int, float)}
        for each in chain(sampler)
    ]


def snapshot(settings: Settings, first: Numbers) -> Plain:
    """Numbers that have changed since `first` are state, such as a count of passes.

    The others may be settings, such as a rank, and are left out.
    """
    samplers = [_state_of(each) for each in chain(settings.sampler)]
    for state, then, now in zip(samplers, first, numbers_of(settings.sampler), strict=False):
        state["attributes"] |= {name: now[name] for name in now if now[name] != then.get(name)}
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
    if state["hooks"] is not None:
        sampler.load_state_dict(_states.load(state["hooks"]))
