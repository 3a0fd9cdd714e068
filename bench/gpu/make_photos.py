"""Makes distinct JPEG files that cost about as much to decode as ImageNet's, in class folders.

They are noise at every scale, with smooth parts and busy parts. Their sizes, bytes and chroma
sampling are like those of ImageNet's training set. The same number always gives the same file.
"""

import argparse
import functools
import multiprocessing
import os
from pathlib import Path

import numpy as np
from PIL import Image

CLASSES = 100

# Each choice, with its share of the photos.
SIZES = {
    (500, 375): 0.42,
    (500, 333): 0.22,
    (375, 500): 0.10,
    (333, 500): 0.06,
    (400, 400): 0.06,
    (300, 225): 0.11,
    (800, 600): 0.02,
    (1600, 1200): 0.01,
}
SAMPLINGS = {"4:4:4": 0.75, "4:2:0": 0.2, "4:2:2": 0.05}

# The pixels between independent values, and their standard deviation, of each layer of noise.
COLOUR_LAYERS = (128, 40), (16, 12), (4, 3)
TEXTURE_LAYERS = (8, 18), (3, 16), (1, 10)


def noise(rng: np.random.Generator, size: tuple[int, int], spacing: int) -> np.ndarray:
    coarse = rng.standard_normal((size[1] // spacing + 2, size[0] // spacing + 2), np.float32)
    return np.asarray(Image.fromarray(coarse).resize(size, Image.Resampling.BILINEAR))


def write_photo(folder: Path, number: int) -> int:
    """Returns the file's bytes."""
    rng = np.random.default_rng(number)
    size = list(SIZES)[rng.choice(len(SIZES), p=list(SIZES.values()))]

    def layered(layers: tuple[tuple[int, int], ...]) -> np.ndarray:
        return sum(deviation * noise(rng, size, spacing) for spacing, deviation in layers)

    texture = layered(TEXTURE_LAYERS) * np.exp(0.8 * noise(rng, size, 96))
    pixels = np.stack([120 + texture + layered(COLOUR_LAYERS) for _ in "RGB"], axis=-1)
    path = folder / f"{number % CLASSES:03}" / f"{number:07}.jpg"
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(
        path,
        quality=int(rng.integers(92, 98)),
        subsampling=str(rng.choice(list(SAMPLINGS), p=list(SAMPLINGS.values()))),
    )
    return path.stat().st_size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=6144)
    args = parser.parse_args()
    with multiprocessing.Pool(len(os.sched_getaffinity(0))) as pool:
        sizes = pool.map(functools.partial(write_photo, args.folder), range(args.count), 16)
    print(f"result: {len(sizes)} photos, of {np.mean(sizes) / 1e3:.0f} kB on average")


if __name__ == "__main__":
    main()
