"""Starts the passes of a generator, finds its state hooks, and lets its spec be inferred.

Inference must not use up elements, as a generator may be the only one that its function can give.
One with hooks is put back as it was. For any other, what inference reads is kept, and the next real
pass starts with that and then goes on.
"""

import contextlib
import copy
import inspect
import threading
import weakref
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar

from . import _states
from .errors import FailedPreconditionError


class _Inference(contextlib.ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.passes: Counter[Source] = Counter()  # How many each source has begun.


_thread = threading.local()


@contextlib.contextmanager
def inferring() -> Iterator[None]:
    with _Inference() as inference:
        inference.callback(setattr, _thread, "inference", getattr(_thread, "inference", None))
        _thread.inference = inference
        yield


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


def has_hooks(value: Any) -> bool:
    hooks = "state_dict", "load_state_dict"
    if isinstance(value, type) or not all(hasattr(value, hook) for hook in hooks):
        return False
    try:
        inspect.signature(value.state_dict).bind()
    except TypeError:  # It needs arguments, so it is for some other caller.
        return False
    except ValueError:  # Some built-in methods have no signature.
        pass
    return True


def _owner(generator: Any) -> Any:
    """Any other method's object may be a model or a trainer, whose state is not the generator's."""
    if getattr(generator, "__name__", None) in ("__iter__", "__call__"):
        return getattr(generator, "__self__", None)
    return generator


# Hugging Face's IterableDataset keeps a loaded state here, and starts every later pass from it.
STARTING_STATE = "_starting_state_dict"


class _HookedPass:
    """A pass whose state is in `holder`. It ends any earlier one that still reads from that."""

    _latest: ClassVar["weakref.WeakValueDictionary[int, _HookedPass]"] = (
        weakref.WeakValueDictionary()
    )
    _replacing: ClassVar[threading.Lock] = threading.Lock()

    _resumed: ClassVar["weakref.WeakValueDictionary[int, Any]"] = weakref.WeakValueDictionary()

    def __init__(self, holder: Any) -> None:
        self.iterator: Iterator[Any] = iter(())
        self._holder = holder
        self._lock = threading.Lock()
        self._superseded = False
        with self._replacing:
            earlier = self._latest.get(id(holder))
            self._latest[id(holder)] = self
        if earlier is not None:
            with earlier._lock:
                earlier._superseded = True
                earlier.iterator = iter(())  # A generator's clean-up must not come after the load.

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        with self._lock:
            self._check()
            return next(self.iterator)

    def save(self) -> bytes:
        with self._lock:
            self._check()
            return _states.dump(self._holder.state_dict())

    def load(self, state: bytes | None) -> None:
        if state is not None:
            self._holder.load_state_dict(_states.load(state))
            if hasattr(self._holder, STARTING_STATE):
                self._resumed[id(self._holder)] = self._holder
        elif self._resumed.pop(id(self._holder), None) is not None:
            setattr(self._holder, STARTING_STATE, None)

    def _check(self) -> None:
        if self._superseded:
            raise FailedPreconditionError(
                f"from_generator: a newer pass has taken over this {type(self._holder).__name__} "
                "and its state; to read two at once, have the function make a new object each time"
            )


class Source:
    """Starts a pass each time that it is called."""

    def __init__(
        self, generator: Callable[..., Iterable[Any]], args: tuple[Any, ...], repeatable: bool
    ) -> None:
        self._generator = generator
        self._args = args
        self._repeatable = repeatable
        self._begun: deque[_Begun] = deque()

    def __call__(self, state: bytes | None) -> tuple[Iterator[Any], Callable[[], bytes] | None]:
        """The pass from `state` on and, if it has hooks, a function that gives its state."""
        if (inference := getattr(_thread, "inference", None)) is not None:
            return self._sample(inference), None
        if self._begun:
            return self._begun.popleft().resume(), None

        passes: list[_HookedPass] = []

        def take_over(holder: Any) -> None:
            passes.append(_HookedPass(holder))
            passes[0].load(state)

        iterator, _ = self._start(take_over)
        if not passes:
            return iterator, None
        passes[0].iterator = iterator
        passes[0].load(state)  # Again, since starting may read the state, or else reset it.
        return passes[0], passes[0].save

    def _start(self, on_holder: Callable[[Any], None]) -> tuple[Iterator[Any], Any]:
        """Also returns the first object on the way that has hooks, having shown it at once."""
        holder = None

        def met(value: Any) -> Any:
            nonlocal holder
            if holder is None and has_hooks(value):
                holder = value
                on_holder(value)
            return value

        met(_owner(self._generator))
        return met(iter(met(self._generator(*self._args)))), holder

    def _sample(self, inference: _Inference) -> Iterator[Any]:
        index = inference.passes[self]
        if index == len(self._begun):

            def rewind_later(holder: Any) -> None:
                inference.callback(holder.load_state_dict, copy.deepcopy(holder.state_dict()))

            iterator, holder = self._start(rewind_later)
            if holder is not None or self._repeatable:
                return iterator
            self._begun.append(_Begun(iterator))
        inference.passes[self] += 1
        return self._begun[index].look()
