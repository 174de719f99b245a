"""One fit over the sums of several layers of features. docs/learned.md gives the formulas.

A source of features describes each picture on its own, as a list of `Layer`. Within a window only
means and standard deviations are compared, so a texture may move there, or grow again. This is
arithmetic over a namespace `xp`, and knows nothing of where the features come from.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..types import Array, Namespace
from .rules import fit_line

# Errors beyond this grow with their cube, so that unrelated pictures score near 0 and never tie.
KNEE = 0.11


class Layer(NamedTuple):
    """The mean and the standard deviation of each channel in each window, as (B, n, C)."""

    name: str
    mean: Array
    std: Array
    # A factor on its error.
    weight: float = 1.0
    # Added to the variance that its error is measured against.
    floor: float = 1e-20
    # Whether its features are ratios, whose error is measured against 1.
    is_relative: bool = False


class LayerSums(NamedTuple):
    """What a source hands over for the fit, for B items. The sums add up over the layers."""

    # (B, layers) each.
    sxx: Array
    syy: Array
    sxy: Array
    # (B, n): in proportion to each window's error.
    local: Array


def layer_sums(
    refs: Sequence[Layer], dists: Sequence[Layer], weights: Array, gain: float, xp: Namespace
) -> LayerSums:
    """Compare two pictures' layers. `weights` is (B, n) and sums to 1; `gain` scales errors."""
    errors, leads, local = [], [], 0.0
    for x, y in zip(refs, dists, strict=True):
        (mean_x, within_x, between_x), (mean_y, within_y, between_y) = (
            _spreads(each, weights, xp) for each in (x, y)
        )
        shift, apart = _squared(mean_x - mean_y, xp), _squared(x.std - y.std, xp)
        # The channels are pooled, so that a faint one cannot count as much as a strong one.
        total = (within_x + between_x) + (within_y + between_y) + shift + x.floor
        total = xp.ones_like(total) if x.is_relative else total
        errors.append(x.weight * (xp.sum(weights * apart, axis=1) + shift) / total)
        leads.append(x.weight * (within_x - within_y) / total)
        own = apart + _squared(x.mean - y.mean, xp)
        local = local + x.weight * own / total[:, None]

    error, lead = gain * xp.stack(errors, axis=1), xp.stack(leads, axis=1)
    error = error * (1 + (xp.sum(error, axis=1, keepdims=True) / KNEE) ** 2)
    # The pictures share a signal of spread 1, and each has the error besides. So where neither
    # leads in spread, the score is 1 / (1 + error).
    weight = sum([layer.weight for layer in refs])
    shared = xp.stack([xp.full_like(errors[0], each.weight / weight) for each in refs], axis=1)
    return LayerSums(shared + error + lead / weight, shared + error - lead / weight, shared, local)


def fit_layers(sums: LayerSums, symmetric: bool, xp: Namespace) -> tuple[Array, Array]:
    """Return each item's score, and whether the images were exchanged."""
    sxx, syy, sxy = (xp.sum(each, axis=1) for each in sums[:3])
    return fit_line(sxx, syy, sxy, sxy < 0, symmetric, xp)[:2]


def _squared(values: Array, xp: Namespace) -> Array:
    return xp.sum(values * values, axis=-1)


def _spreads(layer: Layer, weights: Array, xp: Namespace) -> tuple[Array, Array, Array]:
    """Return each channel's mean, and the variance within and between windows of all channels."""
    mean = xp.sum(weights[:, :, None] * layer.mean, axis=1)
    within, between = _squared(layer.std, xp), _squared(layer.mean - mean[:, None, :], xp)
    return mean, xp.sum(weights * within, axis=1), xp.sum(weights * between, axis=1)
