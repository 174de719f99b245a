"""The definition in plain float64, one window at a time. It shares no code with the package."""

import importlib
import itertools
import os

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from skimage import data

FOUR = ("mean", "variance", "gradient", "edge_density")
FIVE = (*FOUR, "detail")
DEFAULT = (*FIVE, "level")
FAINT = 3 / 255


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


def table(image, valid, window, features=FOUR):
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
            found = dict.fromkeys(FOUR, 0.0)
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


def r2(sxx, syy, sxy, symmetric=True):
    """R² of the line with the least perpendicular distances, its slope held within bounds."""
    if symmetric and syy > sxx:
        sxx, syy = syy, sxx
    if sxy <= 0:
        return 0.0
    run, rise = np.linalg.eigh([[sxx, sxy], [sxy, syy]])[1][:, 1]
    slope = np.clip(rise / run if run else np.inf, 0.25, 4)
    return max(1 - (syy - 2 * slope * sxy + slope**2 * sxx) / (1 + slope**2) / syy, 0.0)


def detail_sums(ref, dist, valid, window, weights):
    """Sxx, Syy and Sxy of each pixel's departure from its window's mean, in all channels."""
    total = np.zeros(3)
    for box, weight in zip(windows(valid.shape, window), weights, strict=True):
        for x, y in zip(ref, dist, strict=True) if weight else ():
            x, y = (p[box][valid[box]] - p[box][valid[box]].mean() for p in (x, y))
            total += weight * np.array([x @ x, y @ y, x @ y]) / len(x)
    return total


def score_of_sums(totals, brightness, pixels, floor, data_range=255, level=False, symmetric=True):
    """Apply the rules. `pixels` holds each image's means and variances, and the weights."""
    x, y, weights = pixels
    (sxx, syy, sxy), (mxx, myy, mxy) = (np.divide(s, weights.sum()) for s in (totals, brightness))

    def average(values):
        return np.average(values, axis=0, weights=weights)

    def spread(values):
        return average((values - average(values)) ** 2)

    (mx, vx), (my, vy) = ((t[:, ::2], t[:, 1::2]) for t in (x, y))
    rounding = (0.5 / np.clip(data_range, 255, 65535)) ** 2
    scene, within = spread(mx) + spread(my), average(vx + vy)
    live = (scene + within) / (scene + within + rounding / 1000)
    slack = live * np.minimum((average(mx) ** 2 + average(my) ** 2) / 100, rounding)
    noise, floor = (within / 4 + slack).sum() + rounding / 1000, floor * max(live.sum(), 1)
    mismatch = spread(mx - my).sum() / (noise + scene.sum() / 10)
    mismatch += spread(vx - vy).sum() / (16 * noise * FAINT**2)
    lent = 4 * floor * max(1 - min(sxx, syy) / floor, 0) ** 2 * max(1 - mismatch / 5, 0) ** 4
    sxx, syy, sxy = sxx + lent, syy + lent, sxy + lent
    steady = (within.sum() / 4 + lent) / 1000 + 1e-20
    if min(sxx, syy) < 1e-8 * floor or mxy < -0.5 * np.sqrt((mxx + steady) * (myy + steady)):
        return 0.0
    error, shift = average((mx - my) ** 2).sum(), (average(mx - my) ** 2).sum()
    factor = max(1 - error / (shift + scene.sum() + within.sum() + lent), 0) if level else 1
    return factor * r2(sxx, syy, sxy, symmetric)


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
    (x, weights), (y, _) = (table(image, valid, window) for image in (ref, dist))
    if np.count_nonzero(weights) < 3:
        return None

    def columns(names):
        chosen = np.tile([name in names for name in FOUR], len(ref))
        return x[:, chosen], y[:, chosen], weights

    totals = np.array(sums(*columns(features)))
    if "detail" in features:
        totals += 4**2 * detail_sums(ref, dist, valid, window, weights)
    sizes = {"variance": FAINT**2, "detail": 4 * FAINT, "level": 0}
    floor = sum(sizes.get(name, FAINT) ** 2 for name in features)
    brightness = sums(*columns({"mean"} & set(features)))
    return score_of_sums(
        totals, brightness, columns(FOUR[:2]), floor, data_range, "level" in features, **rules
    )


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
    dy, dx, steps = down - up, right - left, steps_of(plane, (8, 8))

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
        "soft_variance": lambda: variance() / (variance() + (softness or 0.01) ** 2),
        "edge_orientation": lambda: mean(dx * dy) / (mean(dx**2 + dy**2) + (softness or 0.15) ** 2),
        "edge_slant": lambda: mean(abs(dx + dy) - abs(dx - dy)),
        # Those of the recipe in CONTRIBUTING.md.
        "mean_square": lambda: mean(plane**2),
        "std": lambda: np.sqrt(variance()),
        "cube": lambda: mean(plane**3),
    }
    return np.nan_to_num(formulas[name]()).ravel()


LUMA, BLUE, RED = (0.299, 0.587, 0.114), (-0.168736, -0.331264, 0.5), (0.5, -0.418688, -0.081312)


def planes_of(image, valid, feature):
    if feature.color is not None:
        channels = np.broadcast_to(image, (len(feature.color), *valid.shape))
        image = [np.tensordot(feature.color, channels, 1)]
    return [box_mean(np.where(valid, plane, np.nan), feature.scale) for plane in image]


def column_sums(feature, x, y, weights, window):
    """Sxx, Syy and Sxy of one unweighted column per unit of weight, and its squared shift."""
    side = window // feature.scale
    if feature.func == "detail":
        found = detail_sums([x], [y], ~np.isnan(x), (side, side), weights)
        return found / weights.sum(), 0
    x, y = (statistic(feature.func, p, side, feature.softness)[:, None] for p in (x, y))
    if feature.emphasis:
        x, y = x * abs(x - y), y * abs(x - y)
    shift = np.average((x - y)[:, 0], weights=weights)
    return np.array(sums(x, y, weights)) / weights.sum(), shift**2


def score_of(ref, dist, features, window=8, *, data_range=255, channel_axis=None, mask=None):
    """The score of 2-D images for `Feature` objects, of which only the fields are read."""
    ref, dist = (scaled(image, data_range, channel_axis) for image in (ref, dist))
    valid = np.ones(ref.shape[1:], bool) if mask is None else mask
    (x, weights), (y, _) = (table(i, valid, (window, window), FOUR[:2]) for i in (ref, dist))
    totals, brightness, floor, apart, spread = np.zeros(3), np.zeros(3), 0, 0, 0.0005
    for feature in features:
        squared, grey = feature.weight**2, feature.color not in (BLUE, RED)
        degree = {"variance": 2, "mean_square": 2, "std": 2, "cube": 3}.get(feature.func, 1)
        floor += squared * FAINT ** (2 * degree * (1 + feature.emphasis))
        for planes in zip(*(planes_of(i, valid, feature) for i in (ref, dist)), strict=True):
            own, shift = column_sums(feature, *planes, weights, window)
            if feature.func == "mean" and grey and not feature.emphasis:
                brightness += squared * own
            if feature.floor is None:
                totals += squared * own
                continue
            own = own + np.array([1, 1, -1]) * shift / 4
            totals += squared * own / (own[0] + own[1] + feature.floor)
            if feature.func in ("mean", "detail"):
                apart += own[0] + own[1] - 2 * own[2] if grey else shift
                spread += own[0] + own[1] + shift / 2 if grey else shift
    if all(feature.floor is None for feature in features):
        both = (totals * weights.sum(), brightness * weights.sum())
        return score_of_sums(*both, (x, y, weights), floor, data_range)
    # x and y each move away from the other by half their difference.
    mix = np.array([[1.5, -0.5], [-0.5, 1.5]])
    (sxx, sxy), (_, syy) = 1 + mix @ totals[np.array([[0, 2], [2, 1]])] @ mix
    return r2(sxx, syy, sxy * max(1 - (apart / spread) ** 8, 0))


def posterize(image):
    return image // 32 * 32


def reference_cases():
    """Pinned scores of the four window features, as (name, ref, dist, options, score)."""
    cam, cat, text = data.camera(), data.chelsea(), data.text()
    row, column = np.indices(cam.shape)
    volume = np.stack([np.roll(cam, 3 * k, 0)[:100, 200:300] for k in range(20)])
    disc = (row - 200) ** 2 + (column - 250) ** 2 < 150**2
    checks = cam + 20.0 * (-1) ** (row + column)
    coarse, colour = (cam, posterize(cam)), {"channel_axis": -1}
    cases = [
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
    return [(*case[:3], {"features": "mulfr"} | case[3], case[4]) for case in cases]


def noisy_pair(shape, seed=0, noise=0.05):
    """A smooth float picture within [0, 1], and a copy with noise."""
    rng = np.random.default_rng(seed)
    ref = gaussian_filter(rng.random(shape), 1)
    ref = (ref - ref.min()) / np.ptp(ref)
    return ref, ref + noise * rng.standard_normal(shape)
