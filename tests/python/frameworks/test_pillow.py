"""Decoding, resizing and colours, against Pillow and torchvision."""

import io
import struct

import numpy as np
import pytest
from PIL import Image, ImageOps

import headrace as hr
from support import D, first, public_file


def applied(value, *ops):
    dataset = D.from_tensors(value)
    for op in ops:
        dataset = dataset.map(op)
    return first(dataset)


def pillow(image, mode):
    if image.mode.startswith("I;16"):  # Pillow's own conversion clips at 255.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return np.atleast_3d(image.convert("RGBA").convert(mode))


def files(folder, pattern):
    found = sorted(public_file(folder).rglob(pattern))
    assert found
    return found


@pytest.mark.parametrize(
    ("folder", "pattern"),
    [
        ("flowers", "*.jpg"),
        ("formats/jpeg", "*.jpg"),
        ("formats/png", "*.png"),
        ("formats/webp", "*.webp"),
        ("formats/bmp", "*.bmp"),
        ("formats/gif", "*.gif"),
        ("formats/tiff", "*.tif*"),
    ],
)
def test_decoding_is_exact(folder, pattern):
    for path in files(folder, pattern):
        if path.name == "monkey12.jpg":
            with pytest.raises(hr.errors.InvalidArgumentError, match="12-bit JPEG"):
                applied(path.read_bytes(), hr.image.decode())
            continue
        # Pillow misreads one file and refuses another. Each has a twin with the same picture.
        twin = str(path).replace("pal4rle", "pal4").replace("rgb32bf", "rgb24")
        with Image.open(twin) as image:
            expected = pillow(image, "RGB").astype(int)
            decoded = applied(path.read_bytes(), hr.image.decode(dtype=hr.uint8))
            error = np.abs(decoded - expected).max()
            assert error <= (1 if image.mode == "CMYK" else 0), path


def test_every_png_in_grey_with_alpha_and_as_indices():
    for path in files("formats/png", "*.png"):
        data = path.read_bytes()
        with Image.open(path) as image:
            grey, rgba = (applied(data, hr.image.decode(n, dtype=hr.uint8)) for n in (1, 4))
            assert (grey == pillow(image, "L")).all(), path
            if image.mode == "I;16":
                levels = applied(data, hr.image.decode(1, dtype=hr.uint16))
                assert (levels == np.atleast_3d(image)).all(), path
            # Pillow misses the one transparent colour of some depths.
            if image.mode == "P" or "transparency" not in image.info:
                assert (rgba == pillow(image, "RGBA")).all(), path
            if image.mode == "P":
                indices = applied(data, hr.image.decode(1, palette_indices=True))
                assert (indices == np.atleast_3d(image)).all(), path


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    pixels = np.random.default_rng(0).integers(0, 256, (21, 34, 3), np.uint8)
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, exif=exif)
    upright = applied(file.getvalue(), hr.image.decode(apply_orientation=True))
    np.testing.assert_array_equal(upright, ImageOps.exif_transpose(Image.open(file)))


def test_orientation_and_min_size_of_real_photos():
    for path in files("formats/jpeg/exif-orientation", "*.jpg"):
        with Image.open(path) as image:
            image.draft("RGB", (300, 300))
            decode = hr.image.decode(apply_orientation=True, min_size=300)
            np.testing.assert_array_equal(
                applied(path.read_bytes(), decode), ImageOps.exif_transpose(image)
            )


def test_an_animation_gives_its_first_frame():
    frames = [Image.new("RGB", (5, 4), colour) for colour in ("red", "blue")]
    for kind in "WEBP", "PNG":
        frames[0].save(
            file := io.BytesIO(), kind, save_all=True, append_images=frames[1:], lossless=True
        )
        np.testing.assert_array_equal(applied(file.getvalue(), hr.image.decode()), frames[0])


@pytest.mark.parametrize("method", ["bilinear", "bicubic"])
@pytest.mark.parametrize("size", [(224, 224), (31, 50), (600, 411)])
def test_resizing_is_within_one_level(method, size):
    for path in files("flowers", "*.jpg")[::25]:
        with Image.open(path) as image:
            expected = np.asarray(image.resize(size[::-1], Image.Resampling[method.upper()]), int)
        ours = applied(path.read_bytes(), hr.image.decode(), hr.image.resize(size, method=method))
        assert (np.abs(ours - expected).max(axis=2) <= 1).mean() >= 0.999, path


def test_center_crop_is_torchvisions():
    from torchvision.transforms.v2.functional import center_crop

    for width in range(4, 12):
        pixels = np.arange(width * 5, dtype=np.uint8).reshape(5, width)
        np.testing.assert_array_equal(
            applied(pixels, hr.image.center_crop(4)), center_crop(Image.fromarray(pixels), 4)
        )


@pytest.mark.parametrize("name", ["brightness", "contrast", "saturation", "hue"])
def test_each_jitter_is_torchvisions_for_some_amount(name):
    import torch
    import torchvision.transforms.v2.functional as functional

    pixels = np.random.default_rng(0).integers(0, 256, (12, 13, 3), np.uint8)
    adjust = getattr(functional, f"adjust_{name}")
    floats = torch.from_numpy(pixels).permute(2, 0, 1) / 255
    amounts = np.linspace(-0.4, 0.4, 2401) + (name != "hue")
    theirs = np.stack([adjust(floats, amount).permute(1, 2, 0) * 255 for amount in amounts])
    for ours in D.from_tensors(pixels).repeat(8).map(hr.image.color_jitter(**{name: 0.4})):
        assert not np.array_equal(ours, pixels)
        assert np.abs(theirs - ours).max(axis=(1, 2, 3)).min() < 0.8


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        *[("BMP", mode, {}) for mode in ("1", "L", "P", "RGB")],
        *[("PPM", mode, {}) for mode in ("1", "L", "RGB", "I;16")],
        *[("TIFF", mode, {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16", "I;16B")],
        ("TIFF", "1", {"compression": "group4"}),
        ("TIFF", "RGB", {"compression": "jpeg"}),
        ("TIFF", "RGB", {"compression": "tiff_lzw", "tiffinfo": {0x0112: 6}}),
        ("GIF", "P", {"transparency": 3}),
        ("GIF", "L", {"interlace": False}),
    ],
)
def test_other_formats_in_each_mode(kind, mode, options):
    rng = np.random.default_rng(0)
    levels = rng.integers(0, 65536, (21, 35), np.uint16)
    if mode.startswith("I"):
        image = Image.fromarray(levels.astype(">u2" if mode.endswith("B") else "<u2"))
    else:
        image = Image.fromarray(rng.integers(0, 256, (21, 35, 4), np.uint8))
        image = (image if mode.endswith("A") else image.convert("RGB")).convert(mode)
    image.save(file := io.BytesIO(), kind, **options)
    data = file.getvalue()
    if mode.startswith("I"):
        assert (applied(data, hr.image.decode(1, dtype=hr.uint16))[..., 0] == levels).all()
        with pytest.raises(hr.errors.InvalidArgumentError, match="set dtype"):
            applied(data, hr.image.decode())
        return
    stored = Image.open(file)
    stored.load()
    for channels, name in (1, "L"), (3, "RGB"), (4, "RGBA"):
        np.testing.assert_array_equal(
            applied(data, hr.image.decode(channels)), pillow(stored, name)
        )
    if mode == "P":
        assert (applied(data, hr.image.decode(1, palette_indices=True))[..., 0] == stored).all()
    with pytest.raises(hr.errors.DataLossError, match="truncated"):
        applied(data[: len(data) // 2], hr.image.decode())


def test_tiffs_that_no_image_can_hold_are_refused():
    Image.fromarray(np.ones((3, 3), np.float32)).save(file := io.BytesIO(), "TIFF")
    with pytest.raises(hr.errors.InvalidArgumentError, match="float"):
        applied(file.getvalue(), hr.image.decode())


def test_tiffs_whose_levels_are_not_plain():
    def with_tag(image, tag, value):
        """Pillow would not write these values, so the one that it has written is replaced."""
        image.save(file := io.BytesIO(), "TIFF")
        at = file.getvalue().index(struct.pack("<HHI", tag, 3, 1)) + 8
        return file.getvalue()[:at] + bytes([value]) + file.getvalue()[at + 1 :]

    white_is_zero = with_tag(Image.fromarray(np.uint16([[1, 1000]])), 262, 0)
    levels = applied(white_is_zero, hr.image.decode(1, dtype=hr.uint16))
    assert levels.ravel().tolist() == [65534, 64535]
    pixel = Image.new("RGBA", (1, 1), (64, 32, 16, 128))
    for kind, expected in (0, [64, 32, 16, 255]), (1, [127, 63, 31, 128]):
        assert applied(with_tag(pixel, 338, kind), hr.image.decode(4)).ravel().tolist() == expected
