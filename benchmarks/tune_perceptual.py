"""Choose the perceptual preset's five tuned numbers, and cross-validate the choice by scene.

    python benchmarks/tune_perceptual.py FOLDER

FOLDER holds live/pairs.csv and srij/pairs.csv, with the columns ref, dist and score.
"""

import csv
import itertools
import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.stats import rankdata

from skimage_mulfr import PERCEPTUAL, Feature, rp2_details
from skimage_mulfr._definition.rules import decide

GRID = {
    "shape_softness": (0.07, 0.1, 0.15),
    "curvature_weight": (3, 4, 5, 6),
    "slope_softness": (0.01, 0.02, 0.03, 0.05),
    "fine_weight": (0.5, 1, 1.5, 2),
    "coarse_weight": (0.3, 0.4, 0.5, 0.6, 0.7),
}
# The weight of each set's Spearman correlation. That of srij varies about ten times as much.
SETS = {"live": 1.0, "srij": 0.1}
FOLDS, SPLITS = 5, 20


def candidate(shape: float, curvature: float, slope: float, fine: float, coarse: float) -> list:
    """Return the preset with these numbers."""
    changes = {
        "diagonal": {"softness": shape},
        "curvature": {"softness": shape, "weight": curvature},
        "fine": {"softness": slope, "weight": fine},
        "coarse": {"softness": slope, "weight": coarse},
    }
    return [replace(each, **changes.get(each.name.split("_")[0], {})) for each in PERCEPTUAL]


def unweighted(feature: Feature) -> Feature:
    return replace(feature, name=f"{feature.name} {feature.softness}", weight=1)


class Rated(NamedTuple):
    # For each candidate and pair.
    scores: np.ndarray
    opinions: np.ndarray
    scenes: np.ndarray


def score_all(folder: Path, candidates: list[list[Feature]]) -> Rated:
    """Measure each pair once: the sums of a weighted column are its weight² times the plain."""
    bank = list(dict.fromkeys(unweighted(f) for features in candidates for f in features))
    squares = np.zeros((len(candidates), len(bank)))
    for row, features in zip(squares, candidates, strict=True):
        row[[bank.index(unweighted(f)) for f in features]] = [f.weight**2 for f in features]
    with open(folder / "pairs.csv", newline="", encoding="utf-8") as file:
        pairs = list(csv.DictReader(file))
    scores = []
    for pair in pairs:
        ref, dist = (np.atleast_3d(Image.open(folder / pair[side])) for side in ("ref", "dist"))
        stats = rp2_details(ref, dist, 8, bank, channel_axis=-1).stats
        sums = np.array([stats.sxx, stats.syy, stats.sxy])
        # The first column is the mean of luma.
        scores.append(decide(stats.weight, sums @ squares.T, sums[:, 0], True, np).score)
    scenes = np.unique([pair["ref"] for pair in pairs], return_inverse=True)[1]
    return Rated(np.transpose(scores), np.array([float(pair["score"]) for pair in pairs]), scenes)


def spearman(scores: np.ndarray, opinions: np.ndarray) -> np.ndarray:
    a, b = (rankdata(each, axis=-1) - (len(opinions) + 1) / 2 for each in (scores, opinions))
    return a @ b / np.linalg.norm(a, axis=-1) / np.linalg.norm(b)


def best(sets: dict[str, Rated], training: np.ndarray) -> int:
    """Return the best candidate on the scenes that are True in `training`."""
    merit = 0
    for name, rated in sets.items():
        kept = training[rated.scenes]
        merit = merit + SETS[name] * spearman(rated.scores[:, kept], rated.opinions[kept])
    return int(np.argmax(merit))


def main(folder: str) -> None:
    points = list(itertools.product(*GRID.values()))
    candidates = [candidate(*point) for point in points]
    sets = {name: score_all(Path(folder, name), candidates) for name in SETS}
    scenes = 1 + max(rated.scenes.max() for rated in sets.values())
    chosen = best(sets, np.ones(scenes, bool))
    print(dict(zip(GRID, points[chosen], strict=True)))
    print("is the preset:", tuple(candidates[chosen]) == PERCEPTUAL)

    held_out: dict[str, list[float]] = {name: [] for name in sets}
    for seed in range(SPLITS):
        folds = np.random.default_rng(seed).permutation(scenes) % FOLDS
        winners = np.array([best(sets, folds != fold) for fold in range(FOLDS)])
        for name, (scores, opinions, scene) in sets.items():
            unseen = scores[winners[folds[scene]], np.arange(len(scene))]
            held_out[name].append(float(spearman(unseen, opinions)))
    for name, found in held_out.items():
        print(
            f"{name}: {spearman(sets[name].scores[chosen], sets[name].opinions):.4f} in sample; "
            f"cross-validated {np.mean(found):.4f} ({min(found):.3f} to {max(found):.3f})"
        )


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 2 else sys.exit(__doc__)
