"""Counts a loader's passes, and turns its position into a state and back."""

from __future__ import annotations

import copy
import dataclasses
import weakref
from collections.abc import Mapping
from typing import Any

from ..errors import InvalidArgumentError
from ._in_worker import follow_epoch
from ._iterator import LoaderIterator, Progress
from ._placing import placer_for
from ._style import Plain, Saved, Settings, Style, cannot_resume

_FORMAT = 1


class Naming:
    """The epoch that `set_epoch` has named for the next pass."""

    epoch: int | None = None

    def set_epoch(self, epoch: int) -> None:
        self.epoch = int(epoch)


class Epochs:
    def __init__(self, style: Style, naming: Naming) -> None:
        self._style = style
        self._naming = naming
        self._loaded: Saved | None = None  # Until a pass has taken it up.
        self._resumed: Saved | None = None  # That the latest pass has taken up.
        self._has_resumed_twice = False  # Or a loop of such looks would never get anywhere.
        self._latest: Progress | None = None  # That the loop has begun or read from.
        self._iterator: weakref.ref[LoaderIterator] | None = None

    def detached(self, style: Style) -> Epochs:
        """A copy that pickles: it has the count of epochs, and no pass or workers."""
        result = Epochs(style, self._naming)
        style.next_epoch, result._loaded = self._style.next_epoch, self._loaded
        return result

    def iterator(self, settings: Settings) -> LoaderIterator:
        if settings.persistent:  # The workers serve one pass at a time.
            self._close_iterator()
        self._forget_a_look()
        iterator = LoaderIterator(settings, lambda: self._start(settings), self._note_use)
        self._iterator = weakref.ref(iterator)
        # Lightning makes the iterator first, and only then names the epoch. So may any program that
        # has loaded a state.
        if self._loaded is None and not iterator.is_for_lightning:
            iterator.start()
        return iterator

    def _forget_a_look(self) -> None:
        """`next(iter(loader))`, to see a batch's shape, uses up no epoch and no loaded state."""
        resumed, self._resumed = self._resumed, None
        latest = self._latest
        if latest is None or self._loaded is not None or not latest.was_only_looked_at():
            return
        if resumed is not None and not self._has_resumed_twice:
            self._loaded, self._has_resumed_twice = resumed, True
        elif not self._style.counts_every_pass:
            self._style.next_epoch = latest.epoch

    def _note_use(self, progress: Progress) -> None:
        if progress is not self._latest:
            self._latest, self._style.next_epoch = progress, progress.epoch + 1

    def _close_iterator(self) -> None:
        if self._iterator and (iterator := self._iterator()) is not None:
            iterator.close()

    def _start(self, settings: Settings) -> Progress | None:
        """None if the program asks for the epoch that the loaded state has finished."""
        epoch, self._naming.epoch = self._naming.epoch, None
        saved = self._loaded
        if saved is not None:
            if epoch is None:
                epoch = self._style.epoch_named_since_load(settings, saved)
            if epoch is None:
                epoch = saved.epoch
            elif epoch == saved.finished_epoch:
                return None
            elif epoch < saved.epoch:
                raise cannot_resume(
                    f"the state is from epoch {saved.epoch}, but set_epoch has since asked for "
                    f"epoch {epoch}; start the loop over epochs at loader.epoch"
                )
            elif epoch > saved.epoch:  # The trainer had cut that epoch short.
                saved = dataclasses.replace(saved, position=None)
        elif epoch is None:
            epoch = self._style.next_epoch
        placer = placer_for(settings.device, settings.pins)
        self._latest = Progress(self._style.start(settings, placer, epoch, saved), placer, epoch)
        self._style.next_epoch = epoch + 1
        self._resumed, self._loaded = self._loaded, None
        return self._latest

    def _unfinished(self) -> Progress | None:
        """The latest pass, unless it has ended or the program has moved on from it."""
        latest = self._latest
        if latest is None or latest.is_over():
            return None
        return latest if self._naming.epoch in (None, latest.epoch) else None

    def current(self) -> int:
        named = self._naming.epoch
        if self._loaded is not None:
            return max(self._loaded.epoch, named or 0)
        if unfinished := self._unfinished():
            return unfinished.epoch
        is_stale = self._latest is not None and named == self._latest.epoch
        return self._style.next_epoch if named is None or is_stale else named

    def state(self, settings: Settings) -> Plain:
        saved = self._loaded
        if saved is None:
            unfinished, epoch = self._unfinished(), self.current()
            has_just_ended = self._latest is not None and self._latest.epoch == epoch - 1
            saved = Saved(
                epoch=epoch,
                finished_epoch=epoch - 1 if has_just_ended else None,
                dataset_epoch=settings.dataset_epoch,
                rank=settings.rank,
                ranks=settings.ranks,
                carried=self._style.carried(settings),
                position=unfinished.position() if unfinished else None,
            )
        return {"format": _FORMAT, "style": self._style.name, **vars(saved)}

    def load(self, settings: Settings, state: Mapping[str, Any]) -> None:
        names = [field.name for field in dataclasses.fields(Saved)]
        if not isinstance(state, Mapping) or "format" not in state:
            raise InvalidArgumentError("DataLoader: this is not a state from its state_dict()")
        if state["format"] != _FORMAT:
            raise cannot_resume(f"the state has format {state['format']}; upgrade Headrace")
        if missing := [name for name in ("style", *names) if name not in state]:
            raise InvalidArgumentError(f"DataLoader: the state lacks {', '.join(missing)}")
        if state["style"] != self._style.name:
            raise cannot_resume(f"the state is for {state['style']}, not {self._style.name}")
        self._close_iterator()
        self._loaded = Saved(**{name: copy.deepcopy(state[name]) for name in names})
        self._naming.epoch = self._latest = None
        self._has_resumed_twice = False
        follow_epoch(
            settings.dataset,
            self._loaded.dataset_epoch if settings.dataset_epoch is not None else None,
        )
        self._style.on_load(settings, self._loaded)

    def explain(self) -> str:
        return self._latest.explain() if self._latest else "No pass has begun yet."
