"""The operations of modern recipes, against torchvision's results and distributions."""

import collections
import itertools

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2

import headrace as hr
from support import D, first

F = v2.functional
BILINEAR = v2.InterpolationMode.BILINEAR


def picture(height=61, width=83, channels=3):
    """Smooth shapes with noise on them, whose levels do not fill the range."""
    rng = np.random.default_rng(0)
    coarse = Image.fromarray(rng.integers(30, 200, (6, 8, 3), np.uint8))
    smooth = np.asarray(coarse.resize((width, height), Image.Resampling.BILINEAR))
    return (smooth + rng.integers(0, 30, smooth.shape, np.uint8))[..., :channels]


def theirs(function, pixels, *args, **named):
    planes = torch.from_numpy(pixels.copy()).permute(2, 0, 1)
    return function(planes, *args, **named).permute(1, 2, 0).numpy()


def agree(ours, expected):
    assert ours.shape == expected.shape
    return (np.abs(ours.astype(int) - expected).max(axis=2) <= 1).mean() >= 0.999


def draws(pixels, op, count):
    return list(D.from_tensors(pixels).repeat(count).map(op))


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("op", "function", "args"),
    [
        (hr.image.equalize(), F.equalize, ()),
        (hr.image.autocontrast(), F.autocontrast, ()),
        (hr.image.posterize(3), F.posterize, (3,)),
        (hr.image.solarize(100), F.solarize, (100,)),
        (hr.image.sharpness(0), F.adjust_sharpness, (0,)),
        (hr.image.sharpness(3.5), F.adjust_sharpness, (3.5,)),
        (hr.image.grayscale(), F.rgb_to_grayscale, (1,)),
        (hr.image.grayscale(3), F.rgb_to_grayscale, (3,)),
        (hr.image.gaussian_blur(23, 2), F.gaussian_blur, ([23, 23], [2.0])),
        (hr.image.gaussian_blur((9, 3), 4), F.gaussian_blur, ([9, 3], [4.0])),
        (hr.image.gaussian_blur(5, 0.1), F.gaussian_blur, ([5, 5], [0.1])),
        (hr.image.random_flip(1, vertical=True), F.vertical_flip, ()),
        (hr.image.resize(40, max_size=50), F.resize, ([40], BILINEAR, 50)),
    ],
    ids=lambda value: getattr(value, "__name__", None) or repr(value),
)
def test_fixed_operations(op, function, args, channels):
    pixels = picture(channels=channels)
    assert agree(draws(pixels, op, 1)[0], theirs(function, pixels, *args))


@pytest.mark.parametrize("method", ["nearest", "bilinear"])
@pytest.mark.parametrize(
    ("angle", "scale", "shear", "fill"),
    [(31, 1, (0, 0), 0), (-100, 0.61, (13, -21), [255, 0, 9]), (0, 1.73, (0, 41), 128)],
)
def test_affine_maps_of_images_boxes_masks_and_points(method, angle, scale, shear, fill):
    sample = {
        "image": picture(),
        "boxes": np.float32([[30, 20, 50, 45]]),
        "mask": picture()[..., 0] // 50,
        "points": np.float32([[40, 33], [1, 2]]),
    }
    shears = (shear[0], shear[0], shear[1], shear[1])
    op = hr.image.random_affine(
        (angle, angle), None, (scale, scale), shears, method=method, fill=fill, mask_fill=9
    )
    placed = op.on("image", boxes="boxes", masks="mask", keypoints="points")
    ours = first(D.from_tensors(sample).map(placed))

    motion = angle, [0, 0], scale, list(shear)
    size = {"canvas_size": (61, 83)}
    mode = v2.InterpolationMode(method)
    assert agree(ours["image"], theirs(F.affine, sample["image"], *motion, mode, fill))
    mask = F.affine(tv_tensors.Mask(sample["mask"]), *motion, fill=9)
    assert (ours["mask"] == mask.numpy()).mean() > 0.999
    boxes = F.affine(tv_tensors.BoundingBoxes(sample["boxes"], format="XYXY", **size), *motion)
    np.testing.assert_allclose(ours["boxes"], boxes, atol=1e-3)
    points = F.affine(tv_tensors.KeyPoints(sample["points"], **size), *motion)
    np.testing.assert_allclose(ours["points"], points, atol=1e-3)


def test_affine_draws_have_torchvisions_distribution():
    arguments = 40, (0.1, 0.3), (0.5, 1.5), (-10, 20, 0, 30)
    points = np.float32([[0, 0], [83, 0], [41.5, 30.5]])
    op = hr.image.random_affine(*arguments).on("image", keypoints="points")
    ours = [each["points"] for each in draws({"image": picture(), "points": points}, op, 2000)]
    torch.manual_seed(0)
    transform = v2.RandomAffine(*arguments)
    given = tv_tensors.KeyPoints(points, canvas_size=(61, 83))
    expected = [transform(given).numpy() for _ in range(2000)]
    shares = [0.1, 0.3, 0.5, 0.7, 0.9]
    difference = np.quantile(ours, shares, axis=0) - np.quantile(expected, shares, axis=0)
    assert (np.abs(difference) < 0.2 * np.std(expected, axis=0) + 0.5).all()


def every_result(transform, pixels, magnitudes):
    """What torchvision makes of `pixels` with each edit, strength and sign, with the edit."""
    for edit, (strengths_of, signed) in transform._AUGMENTATION_SPACE.items():
        strengths = strengths_of(31, *pixels.shape[:2])
        chosen = [0.0] if strengths is None else strengths[magnitudes].tolist()
        for strength, sign in itertools.product(chosen, [1, -1] if signed else [1]):
            apply = transform._apply_image_or_video_transform
            yield edit, theirs(apply, pixels, edit, sign * strength, BILINEAR, transform._fill)


def edit_that_gives(ours, results):
    close = (
        edit
        for edit, result in results
        if np.abs(ours[30] - result[30]).max() < 3 and agree(ours, result)
    )
    return next(close, None)


@pytest.mark.parametrize("fill", [None, 128])
@pytest.mark.parametrize("magnitude", [3, 9, 20, 30])
def test_rand_augment_draws_torchvisions_edits_equally_often(magnitude, fill):
    pixels = picture()
    made = every_result(v2.RandAugment(fill=fill), pixels, [magnitude])
    results = [(edit, result.astype(int)) for edit, result in made]
    ours = draws(pixels, hr.image.rand_augment(1, magnitude, fill=fill), 700)
    counts = collections.Counter(edit_that_gives(each, results) for each in ours)
    assert None not in counts
    if magnitude >= 20:  # Weaker edits may change no level by more than 1.
        assert len(counts) == 14
        assert min(counts.values()) > 25
        assert max(counts.values()) < 80
        assert len({each.tobytes() for each in ours}) == len(results)


def test_trivial_augment_draws_every_strength_of_torchvisions_edits():
    pixels = picture()
    made = every_result(v2.TrivialAugmentWide(), pixels, list(range(31)))
    results = [(edit, result.astype(int)) for edit, result in made]
    distinct = {each.tobytes(): each for each in draws(pixels, hr.image.trivial_augment(), 9000)}
    assert all(edit_that_gives(each, results) for each in distinct.values())
    assert len(distinct) == len({result.tobytes() for _, result in results})


def test_blur_draws_sigma_uniformly():
    dot = np.zeros((21, 21, 1), np.uint8)
    dot[:, 10] = 255
    peaks = [each[10, 10, 0] for each in draws(dot, hr.image.gaussian_blur(21, (1, 3)), 1000)]
    sigmas = 255 / np.sqrt(2 * np.pi) / np.quantile(peaks, [0.9, 0.5, 0.1])
    np.testing.assert_allclose(sigmas, [1.2, 2, 2.8], atol=0.1)


@pytest.mark.parametrize("method", ["bilinear", "bicubic"])
@pytest.mark.parametrize("size", [(20, 31), (100, 90)])
def test_sixteen_bits_are_resized_to_the_level(method, size):
    levels = np.random.default_rng(0).integers(0, 65536, (61, 83, 3), np.uint16)
    exact = theirs(F.resize, levels.astype(float), size, v2.InterpolationMode(method))
    ours = draws(levels, hr.image.resize(size, method=method), 1)[0]
    assert ours.dtype == np.uint16
    assert np.abs(ours - exact.clip(0, 65535)).max() < 0.55
