"""Reads the object of `from_indexable`. A PyTorch Dataset is never read by two threads at once."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any


def is_torch_dataset(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch.utils.data"), "Dataset", ()))


class Reader:
    """`obj[index]`, as a function that pickles."""

    __name__ = ""  # So explain() shows the stage's name alone.

    def __init__(self, obj: Any) -> None:
        self._obj = obj

    def __call__(self, index: Any) -> Any:
        return self._obj[int(index)]


class TakingTurns(Reader):
    """Also waits for other pipelines that read the same Dataset, such as another Subset of it."""

    def __init__(self, obj: Any) -> None:
        super().__init__(obj)
        self._read = set(map(id, _innermost(obj)))

    def __call__(self, index: Any) -> Any:
        with _turns.taken(self._read):
            return super().__call__(index)


def _innermost(dataset: Any) -> list[Any]:
    """The datasets that Subset, ConcatDataset and wrappers like them read from."""
    inner = vars(dataset).get("datasets")
    parts = inner if isinstance(inner, list | tuple) else [vars(dataset).get("dataset")]
    wrapped = [part for part in parts if is_torch_dataset(part) and part is not dataset]
    return [each for part in wrapped for each in _innermost(part)] or [dataset]


class _Turns:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._busy: set[int] = set()

    @contextlib.contextmanager
    def taken(self, datasets: set[int]) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._busy.isdisjoint(datasets))
            self._busy |= datasets
        try:
            yield
        finally:
            with self._changed:
                self._busy -= datasets
                self._changed.notify_all()


_turns = _Turns()
os.register_at_fork(after_in_child=_turns.reset)
