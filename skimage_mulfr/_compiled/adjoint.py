"""The compiled step of the gradient: from derivatives by window sums to those by pixels."""

from functools import reduce
from operator import add
from typing import Any

import numpy as np

from .._windows.duals import Dual, Duals
from .._windows.formulas import Neighbours, pixel_terms
from .jit import address_of, call, entry, routine
from .stage import is_valid
from .tables import LANES
from .vectors import DOUBLE, INDEX, Code, Vector


@routine
def spread_row(
    code: Code,
    pixels: Vector,
    out: Vector,
    factors: Vector,
    factor_pitch: Vector,
    size: Vector,
    strides: Vector,
    numbers: Vector,
    *,
    terms: tuple[str, ...],
    statistics: tuple[str, ...],
    stepping_axes: int,
) -> None:
    """Add the derivative of Σ factor · term, over a row, to each pixel that it depends on.

    Invalid pixels are NaN. Rows of `factors` hold a factor for each term, then window means.
    """
    settings = code.pointer(numbers, DOUBLE)
    softness = {name: (settings + i).load() for i, name in enumerate(statistics)}
    offsets: dict[Any, Any] = {"here": 0}
    for axis in range(stepping_axes):
        stride = (code.pointer(strides, INDEX) + axis).load()
        offsets |= {(axis, "before"): 0 - stride, (axis, "after"): stride}

    whole = size // LANES * LANES
    for start, stop, lanes in ((0, whole, LANES), (whole, size, 1)):
        for at in code.loop(start, stop, lanes):
            source, target = (code.pointer(address, DOUBLE) + at for address in (pixels, out))
            inputs = {k: Dual(source.shift(o).load(lanes), {k: 1}) for k, o in offsets.items()}
            rows = code.pointer(factors, DOUBLE) + at
            *weights, mean = (
                rows.shift(i * factor_pitch).load(lanes) for i in range(len(terms) + 1)
            )
            here, duals = inputs["here"], Duals(code)
            valid = is_valid(here.value)
            axes = []
            for axis in range(stepping_axes):
                sides = [inputs[axis, side] for side in ("before", "after")]
                axes.append(Neighbours(*sides, *(valid & is_valid(s.value) for s in sides)))
            deviation = duals.where(valid, here - mean, 0)
            values = pixel_terms(terms, here, deviation, axes, softness, duals)
            total = reduce(add, [value * w for value, w in zip(values, weights, strict=True)])
            for key, slope in total.slopes.items():
                place = target.shift(offsets[key])
                place.store(place.load(lanes) + slope)


@entry
def _spread_rows(
    spreader: int, plane: Any, out: Any, factors: Any, rows: Any, strides: Any, softness: Any
) -> None:
    for row in range(len(rows)):
        pixels, target = address_of(plane) + rows[row, 0], address_of(out) + rows[row, 0]
        own = address_of(factors) + rows[row, 1] * factors.strides[1]
        sizes = (factors.strides[0], factors.shape[2])
        call(spreader, (pixels, target, own, *sizes, address_of(strides), address_of(softness)))


def spread(
    plane: np.ndarray,
    stepping: list[int],
    factors: np.ndarray,
    windows: list[np.ndarray],
    terms: tuple[str, ...],
    softness: dict[str, float],
) -> np.ndarray:
    """Return the derivative of Σ factor · term with respect to each pixel of `plane`.

    `plane` is C-ordered. Terms are summed over all but a border of one pixel along the
    `stepping` axes. Along each axis, `windows` gives those pixels' index into `factors`, whose
    first axis is over the terms, then the windows' means.
    """
    first = [int(axis in stepping) for axis in range(plane.ndim)]
    outer = np.ix_(*(np.arange(len(w)) + f for w, f in zip(windows[:-1], first, strict=False)))
    starts = 8 * np.ravel_multi_index((*outer, first[-1]), plane.shape)
    bands = np.ravel_multi_index(np.ix_(*windows[:-1]), factors.shape[1:-1])
    by_pixel = factors.reshape(len(factors), -1, factors.shape[-1]).take(windows[-1], axis=2)
    out = np.zeros_like(plane)
    _spread_rows(
        spread_row(terms=terms, statistics=tuple(softness), stepping_axes=len(stepping)),
        plane.reshape(-1),
        out.reshape(-1),
        np.ascontiguousarray(by_pixel),
        np.stack([starts.ravel(), bands.ravel()], axis=1),
        np.array([plane.strides[axis] for axis in stepping], np.int64),
        np.array([*softness.values()]),
    )
    return out
