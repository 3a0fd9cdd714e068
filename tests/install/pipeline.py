"""Reads what pipeline.cc writes."""

import sys

import headrace as hr

feature = hr.io.FixedLenFeature([], hr.string)
batches = (
    hr.io.tfrecord("rows.tfrecord")
    .map(hr.io.parse_example({"image": feature, "text": feature}))
    .map(hr.image.decode().on("image"))
    .map(hr.text.wordpiece("vocab.txt").on("text"))
    .map(lambda row: (row["image"][0, 0], row["text"]), hr.AUTOTUNE)
    .batch(4)
)
rows = [(pixels.tolist(), ids.tolist()) for pixels, ids in batches]
assert rows == [([[255, 0, 0]] * 4, [[1, 3, 2]] * 4)] * 2, rows
assert hr.__file__.startswith(sys.prefix), hr.__file__
