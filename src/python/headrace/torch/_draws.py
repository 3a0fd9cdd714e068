"""Keeps the loader's draws from the global generators apart from the loop's."""

from __future__ import annotations

import torch

from .. import _randomness
from .._randomness import Borrowed, States


class Branch(Borrowed):
    """A copy of the global generators for code that draws while the loop runs, such as a sampler.

    Its draws then never interleave with the loop's, so they can be made early, or again.
    """

    def __init__(self, states: States) -> None:
        super().__init__(states)
        self._at_branching = states

    def merge(self, *, is_finished: bool) -> None:
        """Moves the global generators past what was drawn here, for the next pass's sake. Once."""
        before, self._at_branching = self._at_branching, {}
        now = _randomness.global_states() if before else {}
        for name, state in before.items():
            if self.states[name] == state:
                continue
            if is_finished and now[name] == state:
                _randomness.set_global_states({name: self.states[name]})
            else:  # The loop has drawn too, or has left at a point that this was ahead of.
                _randomness.seed_globals(_randomness.derived_seed(now[name]), [name])


class StandIns(Borrowed):
    """Copies of the global generators that a program has not restored along with the loader.

    The loader draws from these, so that later epochs have the orders that they would have had.
    """

    def __init__(self) -> None:
        super().__init__({})
        self._torch_seed = 0

    def everything(self) -> States:
        return {**_randomness.global_states(), **self.states}

    def take_up(self, saved: States, ranks: int) -> None:
        now = _randomness.global_states()
        # With several ranks, the state may be another's, whose generators are not this one's.
        self.states = {
            name: saved[name] for name in saved if saved[name] != now[name] and ranks == 1
        }
        self._torch_seed = torch.initial_seed()

    def drop_if_seeded_anew(self) -> None:
        if torch.initial_seed() != self._torch_seed:
            self.states = {}
