"""A loader over a dataset with indices. The sampler gives the order, and a maker the batches."""

from __future__ import annotations

import weakref
from typing import Any

from .. import _randomness
from .._generators import has_hooks
from .._randomness import Borrowed
from . import _samplers
from ._draws import StandIns
from ._map_pass import Ledger, MapPass
from ._order import Order
from ._paths import Paths
from ._placing import Placer
from ._style import Pass, Plain, Saved, Settings, Style, cannot_resume


class _Untouched(int):
    """Marks a sampler's epoch when a state is loaded, so that any later `set_epoch` shows."""


# The loaders that have resumed with a generator of the program's, which others may share.
_resumed: weakref.WeakSet[MapStyle] = weakref.WeakSet()


class MapStyle(Style):
    name = "a map-style dataset"

    def __init__(self) -> None:
        self._paths = Paths()
        self._seed: int | None = None  # As in torch, persistent workers draw only one.
        self._passes_on_seed = 0
        self._sampler_epoch: int | None = None  # That of the latest pass.
        self._order: Order | None = None
        self._stand_ins = StandIns()
        self._numbers: _samplers.Numbers | None = None  # Of the sampler, as it was first seen.
        self._resumed_with: tuple[Any, Any] | None = None  # The generator, and its saved state.

    def carried(self, settings: Settings) -> Plain:
        return {
            "sampler": self._snapshot(settings),
            "sampler_epoch": self._sampler_epoch,
            "globals": self._stand_ins.everything(),
            "seed": self._seed,
            "passes_on_seed": self._passes_on_seed,
        }

    def _snapshot(self, settings: Settings) -> Plain:
        self._numbers = self._numbers or _samplers.numbers_of(settings.sampler)
        return _samplers.snapshot(settings, self._numbers)

    def on_load(self, settings: Settings, saved: Saved) -> None:
        for other in _resumed:
            if other._resumed_with and other._resumed_with[0] is settings.generator:
                other._resumed_with = None  # The program is starting from a state again.
        self._numbers = self._numbers or _samplers.numbers_of(settings.sampler)
        for sampler in _samplers.with_epochs(settings.sampler)[:1]:
            sampler.epoch = _Untouched(sampler.epoch)

    def epoch_named_since_load(self, settings: Settings, saved: Saved) -> int | None:
        named, then = _sampler_epoch(settings), saved.carried["sampler_epoch"]
        if named is None or then is None or isinstance(named, _Untouched):
            return None
        # The program may number its epochs from 1.
        latest = saved.epoch if saved.position else saved.epoch - 1
        return int(latest + named - then)

    def start(self, settings: Settings, placer: Placer, epoch: int, saved: Saved | None) -> Pass:
        if saved is not None:
            self._take_up(settings, saved)
        self._stand_ins.drop_if_seeded_anew()
        if saved is not None and saved.position is not None:
            order, ledger = self._resume(settings, saved.position, saved.rank == settings.rank)
        else:
            order, ledger = self._begin(settings)
        sampler_epoch = _sampler_epoch(settings)
        self._sampler_epoch = None if sampler_epoch is None else int(sampler_epoch)
        self._order = order
        maker = self._paths.maker(settings, placer, self._seed or 0)
        return MapPass(order, ledger, maker, self._stand_ins)

    def _begin(self, settings: Settings) -> tuple[Order, Ledger]:
        with self._stand_ins:
            if self._order is not None:
                self._order.hand_back_generators(is_finished=False)
            start = {
                "sampler": self._snapshot(settings),
                "globals": _randomness.global_states(),
                "draws_seed": self._seed is None or not settings.persistent,
            }
            self._passes_on_seed += 1
            order = self._new_order(settings, start)
        return order, Ledger(start, _length(settings.sampler))

    def _resume(self, settings: Settings, position: Plain, is_own: bool) -> tuple[Order, Ledger]:
        start = position["start"]
        _samplers.restore(settings, start["sampler"], with_epochs=True)
        with Borrowed(start["globals"]):
            order = self._new_order(settings, start)
        ledger = Ledger(start, _length(settings.sampler))
        ledger.replay(order, position, is_own)
        return order, ledger

    def _new_order(self, settings: Settings, start: Plain) -> Order:
        """Draws from the generators in the order that torch's loader does."""
        indices = iter(settings.sampler)
        if start["draws_seed"]:
            self._seed, self._passes_on_seed = settings.draw_seed(), 0
        seed = self._seed, self._passes_on_seed, settings.rank
        order = Order(settings.sampler, indices, seed)
        # A sampler that has loaded the state of an epoch's end may first give the rest of that.
        if order.is_empty() and any(map(has_hooks, _samplers.chain(settings.sampler))):
            return Order(settings.sampler, iter(settings.sampler), seed)
        return order

    def _take_up(self, settings: Settings, saved: Saved) -> None:
        if saved.position is not None and saved.ranks != settings.ranks:
            raise cannot_resume(
                f"the state is from the middle of an epoch on {saved.ranks} ranks, and there are "
                f"{settings.ranks} now. Resume from the end of an epoch, or use for_replica"
            )
        is_seeded_here = saved.position is not None or settings.generator is not None
        is_own = saved.rank == settings.rank
        if not is_own and is_seeded_here and _samplers.is_random_and_undivided(settings.sampler):
            raise cannot_resume(
                f"rank {settings.rank} was given the state of rank {saved.rank}, and would repeat "
                "its samples. Save a state for each rank, or use a DistributedSampler"
            )
        is_untouched = isinstance(_sampler_epoch(settings), _Untouched)
        moved_on = self._state_of_shared_generator(settings, saved)
        if saved.position is None:
            _samplers.restore(settings, saved.carried["sampler"], with_epochs=is_untouched)
            if moved_on is not None:
                _randomness.set_torch_state(settings.generator, moved_on)
        self._seed, self._passes_on_seed = saved.carried["seed"], saved.carried["passes_on_seed"]
        self._stand_ins.take_up(saved.carried["globals"], settings.ranks)

    def _state_of_shared_generator(self, settings: Settings, saved: Saved) -> Any:
        """The generator's present state, if another loader has restored it from the same moment.

        That loader has drawn since, as it did in the first run, so the generator must not go back.
        """
        if settings.generator is None:
            return None
        own = settings.generator, saved.carried["sampler"]["generator"]
        if any(other._resumed_with == own for other in _resumed if other is not self):
            return _randomness.torch_state(settings.generator)
        self._resumed_with = own
        _resumed.add(self)
        return None


def _sampler_epoch(settings: Settings) -> int | None:
    return next((each.epoch for each in _samplers.with_epochs(settings.sampler)), None)


def _length(sampler: Any) -> int | None:
    try:
        return len(sampler)
    except (TypeError, NotImplementedError):
        return None
