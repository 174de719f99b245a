"""Print how often the image intervals hold, on random textures.

python benchmarks/image_coverage.py [DRAWS]
"""

import sys

import numpy as np
from scipy.ndimage import gaussian_filter

from skimage_mulfr import available_features, rp2_difference


def coverage(sigma: float, noise: float, draws: int, features: object) -> tuple[float, ...]:
    """Return the mean score, its coverage, and how often equal damage is told apart."""
    rng, results = np.random.default_rng([int(sigma), int(1000 * noise)]), []
    for _ in range(draws):
        # The filter leaves a standard deviation of 1 / (2 σ √π); this makes it 0.15.
        scene = gaussian_filter(rng.standard_normal((256, 256)), sigma, mode="wrap")
        scene *= 0.3 * sigma * np.sqrt(np.pi)
        a, b = scene + rng.normal(0, noise, (2, 256, 256))
        found = rp2_difference(scene, a, b, 8, features, data_range=1)
        results.append(
            (found.a.score, *found.a.confidence_interval(), *found.confidence_interval())
        )
    score, low, high, paired_low, paired_high = np.transpose(results)
    covered = (low <= score.mean()) & (score.mean() <= high)
    return score.mean(), covered.mean(), np.mean((paired_low > 0) | (paired_high < 0))


def main(draws: int = 1000) -> None:
    print("| features | filter σ | noise | mean score | covered | paired interval excludes 0 |")
    print("|---|---|---|---|---|---|")
    sets = {"default": available_features()[:4], "perceptual": "perceptual"}
    for name, features in sets.items():
        for sigma in (1, 2, 4, 8):
            for noise in (0.02, 0.1) if name == "default" else (0.05,):
                score, covered, apart = coverage(sigma, noise, draws, features)
                print(f"| {name} | {sigma} | {noise} | {score:.3f} | {covered:.1%} | {apart:.1%} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
