"""The folder in which processes share what can always be made again."""

import os

from . import _core
from ._arguments import Path, integer


def set_cache_dir(path: "Path | None", max_bytes: int = 32 << 30) -> None:
    """Keeps remote blocks and indexes in that folder from now on, for all processes and runs.

    This takes the place of `$HEADRACE_CACHE_DIR`. With None there is no folder, and nothing is
    written. Blocks and indexes of records take up to `max_bytes`, and so may the JPEG seek index.
    The folder may be deleted at any time.
    """
    _core.set_cache_dir(b"" if path is None else os.fsencode(path), integer("max_bytes", max_bytes))
