"""Gives a forked worker its own position in each file that the parent had open for reading.

A fork shares those positions, so workers that seek in an inherited handle would read each other's
bytes.
"""

import contextlib
import fcntl
import os
import stat

_DESCRIPTORS = "/proc/self/fd"

OpenFiles = dict[int, tuple[os.stat_result, int]]  # Each descriptor's file and position.


def open_for_reading() -> OpenFiles:
    """Call it just before the fork, since the parent may read on before the child runs."""
    found: OpenFiles = {}
    for file in map(int, os.listdir(_DESCRIPTORS)):
        with contextlib.suppress(OSError):  # The listing's own descriptor has gone.
            status, mode = os.fstat(file), fcntl.fcntl(file, fcntl.F_GETFL) & os.O_ACCMODE
            if stat.S_ISREG(status.st_mode) and mode == os.O_RDONLY:
                found[file] = status, os.lseek(file, 0, os.SEEK_CUR)
    return found


def reopen(files: OpenFiles) -> None:
    for file, (status, position) in files.items():
        with contextlib.suppress(OSError):  # Another thread has closed it meanwhile.
            if os.path.samestat(status, os.fstat(file)):
                own = os.open(f"{_DESCRIPTORS}/{file}", os.O_RDONLY)
                os.lseek(own, position, os.SEEK_SET)
                os.dup2(own, file, os.get_inheritable(file))
                os.close(own)
