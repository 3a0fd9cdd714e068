"""Times tf.data's less common stages on both libraries, in turns, from a Python loop."""

import itertools
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

import headrace as hr

ELEMENTS = 50_000
BATCH = 100  # So that the loop's own cost, which is far higher for tf.data, hides no stage's.
TURNS = 3


def stages(library: Any, folder: Path) -> dict[str, Callable[[], Any]]:
    data, rows = library.data, library.data.Dataset.range(ELEMENTS)
    own = str(folder / library.__name__)
    rows.save(f"{own}/saved")
    records = str(folder / "records")
    sequences = data.TFRecordDataset(records + ".tfrecord")
    decoded = (
        hr.ops.decode_raw("uint8") if library is hr else lambda x: tf.io.decode_raw(x, "uint8")
    )
    return {
        "map": lambda: rows.map(lambda n: n + 1).batch(BATCH),
        "counter": lambda: data.Dataset.counter().batch(BATCH),
        "random": lambda: data.Dataset.random(1).batch(BATCH),
        "unique": lambda: rows.unique().batch(BATCH),
        "group_by_window": lambda: rows.group_by_window(
            lambda n: n % 10, lambda _, window: window.batch(BATCH), BATCH
        ),
        "rejection_resample": lambda: (
            rows.repeat().rejection_resample(lambda n: n % 2, [0.3, 0.7], [0.5, 0.5]).batch(BATCH)
        ),
        "ragged_batch": lambda: sequences.map(decoded).ragged_batch(BATCH),
        "load": lambda: data.Dataset.load(f"{own}/saved").batch(BATCH),
        "snapshot": lambda: rows.snapshot(f"{own}/snapshot").batch(BATCH),
        "TFRecordDataset": lambda: sequences.batch(BATCH),
        "TextLineDataset": lambda: data.TextLineDataset(records + ".csv").batch(BATCH),
        "FixedLengthRecordDataset": lambda: data.FixedLengthRecordDataset(records, 64).batch(BATCH),
        "make_csv_dataset": lambda: data.experimental.make_csv_dataset(
            records + ".csv", BATCH, label_name="a"
        ),
    }


def write_files(folder: Path) -> None:
    rng = np.random.default_rng(0)
    (folder / "records").write_bytes(rng.bytes(64 * ELEMENTS))
    table = rng.random((ELEMENTS, 4))
    np.savetxt(folder / "records.csv", table, "%.5f", ",", header="a,b,c,d", comments="")
    with hr.io.TFRecordWriter(folder / "records.tfrecord") as writer:
        for size in rng.integers(1, 100, ELEMENTS):
            writer.write(rng.bytes(size))


def microseconds(dataset: Any) -> tuple[float, float]:
    """For each element: on the clock, and of CPU time."""
    start = time.perf_counter(), time.process_time()
    count = sum(1 for _ in itertools.islice(dataset, ELEMENTS // BATCH + 1)) * BATCH
    return (time.perf_counter() - start[0]) / count * 1e6, (
        time.process_time() - start[1]
    ) / count * 1e6


def main() -> None:
    print(
        "| Microseconds for an element, and of CPU time | Headrace | tf.data |\n"
        + "| --- " * 3
        + "|"
    )
    with tempfile.TemporaryDirectory() as name:
        write_files(Path(name))
        ours, theirs = (stages(library, Path(name)) for library in (hr, tf))
        for stage in ours:
            both = ours[stage](), theirs[stage]()
            turns = [list(map(microseconds, both)) for _ in range(TURNS + 1)][1:]
            cells = (
                ", ".join(f"{statistics.median(times):.2f}" for times in zip(*own, strict=True))
                for own in zip(*turns, strict=True)
            )
            print(f"| {stage} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
