"""Print how often the intervals of a lead and of a method's mean hold the truth.

python benchmarks/dataset_coverage.py FOLDER_OF_PICTURES [SIDE [CROPS [DRAWS]]]

Each pool is a population whose mean is known. Data sets are drawn from it with replacement.
"""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from photographs import crop, encode, read_folder
from scipy import stats
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from skimage_mulfr import structural_rp2
from skimage_mulfr._evaluate.metrics.table import decibels
from skimage_mulfr._evaluate.summary.intervals import student
from skimage_mulfr._report.results import DECIBEL_CAP

# How many pictures each group of a data set counts for.
DESIGNS = {str(count): [1] * count for count in (3, 5, 12, 24)} | {"unequal": [1, 2, 3, 10] * 3}
CODECS = ("JPEG", 20), ("JPEG", 75), ("WEBP", 20)
METRICS = {
    "perceptual": partial(structural_rp2, features="perceptual", channel_axis=-1),
    "default": partial(structural_rp2, channel_axis=-1),
    "SSIM": lambda ref, dist: structural_similarity(ref[..., 1], dist[..., 1]),
    "PSNR": peak_signal_noise_ratio,
}


def pools(photos: list[np.ndarray], side: int, count: int) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the leads of JPEG 75 and of WebP 20 on JPEG 20, and JPEG 20's own scores."""
    rng = np.random.default_rng(side)
    crops = [crop(photos[i % len(photos)], side, rng) for i in range(count)]
    coded = [(each, [encode(each, *codec) for codec in CODECS]) for each in crops]
    for name, metric in METRICS.items():
        with np.errstate(divide="ignore"):
            values = np.transpose([[metric(ref, dist) for dist in own] for ref, own in coded])
        low, high, other = np.minimum(values, DECIBEL_CAP) if name == "PSNR" else decibels(values)
        yield f"{name}: lead of JPEG 75", high - low
        yield f"{name}: lead of WebP 20", other - low
        if name != "PSNR":
            yield f"{name}: plain lead of JPEG 75", values[1] - values[0]
            yield f"{name}: plain mean", values[0]


def cell(pool: np.ndarray, sizes: list[int], draws: int) -> str:
    """Return how often the interval holds the pool's mean, and how often it excludes 0."""
    samples = np.random.default_rng(len(sizes)).choice(pool, (draws, len(sizes)))
    groups = np.repeat(np.arange(len(sizes)), sizes).tolist()
    low, high = np.transpose([student(each[groups], groups)[1:3] for each in samples])
    covered = np.mean((low <= pool.mean()) & (pool.mean() <= high))
    return f"{covered:.1%} ({np.mean(low * high > 0):.0%})"


def main(folder: str, side: int = 256, crops: int = 360, draws: int = 2000) -> None:
    print(f"| pool | skewness | {' | '.join(DESIGNS)} |\n|---|---|{'---|' * len(DESIGNS)}")
    for name, pool in pools(read_folder(Path(folder), side), side, crops):
        cells = " | ".join(cell(pool, sizes, draws) for sizes in DESIGNS.values())
        print(f"| {name} | {stats.skew(pool):.1f} | {cells} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
