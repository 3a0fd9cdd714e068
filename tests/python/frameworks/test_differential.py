"""Random pipelines of deterministic stages, built with the same calls here and in tf.data."""

import random

import numpy as np
import pytest
import tensorflow as tf

import headrace as hr

DTYPES = ["int32", "int64", "uint8", "float32", "float64"]


def random_columns(rng, rows, depth=0):
    kind = rng.choice(["array", "array", "text", "tuple", "dict"][: 5 if depth < 2 else 3])
    if kind == "tuple":
        return tuple(random_columns(rng, rows, depth + 1) for _ in range(rng.randint(2, 3)))
    if kind == "dict":
        return {name: random_columns(rng, rows, depth + 1) for name in rng.sample("abc", 2)}
    if kind == "text":
        return np.array([b"x" * rng.randint(0, 3) for _ in range(rows)], object)
    shape = (rows, *(rng.randint(1, 3) for _ in range(rng.randint(0, 2))))
    return (
        np.random.default_rng(rng.getrandbits(32)).integers(0, 9, shape).astype(rng.choice(DTYPES))
    )


def random_source(rng):
    """A function from a library to a dataset."""
    rows = rng.choice([1, 2, 7, 12, 25])
    columns = random_columns(rng, rows)
    bounds = rng.randint(-5, 5), rng.randint(-20, 30), rng.choice([-3, 1, 1, 2])

    def ragged(library):
        signature = library.TensorSpec([None], library.int32), library.TensorSpec([], "float32")
        return library.data.Dataset.from_generator(
            lambda: ((np.arange(i // 8), i / 3) for i in range(rows)), output_signature=signature
        )

    return rng.choice(
        [
            lambda library: library.data.Dataset.range(*bounds),
            lambda library: library.data.Dataset.from_tensors(columns),
            lambda library: library.data.Dataset.from_tensor_slices(columns),
            lambda library: library.data.Dataset.from_tensor_slices(columns),
            ragged,
        ]
    )


def doubled(*parts):
    return tf.nest.map_structure(lambda x: x + x, whole(parts))


def whole(parts):
    return parts if len(parts) > 1 else parts[0]


def copies(library, count):
    """For a function of `enumerate`: an element as often as its position says."""
    return lambda i, x: library.data.Dataset.from_tensors((i, x)).repeat(i % count)


def stacked(library, size):
    return lambda *windows: library.data.Dataset.zip(whole(windows)).batch(size)


def random_stage(rng):
    """A function from a dataset and its library to a dataset."""
    n, index, flag = rng.randint(1, 4), rng.randint(0, 3), rng.random() < 0.5
    count, calls = rng.choice([-1, 0, 1, 3, 10, 10]), rng.choice([None, 2, -1])
    stages = {
        "take": lambda ds, _: ds.take(count),
        "skip": lambda ds, _: ds.skip(index),
        "shard": lambda ds, _: ds.shard(n, index % n),
        "repeat": lambda ds, _: ds.repeat(n - 1 + flag),
        "repeat for ever": lambda ds, _: ds.repeat().take(5 * n),
        "batch": lambda ds, _: ds.batch(n, flag),
        "prefetch": lambda ds, _: ds.prefetch(index - 1),
        "shuffle of one": lambda ds, _: ds.shuffle(1, reshuffle_each_iteration=False),
        "map": lambda ds, _: ds.map(doubled, calls),
        "map to a dict": lambda ds, _: ds.map(lambda *parts: {"first": parts[0]}, calls),
        "enumerate": lambda ds, _: ds.enumerate(index - 1),
        "filter": lambda ds, _: ds.enumerate().filter(lambda i, _: i % n != index),
        "take_while": lambda ds, _: ds.enumerate().take_while(lambda i, _: i != 3 * index),
        "map with a state": lambda ds, _: ds.scan(np.int64(n), lambda s, x: (s + 2, (s, x))),
        "map to datasets": lambda ds, lib: ds.enumerate().flat_map(copies(lib, n)),
        "map to datasets in turn": lambda ds, lib: ds.enumerate().interleave(
            copies(lib, 5), n, index + 1, calls and min(calls, n)
        ),
        "map to windows": lambda ds, lib: ds.window(n, index + 1, 1 + flag, bool(calls)).flat_map(
            stacked(lib, n)
        ),
        "padded_batch": lambda ds, _: ds.padded_batch(n, drop_remainder=flag),
        "buckets": lambda ds, _: ds.enumerate().bucket_by_sequence_length(
            lambda i, _: tf.cast(i % 5, tf.int32), [1, 3], [n, 2, 3], drop_remainder=flag
        ),
        "unbatch": lambda ds, _: ds.padded_batch(n, drop_remainder=flag).unbatch(),
        "rebatch": lambda ds, _: ds.padded_batch(30).rebatch([n, 2] if calls else n, flag),
        "map to groups": lambda ds, _: ds.enumerate().group_by_window(
            lambda i, _: i % (index + 1) - 1, lambda key, window: window.padded_batch(2), n
        ),
        "map to unique numbers": lambda ds, _: ds.enumerate().map(lambda i, _: i * i % 7).unique(),
        "counter": lambda ds, lib: lib.data.Dataset.zip(lib.data.Dataset.counter(index, -n), ds),
        "concatenate": lambda ds, _: ds.take(count).concatenate(ds.skip(index)),
        "zip": lambda ds, lib: lib.data.Dataset.zip({"b": ds.skip(index), "a": (ds, ds.take(9))}),
        "choose": lambda ds, lib: lib.data.Dataset.choose_from_datasets(
            [ds, ds.skip(n)], lib.data.Dataset.range(2).repeat(5 * n), flag
        ),
        "cache": lambda ds, _: ds.cache().repeat(n),
        "ignore_errors": lambda ds, _: ds.ignore_errors(),
    }
    return rng.choice(list(stages.items()))


def describe(value):
    array = np.asarray(value, object if isinstance(value, bytes) else None)
    return str(array.dtype), array.shape, array.tolist()


def outcome(dataset):
    """The elements up to the first error, and whether there was one."""
    elements = []
    try:
        for element in dataset.as_numpy_iterator():
            elements.append(tf.nest.map_structure(lambda value: repr(describe(value)), element))
    except (hr.errors.InvalidArgumentError, tf.errors.InvalidArgumentError):
        return elements, True
    return elements, False


@pytest.mark.parametrize("seed", range(600))
def test_random_pipeline(seed):
    rng = random.Random(seed)
    source = random_source(rng)
    ours, theirs = source(hr), source(tf)
    names = []
    for _ in range(rng.randint(1, 5)):
        name, stage = random_stage(rng)
        if name == "concatenate" and "choose" in names:
            continue  # tf.data gets its own shapes wrong there, and fails.
        names.append(name)
        ours, theirs = stage(ours, hr), stage(theirs, tf)
        expected = outcome(theirs)
        assert outcome(ours) == expected, names
        if expected[1]:
            return  # The two differ in which later stages meet an error.
        # Unlike TensorFlow's, our functions do not say what shapes they give.
        has_shapes = not any(name.startswith("map") for name in names)
        count = int(theirs.cardinality())
        if count != tf.data.UNKNOWN_CARDINALITY and (
            has_shapes or not any(name in ("unbatch", "rebatch") for name in names)
        ):
            # tf.data can take an empty dataset that is repeated for an endless one.
            assert ours.cardinality() in (count, len(expected[0])), names
        if has_shapes:
            specs = tf.nest.map_structure(
                lambda s: hr.TensorSpec(s.shape, s.dtype), theirs.element_spec
            )
            assert ours.element_spec == specs, names
