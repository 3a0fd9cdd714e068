"""The stages of Dataset that put elements together, or take batches apart."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from . import _core, _objects, _ranks
from ._arguments import choice, field_name, flag, integer, optional_integer, seed_bits
from ._callbacks import Callback
from ._names import nameable
from ._options import UNKNOWN_CARDINALITY as _UNKNOWN
from ._recipes import made_by, recorded
from ._transforms import Transforms
from .errors import InvalidArgumentError

if TYPE_CHECKING:
    from typing_extensions import Self

# Each is in the order of its C++ enum.
_Side = Literal["right", "left"]
_Strategy = Literal["in_order", "best_fit"]
_Overflow = Literal["error", "split", "truncate", "drop"]


class Grouping(Transforms):
    @nameable
    @recorded
    def batch(
        self,
        batch_size: int,
        drop_remainder: bool = False,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        *,
        collate: Callable[[list[Any]], Any] | None = None,
    ) -> Self:
        """Stacks consecutive elements, whose structure, dtypes and shapes must agree.

        `collate` makes the batch from a list of them instead. `num_parallel_calls` and
        `deterministic` are tf.data's, and have no effect: a batch is filled by the threads of the
        map before it.
        """
        size = integer("batch_size", batch_size)
        adapt = functools.partial(_objects.open_each, self._opener)
        callback = None if collate is None else Callback("collate", collate, adapt)
        options = _core.BatchOptions(
            drop_remainder=flag("drop_remainder", drop_remainder),
            collate=callback and callback.weak,
        )
        rows = self._for_function if callback else self._native
        return self._then(rows.batch(size, options), callback)

    @nameable
    @recorded
    def padded_batch(
        self,
        batch_size: int,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: bool = False,
        *,
        lengths: Mapping[str, str] | None = None,
        side: _Side = "right",
    ) -> Self:
        """Pads each dimension at its end, and stacks. Nothing is ever cut to fit.

        `padded_shapes` and `padding_values` are nested as the elements are, and may leave fields
        out. By default, sizes are the batch's largest, and values are 0 or empty. With
        `lengths={"boxes": "num_boxes"}`, a dict gains each row's first size before padding. With
        `side="left"`, each field's first dimension is padded at its start.
        """
        size = integer("batch_size", batch_size)
        padding = _padding(padded_shapes, padding_values, drop_remainder, lengths, side)
        return self._then(self._native.padded_batch(size, padding))

    @nameable
    @recorded
    def ragged_batch(self, batch_size: int, drop_remainder: bool = False) -> Self:
        """Batches with no padding. A field whose first size may vary becomes a dict of two arrays.

        Row i is `values[row_splits[i] : row_splits[i + 1]]`. After a function with no
        `output_signature`, that goes for every field but a scalar.
        """
        options = _core.RaggedBatchOptions(drop_remainder=flag("drop_remainder", drop_remainder))
        return self._then(self._native.ragged_batch(integer("batch_size", batch_size), options))

    @nameable
    @recorded
    def group_by_window(
        self,
        key_func: Callable[..., int],
        reduce_func: Callable[[Any, Self], Self],
        window_size: int | None = None,
        window_size_func: Callable[[Any], int] | None = None,
    ) -> Self:
        """Collects the elements of each key, and gives those of `reduce_func(key, window)`.

        That happens whenever a key has a window's worth, and at the end by ascending keys. It holds
        the windows that are not full, as do checkpoints.
        """
        if (window_size is None) == (window_size_func is None):
            raise InvalidArgumentError("give window_size or window_size_func, and not both")
        kind = type(self)
        key = Callback("key_func", key_func)
        reduce = Callback(
            "reduce_func", reduce_func, lambda args: (np.int64(args[0]), kind(args[1]))
        )
        sizer = window_size_func and Callback("window_size_func", window_size_func)
        size = sizer.weak if sizer else optional_integer("window_size", window_size)
        native = self._native.group_by_window(key.weak, key.takes_rng, reduce.weak, size)
        return self._then(native, key, reduce, sizer)

    @nameable
    @recorded
    def bucket_by_sequence_length(
        self,
        element_length_func: Callable[..., int],
        bucket_boundaries: Iterable[int],
        bucket_batch_sizes: Iterable[int],
        padded_shapes: Any = None,
        padding_values: Any = None,
        pad_to_bucket_boundary: bool = False,
        no_padding: bool = False,
        drop_remainder: bool = False,
        *,
        lengths: Mapping[str, str] | None = None,
        side: _Side = "right",
    ) -> Self:
        """Padded batches of similar lengths.

        Bucket i takes lengths below `bucket_boundaries[i]`, and the last one the rest, so there is
        one more batch size than there are boundaries. `pad_to_bucket_boundary` pads each field's
        length to the boundary less one. The other arguments are those of `padded_batch`.
        """
        callback = Callback("element_length_func", element_length_func)
        native = self._native.bucket_by_sequence_length(
            callback.weak,
            callback.takes_rng,
            [integer("a boundary", boundary) for boundary in bucket_boundaries],
            [integer("a batch size", size) for size in bucket_batch_sizes],
            _core.BucketOptions(
                padding=_padding(padded_shapes, padding_values, drop_remainder, lengths, side),
                pad_to_bucket_boundary=flag("pad_to_bucket_boundary", pad_to_bucket_boundary),
                no_padding=flag("no_padding", no_padding),
            ),
        )
        return self._then(native, callback)

    @nameable
    @recorded
    def batch_by_tokens(
        self,
        max_tokens: int,
        buffer_size: int = 4096,
        *,
        field: str | int | None = None,
        padding_values: Any = None,
        lengths: Mapping[str, str] | None = None,
        side: _Side = "right",
        seed: int | None = None,
    ) -> Self:
        """Padded batches whose rows times their longest length is at most `max_tokens`.

        It sorts `buffer_size` elements by length, cuts them into batches, and gives those in a
        random order. A length is the first size of `field`, by default of the longest field. The
        other arguments are those of `padded_batch` and `shuffle`, but "labels" is padded with -100.
        """
        options = _core.TokenBatchOptions(
            buffer_size=integer("buffer_size", buffer_size),
            field=None if field is None else str(field),
            padding_values=_values(padding_values),
            lengths=_lengths(lengths),
            side=choice("side", side, _Side),
            seed=None if seed is None else seed_bits(seed),
        )
        return self._then(self._native.batch_by_tokens(integer("max_tokens", max_tokens), options))

    @nameable
    @recorded
    def unbatch(self) -> Self:
        """The rows of each element, whose tensors must agree in their first dimension."""
        return self._then(self._native.unbatch())

    @nameable
    @recorded
    def rebatch(self, batch_size: int | Iterable[int], drop_remainder: bool = False) -> Self:
        """`unbatch`, then `batch`. Several sizes are taken in turn."""
        given = batch_size if isinstance(batch_size, Iterable) else [batch_size]
        sizes = [integer("batch_size", size) for size in given]
        options = _core.BatchOptions(
            drop_remainder=flag("drop_remainder", drop_remainder), collate=None
        )
        return self._then(self._native.rebatch(sizes, options))

    @nameable
    @recorded
    def window(
        self, size: int, shift: int | None = None, stride: int = 1, drop_remainder: bool = False
    ) -> Self:
        """Runs of `size` elements of one shape, `stride` apart, that start every `shift`.

        A loop, `flat_map` and `interleave` get each of a window's fields as a Dataset, as in
        tf.data. Other stages get it stacked, as a batch. In `map` and `filter`, that array has a
        dataset's methods too.
        """
        size = integer("size", size)
        options = _core.WindowOptions(
            shift=optional_integer("shift", shift),
            stride=integer("stride", stride),
            drop_remainder=flag("drop_remainder", drop_remainder),
        )
        dataset = self._then(self._native.window(size, options))
        dataset._windows = True
        return dataset

    @nameable
    @recorded
    def pack(
        self,
        length: int,
        eos: int | None = None,
        split: bool = True,
        pad_value: int = 0,
        drop_remainder: bool = False,
        *,
        strategy: _Strategy = "in_order",
        buffer_size: int = 1000,
        overflow: _Overflow | None = None,
        field: str = "tokens",
        padding_values: Any = None,
        cu_seqlens: bool = False,
    ) -> Self:
        """Joins token sequences into dicts of "tokens", "segment_ids" and "positions".

        An element is a vector of integers, or a dict of "tokens" and other fields to pack in step.
        `eos` is added after each. Unless `split`, one never carries on in the next row. Padding has
        the segment id 0. A field called "labels" gets `eos` too, and -100 in the padding, and
        one called "attention_mask" gets 1 for `eos`. `field` gives the tokens another name, and
        `padding_values` gives any field other padding, as in `padded_batch`.

        With `strategy="best_fit"`, no sequence is split. A row has the oldest of `buffer_size`
        sequences, and those that fill it best. Where sequences are kept whole, one that is longer
        than a row is an error, unless `overflow` is "split", "truncate" or "drop".

        `cu_seqlens` adds a field of that name, with `length + 1` numbers: 0, the end of each
        sequence, and then the last end again.
        """
        options = _core.PackOptions(
            eos=optional_integer("eos", eos),
            split=flag("split", split),
            pad_value=integer("pad_value", pad_value),
            strategy=choice("strategy", strategy, _Strategy),
            buffer_size=integer("buffer_size", buffer_size),
            overflow=None if overflow is None else choice("overflow", overflow, _Overflow),
            field=field_name(field),
            padding_values=_values(padding_values),
            cu_seqlens=flag("cu_seqlens", cu_seqlens),
            drop_remainder=flag("drop_remainder", drop_remainder),
        )
        return self._then(self._native.pack(integer("length", length), options))

    @nameable
    def for_replica(
        self, rank: int | None = None, count: int | None = None, pad: bool = False
    ) -> Self:
        """This replica's consecutive share of each batch, whose size is the global one.

        By default `rank` and `count` come from torch.distributed, if it is initialised, or else
        from torchrun, Open MPI or Slurm. A process that none of them started is the only replica.

        All replicas take the same number of steps, and one's checkpoint restores any number of
        them. With `pad`, an element is `(batch, valid)`: a share of full size, and a bool per row.
        """
        if rank is None and count is None:
            rank, count = _ranks.in_job()
        if rank is None or count is None:
            raise TypeError("for_replica takes both a rank and a count, or neither")
        rank, count = integer("rank", rank), integer("count", count)
        options = _core.ReplicaOptions(pad=flag("pad", pad))
        share = self._then(self._native.for_replica(rank, count, options))
        return made_by(share, Grouping.for_replica, self, rank, count, pad)


def _padding(
    shapes: Any, values: Any, drop_remainder: bool, lengths: Mapping[str, str] | None, side: str
) -> _core.PaddedBatchOptions:
    return _core.PaddedBatchOptions(
        padded_shapes={path: _sizes(shape) for path, shape in _by_path(shapes, _is_shape)},
        padding_values=_values(values),
        drop_remainder=flag("drop_remainder", drop_remainder),
        lengths=_lengths(lengths),
        side=choice("side", side, _Side),
    )


def _values(values: Any) -> dict[str, Any]:
    return dict(_by_path(values, lambda part: not isinstance(part, tuple)))


def _lengths(lengths: Mapping[str, str] | None) -> dict[str, str]:
    return {field_name(field): field_name(name) for field, name in (lengths or {}).items()}


def _by_path(
    nested: Any, is_leaf: Callable[[Any], bool], path: str = ""
) -> Iterator[tuple[str, Any]]:
    """The leaves other than None, with the engine's names for their places."""
    if nested is None:
        return
    if not isinstance(nested, Mapping) and is_leaf(nested):
        yield path, nested
        return
    for key, part in nested.items() if isinstance(nested, Mapping) else enumerate(nested):
        yield from _by_path(part, is_leaf, f"{path}.{key}" if path else str(key))


def _is_shape(value: Any) -> bool:
    return not isinstance(value, tuple | list) or not any(
        isinstance(part, Iterable) for part in value
    )


def _sizes(shape: Any) -> list[int]:
    sizes = shape if isinstance(shape, Iterable) else [shape]
    return [_UNKNOWN if size in (None, -1) else integer("a padded size", size, 0) for size in sizes]
