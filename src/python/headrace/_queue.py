"""TensorFlow 1's FIFOQueue, whose methods here act at once instead of making operations."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from . import _core, _spec
from ._arguments import flag, integer
from .errors import InvalidArgumentError


class FIFOQueue:
    """A bounded queue of elements, for any number of threads. Values are copied on their way in."""

    def __init__(
        self,
        capacity: int,
        dtypes: Any = None,
        shapes: Any = None,
        names: Sequence[str] | None = None,
    ) -> None:
        """`dtypes`, `shapes` and `names` are lists with an entry for each field, or one entry.

        Elements are tuples of those fields, or with `names` dicts, or with one field a lone value.
        They are converted to `dtypes`, and checked against `shapes`. `dtypes` may also be an
        `output_signature`. Without it, any element will do.
        """
        signature, has_shapes = _signature(dtypes, shapes, names)
        self._native = _core.Queue(integer("capacity", capacity), signature, has_shapes)
        self._lone_rank = len(signature.shape) if isinstance(signature, _spec.TensorSpec) else None

    def enqueue(self, vals: Any) -> None:
        """Waits for room. Raises CancelledError if the queue is closed."""
        self._native.enqueue(self._unwrapped(vals, 0))

    def enqueue_many(self, vals: Any) -> None:
        """Enqueues the rows of `vals`, with no other element between them.

        Any iterable but an array, a list, a tuple or a dict gives whole elements, one at a time.
        """
        is_columns = isinstance(vals, list | tuple | Mapping | str | bytes) or any(
            hasattr(vals, name) for name in ("__array__", "__dlpack__", "shape")
        )
        if isinstance(vals, Iterable) and not is_columns and not isinstance(vals, range):
            for element in vals:
                self._native.enqueue(element)
        else:
            self._native.enqueue_many(self._unwrapped(vals, 1))

    def _unwrapped(self, vals: Any, more_rank: int) -> Any:
        """TensorFlow's programs write a lone field as a list of one."""
        if self._lone_rank is None or not isinstance(vals, list | tuple) or len(vals) != 1:
            return vals
        return vals[0] if np.ndim(vals[0]) >= self._lone_rank + more_rank else vals

    def dequeue(self) -> Any:
        """Waits for an element. Raises OutOfRangeError once the queue is closed and empty."""
        return self._native.dequeue()

    def dequeue_many(self, n: int) -> Any:
        """A batch of `n`. If the queue is closed with fewer, they stay, and this raises."""
        return self._native.dequeue_batch(integer("n", n), False)

    def dequeue_up_to(self, n: int) -> Any:
        """A batch of `n` or, once the queue is closed, of what is left."""
        return self._native.dequeue_batch(integer("n", n), True)

    def size(self) -> int:
        return self._native.size()

    def close(self, cancel_pending_enqueues: bool = False) -> None:
        """Refuses further enqueues. Those already waiting go on, unless they are cancelled."""
        self._native.close(flag("cancel_pending_enqueues", cancel_pending_enqueues))

    def is_closed(self) -> bool:
        return self._native.is_closed()


def _signature(dtypes: Any, shapes: Any, names: Sequence[str] | None) -> tuple[Any, bool]:
    """The elements' signature, and whether its shapes mean anything."""
    if shapes is None and names is None and (dtypes is None or _is_signature(dtypes)):
        return _spec.signature(dtypes), True
    dtypes = dtypes if isinstance(dtypes, list | tuple) else [dtypes]
    has_shapes = shapes is not None
    if not has_shapes:
        shapes = [()] * len(dtypes)
    elif len(dtypes) == 1 and not any(isinstance(part, Iterable) for part in shapes):
        shapes = [shapes]
    names = [names] if isinstance(names, str) else names
    for what, given in ("shapes", shapes), ("names", names):
        if given is not None and len(given) != len(dtypes):
            raise InvalidArgumentError(
                f"FIFOQueue: there are {len(dtypes)} dtypes, but {len(given)} {what}"
            )
    fields = tuple(map(_spec.TensorSpec, shapes, dtypes))
    if names is None:
        return fields[0] if len(fields) == 1 else fields, has_shapes
    if len(set(names)) < len(names):
        raise InvalidArgumentError(f"FIFOQueue: a name is repeated in {names}")
    return dict(zip(names, fields, strict=True)), has_shapes


def _is_signature(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_is_signature, value))
    return isinstance(value, dict) or type(value).__name__ == "TensorSpec"
