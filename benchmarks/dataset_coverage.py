"""Print how often the intervals of a method's mean and of a lead hold the truth.

python benchmarks/dataset_coverage.py FOLDER_OF_PHOTOGRAPHS [CROPS [DRAWS]]

Each pool is a population whose mean is known. Data sets are drawn from it with replacement.
"""

import math
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from photographs import crop, encode, read_folder
from scipy import stats
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from skimage_mulfr import structural_rp2
from skimage_mulfr._evaluate.resample import Interval, lead_interval, score_interval

Pool = tuple[str, np.ndarray, Callable[..., Interval]]

SIDES = (64, 128, 256)
# How many pictures each group of a data set counts for.
DESIGNS = {"5": [1] * 5, "12": [1] * 12, "24": [1] * 24, "12 unequal groups": [1, 2, 3, 10] * 3}
SCORES = {
    "default": partial(structural_rp2, channel_axis=-1),
    "perceptual": partial(structural_rp2, features="perceptual", channel_axis=-1),
    "SSIM": lambda ref, dist: structural_similarity(ref[..., 1], dist[..., 1]),
}
unbounded = partial(lead_interval, limit=math.inf)


def photograph_pools(photos: list[np.ndarray], side: int, count: int) -> Iterator[Pool]:
    """Yield JPEG 15's scores, the lead of JPEG 25 on it, and that of an equal method."""
    rng = np.random.default_rng(side)
    crops = [crop(photos[i % len(photos)], side, rng) for i in range(count)]
    codecs = ("JPEG", 15), ("JPEG", 25), ("WEBP", 10)
    coded = [[encode(each, *codec) for codec in codecs] for each in crops]

    def measure(score: Callable[..., float]) -> np.ndarray:
        pairs = zip(crops, coded, strict=True)
        return np.transpose([[score(ref, dist) for dist in copies] for ref, copies in pairs])

    for name, score in SCORES.items():
        low, better, other = measure(score)
        yield f"{name}, {side} px: mean", low, score_interval
        yield f"{name}, {side} px: lead", better - low, lead_interval
        # WebP fails on other pictures than JPEG. Its losses are scaled to the same mean.
        equal = 1 - (1 - other) * (1 - low.mean()) / (1 - other.mean())
        yield f"{name}, {side} px: equal", equal - low, lead_interval
    with np.errstate(divide="ignore"):
        psnr = measure(peak_signal_noise_ratio)
    low, better, _ = psnr[:, np.isfinite(psnr).all(axis=0)]
    yield f"PSNR, {side} px: mean", low, unbounded
    yield f"PSNR, {side} px: lead", better - low, unbounded


def simulated_pools() -> Iterator[Pool]:
    rng, count = np.random.default_rng(0), 50_000
    tenfold = np.where(rng.random(count) < 0.03, 10, 1)
    losses = {
        "normal": rng.normal(0.1, 0.02, count),
        "lognormal, σ 1": rng.lognormal(-4, 1, count),
        "lognormal, σ 1.5": rng.lognormal(-5, 1.5, count),
        "lognormal, σ 0.7, 3% tenfold": rng.lognormal(-4, 0.7, count) * tenfold,
        "lognormal, σ 0.3, 3% tenfold": rng.lognormal(-4, 0.3, count) * tenfold,
    }
    for name, loss in losses.items():
        yield f"{name}: mean", 1 - np.minimum(loss, 1), score_interval


def cell(pool: np.ndarray, interval: Callable[..., Interval], sizes: list[int], draws: int) -> str:
    """Return the coverage, then the median width as a multiple of Student's on the groups."""
    samples = np.random.default_rng(len(sizes)).choice(pool, (draws, len(sizes)))
    groups = np.repeat(np.arange(len(sizes)), sizes)
    # A missing interval becomes NaN, and counts as a miss.
    low, high = np.array([interval(each[groups], groups) for each in samples], float).T
    student = 2 * stats.t.ppf(0.975, len(sizes) - 1) * samples.std(1, ddof=1) / len(sizes) ** 0.5
    covered = np.mean((low <= pool.mean()) & (pool.mean() <= high))
    return f"{covered:.1%} ({np.nanmedian((high - low) / student):.1f}×)"


def main(folder: str, crops: int = 600, draws: int = 2000) -> None:
    photos = read_folder(Path(folder), max(SIDES))
    print("Between equal methods, what is not covered is called a clear lead.\n")
    print(f"| pool | skewness | {' | '.join(DESIGNS)} |\n|---|---|{'---|' * len(DESIGNS)}")
    for pools in (*(photograph_pools(photos, side, crops) for side in SIDES), simulated_pools()):
        for name, pool, interval in pools:
            cells = " | ".join(cell(pool, interval, sizes, draws) for sizes in DESIGNS.values())
            print(f"| {name} | {stats.skew(pool):.1f} | {cells} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
