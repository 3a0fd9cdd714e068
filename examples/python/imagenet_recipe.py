"""The input of torchvision's ImageNet recipe, as used for its IMAGENET1K_V2 weights of ResNet-50.

Run it on a folder with a subfolder for each class: python imagenet_recipe.py imagenet/train
"""

import sys

import headrace as hr

MEAN = 123.675, 116.28, 103.53
STD = 58.395, 57.12, 57.375


def training_input(folder: str, batch_size: int = 128, repeats: int = 1) -> hr.Dataset:
    """Batches of mixed images and soft labels. `repeats` is for repeated augmentation."""
    photos = hr.image.folder(folder)
    classes = len(hr.image.class_names(folder))
    augment = hr.ops.chain(
        [
            hr.image.decode(),
            hr.image.random_resized_crop(176),
            hr.image.random_flip(),
            hr.image.trivial_augment(),
            hr.image.normalize(MEAN, STD, layout="CHW"),
            hr.image.random_erasing(0.1, layout="CHW"),
        ]
    )
    mix = hr.ops.one_of([hr.image.mixup(0.2), hr.image.cutmix(1.0, layout="CHW")])
    return (
        photos.shuffle()
        .repeat_each(repeats)
        .take(len(photos))
        .map(hr.ops.one_hot(classes, smoothing=0.1).on("label"))
        .map(hr.ops.read_file().on("image"))
        .map(augment.on("image"))
        .batch(batch_size)
        .map(mix.on("image", labels="label"))
    )


def validation_input(folder: str, batch_size: int = 128) -> hr.Dataset:
    prepare = hr.ops.chain(
        [
            hr.image.decode(),
            hr.image.resize(232),
            hr.image.center_crop(224),
            hr.image.normalize(MEAN, STD, layout="CHW"),
        ]
    )
    files = hr.image.folder(folder).map(hr.ops.read_file().on("image"))
    return files.map(prepare.on("image")).batch(batch_size)


def main() -> None:
    with training_input(sys.argv[1]).to_device(hr.Device.best()).iterator() as batches:
        count = sum(batch["label"].shape[0] for batch in batches)
        print(f"{count} photos\n{batches.explain()}")


if __name__ == "__main__":
    main()
