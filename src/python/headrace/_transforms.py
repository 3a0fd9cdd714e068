"""The stages of Dataset that change, pick or order elements."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sized
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core, _functions, _spec, _windows
from ._arguments import flag, integer, optional_flag, optional_integer, seed_bits
from ._base import Base, Producer
from ._callbacks import Callback, labelled
from ._names import nameable
from ._op import Op
from ._options import AUTOTUNE
from ._recipes import recorded
from ._tokenizer import Tokenizer

if TYPE_CHECKING:
    from typing_extensions import Self


class Transforms(Base):
    @nameable
    @recorded
    def map(
        self,
        map_func: Callable[..., Any] | Op | Tokenizer,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        *,
        output_signature: Any = None,
        num_workers: int | None = None,
        rows: int | None = None,
    ) -> Self:
        """Applies a function or an operation to each element.

        A function gets NumPy values that it may change, with a tuple spread over its parameters.
        Straight after another function, it gets that one's torch tensors and other objects as they
        were. One with a parameter named `rng` also gets a NumPy generator that belongs to the
        element. Results are converted and checked by `output_signature`.

        Calls are serial unless `num_parallel_calls` is a number or AUTOTUNE, and then overlap while
        they release the GIL. With `num_workers` instead, they run in that many processes, whose
        global random generators are seeded for each element. Results keep their order unless
        `deterministic` is False.

        With `rows`, the function gets a list of up to that many elements, and returns a list of
        their results. A result must not depend on the other elements.
        """
        if isinstance(map_func, Op | Tokenizer) and (num_workers or rows is not None):
            raise TypeError("an operation is parallel already: it takes no num_workers or rows")
        if isinstance(map_func, Op):
            options = _functions.map_options(num_parallel_calls, deterministic, output_signature)
            return self._then(self._native.map(map_func._native, options))
        settings = _functions.Settings(
            num_parallel_calls, num_workers, deterministic, output_signature
        )
        if isinstance(map_func, Tokenizer):
            return _functions.tokenised(self, map_func, settings)
        if getattr(map_func, "__module__", None) in _MODULES_OF_OPERATIONS:
            raise TypeError(f"this makes an operation, so call it first: {map_func.__name__}()")
        if rows is not None:
            return _functions.mapped_in_rows(self, map_func, integer("rows", rows), settings)
        return _functions.mapped(self, "map", map_func, settings)

    @nameable
    @recorded
    def flat_map(self, map_func: Callable[..., Base]) -> Self:
        """The elements of the dataset that `map_func` returns, for each element in turn."""
        callback = self._expander(map_func)
        return self._then(self._for_function.flat_map(callback.weak, callback.takes_rng), callback)

    @nameable
    @recorded
    def interleave(
        self,
        map_func: Callable[..., Base],
        cycle_length: int | None = None,
        block_length: int | None = None,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
    ) -> Self:
        """`flat_map`, but `cycle_length` datasets (8) take turns of `block_length` elements (1).

        With `num_parallel_calls`, that many are read at once, on threads. The order is the same,
        unless `deterministic` is False.
        """
        callback = self._expander(map_func)
        options = _core.InterleaveOptions(
            cycle_length=AUTOTUNE
            if cycle_length is None
            else integer("cycle_length", cycle_length),
            block_length=1 if block_length is None else integer("block_length", block_length),
            num_parallel_calls=optional_integer("num_parallel_calls", num_parallel_calls),
            deterministic=optional_flag("deterministic", deterministic),
        )
        native = self._for_function.interleave(callback.weak, callback.takes_rng, options)
        return self._then(native, callback)

    def _expander(self, function: Callable[..., Base]) -> Callback:
        as_datasets = functools.partial(_spec.map_structure, self._rows_of)
        adapt = as_datasets if self._windows else None
        return Callback("map_func", function, adapt, opener=self._opener)

    @nameable
    @recorded
    def scan(self, initial_state: Any, scan_func: Callable[[Any, Any], tuple[Any, Any]]) -> Self:
        """A map with a state that checkpoints hold: `state, output = scan_func(state, x)`."""
        callback = Callback("scan_func", scan_func)
        return self._then(self._native.scan(initial_state, callback.weak), callback)

    @nameable
    @recorded
    def enumerate(self, start: int = 0) -> Self:
        """Tuples of a count and an element."""
        start = integer("start", start)
        return self._then(self._native.enumerate(start))

    @nameable
    @recorded
    def filter(self, predicate: Callable[..., Any]) -> Self:
        """The elements for which `predicate` is true. It is called as a serial map function is."""
        return self._picked(
            predicate, lambda *args: labelled(_core.Dataset.filter(*args), predicate)
        )

    @nameable
    @recorded
    def take_while(self, predicate: Callable[..., Any]) -> Self:
        """The elements before the first for which `predicate` is false."""
        return self._picked(predicate, _core.Dataset.take_while)

    def _picked(self, predicate: Callable[..., Any], stage: Callable[..., _core.Dataset]) -> Self:
        """`stage(input, callback, takes_rng)`, also in a form for boxes if there may be any."""
        adapt = _windows.viewed if self._windows else None
        plain = Callback(
            "predicate", predicate, adapt, opener=self._opener if self._is_json else None
        )
        opening = Callback("predicate", predicate, opener=self._opener)
        result = self._relay(stage(self._native, plain.weak, plain.takes_rng), plain, opening)
        if self._producer:
            boxing = stage(self._for_function, opening.weak, opening.takes_rng)
            result._producer = Producer(result._native, boxing)
        return result

    @nameable
    @recorded
    def unique(self) -> Self:
        """The first of each set of equal elements. It holds one copy of each, as do checkpoints."""
        return self._copy(self._native.unique())

    @nameable
    @recorded
    def rejection_resample(
        self,
        class_func: Callable[..., int],
        target_dist: Iterable[float],
        initial_dist: Iterable[float] | None = None,
        seed: int | None = None,
    ) -> Self:
        """Drops elements at random, so that class i has the share `target_dist[i]` of the rest.

        Each is `(class, element)`. Without `initial_dist`, the input's shares are estimated.
        """
        callback = Callback("class_func", class_func)
        options = _core.ResampleOptions(
            initial_dist=[] if initial_dist is None else list(map(float, initial_dist)),
            seed=None if seed is None else seed_bits(seed),
        )
        target = list(map(float, target_dist))
        native = self._native.rejection_resample(callback.weak, callback.takes_rng, target, options)
        return self._then(native, callback)

    @nameable
    @recorded
    def ignore_errors(self, log_warning: bool = False, *, substitute: bool = False) -> Self:
        """Drops the elements that failed. Warnings thin out after the tenth, unless `log_warning`.

        `substitute` puts another element in each one's place instead. It needs random access, and
        keeps it.
        """
        options = _core.IgnoreErrorsOptions(
            log_warning=flag("log_warning", log_warning), substitute=flag("substitute", substitute)
        )
        return self._relay(self._native.ignore_errors(options))

    @nameable
    @recorded
    def shuffle(
        self,
        buffer_size: int | None = None,
        seed: int | None = None,
        reshuffle_each_iteration: bool | None = True,
    ) -> Self:
        """Draws elements from a buffer or, with no size, permutes them all in constant memory.

        The second needs random access. Without a seed, runs still repeat: the seed is 0.
        """
        size = optional_integer("buffer_size", buffer_size)
        reshuffle = reshuffle_each_iteration is None or flag(
            "reshuffle_each_iteration", reshuffle_each_iteration
        )
        options = _core.ShuffleOptions(
            seed=None if seed is None else seed_bits(seed), reshuffle_each_iteration=reshuffle
        )
        return self._relay(self._native.shuffle(size, options))

    @nameable
    @recorded
    def block_shuffle(
        self,
        block_size: int,
        window: int,
        seed: int | None = None,
        reshuffle_each_iteration: bool = True,
    ) -> Self:
        """Permutes blocks of consecutive elements, and then the elements of each `window` blocks.

        It needs and keeps random access. Straight after a reader of files, or maps of one, each
        block is read at once and only once.
        """
        sizes = integer("block_size", block_size), integer("window", window)
        options = _core.ShuffleOptions(
            seed=None if seed is None else seed_bits(seed),
            reshuffle_each_iteration=flag("reshuffle_each_iteration", reshuffle_each_iteration),
        )
        return self._relay(self._native.block_shuffle(*sizes, options))

    @nameable
    @recorded
    def repeat(self, count: int | None = None) -> Self:
        """`count` passes, or passes for ever, each with a new shuffle and new random numbers."""
        passes = -1 if count is None else integer("count", count)
        return self._relay(self._native.repeat(passes))

    @nameable
    @recorded
    def repeat_each(self, count: int) -> Self:
        """Each element `count` times in a row. Later maps draw other random numbers for each."""
        return self._relay(self._native.repeat_each(integer("count", count)))

    @nameable
    def sample(
        self,
        weights: Iterable[float],
        count: int | None = None,
        replacement: bool = True,
        *,
        seed: int | None = None,
    ) -> Self:
        """`count` elements, by default as many as there are, drawn anew in each epoch.

        Each element has one of `weights`. Later maps draw other random numbers for each copy. It
        needs random access, and keeps it.
        """
        listed = weights if isinstance(weights, Sized) else list(weights)
        chances = np.asarray(listed, np.float64)
        if chances.ndim != 1:
            raise TypeError(f"weights must be a list of numbers, but has the shape {chances.shape}")
        draws = len(chances) if count is None else integer("count", count)
        return self._sample(chances.tobytes(), draws, flag("replacement", replacement), seed)

    @recorded
    def _sample(self, weights: bytes, count: int, replacement: bool, seed: int | None) -> Self:
        options = _core.WeightedSampleOptions(
            replacement=replacement, seed=None if seed is None else seed_bits(seed)
        )
        return self._relay(self._native.sample(weights, count, options))

    @nameable
    @recorded
    def take(self, count: int) -> Self:
        """The first `count` elements, or all for -1."""
        count = integer("count", count)
        return self._relay(self._native.take(count))

    @nameable
    @recorded
    def skip(self, count: int) -> Self:
        """All but the first `count` elements, or none for -1."""
        count = integer("count", count)
        return self._relay(self._native.skip(count))

    @nameable
    @recorded
    def shard(self, num_shards: int, index: int, *, by_file: bool = False) -> Self:
        """The elements whose position is `index` modulo `num_shards`.

        With `by_file`, after a reader of files or maps of one, whole files are dealt out, so that
        each shard reads only its own. Their lengths may then differ.
        """
        numbers = integer("num_shards", num_shards), integer("index", index)
        options = _core.ShardOptions(by_file=flag("by_file", by_file))
        return self._relay(self._native.shard(*numbers, options))

    def split(self, sizes: Iterable[float], seed: int | None = 0) -> list[Self]:
        """Disjoint parts, drawn at random by `seed` alone, and the same in every epoch.

        `sizes` are fractions that add up to 1, or counts that add up to the length. It needs random
        access.
        """
        settings = [float(size) for size in sizes], seed_bits(seed)
        return [self._part(index, *settings) for index in range(len(self._native.split(*settings)))]

    @recorded
    def _part(self, index: int, sizes: list[float], seed: int) -> Self:
        part = self._then(self._native.split(sizes, seed)[index])
        part._is_json = self._is_json
        return part


_MODULES_OF_OPERATIONS = "headrace.ops", "headrace.image", "headrace.text", "headrace._examples"
