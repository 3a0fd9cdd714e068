"""Positions of an iterator that a framework reads ahead of its steps."""

import time
from typing import Any

from .errors import Error

_SHARE = 0.02  # Of the loop's time, that making bookmarks may take.


class Bookmarks:
    """Notes an iterator's position now, so that it can be saved after the iterator has moved on."""

    def __init__(self, iterator: Any) -> None:
        self._iterator = iterator
        self._latest: Any = None
        self._renewal = 0.0  # When a new bookmark is due.

    def here(self) -> Any:
        """A new one may copy a whole shuffle buffer, so most are derived from the one before."""
        start = time.monotonic()
        earlier = self._latest if start < self._renewal else None
        try:
            self._latest = self._iterator._bookmark(earlier)
        except Error as obstacle:
            return obstacle  # It matters only if this position is to be saved.
        if earlier is None:
            self._renewal = start + (time.monotonic() - start) / _SHARE
        return self._latest

    def save(self, bookmark: Any) -> bytes:
        if isinstance(bookmark, Error):
            raise bookmark
        return bytes(self._iterator._save_at(bookmark))
