"""The pipelines whose checkpoints and elements are in tests/stored. They must never change.

`python stored.py FOLDER` writes the samples of the installed release's formats.
"""

import os
import sys
from pathlib import Path

import numpy as np

import headrace as hr
from headrace import Dataset as D

STORED = Path(__file__).parents[1] / "stored"
FILES = Path("format1/files")  # Within STORED, so that no sample holds a path of one machine.
EPOCH, POSITION = 2, 4


class Walk:
    """Random numbers that only their state can repeat. The object outlives its passes."""

    def __init__(self, seed=None):
        self.rng, self.step = np.random.default_rng(seed), 0

    def __iter__(self):
        while self.step < 6:
            self.step += 1
            yield self.rng.integers(1000)
        self.step = 0

    def state_dict(self):
        return {"rng": self.rng.bit_generator.state, "step": self.step}

    def load_state_dict(self, state):
        self.rng.bit_generator.state, self.step = state["rng"], state["step"]


def every_stage():
    train, rest = D.range(40).split([30, 10], seed=1)
    table = train.shuffle().shard(2, 1).concatenate(rest).shuffle(4).ignore_errors(substitute=True)
    walk = D.from_generator(lambda: Walk(3)).repeat().take_while(lambda x: x >= 0)
    mixed = D.sample_from_datasets([table.repeat(), walk], [2, 1], seed=2)
    chosen = D.choose_from_datasets([mixed, D.range(7).cache().repeat()], D.range(2).repeat())
    runs = chosen.enumerate().interleave(lambda i, x: D.range(i % 3 + 1).map(lambda n: x + n), 3, 2)
    sums = runs.skip(1).scan(0, lambda total, x: (total + x, (total + x) % 97)).filter(lambda x: x)
    sequences = sums.window(3, 2).map(lambda w: w[: w[0] % 3 + 1]).shuffle(3)
    padded = sequences.bucket_by_sequence_length(len, [2], [2, 3]).unbatch().padded_batch(2, [3])
    packed = padded.rebatch([1, 2]).unbatch().pack(7, eos=99).map(lambda row: row["tokens"])
    return packed.batch(5).for_replica(1, 2).take(9)


def on_a_table():
    return D.range(50).shuffle().repeat(2).batch(8).for_replica(2, 3, pad=True)


def on_files():
    parse = hr.io.parse_example({"n": hr.io.FixedLenFeature([], hr.int64)})
    readers = (
        hr.io.tfrecord(FILES / "*.tfrecord", num_parallel_reads=2, shuffle_files=True).map(parse),
        hr.io.webdataset(FILES / "rows.tgz", columns=["cls"], dtypes={"cls": "int64"}),
        hr.io.csv(FILES / "rows.csv").shuffle(2),
        hr.io.jsonl(FILES / "rows.jsonl").shuffle(),
        hr.io.text_lines(FILES / "rows.csv").map(hr.text.wordpiece(FILES / "vocab.txt")),
        hr.io.npy(FILES / "rows.npy"),
        hr.io.tokens(FILES / "rows.npy", hr.uint8, 2, 1),
    )
    return D.zip(readers)


def holding_floats_and_text():
    """Each input holds elements in its state. Their floats are exact in float32."""
    prices = hr.io.csv(FILES / "prices.csv", defaults={"price": 0.5})
    notes = hr.io.jsonl(FILES / "notes.jsonl")
    lists = D.from_tensor_slices({"x": [i / 4 for i in range(9)], "y": np.arange(9.0)})
    words = D.from_generator(lambda: ((f"é{i}", b"raw", i / 2) for i in range(9)), repeatable=True)
    return D.zip(
        prices.shuffle(3),
        notes.bucket_by_sequence_length(lambda row: len(row["scores"]), [2], [2, 2]).unbatch(),
        lists.batch(3).unbatch(),
        lists.scan(0.0, lambda total, row: (total + row["x"], total)),
        words.shuffle(4),
        D.list_files(FILES / "*.csv").interleave(hr.io.text_lines, 2).shuffle(2),
    )


def rows(function):
    columns = {"n": np.arange(3), "text": ["a", "", "ccc"], "x": np.eye(3, dtype="float16")}
    return D.from_tensor_slices(columns).shuffle().map(function)


def files(function):
    return on_files().map(function)


def floats_and_text(function):
    return holding_floats_and_text().map(function)


def unchanged(*element):
    return element if len(element) > 1 else element[0]


CHECKPOINTS = every_stage, on_a_table, on_files, holding_floats_and_text
CACHES = rows, files, floats_and_text

if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    os.chdir(STORED)
    for pipeline in CHECKPOINTS:
        iterator = pipeline().iterator(epoch=EPOCH)
        for _ in range(POSITION):
            next(iterator)
        (folder / f"{pipeline.__name__}.checkpoint").write_bytes(iterator.save())
    for pipeline in CACHES:
        list(pipeline(unchanged).cache(folder / f"{pipeline.__name__}.cache"))
    rows(unchanged).save(folder / "saved")
