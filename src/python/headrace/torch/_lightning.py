"""Two habits of Lightning that would make a resumed run lose or repeat batches."""

from __future__ import annotations

import sys
import traceback
import weakref
from typing import Any


def _caller_in(module: str) -> Any:
    """The object whose method, in a module of that ending, is among this function's callers."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if str(frame.f_globals.get("__name__")).endswith(module):
            return frame.f_locals.get("self")
    return None


def load_state_left_behind(loader: Any) -> None:
    """Lightning saves a loader's state at the end of an epoch too, but then does not load it."""
    loop = _caller_in(".loops.fit_loop")
    states = getattr(loop, "_combined_loader_states_to_load", None)
    if not states:
        return
    loaders = [each for each in loop._combined_loader.flattened if hasattr(each, "state_dict")]
    for place, each in enumerate(loaders[: len(states)]):
        if each is loader and states[place] and "format" in states[place]:
            state, states[place] = states[place], None
            loader.load_state_dict(state)
            if hasattr(loader.sampler, "set_epoch"):  # Lightning does so too, but may read first.
                loader.sampler.set_epoch(loop.epoch_progress.current.processed)


class LightningFetcher:
    """A view of the object through which Lightning reads a loader.

    If the loader has no length, it keeps one batch in hand, to know which is the last. Lightning
    saves the loader's state without allowing for that batch.
    """

    def __init__(self, fetcher: Any) -> None:
        self._fetcher = weakref.ref(fetcher)

    @classmethod
    def among_callers(cls) -> LightningFetcher | None:
        fetcher = _caller_in(".loops.fetchers")
        return cls(fetcher) if hasattr(fetcher, "batches") else None

    def looks_ahead(self) -> bool:
        return getattr(self._fetcher(), "length", 0) is None

    def holds_a_batch(self) -> bool:
        return bool(getattr(self._fetcher(), "batches", None))
