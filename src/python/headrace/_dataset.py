from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from . import (
    _arguments,
    _arrow,
    _columns,
    _core,
    _functions,
    _generators,
    _indexables,
    _objects,
    _ranks,
    _spec,
    ops,
)
from ._arguments import Files, Path, flag, integer, optional_flag, seed_bits
from ._base import Producer
from ._callbacks import Callback, labelled
from ._delivery import Delivery
from ._names import nameable
from ._queue import FIFOQueue
from ._ranks import StreamPart
from ._recipes import made_from_data, recorded
from ._storage import StorageOptions, located


class Dataset(Delivery):
    """A recipe for a sequence of elements: a source, then stages.

    An element is a NumPy array or scalar, `str`, `bytes`, or a tuple or dict of elements. A dataset
    never changes: each stage returns a new one. Each `iter()` is a new epoch, with a new shuffle.
    """

    # Sources.

    @staticmethod
    @nameable
    @recorded
    def range(*bounds: int, output_type: Any = "int64") -> Dataset:
        """The numbers of Python's `range(stop)` or `range(start, stop, step)`."""
        if not 1 <= len(bounds) <= 3:
            raise TypeError(f"range takes 1 to 3 numbers, but got {len(bounds)}")
        numbers = [integer("a bound of range", bound) for bound in bounds]
        start, stop, step = (0, *numbers, 1) if len(numbers) == 1 else (*numbers, 1)[:3]
        if _spec.dtype_name(output_type) != "int64":
            return Dataset.range(start, stop, step).map(ops.cast(output_type))
        return Dataset(_core.range(start, stop, step))

    @staticmethod
    @nameable
    @recorded
    def counter(start: int = 0, step: int = 1, dtype: Any = "int64") -> Dataset:
        """The numbers from `start` on, with no end."""
        if _spec.dtype_name(dtype) != "int64":
            return Dataset.counter(start, step).map(ops.cast(dtype))
        return Dataset(_core.counter(integer("start", start), integer("step", step)))

    @staticmethod
    @nameable
    @recorded
    def random(seed: int | None = None, rerandomize_each_iteration: bool | None = None) -> Dataset:
        """Random integers from 0 to 2**32 - 1, with no end. By default each epoch has the same."""
        options = _core.RandomOptions(
            seed=None if seed is None else seed_bits(seed),
            rerandomize_each_iteration=flag(
                "rerandomize_each_iteration", rerandomize_each_iteration
            ),
        )
        return Dataset(_core.random(options))

    @staticmethod
    @nameable
    @recorded
    def load(
        path: Path,
        element_spec: Any = None,
        compression: str | None = None,
        *,
        storage_options: StorageOptions = None,
    ) -> Dataset:
        """The elements that `save` has stored in the folder `path`.

        The folder has their spec, so `element_spec` and `compression` are tf.data's, and not used.
        """
        place = located(os.fsencode(path), storage_options)
        return Dataset(_core.load(place[0]), place)

    @staticmethod
    @nameable
    def from_tensors(tensors: Any) -> Dataset:
        """One element. Its arrays are copied or borrowed, as in `from_tensor_slices`."""
        return Dataset._holding(_core.Values(tensors, "from_tensors"), sliced=False)

    @staticmethod
    @nameable
    def from_tensor_slices(tensors: Any) -> Dataset:
        """The rows of an array or list, or of each one in nested tuples and dicts.

        Memory maps, and NumPy arrays of 64 MiB or more, are borrowed if they are in row-major
        order, and are read-only until the dataset has gone. Anything else is copied.
        """
        return Dataset._rows_of(tensors)

    @staticmethod
    @nameable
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
        and checked against its shapes.

        For an iterator to be saved, `generator` or what it returns needs `state_dict()` and
        `load_state_dict(state)`, which are called between elements. Or else `repeatable` promises
        the same elements from every call, and restoring runs through them.
        """
        if isinstance(generator, Iterable) and not callable(generator):
            raise TypeError(
                "from_generator takes the generator function: write f, not f(); for another "
                "iterable, write lambda: items"
            )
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
        arguments = () if args is None else tuple(args)
        repeatable = flag("repeatable", repeatable)
        source = Callback("generator", _generators.Source(generator, arguments, repeatable))
        boxing = Callback("generator", functools.partial(_objects.boxing_passes, source.weak))
        converted, boxed = (
            labelled(
                _core.from_generator(
                    each.weak, signature=signature, check_shapes=has_shapes, repeatable=repeatable
                ),
                generator,
            )
            for each in (source, boxing)
        )
        dataset = Dataset(converted, source, boxing)
        dataset._producer = Producer(converted, boxed) if signature is None else None
        given = generator, output_types, output_shapes, arguments, output_signature
        return made_from_data(dataset, Dataset.from_generator, *given, repeatable=repeatable)

    @staticmethod
    @nameable
    def from_indexable(
        obj: Any,
        num_parallel_calls: int | None = None,
        *,
        output_signature: Any = None,
        num_workers: int | None = None,
    ) -> Dataset:
        """`obj[0]` up to `obj[len(obj) - 1]`, as from a PyTorch Dataset.

        It has random access: after `shuffle()` or `shard`, only what comes out is read. The other
        arguments are those of `map`. A PyTorch Dataset is not safe on threads, so its parallel
        calls are always made in worker processes.
        """
        if not hasattr(obj, "__len__") or not hasattr(obj, "__getitem__"):
            raise TypeError(
                f"from_indexable needs a length and an index, which a {type(obj).__name__} "
                "lacks; use from_generator"
            )
        is_torch = _indexables.is_torch_dataset(obj)
        settings = _functions.Settings(num_parallel_calls, num_workers, None, output_signature)
        if is_torch and not num_workers and num_parallel_calls not in (None, 1):
            settings = _functions.Settings(None, num_parallel_calls, None, output_signature)
        read = _indexables.TakingTurns(obj) if is_torch else _indexables.Reader(obj)
        positions = Dataset(_core.positions(len(obj)))
        dataset = _functions.mapped(positions, "from_indexable", read, settings)
        return made_from_data(
            dataset,
            Dataset.from_indexable,
            obj,
            num_parallel_calls,
            output_signature=output_signature,
            num_workers=num_workers,
        )

    @staticmethod
    @nameable
    def from_arrow(
        data: Any, *, columns: _columns.Names = None, defaults: _columns.Defaults = None
    ) -> Dataset:
        """The rows of a table of Arrow, Polars, pandas or Hugging Face, with random access.

        For more than fits in memory, pass a function that opens a reader of batches, and always
        gives the same rows. A struct is a dict, and a list is a dimension. A null is an error,
        unless `defaults` has a scalar for its column. Without one, a DataFrame's NaN stays a NaN.
        Its index is left out, unless `columns` names it.
        """
        names, fills = _columns.names("columns", columns), _columns.defaults(defaults)
        if _arrow.is_table(data):
            data = _arrow.detached(data)
            dataset = Dataset(
                _core.from_arrow_table(
                    _arrow.capsule(data, names, fills), columns=names, defaults=fills
                )
            )
        else:
            passes = _arrow.Passes(data, names, fills)
            start = Callback("data", passes)
            native = _core.from_arrow_stream(
                passes.unread[0], start.weak, columns=names, defaults=fills
            )
            dataset = Dataset(native, start)
        return made_from_data(
            dataset, Dataset.from_arrow, data, columns=names or None, defaults=fills
        )

    @staticmethod
    @nameable
    @recorded
    def list_files(
        file_pattern: Files,
        shuffle: bool | None = False,
        seed: int | None = None,
        *,
        storage_options: StorageOptions = None,
    ) -> Dataset:
        """The paths that match a shell pattern or a list of them, sorted unless `shuffle`."""
        options = _core.ListFilesOptions(
            shuffle=flag("shuffle", shuffle), seed=None if seed is None else seed_bits(seed)
        )
        paths = located(file_pattern, storage_options)
        return Dataset(_core.list_files(paths, options), paths)

    @staticmethod
    @nameable
    def from_queue(queue: FIFOQueue) -> Dataset:
        """What is in `queue`, until it is closed and empty. An iterator over it cannot be saved."""
        if not isinstance(queue, FIFOQueue):
            raise TypeError(f"from_queue takes an hr.FIFOQueue, but got {type(queue)}")
        return Dataset(queue._native.dataset())

    # Several inputs. Each has random numbers of its own.

    @staticmethod
    @nameable
    @recorded
    def zip(*args: Any, datasets: Any = None) -> Dataset:
        """One element from each dataset, nested as they are, until the shortest ends.

        Inputs whose shuffles were given equal seeds shuffle alike.
        """
        if (datasets is None) == (not args):
            raise TypeError("zip takes datasets, or one tuple or dict of them")
        nested = datasets if not args else args[0] if len(args) == 1 else args
        if isinstance(nested, Mapping):
            names = [_arguments.field_name(name) for name in nested]
            parts = [Dataset.zip(part) for part in nested.values()]
            result = Dataset(_core.zip_dict(list(zip(names, natives(parts), strict=True))), *parts)
        elif isinstance(nested, tuple | list):
            parts = [Dataset.zip(part) for part in nested]
            result = Dataset(_core.zip_tuple(natives(parts)), *parts)
        else:
            return checked("zip", nested)
        result._windows = all(part._windows for part in parts)
        return result

    @nameable
    @recorded
    def concatenate(self, dataset: Dataset) -> Dataset:
        """This one, then `dataset`. Their structures, dtypes and ranks must agree."""
        result = self._then(
            self._native.concatenate(checked("concatenate", dataset)._native), dataset
        )
        result._windows = self._windows and dataset._windows
        result._is_json = _all_json("concatenate", [self, dataset])
        return result

    @staticmethod
    @nameable
    @recorded
    def sample_from_datasets(
        datasets: Sequence[Dataset],
        weights: Iterable[float] | None = None,
        seed: int | None = None,
        stop_on_empty_dataset: bool = False,
        rerandomize_each_iteration: bool | None = None,
        *,
        by: str | int | None = None,
    ) -> Dataset:
        """Takes each element from one of `datasets`, drawn at random by `weights`.

        As in tf.data, with a `seed` every epoch makes the same choices unless you ask otherwise.
        The weights may change between saving and restoring.

        With `by`, the weights are shares of that field's length, such as the tokens, and each
        element comes from the dataset that is furthest behind. For lone vectors, any name will do.
        """
        if isinstance(weights, Dataset):
            raise TypeError("weights must be numbers; to vary them, use choose_from_datasets")
        options = _core.SampleOptions(
            weights=[] if weights is None else [float(weight) for weight in weights],
            seed=None if seed is None else seed_bits(seed),
            stop_on_empty_dataset=flag("stop_on_empty_dataset", stop_on_empty_dataset),
            rerandomize_each_iteration=optional_flag(
                "rerandomize_each_iteration", rerandomize_each_iteration
            ),
            by=None if by is None else by if isinstance(by, str) else str(integer("by", by)),
        )
        inputs = _each_checked("sample_from_datasets", datasets)
        native = _core.sample_from_datasets(natives(inputs), options)
        return _mixed("sample_from_datasets", native, inputs)

    @staticmethod
    @nameable
    @recorded
    def choose_from_datasets(
        datasets: Sequence[Dataset], choice_dataset: Dataset, stop_on_empty_dataset: bool = True
    ) -> Dataset:
        """Takes each element from the dataset whose index comes next in `choice_dataset`."""
        options = _core.ChooseOptions(
            stop_on_empty_dataset=flag("stop_on_empty_dataset", stop_on_empty_dataset)
        )
        choices = checked("choose_from_datasets", choice_dataset)
        inputs = _each_checked("choose_from_datasets", datasets)
        native = _core.choose_from_datasets(natives(inputs), choices._native, options)
        return _mixed("choose_from_datasets", native, inputs, choices)

    @staticmethod
    @nameable
    def from_streams(
        make: Callable[[StreamPart], Dataset],
        count: int,
        rank: int | None = None,
        replicas: int | None = None,
    ) -> Dataset:
        """Calls `make(part)` for each of `count` streams, and gives this replica's elements.

        Element i of the whole comes from stream i mod `count`, and replica r of R takes elements r,
        r + R and so on, so it reads only its own streams. R must divide `count`. With several
        replicas, the streams must be endless, or of one known length. By default `rank` and
        `replicas` come from the launcher, as for `for_replica`.

        Streams shuffle alike before a `shard`, so that their parts are disjoint. All their other
        draws differ. Each replica saves its own state, and `iterator(states)` takes them all.
        """
        _arguments.function("make", make)
        if rank is None and replicas is None:
            rank, replicas = _ranks.in_job()
        if rank is None or replicas is None:
            raise TypeError("from_streams takes both a rank and the replicas, or neither")
        count, place = (
            integer("count", count),
            (integer("rank", rank), integer("replicas", replicas)),
        )
        _core.check_streams(count, *place)
        streams = [checked("from_streams", make(StreamPart(i, count))) for i in range(count)]
        return Dataset._of_streams(streams, *place)

    @staticmethod
    @recorded
    def _of_streams(streams: list[Dataset], rank: int, replicas: int) -> Dataset:
        return _mixed("from_streams", _core.from_streams(natives(streams), rank, replicas), streams)


def natives(datasets: Iterable[Dataset]) -> list[_core.Dataset]:
    return [dataset._native for dataset in datasets]


def checked(stage: str, value: Any) -> Dataset:
    if not isinstance(value, Dataset):
        raise TypeError(f"{stage} needs a Dataset, but got a {type(value).__name__}")
    return value


def _mixed(stage: str, native: _core.Dataset, inputs: list[Dataset], *kept: object) -> Dataset:
    result = Dataset(native, *inputs, *kept)
    result._is_json = _all_json(stage, inputs)
    return result


def _all_json(stage: str, inputs: list[Dataset]) -> bool:
    kinds = {each._is_json for each in inputs}
    if len(kinds) > 1:
        raise TypeError(f"{stage}: only some inputs are of JSON objects; map those to arrays first")
    return kinds == {True}


def _each_checked(stage: str, values: Sequence[Dataset]) -> list[Dataset]:
    if isinstance(values, Dataset):
        raise TypeError(f"{stage} needs a list of datasets, but got one Dataset")
    return [checked(stage, value) for value in values]
