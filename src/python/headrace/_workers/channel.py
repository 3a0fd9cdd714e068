"""A connection between a parent and one worker, for messages and file descriptors."""

from __future__ import annotations

import errno
import os
import pickle
import socket
import struct
import threading
import weakref
from collections.abc import Sequence
from typing import Any

_HEADER = struct.Struct("<QQ")  # The size of the message, and the number of descriptors.
_MOST_FILES_AT_ONCE = 128  # Linux takes 253.


class Channel:
    """One end. One thread may send while another receives.

    Each side learns that the other has died from the end of the stream. So no other process may
    keep an end open, and a forked child closes all that it inherits, except its own.
    """

    def __init__(self, end: socket.socket) -> None:
        self._socket = end
        end.settimeout(None)  # Whatever default the program has set.
        self.heir: int | None = None  # The thread whose forked child is to keep this end.
        _open.add(self)

    @classmethod
    def pair(cls) -> tuple[Channel, Channel]:
        first, second = socket.socketpair()
        return cls(first), cls(second)

    def __reduce__(self) -> tuple[Any, ...]:
        return Channel, (self._socket,)

    def fileno(self) -> int:
        return self._socket.fileno()

    def send(self, message: Any, files: Sequence[int] = ()) -> None:
        body = pickle.dumps(message, 5)
        self._socket.sendall(_HEADER.pack(len(body), len(files)) + body, socket.MSG_NOSIGNAL)
        for first in range(0, len(files), _MOST_FILES_AT_ONCE):
            socket.send_fds(self._socket, [b"."], files[first : first + _MOST_FILES_AT_ONCE])

    def receive(self) -> tuple[Any, list[int]]:
        """A message, and descriptors that the caller must close. Raises EOFError at the end."""
        size, count = _HEADER.unpack(self._read(_HEADER.size))
        body = self._read(size)
        files: list[int] = []
        while len(files) < count:
            mark, more, flags, _ = socket.recv_fds(self._socket, 1, _MOST_FILES_AT_ONCE)
            files += more
            if not mark or flags & socket.MSG_CTRUNC:
                close_all(files)
                raise OSError(errno.EMFILE, os.strerror(errno.EMFILE)) if mark else EOFError
        return pickle.loads(body), files

    def _read(self, size: int) -> bytearray:
        data = bytearray(size)
        left = memoryview(data)
        while left:
            count = self._socket.recv_into(left)
            if count == 0:
                raise EOFError
            left = left[count:]
        return data

    def hang_up(self) -> None:
        """Ends the stream for both sides, and wakes any thread that waits for it."""
        self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._socket.close()


def close_all(files: Sequence[int]) -> None:
    for file in files:
        os.close(file)


_open: weakref.WeakSet[Channel] = weakref.WeakSet()


def _close_inherited() -> None:
    for channel in list(_open):
        if channel.heir != threading.get_ident():
            channel.close()
        channel.heir = None


os.register_at_fork(after_in_child=_close_inherited)
