"""The definition in plain float64, one window at a time. It shares no code with the package."""

import importlib
import itertools
import os
from typing import NamedTuple

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from skimage import data

DEFAULT = ("mean", "variance", "gradient", "edge_density")


def library(name):
    """Import an optional library. Without it a test is skipped, but in CI it fails."""
    return importlib.import_module(name) if os.environ.get("CI") else pytest.importorskip(name)


def windows(shape, window):
    starts = itertools.product(*(range(0, n, w) for n, w in zip(shape, window, strict=True)))
    return [tuple(slice(s, s + w) for s, w in zip(start, window, strict=True)) for start in starts]


def steps_of(plane, window):
    """One array for each stepping axis, NaN where there is no step."""
    steps = []
    for axis in (a for a, size in enumerate(window) if size > 1):
        line = np.moveaxis(plane, axis, 0)
        step = np.full(line.shape, np.nan)
        left, centre, right = line[:-2], line[1:-1], line[2:]
        step[1:-1] = np.maximum(abs(right - left), abs(left - 2 * centre + right) / 4)
        steps.append(np.moveaxis(step, 0, axis))
    return np.array(steps).reshape(len(steps), *plane.shape)


def table(image, valid, window, features=DEFAULT):
    """Features and weights of a scaled (channel, *spatial) image."""
    planes = np.where(valid, image, np.nan)
    steps = [steps_of(plane, window) for plane in planes]
    rows, weights = [], []
    for box in windows(valid.shape, window):
        row, weight = [], valid[box].sum() / np.prod(window)
        for plane, step in zip(planes, steps, strict=True):
            pixels, step = plane[box][valid[box]], step[(slice(None), *box)]
            step = step[~np.isnan(step)]
            if not valid[box].all() and not step.size:
                weight = 0
            found = dict.fromkeys(DEFAULT, 0.0)
            if weight:
                found |= {"mean": pixels.mean(), "variance": pixels.var()}
            if step.size:
                found |= {"gradient": step.mean(), "edge_density": np.minimum(step / 0.2, 1).mean()}
            row += [found[name] for name in features]
        rows.append(row)
        weights.append(weight)
    return np.array(rows), np.array(weights, float)


def sums(x, y, weights):
    x, y = (t - np.average(t, axis=0, weights=weights) for t in (x, y))
    return [(weights[:, None] * a * b).sum() for a, b in ((x, x), (y, y), (x, y))]


def score_of_tables(x, y, weights, means, equal=False, symmetric=True):
    sxx, syy, sxy = sums(x, y, weights)
    if min(sxx, syy) <= 1e-12 * weights.sum():
        return float(equal)
    if symmetric and syy > sxx:
        sxx, syy = syy, sxx
    mxx, myy, mxy = sums(x[:, means], y[:, means], weights)
    if sxy <= 0 or mxy < -0.5 * np.sqrt(mxx * myy):
        return 0.0
    run, rise = np.linalg.eigh([[sxx, sxy], [sxy, syy]])[1][:, 1]
    slope = np.clip(rise / run if run else np.inf, 0.25, 4)
    return max(1 - (syy - 2 * slope * sxy + slope**2 * sxx) / (1 + slope**2) / syy, 0.0)


def scaled(image, data_range, channel_axis):
    image = np.asarray(image, np.float64) / data_range
    return image[None] if channel_axis is None else np.moveaxis(image, channel_axis, 0)


def score(
    ref, dist, window=8, features=DEFAULT, *, data_range=255, channel_axis=None, mask=None, **rules
):
    """The score, or None if fewer than 3 windows are valid."""
    ref, dist = (scaled(image, data_range, channel_axis) for image in (ref, dist))
    valid = np.ones(ref.shape[1:], bool) if mask is None else mask
    window = np.broadcast_to(window, valid.ndim).tolist()
    (x, weights), (y, _) = (table(image, valid, window, features) for image in (ref, dist))
    if np.count_nonzero(weights) < 3:
        return None
    means = np.tile([name == "mean" for name in features], len(ref))
    equal = (ref == dist)[:, valid].all()
    return score_of_tables(x, y, weights, means, equal, **rules)


def box_mean(plane, size):
    """Means of squares, leaving out NaN."""
    rows, columns = (np.arange(0, n, size) for n in plane.shape)
    total, count = (
        np.add.reduceat(np.add.reduceat(part, rows, 0), columns, 1)
        for part in (np.nan_to_num(plane), 1.0 * ~np.isnan(plane))
    )
    return total / np.where(count, count, np.nan)


def soft(z, softness):
    return z / np.hypot(z, softness)


def statistic(name, plane, side, softness):
    """One value for each window of a 2-D plane that is NaN where invalid."""
    edged = np.pad(plane, 1, constant_values=np.nan)
    sides = (edged[:-2, 1:-1], edged[2:, 1:-1], edged[1:-1, :-2], edged[1:-1, 2:])
    up, down, left, right = (np.where(np.isnan(each), plane, each) - plane for each in sides)
    dy, dx, steps = down - up, right - left, steps_of(plane, (side, side))

    def mean(values):
        return box_mean(values, side)

    def over_steps(values):
        total, count = np.nansum(values, axis=0), np.sum(~np.isnan(values), axis=0)
        return mean(total) / mean(np.where(count, count, 1e-300))

    def variance():
        means = np.kron(mean(plane), np.ones((side, side)))
        return mean((plane - means[: len(plane), : plane.shape[1]]) ** 2)

    formulas = {
        "mean": lambda: mean(plane),
        "variance": variance,
        "gradient": lambda: over_steps(steps),
        "edge_density": lambda: over_steps(np.minimum(steps / (softness or 0.2), 1)),
        "slope_down": lambda: mean(soft(down, softness or 0.02)),
        "slope_across": lambda: mean(soft(right, softness or 0.02)),
        "curvature": lambda: mean(soft(up + down + left + right, softness or 0.1)),
        "diagonal": lambda: mean(dx * dy / (dx**2 + dy**2 + (softness or 0.1) ** 2)),
        # Those of the recipe in CONTRIBUTING.md.
        "mean_square": lambda: mean(plane**2),
        "std": lambda: np.sqrt(variance()),
        "cube": lambda: mean(plane**3),
    }
    return np.nan_to_num(formulas[name]()).ravel()


class Declared(NamedTuple):
    statistic: str
    scale: int = 1
    color: tuple | None = None
    weight: float = 1
    softness: float | None = None


LUMA, BLUE, RED = (0.299, 0.587, 0.114), (-0.168736, -0.331264, 0.5), (0.5, -0.418688, -0.081312)
PERCEPTUAL = [
    Declared("mean", 8, LUMA),
    Declared("mean", 8, BLUE, 5),
    Declared("mean", 8, RED, 5),
    Declared("diagonal", 2, LUMA, 8, 0.1),
    Declared("curvature", 2, LUMA, 5, 0.1),
    Declared("slope_down", 2, LUMA, 1, 0.02),
    Declared("slope_across", 2, LUMA, 1, 0.02),
    Declared("slope_down", 8, LUMA, 0.3, 0.02),
    Declared("slope_across", 8, LUMA, 0.3, 0.02),
]


def planes_of(image, valid, feature):
    if feature.color is not None:
        channels = np.broadcast_to(image, (len(feature.color), *valid.shape))
        image = [np.tensordot(feature.color, channels, 1)]
    return [box_mean(np.where(valid, plane, np.nan), feature.scale) for plane in image]


def score_of(ref, dist, features, window=8, *, data_range=255, channel_axis=None, mask=None):
    """The score of 2-D images for declared features."""
    ref, dist = (scaled(image, data_range, channel_axis) for image in (ref, dist))
    valid = np.ones(ref.shape[1:], bool) if mask is None else mask
    _, weights = table(ref[:1], valid, (window, window), ["mean"])
    x, y = (
        np.transpose(
            [
                f.weight * statistic(f.statistic, plane, window // f.scale, f.softness)
                for f in features
                for plane in planes_of(image, valid, f)
            ]
        )
        for image in (ref, dist)
    )
    means = [
        f.statistic == "mean" and f.color not in (BLUE, RED)
        for f in features
        for _ in range(1 if f.color else len(ref))
    ]
    return score_of_tables(x, y, weights, means)


def perceptual_score(ref, dist, **options):
    return score_of(ref, dist, PERCEPTUAL, **options)


def posterize(image):
    return image // 32 * 32


def reference_cases():
    """Published scores, as (name, ref, dist, options, score)."""
    cam, cat, text = data.camera(), data.chelsea(), data.text()
    row, column = np.indices(cam.shape)
    volume = np.stack([np.roll(cam, 3 * k, 0)[:100, 200:300] for k in range(20)])
    disc = (row - 200) ** 2 + (column - 250) ** 2 < 150**2
    checks = cam + 20.0 * (-1) ** (row + column)
    coarse, colour = (cam, posterize(cam)), {"channel_axis": -1}
    return [
        ("default", *coarse, {}, 0.975822219),
        ("mean", *coarse, {"features": ("mean",)}, 0.996782955),
        ("variance", *coarse, {"features": ("variance",)}, 0.992882997),
        ("gradient", *coarse, {"features": ("gradient",)}, 0.948847345),
        ("edge_density", *coarse, {"features": ("edge_density",)}, 0.920608862),
        ("window 7", *coarse, {"window": 7}, 0.974565812),
        ("window 64", *coarse, {"window": 64}, 0.989970584),
        ("window 1", *coarse, {"window": 1}, 0.992275834),
        ("half", cam, cam // 2, {}, 0.984852744),
        ("doubled, one way", cam // 2, cam, {"symmetric": False}, 0.995779551),
        ("half, one way", cam, cam // 2, {"symmetric": False}, 0.984852744),
        ("fifth", cam, cam // 5, {}, 0.936541940),
        ("nearly black", cam, cam // 100, {}, 0),
        ("negative", cam, 255 - cam, {}, 0),
        ("negative text", text, 255 - text, {}, 0),
        ("checkerboard", cam, checks, {}, 0.941967708),
        ("disc", *coarse, {"mask": disc}, 0.970618118),
        ("speckles", *coarse, {"mask": (3 * row + 5 * column) % 11 > 0}, 0.975618504),
        ("colour", cat, posterize(cat), colour, 0.937583344),
        ("bgr", cat, cat[..., ::-1], colour, 0.879154168),
        ("volume", volume, posterize(volume), {}, 0.996221142),
        ("slices", volume, posterize(volume), {"window": (1, 8, 8)}, 0.994291181),
    ]


def noisy_pair(shape, seed=0, noise=0.05):
    """A smooth float picture within [0, 1], and a copy with noise."""
    rng = np.random.default_rng(seed)
    ref = gaussian_filter(rng.random(shape), 1)
    ref = (ref - ref.min()) / np.ptp(ref)
    return ref, ref + noise * rng.standard_normal(shape)
