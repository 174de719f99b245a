"""Fit the perceptual preset's weights and floors, and report how well they carry to other scenes.

    python benchmarks/tune_perceptual.py CONSENSUS.csv LIVE.csv SRIJ.csv --photographs DIR

Each table has the columns ref, dist, score and kind. A third of each set's scenes is set aside.
Without --final nothing is reported from them, so work on the design that way.
"""

import argparse
import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import damages
import numpy as np
from damages import Picture
from numpy.typing import NDArray
from PIL import Image
from scipy.optimize import least_squares
from scipy.special import expit
from scipy.stats import rankdata, spearmanr
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from skimage_mulfr import PERCEPTUAL, rp2_details, structural_rp2
from skimage_mulfr._definition.measuring.design import design_for
from skimage_mulfr._definition.scoring.rules import judge
from skimage_mulfr._model.stats import Moments

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

SEED = 11
FOLDS = 5
CROP = 3
CODECS = ("jpeg", "webp", "avif", "jxl")

# What each part of the loss weighs. For a rated set the part is about 1 - Spearman.
RATED = {"consensus": 0.85, "live": 1.7, "srij": 0.45}
KIND_BIAS, CODEC_BIAS, RIDGE = 0.6, 1.0, 5e-5
DEMANDED, FURTHER, LIMIT = 0.6, 0.03, 0.3
# The ratings pull hardest against these hinges, which therefore count for more.
STUBBORN = {"scanlines": 3}
# How far a hinge wants its verdict cleared, in log(1 - score). Good pictures get more room.
MARGIN, HEADROOM = 0.15, 0.6
# Features of these statistics keep their floor, so that gross errors in them never saturate.
FIXED_FLOORS = ("detail", "soft_variance")
# A scene whose chroma is weaker than this, in levels, has no colour to lose.
GREY = 5

# The two chroma planes share their parameters. This numbers each feature's set of them.
_KEYS = [re.sub("blue|red", "chroma", feature.name) for feature in PERCEPTUAL]
NAMES = list(dict.fromkeys(_KEYS))
SETS = np.array([NAMES.index(key) for key in _KEYS])
UNWEIGHTED = tuple(replace(feature, weight=1) for feature in PERCEPTUAL)
OTHERS = ("default", "SSIM", "PSNR")


class Pairs(NamedTuple):
    """One entry per pair of pictures in every field."""

    group: NDArray[np.str_]
    scene: NDArray[np.str_]
    kind: NDArray[np.str_]
    rating: Floats
    cropped: Flags
    grey: Flags
    # (pair, field, column), of the unweighted features.
    moments: Floats
    # (pair, metric), for `OTHERS`.
    others: Floats

    def select(self, rows: Flags) -> Pairs:
        return Pairs(*(field[rows] for field in self))


class Parameters(NamedTuple):
    weights: Floats
    floors: Floats

    def scores(self, pairs: Pairs) -> Floats:
        both = zip(PERCEPTUAL, self.weights[SETS], self.floors[SETS], strict=True)
        features = tuple(replace(f, weight=weight, floor=floor) for f, weight, floor in both)
        design = design_for(features, 3, with_plain=False)
        weights = np.array([column.feature.weight for column in design.columns])
        scaled = pairs.moments * weights ** np.array([0, 1, 1, 2, 2, 2])[:, None]
        return judge(Moments(*scaled.swapaxes(0, 1)), design.fit, True, 255).score

    def rounded(self) -> Parameters:
        return Parameters(*(np.array([float(f"{v:.2g}") for v in part]) for part in self))


def read(path: Path) -> Picture:
    return np.asarray(Image.open(path).convert("RGB"))


def entry(
    group: str,
    scene: str,
    kind: str,
    ref: Picture,
    dist: Picture,
    rating: float = 0,
    crop: int = 0,
) -> tuple:
    ref, dist = ref[crop:, crop:], dist[crop:, crop:]
    details = rp2_details(ref, dist, features=UNWEIGHTED, channel_axis=-1)
    table = np.array(details._found.moments)[:, 0, : details._design.mapped]
    grey = 255 * np.sqrt((table[1, 1:3] ** 2 + table[3, 1:3] / table[0, 0]).sum()) < GREY
    others = [structural_rp2(ref, dist, channel_axis=-1), np.nan, np.nan]
    if group in RATED and not crop:
        with np.errstate(divide="ignore"):
            others[1] = structural_similarity(ref, dist, channel_axis=-1)
            others[2] = peak_signal_noise_ratio(ref, dist)
    return group, scene, kind, rating, crop > 0, grey, table, others


def rated_entries(group: str, table: Path) -> Iterator[tuple]:
    """Each rated pair whole and cropped, and the fixed damages of each consensus scene."""
    seen = set()
    for row in csv.DictReader(table.read_text().splitlines()):
        ref, dist = (read(table.parent / row[side]) for side in ("ref", "dist"))
        # srij has several views of some subjects, which must stay in one fold.
        scene = re.sub(r"(-fast)?\d\.png", "", row["ref"]) if group == "srij" else row["ref"]
        for crop in (0, CROP):
            yield entry(group, scene, row["kind"], ref, dist, float(row["score"]), crop)
        if group == "consensus" and scene not in seen:
            seen.add(scene)
            for kind, damage in damages.DAMAGES.items():
                yield entry("damaged", scene, kind, ref, damage(ref))


def photograph_entries(folder: Path) -> Iterator[tuple]:
    """The best and the worst JPEG of each photograph, at its own size and two smaller ones."""
    for path in sorted(folder.iterdir()):
        image = Image.fromarray(read(path))
        area = image.width * image.height
        for pixels in sorted({min(wanted, area) for wanted in (1e5, 8e5, area)}):
            width, height = (round(side * (pixels / area) ** 0.5) for side in image.size)
            ref = np.asarray(image.resize((width, height), Image.Resampling.LANCZOS))
            for kind in ("jpeg 90", "jpeg 5"):
                dist = damages.DAMAGES[kind](ref)
                yield entry("photograph", f"{path.stem} {width}", kind, ref, dist)


def blank_entries() -> Iterator[tuple]:
    """Sky and paper with up to four levels of grain, at JPEG 85."""
    sky = np.linspace([90, 140, 220], [150, 190, 240], 384)[:, None]
    for name, ground in (("sky", sky), ("paper", 235)):
        for sigma in range(5):
            grain = sigma * damages.normal((384, 384, 1)).repeat(3, -1)
            ref = damages.rounded(ground + grain)
            yield entry("blank", f"{name} {sigma}", "jpeg 85", ref, damages.jpeg(ref, 85))


def measure(tables: list[Path], photographs: Path) -> Pairs:
    entries = [*blank_entries(), *photograph_entries(photographs)]
    for group, table in zip(RATED, tables, strict=True):
        entries += rated_entries(group, table)
    return Pairs(*map(np.array, zip(*entries, strict=True)))


def shuffled_scenes(pairs: Pairs) -> Iterator[NDArray[np.str_]]:
    for group in RATED:
        scenes = np.unique(pairs.scene[pairs.group == group])
        yield scenes[np.random.default_rng(SEED).permutation(len(scenes))]


def set_aside(pairs: Pairs) -> Flags:
    thirds = [scenes[: round(len(scenes) / 3)] for scenes in shuffled_scenes(pairs)]
    return np.isin(pairs.scene, np.concatenate(thirds))


def folds(pairs: Pairs) -> Iterator[Flags]:
    for fold in range(FOLDS):
        parts = [scenes[fold::FOLDS] for scenes in shuffled_scenes(pairs)]
        yield np.isin(pairs.scene, np.concatenate(parts))


def rows_of(pairs: Pairs, kind: str, group: str = "damaged") -> NDArray[np.intp]:
    return np.flatnonzero((pairs.group == group) & (pairs.kind == kind))


def limits() -> Iterator[tuple[str, str, float, int]]:
    """Group, kind, limit, and +1 if scores must lie above it or -1 if below."""
    yield from (("damaged", kind, limit, 1) for kind, limit in damages.ABOVE.items())
    yield from (("damaged", kind, limit, -1) for kind, limit in damages.BELOW.items())
    yield "photograph", "jpeg 90", 0.99, 1
    yield "photograph", "jpeg 5", 0.93, -1
    yield "blank", "jpeg 85", 0.98, 1


class Loss:
    """Residuals of log(1 - score): against the ratings' percentiles, and of every hinge."""

    def __init__(self, pairs: Pairs) -> None:
        self.rated = {group: np.flatnonzero(pairs.group == group) for group in RATED}
        self.targets = {g: rankdata(pairs.rating[r]) / len(r) for g, r in self.rated.items()}

        kinds = pairs.kind[self.rated["consensus"]]
        means = {kind: (kinds == kind) / (kinds == kind).sum() for kind in np.unique(kinds)}
        codecs = np.array([means[kind] for kind in CODECS])
        self.biases = np.vstack(
            [
                np.array([*means.values()]) * np.sqrt(6 * KIND_BIAS / len(means)),
                (codecs - codecs.mean(0)) * np.sqrt(6 * CODEC_BIAS / len(codecs)),
            ]
        )

        def visible(rows: NDArray[np.intp]) -> Flags:
            return ~(pairs.grey[rows] & np.isin(pairs.kind[rows], ["no colour", "red for blue"]))

        self.orderings = []
        for verdicts, weight in (
            (damages.ORDERINGS + damages.TONE, DEMANDED),
            (damages.FURTHER, FURTHER),
        ):
            for verdict in verdicts:
                better, worse = (rows_of(pairs, kind) for kind in verdict)
                own = weight * STUBBORN.get(verdict[1], 1)
                self.orderings.append((better[visible(worse)], worse[visible(worse)], own))
        self.limits = []
        for group, kind, limit, side in limits():
            rows = rows_of(pairs, kind, group)
            room = HEADROOM if side > 0 else MARGIN
            self.limits.append((rows[visible(rows)], np.log(1 - limit) - side * room, side))

    def __call__(self, scores: Floats, links: Floats) -> Floats:
        """`links` holds, for each rated set, the slope and midpoint of a logistic curve."""
        error = np.log(1 + 1e-7 - scores)
        parts = []
        for (group, rows), (slope, middle) in zip(self.rated.items(), links, strict=True):
            miss = expit(slope * (middle - error[rows])) - self.targets[group]
            parts.append(miss * np.sqrt(6 * RATED[group] / len(rows)))
            if group == "consensus":
                parts.append(self.biases @ miss)
        parts += [hinge(error[a] - error[b] + MARGIN, weight) for a, b, weight in self.orderings]
        parts += [hinge(side * (error[rows] - limit), LIMIT) for rows, limit, side in self.limits]
        return np.concatenate(parts)


def hinge(excess: Floats, weight: float) -> Floats:
    """Bounded, so that one hopeless scene cannot steer the fit."""
    excess = np.maximum(excess, 0)
    return excess / (1 + excess) * np.sqrt(weight / len(excess))


def fit(pairs: Pairs) -> Parameters:
    """Start from floors at each feature's mean spread, near which a ridge holds them."""
    loss, count = Loss(pairs), len(NAMES)
    first = [_KEYS.index(name) for name in NAMES]
    weight, mean_x, mean_y, sxx, syy, _ = pairs.moments[:, :, first].swapaxes(0, 1)
    is_detail = [PERCEPTUAL[index].func == "detail" for index in first]
    spread = np.where(is_detail, mean_x + mean_y, (sxx + syy) / weight).mean(0)
    free = np.array([PERCEPTUAL[index].func not in FIXED_FLOORS for index in first])
    usual = np.where(free, spread, [PERCEPTUAL[index].floor for index in first])

    def unpack(values: Floats) -> tuple[Parameters, Floats, Floats]:
        weights, moves, links = np.split(values, [count, count + free.sum()])
        floors = usual.copy()
        floors[free] *= np.exp(moves)
        return Parameters(np.exp(weights), floors), moves, links.reshape(-1, 2)

    def residuals(values: Floats) -> Floats:
        parameters, moves, links = unpack(values)
        return np.append(loss(parameters.scores(pairs), links), np.sqrt(RIDGE) * moves)

    weights = 0.2 * np.sqrt(usual / spread)
    start = np.concatenate([np.log(weights), np.zeros(free.sum()), [1.5, -3.0] * len(RATED)])
    return unpack(least_squares(residuals, start, ftol=1e-5, max_nfev=60).x)[0]


def cross_validated(pairs: Pairs) -> Floats:
    """Score each rated scene with parameters that were fitted without it."""
    scores = fit(pairs).scores(pairs)
    for fold in folds(pairs):
        scores[fold] = fit(pairs.select(~fold)).scores(pairs.select(fold))
    return scores


def report(title: str, pairs: Pairs, scores: Floats) -> None:
    print(f"\n## {title}\n")
    for group in RATED:
        whole, cropped = (
            spearmanr(scores[rows], pairs.rating[rows]).statistic
            for rows in ((pairs.group == group) & (pairs.cropped == c) for c in (False, True))
        )
        rows = (pairs.group == group) & ~pairs.cropped
        others = [spearmanr(each, pairs.rating[rows]).statistic for each in pairs.others[rows].T]
        beside = ", ".join(f"{name} {each:.3f}" for name, each in zip(OTHERS, others, strict=True))
        print(f"- {group}: Spearman {whole:.4f}, cropped {cropped:.4f}; {beside}")

    rows = (pairs.group == "consensus") & ~pairs.cropped
    points = 100 * (rankdata(scores[rows]) - rankdata(pairs.rating[rows])) / rows.sum()
    bias = {kind: points[pairs.kind[rows] == kind].mean() for kind in np.unique(pairs.kind[rows])}
    print("- bias:", ", ".join(f"{k} {bias[k]:+.1f}" for k in sorted(bias, key=bias.__getitem__)))
    print(f"- spread of the codecs: {np.ptp([bias[kind] for kind in CODECS]):.1f}")

    for better, worse in damages.ORDERINGS + damages.TONE + damages.FURTHER:
        a, b = rows_of(pairs, better), rows_of(pairs, worse)
        preset, default = (np.mean(each[a] > each[b]) for each in (scores, pairs.others[:, 0]))
        print(f"- {better} beats {worse}: preset {preset:.0%}, default {default:.0%}")
    for group, kind, limit, side in limits():
        if (found := side * scores[rows_of(pairs, kind, group)]).size:
            kept, sign = (found > side * limit).sum(), ">" if side > 0 else "<"
            worst = side * found.min()
            print(f"- {group}, {kind} {sign} {limit}: {kept} of {found.size}, worst {worst:.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs=len(RATED), type=Path, help=", ".join(RATED))
    parser.add_argument("--photographs", type=Path, required=True, help="a folder of large ones")
    parser.add_argument("--cache", type=Path, help="an .npz file that keeps the moments")
    parser.add_argument("--final", action="store_true", help="use the scenes that were set aside")
    options = parser.parse_args()

    if options.cache and options.cache.exists():
        pairs = Pairs(**np.load(options.cache))
    else:
        pairs = measure(options.tables, options.photographs)
        if options.cache:
            np.savez(options.cache, **pairs._asdict())

    aside = set_aside(pairs)
    development, test = pairs.select(~aside), pairs.select(aside)
    report("Development scenes, cross-validated", development, cross_validated(development))
    parameters = fit(development).rounded()
    if options.final:
        report("Scenes set aside, which took no part in any choice", test, parameters.scores(test))
        report(
            "All scenes, with only the parameters cross-validated", pairs, cross_validated(pairs)
        )
        parameters = fit(pairs).rounded()
        report(
            "All scenes, with the final parameters fitted on them", pairs, parameters.scores(pairs)
        )
    print("\n## Parameters\n")
    for name, weight, floor in zip(NAMES, *parameters, strict=True):
        print(f"- {name}: weight {weight:g}, floor {floor:g}")


if __name__ == "__main__":
    main()
