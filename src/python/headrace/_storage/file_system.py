"""The class that users derive to add a scheme."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

from .._core import Reply
from ..errors import FailedPreconditionError
from .store import FOLDER, UNMEASURED, Description, Listing


@dataclass(frozen=True)
class FileInfo:
    """One entry of a folder."""

    name: str
    size: int | None = None
    """In bytes. A listing may leave it out, and `info` is then asked."""

    version: str = ""
    """Any text that changes whenever the file does, such as an ETag or a time."""

    is_folder: bool = False


class FileSystem(ABC):
    """Files under a scheme of your own, for `register_file_system`.

    Methods get whole URLs, and are called from many threads at once. Raise FileNotFoundError or
    PermissionError as usual. After ConnectionError or TimeoutError, the call is made again.
    """

    @abstractmethod
    def info(self, url: str) -> FileInfo:
        """What is at `url`."""

    @abstractmethod
    def read(self, url: str, offset: int, size: int) -> bytes:
        """That range, all of which the file has."""

    def list(self, url: str) -> Iterable[FileInfo]:
        """The entries of a folder. Wildcards and image folders need it."""
        raise FailedPreconditionError(f"{type(self).__name__} has no listings; name the files")

    def upload(self, url: str, local_path: str) -> None:
        """Stores a copy of a local file, which must appear whole or not at all."""
        raise FailedPreconditionError(f"{type(self).__name__} can only be read")


def _described(info: FileInfo) -> Description:
    if info.is_folder:
        return FOLDER
    return UNMEASURED if info.size is None else (info.size, str(info.version))


class Adapted:
    """A FileSystem as a Store."""

    def __init__(self, file_system: FileSystem) -> None:
        self._files = file_system

    def _measured(self, url: str) -> Description:
        description = _described(self._files.info(url))
        if description == UNMEASURED:
            raise FailedPreconditionError(f"{type(self._files).__name__}.info gave no size")
        return description

    def status(self, url: str) -> Description | None:
        try:
            return self._measured(url)
        except FileNotFoundError:
            return None

    def list(self, url: str) -> Listing:
        return [(entry.name, _described(entry)) for entry in self._files.list(url)]

    def get(self, url: str, offset: int, size: int, reply: Reply) -> None:
        before = self._measured(url)
        count = min(size, before[0] - offset)
        data = self._files.read(url, offset, count) if count > 0 else b""
        # A write during the read would have spoiled it too.
        if self._measured(url) != before:
            raise ConnectionError("the file changed while it was read")
        if reply.begin(before, False):
            reply.append(data)

    def put(self, url: str, local_path: str) -> None:
        self._files.upload(url, local_path)
