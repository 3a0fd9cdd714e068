"""Times photos from shards on a server that is 20 ms away, beside the same files on the disk."""

import argparse
import io
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import data_files
import headrace as hr
from measure import rate
from workloads import CORES, CROP, MEAN, STD

BATCH_SIZE, SHARDS, SMALL_SHARDS = 64, 8, 1000


def write_tar(path: Path, photos: list[bytes]) -> None:
    with tarfile.open(path, "w") as tar:
        for number, photo in enumerate(photos):
            member = tarfile.TarInfo(f"{number}.jpg")
            member.size = len(photo)
            tar.addfile(member, io.BytesIO(photo))


def write_shards(folder: Path) -> None:
    photos = [Path(path).read_bytes() for path in data_files.photos("dense_photos")]
    for shard in range(SHARDS):
        write_tar(folder / f"{shard}.tar", photos[shard % 2 :: 2])
        with hr.io.TFRecordWriter(folder / f"{shard}.tfrecord") as writer:
            for photo in photos[shard % 2 :: 2]:
                writer.write(hr.io.serialize_example({"jpg": photo}))
    for shard in range(SMALL_SHARDS):
        write_tar(folder / f"small-{shard}.tar", [photos[shard % len(photos)]] * 4)
    hr.io.write_index(folder / "*.tar")


def shards(at: str, kind: str) -> str:
    return f"{at}/{{0..{SHARDS - 1}}}.{kind}"


def batches_of(samples: hr.Dataset) -> hr.Dataset:
    crop, finish = hr.image.random_resized_crop(CROP), hr.image.normalize(MEAN, STD, "CHW")
    for op in hr.image.decode(), crop, hr.image.random_flip(), finish:
        samples = samples.map(op.on("jpg"))
    return samples.batch(BATCH_SIZE).prefetch()


def batches(reader: str, at: str) -> Iterable[Any]:
    if reader == "webdataset package":
        return webdataset_package(shards(at, "tar"))
    if reader == "TFRecord":
        parse = hr.io.parse_example({"jpg": hr.io.FixedLenFeature([], hr.string)})
        return batches_of(hr.io.tfrecord(shards(at, "tfrecord")).repeat().shuffle(500).map(parse))
    samples = hr.io.webdataset(shards(at, "tar"), columns=["jpg"])
    if reader == "block_shuffle":
        return batches_of(samples.block_shuffle(100, 5).repeat())
    return batches_of(samples.repeat().shuffle(500))


def webdataset_package(urls: str) -> Iterable[Any]:
    import webdataset
    from torchvision import transforms

    steps = [transforms.RandomResizedCrop(CROP), transforms.RandomHorizontalFlip()]
    augment = transforms.Compose([*steps, transforms.ToTensor(), transforms.Normalize(MEAN, STD)])
    samples = webdataset.WebDataset(urls, shardshuffle=False).repeat().shuffle(500).decode("pil")
    stacked = samples.to_tuple("jpg").map_tuple(augment).batched(BATCH_SIZE)
    return webdataset.WebLoader(stacked, batch_size=None, num_workers=CORES)


def photos_per_second(reader: str, at: str, seconds: float) -> float:
    iterator = iter(batches(reader, at))
    next(iterator)
    rate(iterator, seconds * 0.75, gpu=False)  # Time to tune, and to meet each photo once.
    return BATCH_SIZE * rate(iterator, seconds, gpu=False)


def seconds_to_first_batch(at: str) -> float:
    start = time.perf_counter()
    samples = hr.io.webdataset(f"{at}/small-{{0..{SMALL_SHARDS - 1}}}.tar", columns=["jpg"])
    with iter(batches_of(samples.block_shuffle(4, 16))) as iterator:
        next(iterator)
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", default=Path(__file__).with_name("distant_server.py"))
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=3)
    args = parser.parse_args()
    if missing := data_files.prepare("dense_photos"):
        sys.exit(missing)
    with tempfile.TemporaryDirectory() as folder:
        write_shards(Path(folder))
        server = subprocess.Popen(
            [sys.executable, args.server, folder], stdout=subprocess.PIPE, text=True
        )
        try:
            url = server.stdout.readline().strip()
            starts = [seconds_to_first_batch(url) for _ in range(args.turns)]
            print(f"First batch of {SMALL_SHARDS} shards: {statistics.median(starts):.2f} s")
            for reader in "WebDataset", "TFRecord", "block_shuffle", "webdataset package":
                turns = [
                    [photos_per_second(reader, at, args.seconds) for at in (folder, url)]
                    for _ in range(args.turns)
                ]
                local, remote = map(statistics.median, zip(*turns, strict=True))
                print(
                    f"{reader}: {local:,.0f} local, {remote:,.0f} remote, {remote / local:.0%}",
                    flush=True,
                )
        finally:
            server.kill()


if __name__ == "__main__":
    main()
