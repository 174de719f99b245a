"""The built-in statistics: what each pixel adds to its window, and what the sums become.

This is plain arithmetic over a namespace `xp`. The compiled pass runs it on SIMD vectors, the
array executor on tensors, and the gradient on dual numbers.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from operator import add
from typing import Any, NamedTuple


class Statistic(NamedTuple):
    """The pixel terms that a statistic sums, and its default softness if it has one."""

    terms: tuple[str, ...]
    softness: float | None = None


STATISTICS = {
    "mean": Statistic(("value",)),
    "variance": Statistic(("value", "square")),
    "gradient": Statistic(("step",)),
    "edge_density": Statistic(("ramp",), 0.2),
    "slope_down": Statistic(("slope_down",), 0.02),
    "slope_across": Statistic(("slope_across",), 0.02),
    "diagonal": Statistic(("diagonal",), 0.1),
    "curvature": Statistic(("curvature",), 0.1),
}
# For the gradient: what turned a window's sums into means. They need no terms of their own.
DIVISORS = ("per_pixel", "per_step")
# These are for 2-D images. Each is the window's mean of the term of the same name.
ORIENTED = ("slope_down", "slope_across", "diagonal", "curvature")


class Neighbours(NamedTuple):
    """The pixels on either side along one axis, and whether each and the centre are valid."""

    before: Any
    after: Any
    has_before: Any
    has_after: Any


def terms_of(statistics: Iterable[str]) -> tuple[str, ...]:
    """Return the distinct terms that the statistics need."""
    lists = [STATISTICS[name].terms for name in statistics if name not in DIVISORS]
    return tuple(dict.fromkeys(term for terms in lists for term in terms))


def quadruple_step(before: Any, here: Any, after: Any, xp: Any) -> Any:
    """Return four times the step, which is a whole number for whole pixels."""
    bend = (after - here) - (here - before)
    return xp.maximum(xp.abs(4 * (after - before)), xp.abs(bend))


def pixel_terms(
    terms: Sequence[str],
    here: Any,
    deviation: Any,
    axes: Sequence[Neighbours],
    softness: Mapping[str, Any],
    xp: Any,
) -> list[Any]:
    """Return what a pixel adds to each sum.

    `deviation` is the pixel less a pivot near its value, or 0 if the pixel is invalid.
    `softness` is by statistic, from `pixel_softness`.
    """
    steps = [
        xp.where(has_step(axis), quadruple_step(axis.before, here, axis.after, xp), 0)
        for axis in (axes if "step" in terms or "ramp" in terms else ())
    ]

    def value_of(term: str) -> Any:
        if term == "value":
            return deviation
        if term == "square":
            return xp.square(deviation)
        if term in ORIENTED:
            return _oriented_term(term, here, axes, softness[term], xp)
        if not steps:
            return xp.zeros_like(here)
        if term == "step":
            return reduce(add, steps)
        return reduce(add, [xp.minimum(step, softness["edge_density"]) for step in steps])

    return [value_of(term) for term in terms]


def _oriented_term(term: str, here: Any, axes: Sequence[Neighbours], softness: Any, xp: Any) -> Any:
    """Return a signed response that saturates. A missing neighbour counts as equal to `here`."""
    down, right = (xp.where(axis.has_after, axis.after - here, 0) for axis in axes)
    up, left = (xp.where(axis.has_before, axis.before - here, 0) for axis in axes)
    if term == "diagonal":
        dy, dx = down - up, right - left
        return dy * dx / (dy * dy + dx * dx + softness * softness)
    if term == "curvature":
        response = (up + down) + (left + right)
    else:
        response = down if term == "slope_down" else right
    return response / xp.sqrt(response * response + softness * softness)


def has_step(axis: Neighbours) -> Any:
    """Return whether the pixel has a step along this axis."""
    return axis.has_before & axis.has_after


def pixel_softness(statistic: str, softness: float, data_range: Any) -> Any:
    """Return a softness in the pixels' units, and quadrupled like the step for the ramp."""
    return softness * (4 if statistic == "edge_density" else 1) * data_range


def reciprocal(count: Any, xp: Any) -> Any:
    """Return what turns a sum into a mean. An empty sum is 0, so any finite factor serves."""
    return 1 / xp.where(count > 0, count, 1)


def window_weight(valid: Any, present: Any, steps: Any, per_window: Any, xp: Any) -> Any:
    """Return a window's share of valid pixels; none if masking left it without a step."""
    return xp.where((valid < present) & (steps <= 0), 0, valid * per_window)


def window_statistic(
    statistic: str,
    sums: Mapping[str, Any],
    per_pixel: Any,
    per_step: Any,
    pivot: Any,
    per_range: Any,
    softness: Mapping[str, Any],
    xp: Any,
) -> Any:
    """Return a statistic of windows from their sums, for pixels divided by the data range."""
    if statistic in DIVISORS:
        return per_pixel if statistic == "per_pixel" else per_step
    if statistic == "mean":
        return (sums["value"] * per_pixel + pivot) * per_range
    if statistic == "variance":
        mean = sums["value"] * per_pixel
        return xp.maximum(sums["square"] * per_pixel - mean * mean, 0) * (per_range * per_range)
    if statistic == "gradient":
        return sums["step"] * per_step * (per_range / 4)
    if statistic == "edge_density":
        return sums["ramp"] * per_step * (1 / softness[statistic])
    return sums[statistic] * per_pixel
