"""What to use in place of the names of tf.data that Headrace lacks."""

from collections.abc import Mapping

_TUNED = "Headrace tunes itself; to limit it, set threads or memory_budget"
_NOT_NEEDED = "Headrace needs no such setting, so leave it out"
_RAY = "to run a pipeline on other hosts, use headrace.ray.distribute"

OF_DATASET = {
    "fingerprint": "cache(path) and snapshot(path) compare pipelines by themselves",
    "make_initializable_iterator": "use iter(dataset)",
    "make_one_shot_iterator": "use iter(dataset)",
    "output_shapes": "use element_spec",
    "output_types": "use element_spec",
    "sparse_batch": "use ragged_batch or padded_batch",
}

OF_OPTIONS = {
    "autotune": _TUNED,
    "dataset_name": "give a stage name=",
    "experimental_deterministic": "set deterministic",
    "experimental_distribute": "divide the data with for_replica, from_streams or shard",
    "experimental_external_state_policy": "save() refuses by itself what it could not resume",
    "experimental_optimization": "set optimize, which is True by default",
    "experimental_service": _RAY,
    "experimental_slack": _NOT_NEEDED,
    "experimental_symbolic_checkpoint": "checkpoints hold only positions wherever they can",
    "experimental_threading": "set threads",
    "experimental_warm_start": _NOT_NEEDED,
    "framework_type": _NOT_NEEDED,
    "merge": "call with_options once for each; a later setting takes precedence",
    "threading": "set threads",
}

_METHODS = (
    *("bucket_by_sequence_length", "cardinality", "choose_from_datasets", "get_single_element"),
    *("group_by_window", "ignore_errors", "load", "rejection_resample", "sample_from_datasets"),
    *("save", "scan", "snapshot", "take_while", "unbatch", "unique"),
)

OF_MODULE = {name: f"use Dataset.{name}" for name in _METHODS} | {
    "Counter": "use Dataset.counter",
    "CsvDataset": "use io.csv",
    "RandomDataset": "use Dataset.random",
    "TFRecordWriter": "use io.TFRecordWriter",
    "at": "use Dataset.at",
    "copy_to_device": "use Dataset.to_device",
    "dense_to_ragged_batch": "use Dataset.ragged_batch",
    "enumerate_dataset": "use Dataset.enumerate",
    "from_list": "use Dataset.from_indexable",
    "make_batched_features_dataset": "use io.tfrecord, and map io.parse_example",
    "map_and_batch": "use map and then batch, which are fused",
    "parallel_interleave": "use Dataset.interleave with num_parallel_calls",
    "parse_example_dataset": "map io.parse_example",
    "prefetch_to_device": "use Dataset.to_device",
    "service": _RAY,
    "shuffle_and_repeat": "use shuffle and then repeat",
}


def error_for(owner: str, name: str, advice: Mapping[str, str]) -> AttributeError:
    if name in advice:
        return AttributeError(f"{owner} has no {name}: {advice[name]}")
    return AttributeError(f"{owner} has no attribute {name!r}")
