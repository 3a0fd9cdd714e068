"""The parent's side of worker processes."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import signal
import threading
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import _core, _exceptions
from .._pickling import Pickler
from ..errors import WorkerError
from . import child, files
from .blocks import Mirror
from .channel import Channel


@dataclass(frozen=True)
class Request:
    message: Any
    describe: Callable[[int], str]  # Names a sample by its place, or all for child.NO_SAMPLE.
    finish: Callable[[Any], Any] = lambda reply: reply  # It runs on the thread that receives.
    reply: Future[Any] = field(default_factory=Future)


class Worker:
    """One process, which answers requests in order. Thread-safe."""

    def __init__(self, job: child.Job, context: Any) -> None:
        self._channel, theirs = Channel.pair()
        is_forked = context.get_start_method() == "fork"
        inherited = files.open_for_reading() if is_forked else {}
        self._process = context.Process(
            target=child.main, args=(theirs, job, inherited), name="headrace-worker", daemon=True
        )
        with contextlib.closing(theirs):
            theirs.heir = threading.get_ident()
            self._process.start()
        self._mirror = Mirror()
        self._waiting: deque[Request] = deque()
        self._sending = threading.Lock()
        self._failure: str | None = None
        self._is_stopped = False
        self._progress = self._share_progress()
        self._receiver = threading.Thread(target=self._receive, name="hr-receiver", daemon=True)

    def _share_progress(self) -> Any:
        file = _core.anonymous_file(child.PROGRESS_BYTES)
        with open(file, "wb"), contextlib.suppress(ConnectionError):
            progress = _core.map_shared(file, child.PROGRESS_BYTES).view(np.int64)
            progress[0] = child.NO_SAMPLE
            self._channel.send(None, [file])
        return progress

    def listen(self) -> None:
        self._receiver.start()

    @property
    def is_alive(self) -> bool:
        return self._failure is None and not self._is_stopped

    @property
    def backlog(self) -> int:
        return len(self._waiting)

    def submit(self, request: Request) -> Future[Any]:
        message = Pickler.dumps(request.message)
        with self._sending:
            if self._failure is not None:
                request.reply.set_exception(WorkerError(self._failure))
                return request.reply
            self._waiting.append(request)
            try:
                self._channel.send((message, self._mirror.returned()))
            except ConnectionError:
                pass  # The receiver says why.
            except BaseException:
                self.stop()  # Half a message may have gone.
                raise
        return request.reply

    def _receive(self) -> None:
        cause = None
        try:
            while True:
                self._deliver(*self._channel.receive())
        except (EOFError, ConnectionError):
            pass
        except Exception as error:
            cause = f"could not be heard ({error})"
        self._end(cause)

    def _deliver(self, reply: Any, descriptors: list[int]) -> None:
        if not isinstance(reply, bytes):
            self._mirror.update(reply, descriptors)
        request = self._waiting.popleft()
        try:
            if isinstance(reply, bytes):
                request.reply.set_exception(_exceptions.unpack(reply))
            else:
                request.reply.set_result(request.finish(self._mirror.unpack(reply)))
        except Exception as error:
            request.reply.set_exception(error)

    def _end(self, cause: str | None) -> None:
        was_stopped = self._is_stopped
        self.stop()
        self._process.join(2 * child.GRACE_SECONDS)
        if self._process.exitcode is None:  # It has not got as far as watching for the hang-up.
            self._process.kill()
            self._process.join()
        with self._sending:
            cause = "was stopped" if was_stopped else cause or _fate(self._process.exitcode)
            if self._waiting:
                cause += f" while it worked on {self._waiting[0].describe(int(self._progress[0]))}"
            if self._process.exitcode == -signal.SIGKILL:
                cause += ". That usually means that memory ran out"
            self._failure = f"worker process {self._process.pid} {cause}"
            self._channel.close()
        self._mirror.clear()
        while self._waiting:
            self._waiting.popleft().reply.set_exception(WorkerError(self._failure))

    def stop(self) -> None:
        self._is_stopped = True
        with contextlib.suppress(OSError):  # It may be closed already.
            self._channel.hang_up()

    def join(self) -> None:
        # Garbage collection may call this on any thread, and with any lock held.
        if self._receiver.is_alive() and self._receiver is not threading.current_thread():
            self._receiver.join(3 * child.GRACE_SECONDS)


def _fate(exit_code: int | None) -> str:
    if exit_code is None:
        return "ended"
    if exit_code >= 0:
        return f"exited with code {exit_code}"
    names = {each.value: each.name for each in signal.Signals}
    return f"was killed by {names.get(-exit_code, f'signal {-exit_code}')}"


class Group:
    """Workers that end with `close()`, with this object, or with this process."""

    def __init__(self, context: Any = None) -> None:
        """Unless the program has chosen otherwise, workers are forked, so jobs need not pickle."""
        method = multiprocessing.get_start_method(allow_none=True)
        # Any use of multiprocessing fixes its default, which from Python 3.14 on is not to fork.
        if method in (None, multiprocessing.get_all_start_methods()[0]):
            method = "fork"
        self._context = context or multiprocessing.get_context(method)
        self._owner = os.getpid()
        self.workers: list[Worker] = []
        self.close = weakref.finalize(self, _stop_all, self.workers, self._owner)

    @property
    def is_inherited(self) -> bool:
        """Whether this process is a forked copy of the one that owns the workers."""
        return self._owner != os.getpid()

    def start(self, jobs: Sequence[child.Job]) -> list[Worker]:
        started: list[Worker] = []
        try:
            started.extend(Worker(job, self._context) for job in jobs)
        finally:
            self.workers += started
            for worker in started:  # Only now, so that no thread of ours runs during the forks.
                worker.listen()
        return started


def _stop_all(workers: list[Worker], owner: int) -> None:
    if os.getpid() == owner:
        for worker in workers:
            worker.stop()
        for worker in workers:
            worker.join()
