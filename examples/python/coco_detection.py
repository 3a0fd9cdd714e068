"""Detection from a COCO file, with large-scale jitter: resize, crop or pad to a square, and flip.

Run it as: python coco_detection.py annotations/instances_train2017.json train2017
"""

import collections
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

import headrace as hr


def read_samples(annotations: str, images: str) -> list[dict[str, Any]]:
    """Each image's path and objects. Crowds are left out."""
    coco = json.loads(Path(annotations).read_bytes())
    objects = collections.defaultdict(list)
    for each in coco["annotations"]:
        if not each.get("iscrowd"):
            objects[each["image_id"]].append(each)
    samples = []
    for image in coco["images"]:
        own = objects[image["id"]]
        boxes = np.array([each["bbox"] for each in own], np.float32).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]  # COCO gives a width and a height.
        labels = np.array([each["category_id"] for each in own], np.int64)
        path = str(Path(images, image["file_name"]))
        samples.append({"image": path, "boxes": boxes, "labels": labels})
    return samples


def training_input(
    annotations: str, images: str, size: int = 1024, batch_size: int = 8
) -> hr.Dataset:
    """Batches of uint8 images. "count" says how many of each one's boxes are not padding."""
    scales = [round(size * share) for share in (0.25, 0.5, 0.75, 1, 1.25, 1.5)]
    augment = hr.ops.chain(
        [
            hr.ops.one_of([hr.image.resize(side, max_size=2 * size) for side in scales]),
            hr.image.random_crop(size, pad_if_needed=True, fill=(124, 116, 104)),
            hr.image.random_flip(),
        ]
    )
    return (
        hr.Dataset.from_indexable(read_samples(annotations, images))
        .shuffle()
        .map(hr.ops.read_file().on("image"))
        .map(hr.image.decode().on("image"))
        .map(augment.on("image", boxes="boxes", labels="labels"))
        .padded_batch(batch_size, lengths={"boxes": "count"})
    )


def main() -> None:
    with training_input(sys.argv[1], sys.argv[2]).prefetch().iterator() as batches:
        count = sum(batch["count"].sum() for batch in batches)
        print(f"{count} boxes\n{batches.explain()}")


if __name__ == "__main__":
    main()
