"""The folder in which processes share what can always be made again."""

import os

from . import _core
from ._arguments import Path, integer


def set_cache_dir(path: "Path | None", max_bytes: int = 32 << 30) -> None:
    """Keeps the JPEG seek index in that folder from now on, for all processes and later runs.

    This takes the place of `$HEADRACE_CACHE_DIR`. With None there is no folder, and nothing is
    written. Nothing is added once the folder holds `max_bytes`. It may be deleted at any time.
    """
    _core.set_cache_dir(b"" if path is None else os.fsencode(path), integer("max_bytes", max_bytes))
