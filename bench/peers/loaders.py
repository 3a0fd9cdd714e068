"""Each workload on each loader, set up as that loader's own guide to speed advises.

A loader is imported only by its function, so that each can be timed in a process of its own.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import data_files
import workloads
from workloads import (
    BATCH_SIZES,
    CORES,
    CROP,
    MEAN,
    PHOTO_WORKLOADS,
    READY_SHAPES,
    SHUFFLE_BUFFER,
    STD,
)


def headrace(workload: str, gpu: bool, calls: int = -1, depth: int = -1, batches: int = -1) -> Any:
    """`calls` and `depth` are AUTOTUNE, except in the grid of fixed settings."""
    import headrace as hr

    if workload == "generator":
        signature = tuple(map(hr.TensorSpec, READY_SHAPES, (hr.float32, hr.int32)))
        dataset = hr.Dataset.from_generator(workloads.ready_batches, output_signature=signature)
    elif workload in PHOTO_WORKLOADS:
        paths = data_files.photos(workload)
        dataset = hr.Dataset.from_tensor_slices((paths, range(len(paths)))).shuffle().repeat()
        if batches != -1:
            dataset = dataset.take(batches * BATCH_SIZES[workload])
        finish = [hr.image.normalize(MEAN, STD, layout="CHW")]
        if workload == "recipe":
            erase = hr.image.random_erasing(0.1, layout="CHW")
            finish = [hr.image.trivial_augment(), *finish, erase]
        crop = hr.image.random_resized_crop(CROP)
        for op in hr.ops.read_file(), hr.image.decode(), crop, hr.image.random_flip(), *finish:
            dataset = dataset.map(op.on(0), calls)
    else:
        dataset = hr.Dataset.from_tensor_slices(workloads.arrays(workload))
        dataset = dataset.shuffle(SHUFFLE_BUFFER).repeat()
        if workload == "map":
            dataset = dataset.map(hr.ops.rescale(1 / 255).on(0), calls)
    if workload != "generator":
        dataset = dataset.batch(BATCH_SIZES[workload])
    return dataset.to_device("cuda").as_torch() if gpu else dataset.prefetch(depth)


def headrace_first_epoch(workload: str, gpu: bool) -> Iterator[Any]:
    """Each pass over the photos has a new pipeline, whose seek index is empty."""
    batches = max(len(data_files.photos(workload)) // BATCH_SIZES[workload], 1)
    for epoch in itertools.count():
        yield from headrace(workload, gpu, batches=batches).iterator(epoch=epoch)


def tf_data(workload: str, gpu: bool) -> Iterable[Any]:
    import tensorflow as tf

    def load_photo(path: tf.Tensor, label: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        file = tf.io.read_file(path)
        png = tf.io.decode_png(file, 3) if workload == "png" else None
        corner, extent, _ = tf.image.sample_distorted_bounding_box(
            tf.io.extract_jpeg_shape(file) if png is None else tf.shape(png),
            bounding_boxes=tf.zeros((1, 0, 4)),
            use_image_if_no_bounding_boxes=True,
            min_object_covered=0.0,
            area_range=(0.08, 1.0),
            aspect_ratio_range=(3 / 4, 4 / 3),
            max_attempts=10,
        )
        if png is None:
            crop = tf.io.decode_and_crop_jpeg(file, tf.concat([corner[:2], extent[:2]], 0), 3)
        else:
            crop = tf.slice(png, corner, extent)
        pixels = tf.image.resize(crop, (CROP, CROP))
        return (tf.image.random_flip_left_right(pixels) - MEAN) / STD, label

    if workload == "generator":
        signature = tuple(map(tf.TensorSpec, READY_SHAPES, (tf.float32, tf.int32)))
        dataset = tf.data.Dataset.from_generator(
            workloads.ready_batches, output_signature=signature
        )
        return dataset.prefetch(tf.data.AUTOTUNE)
    if workload in PHOTO_WORKLOADS:
        paths = data_files.photos(workload)
        dataset = tf.data.Dataset.from_tensor_slices((paths, list(range(len(paths)))))
        dataset = dataset.shuffle(len(paths)).repeat().map(load_photo, tf.data.AUTOTUNE)
    else:
        dataset = tf.data.Dataset.from_tensor_slices(workloads.arrays(workload))
        dataset = dataset.shuffle(SHUFFLE_BUFFER).repeat()
    dataset = dataset.batch(BATCH_SIZES[workload])
    if workload == "map":
        dataset = dataset.map(lambda x, y: (tf.cast(x, tf.float32) / 255, y), tf.data.AUTOTUNE)
    return dataset.prefetch(tf.data.AUTOTUNE)


def torchvision_loader(workload: str = "photos") -> Callable[[str], Any]:
    """From a photo's path to its finished tensor."""
    import torch
    import torchvision.transforms.v2 as transforms
    from torchvision.io import decode_image

    finish = [transforms.ToDtype(torch.float32), transforms.Normalize(MEAN, STD, inplace=True)]
    if workload == "recipe":
        augment = transforms.TrivialAugmentWide(interpolation=transforms.InterpolationMode.BILINEAR)
        finish = [augment, *finish, transforms.RandomErasing(0.1, inplace=True)]
    crop = [transforms.RandomResizedCrop(CROP), transforms.RandomHorizontalFlip()]
    return transforms.Compose([lambda path: decode_image(path, "RGB"), *crop, *finish])


def dataloader(workload: str, gpu: bool) -> Iterable[Any]:
    import torch
    from torch.utils.data import BatchSampler, DataLoader, RandomSampler, TensorDataset

    class Ready(torch.utils.data.IterableDataset):
        def __iter__(self) -> Iterator[Any]:
            return workloads.ready_batches()

    class Photos(torch.utils.data.Dataset):
        def __init__(self) -> None:
            self.paths = data_files.photos(workload)
            self.load = torchvision_loader(workload)

        def __len__(self) -> int:
            return 1000 * len(self.paths)  # So that workers are not restarted while it is timed.

        def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
            return self.load(self.paths[index % len(self.paths)]), index

    size = BATCH_SIZES[workload]
    if workload == "generator":
        loader = DataLoader(Ready(), None, num_workers=1, pin_memory=gpu)
    elif workload in PHOTO_WORKLOADS:
        loader = DataLoader(Photos(), size, shuffle=True, num_workers=CORES, pin_memory=gpu)
    else:
        parts = workloads.arrays(workload)
        columns = [*parts[0].values(), *parts[1].values()] if workload == "multimodal" else parts
        rows = TensorDataset(*(torch.from_numpy(column) for column in columns))
        # Indexing with a whole batch at once is many times faster than collating rows.
        sampler = BatchSampler(RandomSampler(rows), size, drop_last=True)
        loader = DataLoader(rows, None, sampler=sampler, pin_memory=gpu)
    batches = itertools.chain.from_iterable(itertools.repeat(loader))
    if gpu:
        batches = ([part.cuda(non_blocking=True) for part in batch] for batch in batches)
    return ((x.float() / 255, y) for x, y in batches) if workload == "map" else batches


def dali(workload: str, gpu: bool) -> Iterable[Any]:
    """In the recipe, DALI is spared the erasing."""
    from nvidia.dali import fn, pipeline_def
    from nvidia.dali.auto_aug.trivial_augment import trivial_augment_wide

    paths = data_files.photos(workload)
    augments = workload == "recipe"

    def graph() -> tuple[Any, Any]:
        files, labels = fn.readers.file(files=paths, random_shuffle=True)
        crops = fn.decoders.image_random_crop(
            files, random_area=(0.08, 1.0), random_aspect_ratio=(3 / 4, 4 / 3)
        )
        images = fn.resize(crops, size=(CROP, CROP))
        if augments:
            images = trivial_augment_wide(images)
        flips = fn.random.coin_flip()
        return fn.crop_mirror_normalize(images, mirror=flips, mean=MEAN, std=STD), labels

    make = pipeline_def(graph, enable_conditionals=augments)
    pipeline = make(batch_size=BATCH_SIZES[workload], num_threads=CORES, device_id=None)
    pipeline.build()
    return iter(pipeline.run, None)


def turboloader(workload: str, gpu: bool) -> Iterable[Any]:
    """TurboLoader uses libjpeg's quick, inexact transform, and does not antialias."""
    from turboloader import DataLoader, ImageNetNormalize

    loader = DataLoader(
        data_files.photo_archive(workload),
        batch_size=BATCH_SIZES[workload],
        num_workers=CORES,
        shuffle=True,
        drop_last=True,
        train_aug=True,
        image_size=CROP,
        transform=ImageNetNormalize(),
        output_format="pytorch",
    )
    return itertools.chain.from_iterable(itertools.repeat(loader))


FIRST_EPOCH = "Headrace, first epoch"
LOADERS = {
    "Headrace": headrace,
    FIRST_EPOCH: headrace_first_epoch,
    "tf.data": tf_data,
    "DataLoader": dataloader,
    "DALI": dali,
    "TurboLoader": turboloader,
}


def can_run(loader: str, workload: str) -> bool:
    if loader in (FIRST_EPOCH, "TurboLoader"):
        return workload in ("photos", "dense_photos")
    if loader == "DALI":
        return workload in PHOTO_WORKLOADS
    return (loader, workload) != ("tf.data", "recipe")
