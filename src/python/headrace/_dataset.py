from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any

from . import _arguments, _core, _frameworks, _generators, _spec, ops
from ._arguments import Files, integer, optional_integer, seed_bits
from ._callbacks import Callback
from ._options import AUTOTUNE, INFINITE_CARDINALITY, Options
from ._values import stream_address
from .errors import InvalidArgumentError


class Dataset:
    """A recipe for a sequence of elements: a source, then stages.

    An element is a NumPy array or scalar, `bytes`, or a tuple or dict of elements. A dataset never
    changes: each stage returns a new one. Each `iter()` is a new epoch, with a new shuffle.
    """

    def __init__(self, build: Callable[..., _core.Dataset], *inputs: Dataset) -> None:
        """Not for users: start from a source, such as `from_tensor_slices`."""
        # `build` keeps the stage's callbacks alive, and runs again once a spec has been inferred.
        self._build = build
        self._inputs = inputs
        self._native: _core.Dataset = build(*(dataset._native for dataset in inputs))
        _core.issue_warnings()

    def __del__(self) -> None:
        vars(self).clear()
        _core.release_dropped()  # The arrays that the engine had borrowed.

    @staticmethod
    def _source(native: _core.Dataset) -> Dataset:
        return Dataset(lambda: native)

    # Sources.

    @staticmethod
    def range(*bounds: int, output_type: Any = "int64") -> Dataset:
        """The numbers of Python's `range(stop)` or `range(start, stop, step)`."""
        if not 1 <= len(bounds) <= 3:
            raise TypeError(f"range takes 1 to 3 numbers, but got {len(bounds)}")
        numbers = [integer("a bound of range", bound) for bound in bounds]
        start, stop, step = (0, *numbers, 1) if len(numbers) == 1 else (*numbers, 1)[:3]
        dataset = Dataset._source(_core.range(start, stop, step))
        return (
            dataset
            if _spec.dtype_name(output_type) == "int64"
            else dataset.map(ops.cast(output_type))
        )

    @staticmethod
    def from_tensors(tensors: Any) -> Dataset:
        """One element. Its arrays are borrowed, as in `from_tensor_slices`."""
        return Dataset._source(_core.from_tensors(tensors))

    @staticmethod
    def from_tensor_slices(tensors: Any) -> Dataset:
        """The rows of an array or list, or of each one in nested tuples and dicts.

        Arrays in row-major order are borrowed, so do not change them while the dataset is in use.
        Others are copied once.
        """
        return Dataset._source(_core.from_tensor_slices(tensors))

    @staticmethod
    def from_generator(
        generator: Callable[..., Iterable[Any]],
        output_types: Any = None,
        output_shapes: Any = None,
        args: Iterable[Any] | None = None,
        output_signature: Any = None,
        *,
        repeatable: bool = False,
    ) -> Dataset:
        """What `generator(*args)` yields. It is called for each epoch and each pass of a repeat.

        Values are converted to the dtypes of `output_signature`, or of the older `output_types`,
        and checked against its shapes. `repeatable` promises the same elements from every call,
        which lets an iterator be saved.
        """
        if isinstance(generator, Iterable) and not callable(generator):
            raise TypeError("from_generator takes the generator function: write f, not f()")
        _arguments.function("generator", generator)
        if output_types is not None and output_signature is not None:
            raise TypeError("give output_signature or output_types, and not both")
        if output_types is None:
            signature = _spec.signature(output_signature)
        elif output_shapes is None:
            signature = _spec.map_structure(functools.partial(_spec.TensorSpec, ()), output_types)
        else:
            signature = _spec.map_structure(
                lambda dtype, shape: _spec.TensorSpec(shape, dtype), output_types, output_shapes
            )
        has_shapes = output_types is None or output_shapes is not None
        start = functools.partial(generator, *(() if args is None else args))
        source = Callback("generator", _generators.Source(start, bool(repeatable)))
        return Dataset(
            lambda: _core.from_generator(source.weak, signature, has_shapes, bool(repeatable))
        )

    @staticmethod
    def from_indexable(
        items: Any, num_parallel_calls: int | None = None, *, output_signature: Any = None
    ) -> Dataset:
        """`items[0]` up to `items[len(items) - 1]`, as from a PyTorch Dataset.

        It has random access: after `shuffle()` or `shard`, only what comes out is read. The other
        arguments are those of `map`.
        """
        if not hasattr(items, "__len__") or not hasattr(items, "__getitem__"):
            raise TypeError(
                f"from_indexable needs a length and an index, which a {type(items).__name__} "
                "lacks; use from_generator"
            )
        return Dataset.range(len(items))._map_python(
            "from_indexable", lambda index: items[int(index)], num_parallel_calls, output_signature
        )

    @staticmethod
    def list_files(
        file_pattern: Files, shuffle: bool | None = False, seed: int | None = None
    ) -> Dataset:
        """The paths that match a shell pattern or a list of them, sorted unless `shuffle`."""
        patterns = _arguments.patterns(file_pattern)
        return Dataset._source(_core.list_files(patterns, bool(shuffle), seed_bits(seed)))

    # Stages.

    def map(
        self,
        map_func: Callable[..., Any] | _core.Op,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        *,
        output_signature: Any = None,
    ) -> Dataset:
        """Applies a function or an operation to each element, keeping the order.

        A function gets NumPy values that it may change, with a tuple spread over its parameters.
        One with a parameter named `rng` also gets a NumPy generator that belongs to the element.
        Calls are serial unless `num_parallel_calls` is a number or AUTOTUNE, and then overlap while
        they release the GIL. Results are converted and checked by `output_signature`.
        """
        if isinstance(map_func, _core.Op):
            calls = optional_integer("num_parallel_calls", num_parallel_calls)
            signature = _spec.signature(output_signature)
            return Dataset(lambda native: native.map(map_func, calls, signature), self)
        if getattr(map_func, "__module__", None) in ("headrace.ops", "headrace.image"):
            raise TypeError(f"this makes an operation, so call it first: {map_func.__name__}()")
        return self._map_python("map", map_func, num_parallel_calls, output_signature)

    def _map_python(
        self, name: str, function: Callable[..., Any], calls: int | None, signature: Any
    ) -> Dataset:
        callback = Callback("map_func", function)
        settings = (
            callback.takes_rng(),
            optional_integer("num_parallel_calls", calls),
            _spec.signature(signature),
        )
        return Dataset(lambda native: native.map_python(name, callback.weak, *settings), self)

    def shuffle(
        self,
        buffer_size: int | None = None,
        seed: int | None = None,
        reshuffle_each_iteration: bool | None = True,
    ) -> Dataset:
        """Draws elements from a buffer or, with no size, permutes them all in constant memory.

        The second needs random access. Without a seed, runs still repeat: the seed is 0.
        """
        size, bits = optional_integer("buffer_size", buffer_size), seed_bits(seed)
        reshuffle = reshuffle_each_iteration is None or bool(reshuffle_each_iteration)
        return Dataset(lambda native: native.shuffle(size, bits, reshuffle), self)

    def repeat(self, count: int | None = None) -> Dataset:
        """`count` passes, or passes for ever, each with a new shuffle and new random numbers."""
        passes = -1 if count is None else integer("count", count)
        return Dataset(lambda native: native.repeat(passes), self)

    def take(self, count: int) -> Dataset:
        """The first `count` elements, or all for -1."""
        return Dataset(lambda native: native.take(integer("count", count)), self)

    def skip(self, count: int) -> Dataset:
        """All but the first `count` elements, or none for -1."""
        return Dataset(lambda native: native.skip(integer("count", count)), self)

    def shard(self, num_shards: int, index: int) -> Dataset:
        """The elements whose position is `index` modulo `num_shards`."""
        numbers = integer("num_shards", num_shards), integer("index", index)
        return Dataset(lambda native: native.shard(*numbers), self)

    def batch(
        self,
        batch_size: int,
        drop_remainder: bool = False,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
    ) -> Dataset:
        """Stacks consecutive elements, whose structure, dtypes and shapes must agree.

        The last two arguments are tf.data's, and have no effect: a batch is filled by the threads
        of the map before it.
        """
        size = integer("batch_size", batch_size)
        return Dataset(lambda native: native.batch(size, bool(drop_remainder)), self)

    def prefetch(self, buffer_size: int | None = AUTOTUNE) -> Dataset:
        """Reads up to `buffer_size` elements ahead on another thread, within the memory budget."""
        size = AUTOTUNE if buffer_size is None else integer("buffer_size", buffer_size)
        return Dataset(lambda native: native.prefetch(size), self)

    def to_device(
        self,
        device: Any,
        *,
        stream: Any = None,
        buffer_size: int = AUTOTUNE,
        memory_limit: int | None = None,
    ) -> Dataset:
        """Copies elements ahead to "cuda", "cuda:1", a `Device` or a `torch.device`.

        Tensors of numbers then come out as `DeviceTensor`. For "cpu" this is a prefetch.
        `memory_limit` caps the GPU memory held, in bytes. `stream` is made to wait for each
        element; a framework that takes one through DLPack names its own, and needs none here.
        """
        settings = (
            _core.Device(str(device)),
            stream_address(stream),
            integer("buffer_size", buffer_size),
            optional_integer("memory_limit", memory_limit, 0),
        )
        # The default argument keeps the stream alive.
        return Dataset(lambda native, _=stream: native.to_device(*settings), self)

    def with_options(self, options: Options) -> Dataset:
        """Sets options for the whole pipeline."""
        if not isinstance(options, Options):
            raise TypeError(f"with_options takes hr.Options, but got {type(options)}")
        settings = (
            None if options.seed is None else seed_bits(options.seed),
            optional_integer("threads", options.threads, 1, 1024),
            optional_integer("memory_budget", options.memory_budget, 0),
            None if options.optimize is None else bool(options.optimize),
        )
        return Dataset(lambda native: native.with_options(*settings), self)

    # Inspection.

    @property
    def element_spec(self) -> Any:
        """A `TensorSpec` for each tensor, nested as the elements are.

        After a function with no `output_signature`, it is called on the first element to learn the
        structure, dtypes and ranks. Iteration still starts at that element.
        """
        return self._with_spec.element_spec()

    @functools.cached_property
    def _with_spec(self) -> _core.Dataset:
        native = self._native
        if native.element_spec() is None:
            native = self._build(*(dataset._with_spec for dataset in self._inputs))
        if native.element_spec() is None:
            with _generators.inferring():
                native = native.inferred(self._native)
        return native

    def cardinality(self) -> int:
        """The number of elements, INFINITE_CARDINALITY or UNKNOWN_CARDINALITY."""
        return self._native.cardinality()

    def __len__(self) -> int:
        count = self.cardinality()
        if count < 0:
            raise TypeError(
                "the dataset never ends"
                if count == INFINITE_CARDINALITY
                else "the dataset's length is unknown"
            )
        return count

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        spec = self._native.element_spec()
        return f"<Dataset element_spec={'not yet known' if spec is None else spec}>"

    # Iteration.

    def iterator(self, state: bytes | None = None, *, epoch: int | None = None) -> _core.Iterator:
        """Starts the next epoch, or the given one, or carries on from `Iterator.save()`."""
        return self._open(state, epoch, None)

    def _open(self, state: bytes | None, epoch: int | None, convert: Any) -> _core.Iterator:
        if state is not None and epoch is not None:
            raise InvalidArgumentError("a saved state has its own epoch, so give only one of them")
        if state is not None and not isinstance(state, bytes | bytearray | memoryview):
            raise TypeError(
                f"the state must be bytes, not {state!r:.40}; for an epoch, write epoch="
            )
        saved = None if state is None else bytes(state)
        iterator = self._native.iterator(saved, optional_integer("epoch", epoch), convert)
        vars(iterator)["_dataset"] = self  # For its callbacks.
        return iterator

    def __iter__(self) -> _core.Iterator:
        return self.iterator()

    def as_numpy_iterator(self) -> _core.Iterator:
        """The same as `iter(dataset)`."""
        return self.iterator()

    def as_torch(self) -> _frameworks.TorchView:
        """An iterable whose numbers are torch tensors, with no copy, on the host or the GPU."""
        return _frameworks.TorchView(self)

    def as_tf_dataset(self) -> Any:
        """A `tf.data.Dataset` of the same elements and cardinality, as Keras's `fit` needs."""
        return _frameworks.tf_dataset(self)
