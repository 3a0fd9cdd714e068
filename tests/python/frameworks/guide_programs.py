"""Short programs on the topics of tf.data's guides. Each takes `tf`, which is either library.

Only the bodies of functions may differ, and those choose with `either`. A program runs in a folder
that has the files of test_guides.py. It returns datasets, or else values to compare.
"""

import collections
import itertools

import numpy as np


def either(tf, for_tensorflow, for_headrace):
    return for_headrace if tf.__name__ == "headrace" else for_tensorflow


def shares(pairs, classes):
    """The share of each first value, to the nearest tenth."""
    counts = collections.Counter(int(pair[0]) for pair in pairs.as_numpy_iterator())
    return [round(counts[label] / counts.total(), 1) for label in range(classes)]


def sums_and_slices(tf):
    numbers = tf.data.Dataset.from_tensor_slices([8, 3, 0, 8, 2, 1], name="numbers")
    return numbers, int(numbers.reduce(0, lambda total, n: total + n))


def nested_structures(tf):
    rows = tf.data.Dataset.from_tensor_slices(
        {"a": np.eye(3), "b": (np.arange(3), np.ones((3, 2)))}
    )
    return tf.data.Dataset.zip(tf.data.Dataset.counter(10, -2), rows)


def a_generator_in_padded_batches(tf):
    def series():
        return ((n, np.arange(n % 5)) for n in range(12))

    signature = tf.TensorSpec((), tf.int32), tf.TensorSpec((None,), tf.float32)
    rows = tf.data.Dataset.from_generator(series, output_signature=signature)
    return rows.padded_batch(5, padded_shapes=((), (None,)))


def tfrecord_files(tf):
    paths = tf.data.Dataset.from_tensor_slices(["0.tfrecord", "1.tfrecord"])
    listed = tf.data.TFRecordDataset(["0.tfrecord", "1.tfrecord"], num_parallel_reads=2)
    return listed.batch(4), tf.data.TFRecordDataset(paths)


def compressed_text(tf):
    return tf.data.TextLineDataset("poem.txt.gz", compression_type="GZIP").enumerate()


def text_files_in_turn(tf):
    files = tf.data.Dataset.list_files("*.txt", shuffle=False)
    return files.interleave(tf.data.TextLineDataset, cycle_length=2, block_length=2)


def lines_after_a_header(tf):
    survived = either(tf, lambda x: tf.strings.substr(x, 0, 1) != "0", lambda x: x[0] != "0")
    return tf.data.TextLineDataset("ship.csv").skip(1).filter(survived)


def csv_with_labels(tf):
    return tf.data.experimental.make_csv_dataset(
        "ship.csv", batch_size=3, label_name="survived", num_epochs=1, shuffle=False
    )


def csv_with_chosen_columns(tf):
    return tf.data.experimental.make_csv_dataset(
        "ship.csv", 2, select_columns=["fare", 1], column_defaults=[-1.0, tf.float32], shuffle=False
    ).take(5)


def cifar_binary_files(tf):
    def parse(record):
        raw = either(
            tf, lambda: tf.io.decode_raw(record, tf.uint8), lambda: np.frombuffer(record, "uint8")
        )()
        return raw[0], raw[1:]

    records = tf.data.FixedLengthRecordDataset("cifar.bin", 1 + 3 * 32 * 32, header_bytes=4)
    return records.map(parse, num_parallel_calls=tf.data.AUTOTUNE).batch(4, drop_remainder=True)


def epochs_and_batches(tf):
    rows = tf.data.Dataset.range(10)
    return rows.repeat(3).batch(4), rows.batch(4).repeat(3)


def shuffling_before_repeating(tf):
    seen = list(tf.data.Dataset.range(50).shuffle(20, seed=1).repeat(2).as_numpy_iterator())
    return [sorted(map(int, seen[:50])), sorted(map(int, seen[50:])), seen[:50] != seen[50:]]


def forecasting_from_batches(tf):
    batches = tf.data.Dataset.range(40).batch(10, drop_remainder=True)
    return tf.data.Dataset.zip(batches, batches.skip(1).map(lambda batch: batch[:3]))


def sliding_windows(tf):
    windows = tf.data.Dataset.range(30).window(5, shift=4, stride=2)
    runs = windows.flat_map(lambda window: window.batch(5, drop_remainder=True))
    return runs.map(lambda run: (run[:-1], run[1:]))


def windows_inside_map(tf):
    windows = tf.data.Dataset.range(12).window(4, shift=3, drop_remainder=True)
    return windows.map(lambda window: window.batch(4).get_single_element())


def balancing_by_sampling(tf):
    rows = tf.data.Dataset.range(1000).map(lambda n: (n // 950, n))
    rare, common = (rows.filter(lambda label, _, k=k: label == k).repeat() for k in (1, 0))
    return shares(tf.data.Dataset.sample_from_datasets([common, rare], [0.5, 0.5], 1).take(3000), 2)


def balancing_by_rejection(tf):
    rows = tf.data.Dataset.range(10).repeat(3000)
    known = rows.rejection_resample(lambda n: n // 8, [0.4, 0.6], [0.8, 0.2], seed=1)
    estimated = rows.rejection_resample(lambda n: n // 8, [0.4, 0.6], seed=1)
    return shares(known.take(3000), 2), shares(estimated.take(3000), 2)


def grouping_by_key(tf):
    rows = tf.data.Dataset.range(23)
    return (
        rows.group_by_window(lambda n: 1 - n % 3, lambda key, window: window.batch(5), 5),
        rows.group_by_window(
            lambda n: n % 2,
            lambda key, window: window.batch(9).map(lambda batch: (key, batch)),
            window_size_func=lambda key: 2 + 3 * key,
        ),
    )


def sentences(tf):
    counting = either(tf, lambda n: tf.range(n % 7), lambda n: np.arange(n % 7))
    return tf.data.Dataset.range(20).map(counting)


def buckets_of_sentences(tf):
    length = either(tf, lambda ids: tf.shape(ids)[0], len)
    return sentences(tf).bucket_by_sequence_length(length, [2, 5], [4, 3, 2])


def ragged_sentences(tf):
    parts = either(tf, lambda x: (x.values, x.row_splits), lambda x: (x["values"], x["row_splits"]))
    return sentences(tf).enumerate().ragged_batch(6).map(lambda n, batch: (n, parts(batch)))


def a_vocabulary_of_unique_lines(tf):
    return tf.data.TextLineDataset(["0.txt", "1.txt", "0.txt"]).unique()


def random_seeds_for_augmentation(tf):
    seeds = tf.data.Dataset.random(seed=4).take(3000)
    first, second = (list(seeds.as_numpy_iterator()) for _ in range(2))
    return first == second, round(np.mean(first) / 2**32, 1), max(first) < 2**32


def saving_and_loading(tf):
    squares = tf.data.Dataset.range(7).map(lambda n: {"square": n * n}).batch(2)
    squares.save(f"{tf.__name__}/saved")
    return tf.data.Dataset.load(f"{tf.__name__}/saved")


def snapshots_and_caches(tf):
    cubes = tf.data.Dataset.range(7).map(lambda n: n**3).snapshot(f"{tf.__name__}/snapshot")
    epochs = (sorted(map(int, cubes.cache().as_numpy_iterator())) for _ in range(2))
    return list(itertools.chain(*epochs))


def a_tuned_pipeline(tf):
    options = tf.data.Options()
    options.deterministic = True
    rows = (
        tf.data.Dataset.range(4)
        .interleave(lambda n: tf.data.Dataset.range(n * 10), 2, num_parallel_calls=tf.data.AUTOTUNE)
        .batch(8, name="vectorise")
        .map(lambda batch: batch + 1, num_parallel_calls=tf.data.AUTOTUNE, name="increment")
        .cache()
        .unbatch()
        .prefetch(tf.data.AUTOTUNE)
        .with_options(options)
    )
    return rows, rows.options().deterministic


PROGRAMS = [
    *(sums_and_slices, nested_structures, a_generator_in_padded_batches, tfrecord_files),
    *(compressed_text, text_files_in_turn, lines_after_a_header, csv_with_labels),
    *(csv_with_chosen_columns, cifar_binary_files, epochs_and_batches, shuffling_before_repeating),
    *(forecasting_from_batches, sliding_windows, windows_inside_map, balancing_by_sampling),
    *(balancing_by_rejection, grouping_by_key, buckets_of_sentences, ragged_sentences),
    *(a_vocabulary_of_unique_lines, random_seeds_for_augmentation, saving_and_loading),
    *(snapshots_and_caches, a_tuned_pipeline),
]
