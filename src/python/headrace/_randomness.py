"""The global generators of `random`, NumPy and PyTorch, which most existing code draws from."""

import hashlib
import random
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

States = dict[str, Any]  # By the generator's name. Each is plain data, and compares with ==.


def derived_seed(*parts: object) -> int:
    """128 bits that depend on all of `parts`, which are plain data."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=16).digest(), "little")


def seed_globals(seed: int, names: Iterable[str] = ("random", "numpy", "torch")) -> None:
    """Each gets a seed of its own. They all use one algorithm, and would otherwise draw alike."""
    for name in names:
        own = derived_seed(seed, name)
        if name == "random":
            random.seed(own)
        elif name == "numpy":
            np.random.seed(np.frombuffer(own.to_bytes(16, "little"), np.uint32))
        elif torch := sys.modules.get("torch"):
            torch.default_generator.manual_seed(own % 2**63)


def global_states() -> States:
    states = {"random": random.getstate(), "numpy": plain(np.random.get_state(legacy=False))}
    if torch := sys.modules.get("torch"):
        states["torch"] = torch_state(torch.default_generator)
    return states


def set_global_states(states: States) -> None:
    for name, state in states.items():
        if name == "random":
            random.setstate(state)
        elif name == "numpy":
            np.random.set_state(state)
        else:
            set_torch_state(sys.modules["torch"].default_generator, state)


def plain(state: Any) -> Any:
    """The state of a NumPy generator, with lists in place of its arrays."""
    if isinstance(state, dict):
        return {name: plain(part) for name, part in state.items()}
    return state.tolist() if isinstance(state, np.ndarray) else state


def torch_state(generator: Any) -> bytes:
    return bytes(generator.get_state().numpy())


def set_torch_state(generator: Any, state: bytes) -> None:
    generator.set_state(sys.modules["torch"].from_numpy(np.frombuffer(state, np.uint8).copy()))


class Borrowed:
    """Within a `with` block, the global generators are at `states`, and `states` follows them.

    Afterwards they are as they were. Those that `states` does not name are left alone.
    """

    def __init__(self, states: States) -> None:
        self.states = states
        self._outer: States = {}

    def __enter__(self) -> None:
        self._outer = self._current()
        set_global_states(self.states)

    def __exit__(self, *exception: object) -> None:
        self.states = self._current()
        set_global_states(self._outer)

    def _current(self) -> States:
        everything = global_states() if self.states else {}
        return {name: everything[name] for name in self.states}


class Seeded:
    """Within a `with` block, the global generators start from `seed`. Then they are put back."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._outer: States = {}

    def __enter__(self) -> None:
        self._outer = global_states()
        seed_globals(self._seed)

    def __exit__(self, *exception: object) -> None:
        set_global_states(self._outer)
