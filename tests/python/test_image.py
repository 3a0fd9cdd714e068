import numpy as np
import pytest

import headrace as hr
from support import D, first, plain, yielding

IMAGE = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)


def test_boxes_masks_and_labels_follow_a_crop():
    target = {"boxes": [[0, 0, 1, 2], [2, 0, 4, 1]], "class": [7, 8], "name": ["a", "b"]}
    crop = hr.image.center_crop(2).on(0, boxes="2.boxes", masks=1, labels=["2.class", "2.name"])
    image, mask, target = first(D.from_tensors((IMAGE, IMAGE[..., 0], target)).map(crop))
    assert (image == IMAGE[:, 1:3]).all()
    assert (mask == image[..., 0]).all()
    assert plain(target) == {"boxes": [[1, 0, 2, 1]], "class": [8], "name": ["b"]}


def test_an_image_may_have_no_boxes():
    flip = hr.image.random_flip().on("image", boxes="boxes", labels="labels")
    flipped = first(yielding({"image": IMAGE, "boxes": [], "labels": []}).map(flip))
    assert (flipped["boxes"].shape, flipped["labels"].shape) == ((0, 4), (0,))


def test_a_training_recipe_gives_the_same_with_normalize_on_the_device():
    rows = D.from_tensors((IMAGE, 1)).repeat(8).map(hr.ops.one_hot(3).on(1))
    for op in (
        hr.image.resize(8, method="BICUBIC"),
        hr.image.random_crop(8, padding=2),
        hr.image.color_jitter(0.4, 0.4, 0.4, 0.1),
        hr.image.random_erasing(1, value=9),
    ):
        rows = rows.map(op.on(0))
    batches = (
        rows.batch(4).map(hr.image.mixup().on(0, labels=1)).map(hr.image.cutmix().on(0, labels=1))
    )
    normalize = hr.image.normalize([1, 2, 3], 4, layout="CHW").on(0)
    images, labels = first(batches.to_device("cpu").map(normalize))
    expected = (first(batches)[0] - np.float32([1, 2, 3])) / 4
    np.testing.assert_array_equal(images, expected.transpose(0, 3, 1, 2))
    np.testing.assert_allclose(labels, [[0, 1, 0]] * 4, atol=1e-6)


def test_an_unknown_method_lists_the_choices():
    with pytest.raises(hr.errors.InvalidArgumentError, match=r"'bicubic'.*'lanczos'"):
        hr.image.resize(8, method="lanczos")


def test_a_photo_in_json_lines_may_have_no_boxes(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"boxes": [[0, 0, 2, 4]]}\n{"boxes": []}\n')
    rows = hr.io.jsonl(tmp_path / "a.jsonl")
    photos = rows.map(lambda row: {**row, "image": np.zeros((4, 4, 3), np.uint8)})
    resized = photos.map(hr.image.resize((8, 8)).on("image", boxes="boxes"))
    assert [row["boxes"].shape for row in resized] == [(1, 4), (0, 4)]
