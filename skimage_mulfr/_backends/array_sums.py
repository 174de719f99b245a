"""Window sums of whole tensors: the array API's counterpart of the compiled pass."""

from typing import Any

from .._definition.features import Column
from .._definition.formulas import (
    Neighbours,
    has_step,
    pixel_terms,
    reciprocal,
    terms_of,
    window_statistic,
)
from .._definition.passes import Pass
from .._definition.planes import along, make_plane, pad, window_sums
from . import libraries


def _beside(array: Any, axis: int, xp: Any) -> tuple[Any, Any]:
    """Return each pixel's neighbours along an axis, with 0 beyond the ends."""
    padded = pad(array, axis, 1, 1, 0, xp)
    return padded[along(axis, slice(0, -2))], padded[along(axis, slice(2, None))]


def _neighbours(plane: Any, valid: Any, window: tuple[int, ...], xp: Any) -> list[Neighbours]:
    axes = []
    for axis in [axis for axis, size in enumerate(window, 2) if size > 1]:
        before, after = (None, None) if plane is None else _beside(plane, axis, xp)
        has_before, has_after = (side * valid > 0 for side in _beside(valid, axis, xp))
        axes.append(Neighbours(before, after, has_before, has_after))
    return axes


def count_windows(valid: Any, window: tuple[int, ...], scale: int, xp: Any) -> tuple[Any, Any]:
    """Return each window's valid pixels and steps, on a plane whose valid pixels are 1."""
    steps = 0 * valid
    for axis in _neighbours(None, valid, window, xp):
        steps = steps + xp.astype(has_step(axis), valid.dtype)
    reduced = [size // scale for size in window]
    return window_sums(valid, reduced, xp), window_sums(steps, reduced, xp)


def plane_features(
    plan: Pass,
    columns: tuple[Column, ...],
    image: Any,
    valid: Any,
    counts: tuple[Any, Any],
    window: tuple[int, ...],
    data_range: float,
    library: str,
    xp: Any,
) -> dict[str, Any]:
    """Return the features of one pass by name, each less a constant that the score ignores."""
    plane, filled = make_plane(image, valid, plan.mix, plan.scale, xp)
    if plan.scale > 1:
        valid = xp.astype(filled > 0, plane.dtype)
        counts = count_windows(valid, window, plan.scale, xp)
    terms, softness = terms_of(plan.columns), plan.softness(columns, data_range)
    arithmetic = libraries.Arithmetic(library, xp)

    axes = [] if set(terms) <= {"value", "square"} else _neighbours(plane, valid, window, xp)
    values = pixel_terms(terms, plane, plane, axes, softness, arithmetic)

    reduced = [size // plan.scale for size in window]
    sums = {term: window_sums(v, reduced, xp) for term, v in zip(terms, values, strict=True)}
    per_pixel, per_step = reciprocal(counts[0], xp), reciprocal(counts[1], xp)
    return {
        columns[index].feature.name: columns[index].feature.weight
        * window_statistic(name, sums, per_pixel, per_step, 0, 1 / data_range, softness, arithmetic)
        for name, index in plan.columns.items()
    }
