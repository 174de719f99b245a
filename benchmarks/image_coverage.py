"""Print what the interval of one pair covers on photographs, and what it does not.

python benchmarks/image_coverage.py FOLDER_OF_PHOTOGRAPHS [DRAWS]
"""

import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from photographs import crop, encode, read_folder

from skimage_mulfr import rp2_difference

SIDE, REGION, REGIONS = 512, 64, 64
OPTIONS = {}, {"features": "perceptual"}

# A reference and two damaged copies, stacked; and a mask.
Draws = Iterator[tuple[np.ndarray, np.ndarray | None]]


def new_noise(photo: np.ndarray, rng: np.random.Generator) -> Draws:
    """One crop, with fresh noise of 12 and of 6 levels."""
    ref = crop(photo, SIDE, rng)
    while True:
        noise = [sigma * rng.standard_normal(ref.shape, np.float32) for sigma in (0, 12, 6)]
        yield np.clip(np.rint(ref + np.stack(noise)), 0, 255).astype(np.uint8), None


def new_jpeg_grid(photo: np.ndarray, rng: np.random.Generator) -> Draws:
    """One crop, coded with JPEG's blocks at another offset."""
    ref = crop(photo, SIDE, rng)
    while True:
        top, left = rng.integers(0, 16, 2)
        moved = np.pad(ref, [(top, 0), (left, 0), (0, 0)], "reflect")
        yield with_jpeg(moved)[:, top:, left:], None


def random_regions(photo: np.ndarray, rng: np.random.Generator) -> Draws:
    """The whole photograph, under a mask that keeps a few regions."""
    whole, (height, width) = with_jpeg(photo), photo.shape[:2]
    rows, columns = -(-height // REGION), -(-width // REGION)
    while True:
        chosen = rng.permutation(rows * columns).reshape(rows, columns) < REGIONS
        yield whole, chosen.repeat(REGION, 0).repeat(REGION, 1)[:height, :width]


def other_crops(photo: np.ndarray, rng: np.random.Generator) -> Draws:
    """A crop from anywhere in the photograph."""
    while True:
        yield with_jpeg(crop(photo, SIDE, rng)), None


def with_jpeg(ref: np.ndarray) -> np.ndarray:
    return np.stack([ref, encode(ref, "JPEG", 15), encode(ref, "JPEG", 40)])


def measure(trio: np.ndarray, mask: np.ndarray | None) -> Iterator[tuple[float, float, float]]:
    """Yield the score and the difference for each of `OPTIONS`, with their intervals."""
    for options in OPTIONS:
        result = rp2_difference(*trio, channel_axis=-1, mask=mask, **options)
        yield result.a.score, *result.a.confidence_interval()
        yield result.difference, *result.confidence_interval()


def coverage(pictures: Draws, draws: int) -> np.ndarray:
    """Return how often each interval holds the mean of all draws."""
    found = [list(measure(trio, mask)) for trio, mask in islice(pictures, draws)]
    value, low, high = np.transpose(found)
    truth = value.mean(axis=1, keepdims=True)
    return np.mean((low <= truth) & (truth <= high), axis=1)


def main(folder: str, draws: int = 40) -> None:
    photos = read_folder(Path(folder), 2 * SIDE)
    print(f"Mean over {len(photos)} photographs, and the worst of them.\n")
    print("| what is drawn anew | default | its difference | perceptual | its difference |")
    print("|---|---|---|---|---|")
    for source in (random_regions, other_crops, new_noise, new_jpeg_grid):
        rng = np.random.default_rng(0)
        covered = np.transpose([coverage(source(photo, rng), draws) for photo in photos])
        cells = " | ".join(f"{each.mean():.0%} ({each.min():.0%})" for each in covered)
        print(f"| {source.__name__.replace('_', ' ')} | {cells} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
