"""Lets a spec be inferred from a generator without using up its elements.

A generator may be the only one that its function can give, as with `lambda: stream`. So what
inference reads is kept, and the next real pass starts with that and then goes on.
"""

import contextlib
import copy
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any


class _Inference(threading.local):
    # While a spec is being inferred on this thread: how many passes each source has begun.
    passes: "Counter[Source] | None" = None


_inference = _Inference()


@contextlib.contextmanager
def inferring() -> Iterator[None]:
    outer, _inference.passes = _inference.passes, Counter()
    try:
        yield
    finally:
        _inference.passes = outer


class _Begun:
    """A pass that inference has read from."""

    def __init__(self, iterator: Iterator[Any]) -> None:
        self._iterator = iterator
        self._read: deque[Any] = deque()
        self._error: Exception | None = None

    def look(self) -> Iterator[Any]:
        yield from list(self._read)
        if self._error:
            raise self._error
        try:
            for value in self._iterator:
                self._read.append(copy.deepcopy(value))  # The generator may refill it.
                yield value
        except Exception as error:
            self._error = error
            raise

    def resume(self) -> Iterator[Any]:
        while self._read:
            yield self._read.popleft()
        if self._error:
            raise self._error
        yield from self._iterator


class Source:
    """Starts a pass each time that it is called."""

    def __init__(self, start: Callable[[], Iterable[Any]], repeatable: bool) -> None:
        self._start = start
        self._repeatable = repeatable
        self._begun: deque[_Begun] = deque()

    def __call__(self) -> Iterator[Any]:
        passes = _inference.passes
        if passes is None or self._repeatable:
            return self._begun.popleft().resume() if self._begun else iter(self._start())
        passes[self] += 1
        if passes[self] > len(self._begun):
            self._begun.append(_Begun(iter(self._start())))
        return self._begun[passes[self] - 1].look()
