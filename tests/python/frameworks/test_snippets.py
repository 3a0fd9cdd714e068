"""Runs the manual's Python, with stand-ins for the names and files that it takes for granted."""

import itertools
import tarfile
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
import soundfile
from PIL import Image

import headrace as hr
from corpus import write_tokenizer
from manual import all_snippets

OWN_TESTS = "keras-and-jax", "migration", "remote", "scaling"  # Pages with tests of their own.
SNIPPETS = [each for each in all_snippets("python") if each[0].stem not in OWN_TESTS]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("snippets")
    for name in ("imagenet/train/cat", "digits/0", "parquet", "web"):
        (folder / name).mkdir(parents=True)
    photo = folder / "imagenet/train/cat/0.jpg"
    Image.new("RGB", (40, 30)).save(photo)
    Image.new("P", (40, 30)).save(folder / "mask.png")
    for name, text in {
        "0.cls": "3",
        "chats.jsonl": '{"messages": []}\n',
        "corpus.txt": "one\ntwo\n",
        "sales.csv": "zip,price\n02139,5\n56789,\n",
        "train.csv": "text,label\nred,1\n",
        "vocab.txt": "[UNK]\n[CLS]\n[SEP]\nred\n",
    }.items():
        (folder / name).write_text(text)
    for shard in range(128):
        with tarfile.open(folder / f"train-{shard:03}.tar", "w") as tar:
            tar.add(photo, "0.jpg")
            tar.add(folder / "0.cls", "0.cls")
    pyarrow.parquet.write_table(pyarrow.table({"x": [1, 2]}), folder / "parquet/0.parquet")
    for shard in range(32):
        table = pyarrow.table({"text": ["the mill wheel turns " * 200]})
        pyarrow.parquet.write_table(table, folder / f"web/{shard}.parquet")
    soundfile.write(folder / "digits/0/0.wav", np.zeros(800), 8000)
    write_tokenizer(folder)
    return folder


def names_for(page):
    features, targets = np.ones((512, 3), "float32"), np.arange(512)
    pairs = hr.Dataset.from_tensor_slices((features, targets))
    objects = hr.Dataset.from_tensors(
        {
            "image": np.zeros((30, 40, 3), "uint8"),
            "mask": Path("mask.png").read_bytes(),
            "boxes": [[0, 0, 40, 30]],
            "labels": [1],
            "crowd": [False],
        }
    )
    return {
        "hr": hr,
        **dict.fromkeys(["features", "images"], features),
        **dict.fromkeys(["targets", "labels"], targets),
        "dataset": objects if page.stem == "stages" else pairs,
        "samples": objects if page.stem == "images" else pairs,
        "augment": lambda x, y: (x, y),
        "step": lambda x, y: None,
    }


@pytest.mark.parametrize(("page", "code"), SNIPPETS, ids=[page.stem for page, _ in SNIPPETS])
def test_a_snippet_runs_and_its_datasets_give_elements(page, code, folder, monkeypatch):
    monkeypatch.chdir(folder)
    names = names_for(page)
    exec(code.replace('"cuda:0", "cuda:1"', '"cpu", "cpu"'), names)
    for value in names.values():
        if isinstance(value, hr.Dataset):
            assert list(itertools.islice(value.iterator(epoch=0), 10))
