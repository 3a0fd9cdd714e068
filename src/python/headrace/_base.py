"""The part of Dataset that holds a pipeline, inspects it and iterates over it.

Dataset is one class to users. Its methods are spread over a line of base classes, by topic.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from . import _core, _frameworks, _generators, _lineage, _loans, _states
from ._arguments import flag, optional_integer
from ._options import INFINITE_CARDINALITY
from ._recipes import Recorded, made_by
from .errors import InvalidArgumentError

if TYPE_CHECKING:
    from typing_extensions import Self

T = TypeVar("T")


class Base(Recorded):
    # Whether each tensor is a window, which stands for the dataset of its rows.
    _windows = False

    def __init__(self, build: Callable[..., _core.Dataset], *inputs: Base) -> None:
        """Not for users: start from a source, such as `from_tensor_slices`."""
        # `build` keeps the stage's callbacks alive, and runs again once a spec has been inferred.
        self._build = build
        self._inputs = inputs
        self._native: _core.Dataset = build(*(dataset._native for dataset in inputs))
        self._inferred: _core.Dataset | None = None
        self._mapped: frozenset[_loans.MappedFile] = frozenset()
        self._mapped = self._mapped.union(*(dataset._mapped for dataset in inputs))
        self._janitor = _core.Janitor()  # It goes last, and frees the arrays that were borrowed.
        _core.issue_warnings()

    @classmethod
    def _source(cls, native: _core.Dataset) -> Self:
        _core.issue_warnings()
        return cls(lambda: native)

    @classmethod
    def _rows_of(cls, tensors: Any) -> Self:
        dataset = cls._holding(_core.Values(tensors, "from_tensor_slices"), sliced=True)
        dataset._mapped = _loans.mapped_files(tensors)
        return dataset

    @classmethod
    def _holding(cls, values: _core.Values, sliced: bool) -> Self:
        native = (_core.from_tensor_slices if sliced else _core.from_tensors)(values)
        return made_by(cls._source(native), cls._holding, values, sliced)

    def _then(self, build: Callable[[_core.Dataset], _core.Dataset]) -> Self:
        return type(self)(build, self)

    def _relay(self, build: Callable[[_core.Dataset], _core.Dataset]) -> Self:
        """`_then`, for a stage that leaves elements as they are."""
        dataset = self._then(build)
        dataset._windows = self._windows
        return dataset

    def apply(self, transformation_func: Callable[[Self], T]) -> T:
        """`transformation_func(self)`, so that a chain of stages can have a name."""
        return transformation_func(self)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._recipe is None:
            raise TypeError("a dataset over a queue cannot be pickled")
        return *super().__reduce__(), {"epoch": self._counting.next_epoch}

    def __setstate__(self, state: dict[str, int]) -> None:
        self._counting.next_epoch = state["epoch"]

    @functools.cached_property
    def _counting(self) -> _core.Dataset:
        """The native dataset, once it knows which others it shares its count of epochs with."""
        if self._native.has_history:
            self._native.count_epochs_as(_lineage.likeness(self))
        return self._native

    # Inspection.

    @property
    def element_spec(self) -> Any:
        """A `TensorSpec` for each tensor, nested as the elements are.

        After a function with no `output_signature`, it is called on the first element to learn the
        structure, dtypes and ranks. Iteration still starts at that element.
        """
        return self._with_spec.element_spec()

    @property
    def _with_spec(self) -> _core.Dataset:
        native = self._inferred or self._native
        if native.element_spec() is None:
            inputs = [dataset._with_spec for dataset in self._inputs]
            _core.issue_warnings()
            native = self._build(*inputs)
            _core.issue_warnings(discard=True)  # They were given the first time.
        if native.element_spec() is None:
            with _generators.inferring():
                native = native.inferred(self._native)
        self._inferred = native
        return native

    def cardinality(self) -> int:
        """The number of elements, INFINITE_CARDINALITY or UNKNOWN_CARDINALITY."""
        return self._native.cardinality()

    def reduce(self, initial_state: T, reduce_func: Callable[[T, Any], T]) -> T:
        """Folds epoch 0 with `state = reduce_func(state, element)`. The epoch count stays."""
        with self.iterator(epoch=0) as elements:
            return functools.reduce(reduce_func, elements, initial_state)

    def __len__(self) -> int:
        count = self.cardinality()
        if count == INFINITE_CARDINALITY:
            raise TypeError("the dataset never ends")
        if count < 0:
            stage = self._native.hider_of_length
            raise TypeError(
                f"the dataset's length is unknown, since that of {stage} shows only once it is read"
                if stage
                else "the dataset's length is unknown; a reader of files needs index=True for it"
            )
        return count

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        spec = self._native.element_spec()
        return f"<Dataset element_spec={'not yet known' if spec is None else spec}>"

    # Iteration.

    def iterator(
        self, state: bytes | None = None, *, epoch: int | None = None, trusted: bool = False
    ) -> _core.Iterator:
        """Starts the next epoch, or the given one, or carries on from `Iterator.save()`.

        A generator's saved state may hold only plain data and arrays, unless the checkpoint is
        `trusted` to run code.
        """
        return self._open(state, epoch, self._rows_of if self._windows else None, trusted)

    def _open(
        self, state: bytes | None, epoch: int | None, convert: Any, trusted: bool = False
    ) -> _core.Iterator:
        if state is not None and epoch is not None:
            raise InvalidArgumentError("a saved state has its own epoch, so give only one of them")
        if state is not None and not isinstance(state, bytes | bytearray | memoryview):
            raise TypeError(
                f"the state must be bytes, not {state!r:.40}; for an epoch, write epoch="
            )
        for file in self._mapped:
            file.check()
        saved = None if state is None else bytes(state)
        trust = _states.Trust(saved) if flag("trusted", trusted) and saved else None
        native = self._counting if epoch is None else self._native
        iterator = native.iterator(saved, optional_integer("epoch", epoch), convert)
        vars(iterator).update(_dataset=self, _trust=trust)  # For its callbacks.
        return iterator

    def __iter__(self) -> _core.Iterator:
        return self.iterator()

    def as_numpy_iterator(self) -> _core.Iterator:
        """The same as `iter(dataset)`."""
        return self.iterator()

    def as_torch(self, *, copy: bool = True) -> _frameworks.TorchView:
        """An iterable whose numbers are torch tensors. On the host, they are never copied.

        On a GPU, each is copied into PyTorch's memory, and is then like any other tensor. With
        `copy=False` it is not, and `record_stream` does not protect it: read it only on the stream
        that was current when it was fetched, or on the one that `to_device` was given.
        """
        return _frameworks.TorchView(self, flag("copy", copy))

    def as_tf_dataset(self) -> Any:
        """A `tf.data.Dataset` of the same elements and cardinality, as Keras's `fit` needs."""
        return _frameworks.tf_dataset(self)
