"""The workloads of files and text, on Headrace and on the usual tool for each."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

import data_files
from workloads import BATCH_SIZES, CORES


def headrace_tfrecord(path: str = "", passes: int | None = None) -> Iterable[Any]:
    import headrace as hr

    features = {
        "image_floats": hr.io.FixedLenFeature([784], hr.float32),
        "image_class": hr.io.FixedLenFeature([], hr.int64),
    }
    records = hr.io.tfrecord(path or data_files.tfrecord()).repeat(passes)
    return records.map(hr.io.parse_example(features)).batch(BATCH_SIZES["tfrecord"]).prefetch()


def headrace_csv(path: str = "", passes: int | None = None) -> Iterable[Any]:
    import headrace as hr

    return hr.io.csv(path or data_files.table()).repeat(passes).batch(BATCH_SIZES["csv"]).prefetch()


def headrace_webdataset(path: str = "", passes: int | None = None) -> Iterable[Any]:
    import headrace as hr

    samples = hr.io.webdataset(path or data_files.shard()).repeat(passes)
    return samples.batch(BATCH_SIZES["webdataset"]).prefetch()


def headrace_parquet() -> Iterable[Any]:
    import headrace as hr

    rows = hr.io.parquet(data_files.parquet()).block_shuffle(data_files.PARQUET_GROUP, 2)
    return rows.repeat().batch(BATCH_SIZES["parquet"]).prefetch()


def pyarrow_by_hand() -> Iterable[Any]:
    """Two row groups at a time, permuted together."""
    import pyarrow.parquet

    file, rng = pyarrow.parquet.ParquetFile(data_files.parquet()), np.random.default_rng(0)
    while True:
        for pair in rng.permutation(file.num_row_groups).reshape(-1, 2):
            rows = file.read_row_groups(pair)
            for batch in rows.take(rng.permutation(len(rows))).to_batches(BATCH_SIZES["parquet"]):
                yield dict(zip(batch.column_names, map(np.asarray, batch.columns), strict=True))


def headrace_wordpiece() -> Iterable[Any]:
    import headrace as hr

    texts = hr.Dataset.from_tensor_slices(data_files.queries()).repeat()
    ids = texts.map(hr.text.wordpiece(data_files.VOCABULARY))
    return ids.padded_batch(BATCH_SIZES["wordpiece"]).prefetch()


def on_every_core(path: str, batches_of: Callable[[Any], Any]) -> Iterable[Any]:
    """tf.data is fastest with a whole reader on each core, which batches and then parses."""
    import tensorflow as tf

    paths = tf.data.Dataset.from_tensors(path).repeat()
    batches = paths.interleave(batches_of, CORES, num_parallel_calls=CORES, deterministic=False)
    return batches.prefetch(tf.data.AUTOTUNE)


def tf_data_tfrecord() -> Iterable[Any]:
    import tensorflow as tf

    features = {
        "image_floats": tf.io.FixedLenFeature([784], tf.float32),
        "image_class": tf.io.FixedLenFeature([], tf.int64),
    }

    def batches_of(path: Any) -> Any:
        records = tf.data.TFRecordDataset(path).batch(BATCH_SIZES["tfrecord"], drop_remainder=True)
        return records.map(lambda batch: tf.io.parse_example(batch, features))

    return on_every_core(data_files.tfrecord(), batches_of)


def tf_data_csv() -> Iterable[Any]:
    import tensorflow as tf

    def batches_of(path: Any) -> Any:
        lines = tf.data.TextLineDataset(path).skip(1).batch(BATCH_SIZES["csv"], drop_remainder=True)
        return lines.map(lambda batch: tf.io.decode_csv(batch, [0.0] * data_files.CSV_COLUMNS))

    return on_every_core(data_files.table(), batches_of)


def webdataset_package(workers: int) -> Iterable[Any]:
    import webdataset

    samples = webdataset.WebDataset([data_files.shard()] * CORES, shardshuffle=False).repeat()
    batches = samples.to_tuple("__key__", "jpg", "cls").batched(BATCH_SIZES["webdataset"])
    return (
        webdataset.WebLoader(batches, batch_size=None, num_workers=workers) if workers else batches
    )


def tokenizers_package() -> Iterable[Any]:
    import bert

    texts, size = data_files.queries(), BATCH_SIZES["wordpiece"]
    batches = [texts[start : start + size] for start in range(0, len(texts) - size, size)]
    # It is spared the padding, and the making of an array.
    return map(bert.tokenizer(data_files.VOCABULARY).encode_batch, itertools.cycle(batches))


READERS: dict[str, dict[str, Callable[[], Iterable[Any]]]] = {
    "tfrecord": {"Headrace": headrace_tfrecord, "tf.data": tf_data_tfrecord},
    "csv": {"Headrace": headrace_csv, "tf.data": tf_data_csv},
    "webdataset": {
        "Headrace": headrace_webdataset,
        "webdataset": lambda: webdataset_package(0),
        "WebLoader": lambda: webdataset_package(CORES),
    },
    "parquet": {"Headrace": headrace_parquet, "pyarrow": pyarrow_by_hand},
    "wordpiece": {"Headrace": headrace_wordpiece, "tokenizers": tokenizers_package},
}
