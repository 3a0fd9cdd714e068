"""The part of Dataset that holds a pipeline, inspects it and iterates over it.

Dataset is one class to users. Its methods are spread over a line of base classes, by topic.
"""

from __future__ import annotations

import functools
import itertools
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from . import (
    _core,
    _display,
    _frameworks,
    _generators,
    _lineage,
    _loans,
    _missing,
    _objects,
    _states,
)
from ._arguments import flag, integer, optional_integer
from ._options import INFINITE_CARDINALITY, Options
from ._recipes import Pipeline, made_from_data, recorded, upstream
from .errors import InvalidArgumentError

if TYPE_CHECKING:
    from typing_extensions import Self

    from ._jax import JaxView
    from ._keras import KerasView
    from ._workers.stage import WorkerStage

T = TypeVar("T")


@dataclass(frozen=True)
class Producer:
    """A stage that runs Python, in two forms. See `_objects`."""

    converting: _core.Dataset
    boxing: _core.Dataset


class Base(Pipeline):
    # Whether each tensor is a window, which stands for the dataset of its rows.
    _windows = False

    # Whether each element is a line of JSON, which stands for the objects that it spells.
    _is_json = False

    _mapped: frozenset[_loans.MappedFile] = frozenset()  # Of a source's memory maps.

    # The Python stage that made the elements, if later stages have only picked and ordered them.
    _producer: Producer | None = None

    _workers: WorkerStage | None = None  # If the last stage runs in worker processes.

    # Once a spec has been inferred, the same dataset with that spec. It is never iterated over.
    _with_spec: Base | None = None
    _is_only_for_spec = False

    def __init__(self, native: _core.Dataset, *kept: object) -> None:
        """Not for users: start from a source, such as `from_tensor_slices`."""
        self._native = native
        self._kept = kept  # The stage's callbacks, which the engine holds only weakly.
        self._janitor = _core.Janitor()  # It goes last, and frees the arrays that were borrowed.
        _core.issue_warnings()

    @classmethod
    def _rows_of(cls, tensors: Any) -> Self:
        dataset = cls._holding(_core.Values(tensors, "from_tensor_slices"), sliced=True)
        dataset._mapped = _loans.mapped_files(tensors)
        return dataset

    @classmethod
    def _holding(cls, values: _core.Values, sliced: bool) -> Self:
        native = (_core.from_tensor_slices if sliced else _core.from_tensors)(values)
        return made_from_data(cls(native), cls._holding, values, sliced)

    def _then(self, native: _core.Dataset, *kept: object) -> Self:
        return type(self)(native, self, *kept)

    def _relay(self, native: _core.Dataset, *kept: object) -> Self:
        """`_then`, for a stage that leaves elements as they are."""
        dataset = self._then(native, *kept)
        dataset._windows, dataset._producer = self._windows, self._producer
        dataset._is_json = self._is_json
        return dataset

    def _copy(self, native: _core.Dataset, *kept: object) -> Self:
        """`_relay`, for a stage that stores elements or gets them from elsewhere, as arrays."""
        dataset = self._relay(native, *kept)
        dataset._producer = None
        return dataset

    @recorded
    def _named(self, name: str) -> Self:
        dataset = self._relay(self._native.named(name))
        if self._producer and self._producer.converting is self._native:
            dataset._producer = Producer(dataset._native, self._producer.boxing.named(name))
        return dataset

    @property
    def _for_function(self) -> _core.Dataset:
        """The native dataset for a Python function to follow. Its elements may be boxes."""
        if self._producer is None:
            return self._native
        return self._native.with_stage_replaced(self._producer.converting, self._producer.boxing)

    @property
    def _opener(self) -> _objects.Opener | None:
        """What turns an element of `_for_function` into the function's argument, if anything."""
        if self._is_json:
            return json.loads
        return _objects.opened if self._producer else None

    def apply(self, transformation_func: Callable[[Self], T]) -> T:
        """`transformation_func(self)`, so that a chain of stages can have a name."""
        return transformation_func(self)

    def __reduce__(self) -> tuple[Any, ...]:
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
        for dataset in upstream(self, lambda each: _typed(each)._native.element_spec() is not None):
            typed = dataset._infer_spec()
            typed._is_only_for_spec, dataset._with_spec = True, typed
        return _typed(self)._native.element_spec()

    def _infer_spec(self) -> Base:
        """Repeats this dataset's call on inputs with specs, or else reads an element."""
        remade = self
        if self._recipe and any(each._with_spec for each in self._inputs):
            args, keywords = self._recipe.arguments_with(_typed)
            remade = self._recipe.function(*args, **keywords)
        if remade._native.element_spec() is not None:
            return remade
        with _generators.inferring():
            result = type(self)(remade._native.inferred(self._native))
        result._recipe, result._windows = remade._recipe, self._windows
        result._is_json = self._is_json
        return result

    def cardinality(self) -> int:
        """The number of elements, INFINITE_CARDINALITY or UNKNOWN_CARDINALITY."""
        return self._native.cardinality()

    def options(self) -> Options:
        """All that `with_options` has set."""
        return Options(**self._native.options())

    def at(self, index: int, epoch: int = 0) -> Any:
        """The element at `index` of that epoch. It needs random access, and reads no other."""
        index = integer("index", index)
        if -self.cardinality() <= index < 0:
            index += self.cardinality()
        teams = self._prepare_pass()
        element = self._native.at(index, integer("epoch", epoch))
        del teams
        return json.loads(element) if self._is_json else element

    def get_single_element(self, name: str | None = None) -> Any:
        """The element of epoch 0. Raises unless there is exactly one."""
        with self.iterator(epoch=0) as elements:
            found = list(itertools.islice(elements, 2))
        if len(found) != 1:
            cause = "has more than one element" if found else "is empty"
            raise InvalidArgumentError(f"{name or 'get_single_element'}: the dataset {cause}")
        return found[0]

    def reduce(
        self, initial_state: T, reduce_func: Callable[[T, Any], T], name: str | None = None
    ) -> T:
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

    def __str__(self) -> str:
        return _display.as_text(self._native)

    def _repr_html_(self) -> str:
        return _display.as_html(self._native)

    if not TYPE_CHECKING:  # A type checker would take any name for a method.

        def __getattr__(self, name: str) -> Any:
            if hasattr(type(self), name):  # A property has raised AttributeError. Let it show.
                return object.__getattribute__(self, name)
            raise _missing.error_for("Dataset", name, _missing.OF_DATASET)

    # Iteration.

    def iterator(
        self, state: _states.Saved | None = None, *, epoch: int | None = None, trusted: bool = False
    ) -> _core.Iterator:
        """Starts the next epoch, or the given one, or carries on from `Iterator.save()`.

        After `from_streams`, `state` may be a list of every replica's, from any number of them.

        A generator's saved state, and elements on their way between functions, may hold only plain
        data and arrays, unless the checkpoint is `trusted` to run code.
        """
        convert = self._rows_of if self._windows else json.loads if self._is_json else None
        return self._open(state, epoch, convert, trusted)

    def _open(
        self, state: _states.Saved | None, epoch: int | None, convert: Any, trusted: bool = False
    ) -> _core.Iterator:
        if state is not None and epoch is not None:
            raise InvalidArgumentError("a saved state has its own epoch, so give only one of them")
        saved = None if state is None else _states.listed(state)
        trust = _states.Trust(b"".join(saved)) if flag("trusted", trusted) and saved else None
        if saved and not trust:
            for each in saved:
                _objects.check_untrusted(each)
        teams = self._prepare_pass()
        native = self._counting if epoch is None else self._native
        iterator = native.iterator(saved, optional_integer("epoch", epoch), convert)
        vars(iterator).update(_dataset=self, _trust=trust, _teams=teams)  # For its callbacks.
        vars(iterator).update(_convert=convert, _start=None if saved else 0)  # See `_iterators`.
        return iterator

    def _prepare_pass(self) -> list[Any]:
        """Checks the memory maps, and gives the workers that the pass must keep while it lasts."""
        stages = upstream(self)
        for dataset in stages:
            for file in dataset._mapped:
                file.check()
        return [dataset._workers.begin_pass() for dataset in stages if dataset._workers]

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

    def as_jax(self, sharding: Any = None, *, buffer_size: int = 1) -> JaxView:
        """An iterable whose numbers are JAX arrays, `buffer_size` of them placed ahead of the loop.

        `sharding` is a device or a `NamedSharding`, or such values nested as the elements are.
        """
        from ._jax import JaxView

        return JaxView(self, sharding, integer("buffer_size", buffer_size, 0))

    def as_keras(self, state: _states.Saved | None = None, *, trusted: bool = False) -> KerasView:
        """What to give Keras 3's `fit`, `evaluate` or `predict`, on any back end.

        The result has `explain()`, and `save()` for the `state` that a later one goes on from.
        """
        from ._keras import KerasView

        return KerasView(self, state, flag("trusted", trusted))

    def as_tf_dataset(self) -> Any:
        """A `tf.data.Dataset` of the same elements and cardinality, with the sizes that hold."""
        return _frameworks.tf_dataset(self)


def _typed(dataset: Base) -> Base:
    return dataset._with_spec or dataset
