"""TFRecord files beside TensorFlow, and tar files beside the webdataset package."""

import numpy as np
import pytest
import tensorflow as tf
import webdataset

import headrace as hr
from support import plain, public_file, values

KINDS = {"bytes_list": "string", "float_list": "float32", "int64_list": "int64"}


def dense(value):
    return (tf.sparse.to_dense(value) if isinstance(value, tf.SparseTensor) else value).numpy()


def any_length(library, kinds):
    return {name: library.io.VarLenFeature(KINDS[kind]) for name, kind in kinds.items()}


def kinds_of(features):
    return {name: kind for name, feature in features if (kind := feature.WhichOneof("kind"))}


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_each_reads_what_the_other_writes(tmp_path, compression):
    records = [b"", b"one", np.random.default_rng(0).bytes(1 << 20)]
    path = str(tmp_path / "t.tfrecord")
    for library in hr, tf:
        with library.io.TFRecordWriter(path, compression) as writer:
            for record in records:
                writer.write(record)
        assert list(tf.data.TFRecordDataset(path, compression).as_numpy_iterator()) == records
        assert list(hr.io.tfrecord(path)) == records


def test_tensorflow_parses_our_examples():
    features = {
        "i": [-1, 2**62],
        "f": [[0.5], [-2]],
        "s": ["é", b"\0"],
        "e": np.zeros(0, int),
        "b": True,
    }
    example = tf.train.Example.FromString(hr.io.serialize_example(features)).features.feature
    kinds = kinds_of(example.items())
    assert {name: list(getattr(example[name], kind).value) for name, kind in kinds.items()} == {
        "i": [-1, 2**62],
        "f": [0.5, -2],
        "s": ["é".encode(), b"\0"],
        "e": [],
        "b": [1],
    }


@pytest.mark.parametrize("name", ["mnist.tfrecord", "penguins-train.tfrecord.gz"])
def test_public_examples_parse_alike(name):
    path = str(public_file(f"formats/tfrecord/{name}"))
    records = list(tf.data.TFRecordDataset(path, "GZIP" if name.endswith("gz") else ""))
    kinds = kinds_of(tf.train.Example.FromString(records[0].numpy()).features.feature.items())
    theirs = [tf.io.parse_single_example(record, any_length(tf, kinds)) for record in records]
    ours = hr.io.tfrecord(path).map(hr.io.parse_example(any_length(hr, kinds)))
    assert values(ours) == [plain(tf.nest.map_structure(dense, example)) for example in theirs]


def test_public_sequence_examples_parse_alike():
    path = str(public_file("formats/tfrecord/taxi-sequence.tfrecord.gz"))
    records = list(tf.data.TFRecordDataset(path, "GZIP").take(200))
    sample = tf.train.SequenceExample.FromString(records[0].numpy())
    lists = sample.feature_lists.feature_list.items()
    parts = (
        kinds_of(sample.context.feature.items()),
        kinds_of((name, step) for name, steps in lists for step in steps.feature),
    )
    assert parts[1]
    theirs = [
        tf.io.parse_single_sequence_example(record, *(any_length(tf, part) for part in parts))
        for record in records
    ]
    ours = hr.io.tfrecord(path).map(hr.io.parse_example(*(any_length(hr, part) for part in parts)))
    assert values(ours.take(200)) == [plain(tf.nest.map_structure(dense, one)) for one in theirs]


def test_parallel_reads_come_in_the_same_order(tmp_path):
    paths = [str(tmp_path / f"{i}.tfrecord") for i in range(7)]
    for path, count in zip(paths, [3, 0, 5, 1, 0, 4, 2], strict=True):
        with hr.io.TFRecordWriter(path) as writer:
            for i in range(count):
                writer.write(f"{path} {i}")
    for reads in 2, 3, 9:
        theirs = tf.data.TFRecordDataset(paths, num_parallel_reads=reads).as_numpy_iterator()
        assert list(hr.io.tfrecord(paths, num_parallel_reads=reads)) == list(theirs)


@pytest.mark.parametrize("name", ["sample.tgz", "compressed.tar", "mpdata.tar"])
def test_public_shards_give_the_same_samples(name):
    path = str(public_file(f"formats/webdataset/{name}"))
    theirs = [
        {"__key__": sample["__key__"]}
        | {field: value for field, value in sample.items() if not field.startswith("__")}
        for sample in webdataset.WebDataset(path, shardshuffle=False)
    ]
    assert list(hr.io.webdataset(path)) == theirs
