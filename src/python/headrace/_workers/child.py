"""What runs in a worker process."""

from __future__ import annotations

import gc
import pickle
import signal
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core, _exceptions
from . import files
from .blocks import Pool
from .channel import Channel, close_all

GRACE_SECONDS = 1.0  # For a worker to finish its request, once the parent has hung up or died.
NO_SAMPLE = -1
PROGRESS_BYTES = 8


class Workplace:
    """What a worker offers to the code that handles its requests."""

    def __init__(self, progress_file: int) -> None:
        self.pool = Pool()
        self._progress = _core.map_shared(progress_file, PROGRESS_BYTES).view(np.int64).data

    def note_sample(self, place: int) -> None:
        """Says which of the request's samples is in hand, in case the process dies over it."""
        self._progress[0] = place


Handler = Callable[[Any], Any]
Job = Callable[[Workplace], Handler]  # It is called once, in the worker.


def main(channel: Channel, job: Job, inherited: files.OpenFiles) -> None:
    gc.freeze()  # Collecting would copy the parent's pages, and finalise the parent's objects.
    _core.exit_after_hangup(channel.fileno(), GRACE_SECONDS)
    _core.keep_freed_memory()
    files.reopen(inherited)
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the loop's to handle.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # The parent's handler may save a checkpoint.
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    try:
        _serve(channel, job)
    except (EOFError, ConnectionError):
        return


def _serve(channel: Channel, job: Job) -> None:
    _, descriptors = channel.receive()
    workplace = Workplace(descriptors[0])
    close_all(descriptors)
    handle = _started(job, workplace)
    while True:
        (request, returned), _ = channel.receive()
        workplace.pool.take_back(returned)
        workplace.note_sample(NO_SAMPLE)
        try:
            reply, descriptors = workplace.pool.pack([handle(pickle.loads(request))])
        except Exception as error:
            channel.send(_exceptions.pack(error))
        else:
            channel.send(reply, descriptors)
            close_all(descriptors)


def _started(job: Job, workplace: Workplace) -> Handler:
    """If the job cannot start, its exception is the answer to every request."""
    try:
        return job(workplace)
    except Exception as error:
        failure = error

    def fail(_request: Any) -> None:
        raise failure

    return fail
