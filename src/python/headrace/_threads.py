"""TensorFlow 1's Coordinator and QueueRunner. Their threads are Python's, as their work is."""

import contextlib
import functools
import inspect
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ._queue import FIFOQueue
from .errors import CancelledError, InvalidArgumentError, OutOfRangeError

_POLL_SECONDS = 0.05


class Coordinator:
    """Stops a group of threads together, and reports why."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stop = threading.Event()
        self._error: BaseException | None = None
        self._threads: list[threading.Thread] = []
        self._queues: list[FIFOQueue] = []

    def request_stop(self, ex: Any = None) -> None:
        """`ex` is an exception, or `sys.exc_info()`.

        Only the first request's is kept, and OutOfRangeError does not count as one.
        """
        error = ex[1] if isinstance(ex, tuple) else ex
        with self._lock:
            if self._stop.is_set():
                return
            self._error = None if isinstance(error, OutOfRangeError) else error
            self._stop.set()
        for queue in self._queues:
            self._close(queue)

    def should_stop(self) -> bool:
        return self._stop.is_set()

    def wait_for_stop(self, timeout: float | None = None) -> bool:
        """Returns whether a stop was requested in time."""
        return self._stop.wait(timeout)

    @contextlib.contextmanager
    def stop_on_exception(self) -> Iterator[None]:
        """Turns an exception in the block into a stop request."""
        try:
            yield
        except BaseException as error:
            self.request_stop(error)

    def register_thread(self, thread: threading.Thread) -> None:
        """Has `join` wait for `thread` too. A queue runner's are registered already."""
        self._threads.append(thread)

    def raise_requested_exception(self) -> None:
        if self._error is not None:
            raise self._error

    def join(
        self,
        threads: Iterable[threading.Thread] | None = None,
        stop_grace_period_secs: float = 120,
        ignore_live_threads: bool = False,
    ) -> None:
        """Waits for the threads, and raises the error that stopped them.

        If one outlives a stop request by the grace period, it is left running, and this raises
        RuntimeError.
        """
        group = dict.fromkeys([*self._threads, *(threads or ())])
        for thread in group:
            while thread.is_alive() and not self.should_stop():
                thread.join(_POLL_SECONDS)
        deadline = time.monotonic() + stop_grace_period_secs
        for thread in filter(threading.Thread.is_alive, group):
            thread.join(min(deadline - time.monotonic(), threading.TIMEOUT_MAX))
        self.raise_requested_exception()
        stragglers = [thread.name for thread in group if thread.is_alive()]
        if stragglers and not ignore_live_threads:
            raise RuntimeError(f"threads still running after the stop: {', '.join(stragglers)}")

    def _close_on_stop(self, queue: FIFOQueue) -> None:
        self._queues.append(queue)
        if self.should_stop():
            self._close(queue)

    def _close(self, queue: FIFOQueue) -> None:
        """After a failure, what the queue has left must not pass for all of the data."""
        if self._error is None or isinstance(self._error, CancelledError):
            queue.close(cancel_pending_enqueues=True)
        else:
            queue._native.fail_with(self._error)


class QueueRunner:
    """Fills a queue from a thread for each producer.

    A producer is an iterable, a generator function, or a callable that gives one element per call
    until it raises OutOfRangeError or StopIteration. The last thread to end closes the queue.
    """

    def __init__(
        self, queue: FIFOQueue, producers: Iterable[Callable[[], Any] | Iterable[Any]]
    ) -> None:
        if not isinstance(queue, FIFOQueue):
            raise TypeError(f"QueueRunner takes an hr.FIFOQueue, but got {type(queue)}")
        if not isinstance(producers, Iterable):
            raise TypeError("producers must be a list, as in [produce] * 10")
        self.queue = queue
        self.exceptions_raised: list[BaseException] = []
        """What producers raised, if there was no coordinator to tell."""

        self._producers = list(producers)
        if not self._producers:
            raise InvalidArgumentError("QueueRunner: there must be at least 1 producer")
        for producer in self._producers:
            if not callable(producer) and not isinstance(producer, Iterable):
                raise TypeError(f"a producer must be callable or iterable, but got {producer!r}")

    def start(self, coord: Coordinator | None = None) -> list[threading.Thread]:
        """Starts the threads, and returns them.

        A producer's exception stops `coord`, and a stop closes the queue and cancels its enqueues.
        Once the queue is empty, its consumers get that exception in place of the end.
        """
        return self.create_threads(coord=coord, start=True)

    def create_threads(
        self,
        sess: Any = None,
        coord: Coordinator | None = None,
        daemon: bool = True,
        start: bool = False,
    ) -> list[threading.Thread]:
        """TensorFlow's form of `start`. The session is not used, and may be left out."""
        coord = sess if isinstance(sess, Coordinator) else coord
        group = coord or Coordinator()
        group._close_on_stop(self.queue)
        # Threads that are given one iterator take turns at it.
        turns = {id(producer): threading.Lock() for producer in self._producers}
        running = threading.Semaphore(max(len(self._producers) - 1, 0))  # All but the last.

        def run(producer: Any) -> None:
            try:
                produce = _as_callable(producer, turns[id(producer)])
                while not group.should_stop():
                    self.queue.enqueue(produce())
            except (OutOfRangeError, StopIteration):
                pass
            except BaseException as error:
                group.request_stop(error)
                if coord is None and not isinstance(error, CancelledError):
                    self.exceptions_raised.append(error)
                    raise
            finally:
                if not running.acquire(blocking=False):
                    self.queue.close()

        threads = [
            threading.Thread(target=run, args=[producer], name=f"QueueRunner-{i}", daemon=daemon)
            for i, producer in enumerate(self._producers)
        ]
        for thread in threads:
            group.register_thread(thread)
            if start:
                thread.start()
        return threads


def _as_callable(producer: Any, turn: contextlib.AbstractContextManager[Any]) -> Callable[[], Any]:
    if inspect.isgeneratorfunction(producer):
        producer = producer()
    if not isinstance(producer, Iterable):
        return functools.partial(producer)
    iterator = iter(producer)
    if iterator is not producer:
        return iterator.__next__

    def take_turn() -> Any:
        with turn:
            return next(iterator)

    return take_turn
