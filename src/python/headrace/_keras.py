"""A dataset for Keras 3's `fit`, `evaluate` and `predict`, on any of its back ends."""

from __future__ import annotations

import math
import sys
import traceback
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import keras
import numpy as np

# Keras takes one of these as it is. Its public PyDataset cannot have an unknown length, and would
# learn shapes from two batches.
from keras.src.trainers.data_adapters import data_adapter, data_adapter_utils

from . import _core, _frameworks, _sizes
from ._bookmarks import Bookmarks
from ._options import UNKNOWN_CARDINALITY
from ._spec import map_structure
from ._states import Saved
from ._stats import Stats
from .errors import FailedPreconditionError, InvalidArgumentError

_KERAS_LOOP = "keras.src.trainers.epoch_iterator"


class _Pass:
    """An iterator, with its position before each batch that Keras has read and not yet used.

    `steps_run` gives Keras's count of its steps in this pass. The count is negative while Keras
    still uses the last batches of `earlier`.
    """

    def __init__(
        self, iterator: _core.Iterator, steps_run: Callable[[], int], earlier: _Pass | None
    ) -> None:
        self.iterator = iterator
        self.count = 0  # Of the batches that it has given.
        self._steps_run = steps_run
        self._earlier = earlier
        self._bookmarks = Bookmarks(iterator)
        self._positions = {0: self._bookmarks.here()}  # By the number of batches before them.

    def __iter__(self) -> Iterator[Any]:
        for batch in self.iterator:
            self.count += 1
            positions = self._positions | {self.count: self._bookmarks.here()}
            steps = self._steps_run()
            self._positions = {count: each for count, each in positions.items() if count >= steps}
            yield batch

    def save(self) -> bytes:
        steps = self._steps_run()
        if steps < 0 and self._earlier:
            return self._earlier._save_after(self._earlier.count + steps)
        return self._save_after(steps)

    def _save_after(self, steps: int) -> bytes:
        # After the whole pass, Keras's count is past the end, or is 0 again.
        bookmark = self._positions.get(steps)
        return self.iterator.save() if bookmark is None else self._bookmarks.save(bookmark)


class KerasView(data_adapter.DataAdapter):  # type: ignore[misc]
    """What `Dataset.as_keras` returns. Each of Keras's passes is an epoch of the dataset."""

    def __init__(self, dataset: Any, state: Saved | None, trusted: bool) -> None:
        if str(dataset._native.device or "cpu") != "cpu":
            raise InvalidArgumentError("as_keras: Keras places batches, so leave out to_device")
        self._dataset = dataset
        self.element_spec = _sizes.sized_spec(dataset)
        self._trusted = trusted
        self._state = state  # For the next pass.
        self._pass: _Pass | None = None
        self._loop: Any = None  # The one of Keras's loops that has last begun an epoch.
        self._is_rewound = False  # Whether the latest pass was only a trial, or an earlier call's.
        self._before_trial: tuple[Saved | None, int] | None = None  # The state and the epoch.

    def explain(self) -> str:
        """As `Iterator.explain`, for the latest pass."""
        return self._latest().iterator.explain()

    def stats(self) -> Stats:
        """As `Iterator.stats`, for the latest pass."""
        return self._latest().iterator.stats()

    def save(self) -> bytes:
        """The position after Keras's last step, for `as_keras(state)`.

        Call it after a batch, an epoch or `fit`. Batches that Keras has read ahead are not counted.
        """
        if not self._is_rewound:
            return self._latest().save()
        next_epoch = self._dataset._counting.next_epoch
        with self._open_next_pass() as iterator:
            self._dataset._counting.next_epoch = next_epoch  # Opening a state moves the count.
            return bytes(iterator.save())

    def _steps_run(self) -> int:
        return int(self._loop._steps_seen) if self._loop else 0

    def _latest(self) -> _Pass:
        if self._pass is None:
            raise FailedPreconditionError("Keras has not read from this dataset yet")
        return self._pass

    def _open_next_pass(self) -> _core.Iterator:
        epoch = self._dataset._counting.next_epoch if self._state is None else None
        iterator: _core.Iterator = self._dataset._open(self._state, epoch, None, self._trusted)
        return iterator

    def _batches(self, earlier: _Pass | None = None) -> Iterator[Any]:
        """One pass, which begins only when Keras first reads from it."""
        if self._pass is not None and self._pass is not earlier:
            self._pass.iterator.close()
        is_resumed = self._state is not None
        current = _Pass(self._open_next_pass(), self._steps_run, earlier)
        self._dataset._counting.next_epoch = current.iterator.epoch + 1
        self._pass, self._state, self._is_rewound = current, None, False
        for batch in current:
            yield _sizes.checked(self.element_spec, batch)
        # Keras takes a resumed pass for a whole one, so it would run an epoch with no steps.
        if is_resumed and self._fills_whole_epochs(current.count):
            if self._loop:
                self._loop._steps_seen -= current.count
            yield from self._batches(current)

    def _fills_whole_epochs(self, batches: int) -> bool:
        if not self._loop or not self._loop.steps_per_epoch:
            return batches == 0
        at_once = self._loop.steps_per_execution
        return bool(batches % (math.ceil(self._loop.steps_per_epoch / at_once) * at_once) == 0)

    # What Keras calls.

    @property
    def num_batches(self) -> int | None:
        """Keras asks when it makes its loop, and again on resetting that after a trial read."""
        counting, call = self._dataset._counting, _call_in_keras_loop()
        if call and call.f_code.co_name == "__init__":
            _refuse_what_keras_would_ignore(call.f_locals)
            self._before_trial = self._state, counting.next_epoch
        elif call and call.f_code.co_name == "reset" and self._before_trial:
            self._state, counting.next_epoch = self._before_trial
            self._before_trial, self._is_rewound = None, True
        return self._length()

    def on_epoch_begin(self) -> None:
        if call := _call_in_keras_loop():
            self._loop = call.f_locals["self"]

    def on_epoch_end(self) -> None:
        """Keras would cut every later epoch to the length that it has just seen."""
        if call := _call_in_keras_loop():
            call.f_locals["self"]._num_batches = self._length()

    def _length(self) -> int | None:
        count = self._dataset.cardinality()
        return count if count >= 0 else None

    @property
    def batch_size(self) -> None:
        return None

    def get_numpy_iterator(self) -> Iterator[Any]:
        return self._batches()

    def get_jax_iterator(self, super_batch: int | None = None) -> Any:
        from ._jax import in_range

        batches = (map_structure(in_range, batch) for batch in self._batches())
        if not super_batch:
            return batches
        return data_adapter_utils.super_batch_iterator(batches, super_batch, np.stack)

    def get_torch_dataloader(self) -> Iterator[Any]:
        return (map_structure(keras.ops.convert_to_tensor, batch) for batch in self._batches())

    def get_tf_dataset(self) -> Any:
        import tensorflow as tf

        # A pass must not begin before Keras runs a step of it.
        options = tf.data.Options()
        options.experimental_optimization.inject_prefetch = False
        options.experimental_warm_start = False
        batches = _frameworks.tf_dataset_of(self._batches, self.element_spec, UNKNOWN_CARDINALITY)
        return batches.with_options(options)


def _call_in_keras_loop() -> FrameType | None:
    """The call of a method of Keras's EpochIterator that has led here, if one has."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe(1)))
    return next((each for each in frames if each.f_globals.get("__name__") == _KERAS_LOOP), None)


def _refuse_what_keras_would_ignore(arguments: dict[str, Any]) -> None:
    """Keras neither passes these arguments to an adapter nor refuses them."""
    for name in "y", "sample_weight", "class_weight":
        if arguments.get(name) is not None:
            raise InvalidArgumentError(
                f"as_keras: {name} would be ignored; have the dataset give (inputs, targets) "
                "or (inputs, targets, weights)"
            )
