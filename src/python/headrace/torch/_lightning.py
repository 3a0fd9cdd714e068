"""Lightning keeps one batch in hand when a loader has no length, to know which is the last.

It saves the loader's state without allowing for that batch, which a resumed run would then skip.
"""

from __future__ import annotations

import sys
import traceback
import weakref
from typing import Any


class LightningFetcher:
    """A view of the object through which Lightning reads a loader."""

    def __init__(self, fetcher: Any) -> None:
        self._fetcher = weakref.ref(fetcher)

    @classmethod
    def among_callers(cls) -> LightningFetcher | None:
        for frame, _ in traceback.walk_stack(sys._getframe()):
            if str(frame.f_globals.get("__name__")).endswith(".loops.fetchers"):
                fetcher = frame.f_locals.get("self")
                return cls(fetcher) if hasattr(fetcher, "batches") else None
        return None

    def looks_ahead(self) -> bool:
        return getattr(self._fetcher(), "length", 0) is None

    def holds_a_batch(self) -> bool:
        return bool(getattr(self._fetcher(), "batches", None))
