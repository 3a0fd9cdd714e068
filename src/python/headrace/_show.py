"""Draws a batch of images as one picture, with their boxes and masks."""

from __future__ import annotations

import math
import struct
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ._arguments import integer
from ._convert import Array
from .errors import InvalidArgumentError

Field: TypeAlias = str | int | None

_GAP = 2
_CHANNELS = 1, 3, 4
_COLOURS = np.array(
    [[230, 25, 75], [60, 180, 75], [0, 130, 200], [255, 225, 25], [145, 30, 180], [70, 240, 240]]
)


class Picture(np.ndarray[Any, np.dtype[np.uint8]]):
    """An array of [height, width, 3], which a notebook shows as an image."""

    def _repr_png_(self) -> bytes | None:
        if self.ndim != 3 or self.shape[2] != 3 or self.dtype != np.uint8 or self.size == 0:
            return None  # It is a part of a picture, or has been computed from one.
        header = struct.pack(">2I5B", self.shape[1], self.shape[0], 8, 2, 0, 0, 0)
        rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in self))
        return b"\x89PNG\r\n\x1a\n" + b"".join(
            struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
            for chunk in (b"IHDR" + header, b"IDAT" + rows, b"IEND")
        )


def show(
    batch: Any,
    *,
    mean: float | Sequence[float] = 0,
    std: float | Sequence[float] = 1,
    image: Field = None,
    boxes: Field = None,
    masks: Field = None,
    columns: int | None = None,
    limit: int = 64,
) -> Picture:
    """A grid of the batch's first `limit` images, as uint8 [height, width, 3].

    `batch` is an array in either layout, or a dict or a tuple. The fields are by default "image" or
    the first, "boxes", and "mask" or "masks". Give `normalize`'s `mean` and `std` to undo it.
    Floats that then all lie from 0 to 1 are taken for fractions of 255.
    """
    count = integer("limit", limit, 1)
    pixels = _field(batch, image, ["image", "images", 0], count)
    if pixels is None:
        raise InvalidArgumentError(f"show: name the images with image=, one of {list(batch)}")
    tiles = _as_rgb(pixels, np.asarray(mean), np.asarray(std))
    if (regions := _field(batch, masks, ["mask", "masks"], count)) is not None:
        for tile, own in zip(tiles, regions, strict=True):
            _tint(tile, own)
    if (corners := _field(batch, boxes, ["boxes"], count)) is not None:
        for tile, own in zip(tiles, corners, strict=True):
            _outline(tile, own)
    across = math.ceil(len(tiles) ** 0.5) if columns is None else integer("columns", columns, 1)
    return _grid(tiles, across)


def _field(batch: Any, given: Field, usual: list[str | int], count: int) -> Array | None:
    nests = isinstance(batch, Mapping | tuple)
    fields = dict(batch if isinstance(batch, Mapping) else enumerate(batch if nests else [batch]))
    if given is not None and given not in fields:
        raise InvalidArgumentError(f"show: there is no field {given!r}, only {list(fields)}")
    name = next((each for each in usual if each in fields), None) if given is None else given
    if name is None:
        return None
    value = fields[name]
    if hasattr(value, "detach"):  # PyTorch's, perhaps on a GPU, or in bfloat16.
        value = (value.float() if value.is_floating_point() else value).detach().cpu()
    return np.asarray(value)[:count]


def _as_rgb(images: Array, mean: Array, std: Array) -> Array:
    if images.ndim == 3 and images.shape[2] in _CHANNELS:
        raise InvalidArgumentError("show: this is one image, so make it a batch with batch(1)")
    if images.ndim == 3:
        images = images[..., None]
    if images.ndim == 4 and images.shape[3] not in _CHANNELS:
        images = np.moveaxis(images, 1, 3)
    if images.ndim != 4 or images.shape[3] not in _CHANNELS or images.size == 0:
        raise InvalidArgumentError(f"show: expected a batch of images, but got {images.shape}")
    values = np.nan_to_num(images.astype(np.float64) * std + mean)[..., :3]
    if images.dtype == np.uint16:
        values /= 257
    elif images.dtype.kind not in "iu" and values.max() < 1.01:
        values *= 255
    return np.broadcast_to(values.round().clip(0, 255), (*values.shape[:3], 3)).astype(np.uint8)


def _tint(tile: Array, masks: Array) -> None:
    """`masks` has a class for each pixel, or a mask for each object. 0 is the background."""
    size = tile.shape[:2]
    if masks.shape == (*size, 1):
        masks = masks[..., 0]
    elif masks.shape[1:] == size:
        numbers = np.arange(1, len(masks) + 1)[:, None, None]
        masks = np.max((masks > 0) * numbers, axis=0, initial=0)
    if masks.shape != size:
        raise InvalidArgumentError(f"show: a mask is {masks.shape}, but its image is {size}")
    where = masks > 0
    tile[where] = (tile[where] + _COLOURS[(masks[where].astype(int) - 1) % len(_COLOURS)]) // 2


def _outline(tile: Array, boxes: Array) -> None:
    height, width = tile.shape[:2]
    whole = boxes.reshape(-1, 4).round().clip(0, [width, height] * 2).astype(int)
    for number, (left, top, right, bottom) in enumerate(whole):
        if left < right and top < bottom:  # Padding has no area.
            colour = _COLOURS[number % len(_COLOURS)]
            tile[[top, bottom - 1], left:right] = colour
            tile[top:bottom, [left, right - 1]] = colour


def _grid(tiles: Array, across: int) -> Picture:
    count, height, width = tiles.shape[:3]
    down, across = math.ceil(count / across), min(across, count)
    grid = np.full(
        (down * (height + _GAP) - _GAP, across * (width + _GAP) - _GAP, 3), 255, np.uint8
    )
    for number, tile in enumerate(tiles):
        top, left = number // across * (height + _GAP), number % across * (width + _GAP)
        grid[top : top + height, left : left + width] = tile
    return grid.view(Picture)
