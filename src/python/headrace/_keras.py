"""A dataset for Keras 3's `fit`, `evaluate` and `predict`, on any of its back ends."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

# Keras takes one of these as it is. Its public PyDataset cannot have an unknown length, and would
# learn shapes from two batches.
from keras.src.trainers.data_adapters import data_adapter, data_adapter_utils

from . import _core, _frameworks, _sizes
from ._options import UNKNOWN_CARDINALITY
from ._spec import map_structure
from ._states import Saved
from ._stats import Stats
from .errors import FailedPreconditionError, InvalidArgumentError


class KerasView(data_adapter.DataAdapter):  # type: ignore[misc]
    """What `Dataset.as_keras` returns. Each of Keras's passes is an epoch of the dataset."""

    def __init__(self, dataset: Any, state: Saved | None, trusted: bool) -> None:
        if str(dataset._native.device or "cpu") != "cpu":
            raise InvalidArgumentError("as_keras: Keras places batches, so leave out to_device")
        self._dataset = dataset
        self.element_spec = _sizes.sized_spec(dataset)
        self._trusted = trusted
        self._start = state  # Of the latest pass, or else of the first.
        self._iterator: _core.Iterator | None = None
        self._given = 0  # By the latest pass.
        self._has_ended = False

    def explain(self) -> str:
        """As `Iterator.explain`, for the latest pass."""
        return self._latest().explain()

    def stats(self) -> Stats:
        """As `Iterator.stats`, for the latest pass."""
        return self._latest().stats()

    def save(self) -> bytes:
        """The position after the last batch that Keras has taken, for `as_keras(state)`.

        On a GPU, Keras may take a batch or two ahead of its steps, so save at the end of an epoch.
        """
        return self._latest().save()

    def _latest(self) -> _core.Iterator:
        if self._iterator is None:
            raise FailedPreconditionError("Keras has not read from this dataset yet")
        return self._iterator

    def _batches(self) -> Iterator[Any]:
        iterator = self._begin_pass()
        for batch in iterator:
            self._given += 1
            self._has_ended = self._given == self._dataset.cardinality()
            yield _sizes.checked(self.element_spec, batch)
        if self._iterator is not iterator:
            return
        self._has_ended = True
        if self._given == 0 and self._start is not None:  # It was saved at the end of an epoch.
            yield from self._batches()

    def _begin_pass(self) -> _core.Iterator:
        """Keras builds a model from one batch, and then starts again. That uses up no epoch."""
        earlier, epoch = self._iterator, None
        if earlier is not None:
            earlier.close()
            is_repeat = self._given <= 1 and not self._has_ended
            self._start = self._start if is_repeat else None
            epoch = None if self._start is not None else earlier.epoch + (not is_repeat)
        self._given, self._has_ended = 0, False
        iterator: _core.Iterator = self._dataset._open(self._start, epoch, None, self._trusted)
        self._dataset._counting.next_epoch = iterator.epoch + 1
        self._iterator = iterator
        return iterator

    # What Keras calls.

    @property
    def num_batches(self) -> int | None:
        _refuse_what_keras_would_ignore()
        count = self._dataset.cardinality()
        return count if count >= 0 else None

    @property
    def batch_size(self) -> None:
        return None

    def get_numpy_iterator(self) -> Iterator[Any]:
        return self._batches()

    def get_jax_iterator(self, super_batch: int | None = None) -> Any:
        if not super_batch:
            return self._batches()
        return data_adapter_utils.super_batch_iterator(self._batches(), super_batch, np.stack)

    def get_torch_dataloader(self) -> Iterator[Any]:
        return (map_structure(keras.ops.convert_to_tensor, batch) for batch in self._batches())

    def get_tf_dataset(self) -> Any:
        import tensorflow as tf

        # Reading ahead of the steps would make save() skip batches.
        options = tf.data.Options()
        options.experimental_optimization.inject_prefetch = False
        batches = _frameworks.tf_dataset_of(self._batches, self.element_spec, UNKNOWN_CARDINALITY)
        return batches.with_options(options)


def _refuse_what_keras_would_ignore() -> None:
    """Keras neither passes these arguments to an adapter nor refuses them."""
    for frame, _ in traceback.walk_stack(sys._getframe(1)):
        if frame.f_globals.get("__name__") != "keras.src.trainers.epoch_iterator":
            continue
        for name in "y", "sample_weight", "class_weight":
            if frame.f_locals.get(name) is not None:
                raise InvalidArgumentError(
                    f"as_keras: {name} would be ignored; have the dataset give (inputs, targets) "
                    "or (inputs, targets, weights)"
                )
