"""DINO's ten crops of each photo (Caron and others, 2021). Each photo is decoded once.

Run it on a folder with a subfolder for each class: python dino_crops.py imagenet/train
"""

import sys

import headrace as hr
from headrace.ops import chain, maybe, views


def crop(size: int, scale: tuple[float, float], blur: float, solarize: float = 0) -> hr.Op:
    """One view. `blur` and `solarize` are probabilities."""
    return chain(
        [
            hr.image.random_resized_crop(size, scale, method="bicubic"),
            hr.image.random_flip(),
            maybe(hr.image.color_jitter(0.4, 0.4, 0.2, 0.1), 0.8),
            maybe(hr.image.grayscale(3), 0.2),
            maybe(hr.image.gaussian_blur(13, (0.1, 2.0)), blur),
            maybe(hr.image.solarize(128), solarize),
            hr.image.normalize((123.675, 116.28, 103.53), (58.395, 57.12, 57.375), layout="CHW"),
        ]
    )


def training_input(folder: str, batch_size: int = 64) -> hr.Dataset:
    """In each batch, "image" is a tuple: two global views, and then eight local ones."""
    large = [crop(224, (0.4, 1), blur=1), crop(224, (0.4, 1), blur=0.1, solarize=0.2)]
    small = [crop(96, (0.05, 0.4), blur=0.5)] * 8
    photos = hr.image.folder(folder).shuffle()
    for op in hr.ops.read_file(), hr.image.decode(), views(large + small):
        photos = photos.map(op.on("image"))
    return photos.batch(batch_size)


def main() -> None:
    with training_input(sys.argv[1]).to_device(hr.Device.best()).iterator() as batches:
        count = sum(batch["label"].shape[0] for batch in batches)
        print(f"{count} photos\n{batches.explain()}")


if __name__ == "__main__":
    main()
