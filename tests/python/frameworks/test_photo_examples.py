"""The examples of recipes for photos."""

import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

EXAMPLES = Path(__file__).parents[3] / "examples/python"


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs an example as a program. Gives its names, and the first line that it has printed."""

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        names = runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return names, capsys.readouterr().out.splitlines()[0]

    return run


@pytest.fixture
def folder(tmp_path):
    for number in range(12):
        (tmp_path / "abc"[number % 3]).mkdir(exist_ok=True)
        pixels = np.random.default_rng(number).integers(0, 256, (90, 120, 3), np.uint8)
        Image.fromarray(pixels).save(tmp_path / "abc"[number % 3] / f"{number}.jpg")
    return str(tmp_path)


def test_the_imagenet_recipe_gives_mixed_and_smoothed_labels(run, folder):
    names, line = run("imagenet_recipe.py", folder)
    assert line == "12 photos"
    (batch,) = names["training_input"](folder, repeats=4)
    assert batch["image"].shape == (12, 3, 176, 176)
    assert len({image.tobytes() for image in batch["image"]}) == 12
    np.testing.assert_allclose(batch["label"].sum(axis=1), 1, rtol=1e-5)
    assert batch["label"].min() == pytest.approx(0.1 / 3)
    (batch,) = names["validation_input"](folder)
    assert batch["image"].shape == (12, 3, 224, 224)


def test_dino_gives_ten_different_crops(run, folder):
    names, line = run("dino_crops.py", folder)
    assert line == "12 photos"
    (batch,) = names["training_input"](folder)
    assert [view.shape for view in batch["image"]] == [(12, 3, 224, 224)] * 2 + [
        (12, 3, 96, 96)
    ] * 8
    assert len({view[0].tobytes() for view in batch["image"]}) == 10


def test_cocos_boxes_stay_on_their_objects(run, tmp_path):
    coco = {"images": [], "annotations": []}
    for number in range(24):
        image = Image.new("RGB", (160, 120))
        left, top = 40 + 2 * number, 30 + number
        if number > 0:  # The first has no object.
            ImageDraw.Draw(image).rectangle([left, top, left + 39, top + 29], "red")
            box = {"image_id": number, "bbox": [left, top, 40, 30], "category_id": 7}
            coco["annotations"] += [box, {**box, "iscrowd": 1}]
        image.save(tmp_path / f"{number}.png")
        coco["images"].append({"id": number, "file_name": f"{number}.png"})
    (tmp_path / "coco.json").write_text(json.dumps(coco))

    names, line = run("coco_detection.py", tmp_path / "coco.json", tmp_path)
    assert line.endswith(" boxes")
    (batch,) = names["training_input"](tmp_path / "coco.json", tmp_path, 128, 24)
    assert 18 <= batch["count"].sum() <= 23
    for image, boxes, count in zip(batch["image"], batch["boxes"], batch["count"], strict=True):
        rows, columns = np.nonzero((image[..., 0] > 128) & (image[..., 1] < 50))
        assert count == (len(rows) > 0)
        if count:
            around = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
            np.testing.assert_allclose(boxes[0], around, atol=1)
