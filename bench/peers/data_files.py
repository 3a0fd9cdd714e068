"""The files that readers are timed on. Each is made once, under build/."""

import csv
import functools
import io
import json
import os
import tarfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

import workloads

FOLDER = Path(__file__).parents[2] / "build/bench-data"
PUBLIC = Path(os.environ.get("HEADRACE_TEST_DATA", ""))
MNIST = PUBLIC / "formats/tfrecord/mnist.tfrecord"
QUERIES = PUBLIC / "text/banking77/train.csv"
VOCABULARY = PUBLIC / "text/bert-base-uncased/vocab.txt"
DIGITS = PUBLIC / "audio/digits"
CSV_COLUMNS = 20
PARQUET_GROUP = 2**16


def made(name: str, write: Callable[[Path], object]) -> str:
    path = FOLDER / name
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        write(unfinished := path.with_suffix(".part"))
        unfinished.rename(path)
    return str(path)


def tfrecord(copies: int = 50) -> str:
    return made(f"{copies}.tfrecord", lambda path: path.write_bytes(MNIST.read_bytes() * copies))


def floats(rows: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((rows, CSV_COLUMNS), np.float32)


def table(rows: int = 200_000) -> str:
    names = ",".join(f"f{i}" for i in range(CSV_COLUMNS))
    return made(
        f"{rows}.csv",
        lambda path: np.savetxt(path, floats(rows), "%.6f", ",", header=names, comments=""),
    )


def json_lines(rows: int) -> str:
    def write(path: Path) -> None:
        with path.open("w") as out:
            for i, row in enumerate(floats(rows).astype(float).round(4)):
                print(json.dumps({"id": i, "values": row.tolist()}), file=out)

    return made(f"{rows}.jsonl", write)


def parquet() -> str:
    """Like a click log: 13 floats, 26 integers and a label."""

    def write(path: Path) -> None:
        import pyarrow.parquet

        rng, rows = np.random.default_rng(0), 16 * PARQUET_GROUP
        columns = {f"f{i}": rng.random(rows, np.float32) for i in range(13)}
        columns |= {f"c{i}": rng.zipf(1.3, rows) % 10**6 for i in range(26)}
        columns["y"] = rng.integers(2, size=rows)
        pyarrow.parquet.write_table(pyarrow.table(columns), path, row_group_size=PARQUET_GROUP)

    return made("clicks.parquet", write)


def shard(copies: int = 2) -> str:
    def write(path: Path) -> None:
        with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as archive:
            for i, photo in enumerate(workloads.photos() * copies):
                for extension, data in ("cls", b"%d" % (i % 5)), ("jpg", Path(photo).read_bytes()):
                    member = tarfile.TarInfo(f"{i:07}.{extension}")
                    member.size = len(data)
                    archive.addfile(member, io.BytesIO(data))

    return made(f"{copies}.tar", write)


@functools.cache
def photos(workload: str) -> list[str]:
    """dense_photos are like ImageNet's in size, bytes and sampling. Each is made of four.

    recipe reads the same files, and png reads their pixels as PNG files.
    """
    sources = workloads.photos()
    if workload == "photos":
        return sources

    def write(first: int, path: Path) -> None:
        from PIL import Image

        mosaic = Image.new("RGB", (500, 376))
        for i in range(4):
            with Image.open(sources[(first + i) % len(sources)]) as photo:
                mosaic.paste(photo.resize((250, 188)), (i % 2 * 250, i // 2 * 188))
        mosaic.save(path, "JPEG", quality=93, subsampling="4:4:4")

    def write_png(jpeg: str, path: Path) -> None:
        from PIL import Image

        with Image.open(jpeg) as photo:
            photo.save(path, "PNG")

    dense = [made(f"dense-{i}.jpg", functools.partial(write, i)) for i in range(len(sources))]
    if workload != "png":
        return dense
    return [
        made(f"dense-{i}.png", functools.partial(write_png, jpeg)) for i, jpeg in enumerate(dense)
    ]


def photo_archive(workload: str) -> str:
    """The photos four times over in one tar file, which is what TurboLoader reads."""

    def write(path: Path) -> None:
        with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT, dereference=True) as archive:
            for i, photo in enumerate(photos(workload) * 4):
                archive.add(photo, f"{i:07}.jpg")

    return made(f"{workload}.tar", write)


def queries() -> list[str]:
    with QUERIES.open(newline="", encoding="utf-8") as rows:
        return [row["text"] for row in csv.DictReader(rows)]


def prepare(workload: str) -> str | None:
    """Makes the workload's file, so that no timed process has to, or says what is missing."""
    if (
        workload in (*workloads.PHOTO_WORKLOADS, "webdataset", "image_folder")
        and "HEADRACE_PHOTOS" not in os.environ
    ):
        return "set HEADRACE_PHOTOS to a folder of JPEG files"
    public = {"tfrecord": [MNIST], "wordpiece": [QUERIES, VOCABULARY], "speech": [DIGITS]}
    for path in public.get(workload, []):
        if not path.exists():
            return f"{path} is missing; see CONTRIBUTING.md"
    makers = {"tfrecord": tfrecord, "csv": table, "webdataset": shard, "parquet": parquet}
    if make := makers.get(workload):
        make()
    if workload in workloads.PHOTO_WORKLOADS:
        photos(workload)
    return None
