"""What the engine asks of a store. It calls from many threads, and does the retrying itself."""

from __future__ import annotations

from typing import Protocol

from .._core import Reply

Description = tuple[int, str]  # A file's size, and a tag that changes whenever the file does.
FOLDER: Description = (-1, "")
UNMEASURED: Description = (-2, "")  # For a file in a listing that tells no more.
Listing = list[tuple[str, Description]]


class Store(Protocol):
    def status(self, url: str) -> Description | None:
        """None if there is nothing there."""

    def list(self, url: str) -> Listing: ...

    def get(self, url: str, offset: int, size: int, reply: Reply) -> None: ...

    def put(self, url: str, local_path: str) -> None: ...
