"""The compiled step of the gradient: from derivatives by window sums to those by pixels."""

from collections.abc import Hashable

import numpy as np

from ..._definition.passes import Pass
from ..._definition.statistics import terms_of
from ..._definition.tape import Tape, Taped, slopes
from ..._definition.terms import DIFFERENCE, Neighbours, Pixel
from .jit import address_of, call, entry, routine
from .stage import is_valid, lanes_of
from .vectors import INDEX, Code, Pointer, Vector


@routine
def spread_row(
    code: Code,
    pixels: Vector,
    others: Vector,
    out: Vector,
    factors: Vector,
    factor_pitch: Vector,
    size: Vector,
    strides: Vector,
    numbers: Vector,
    spare: Vector,
    *,
    lane: str,
    statistics: tuple[str, ...],
    stepping_axes: int,
    across: bool,
) -> None:
    """Add the derivative of Σ factor · term, over a row, to each pixel that it depends on.

    Invalid pixels are NaN. Rows of `factors` hold a factor for each term, then the window means
    of this image and of the `others`, which only `DIFFERENCE` reads.
    If the last stepping axis runs `across` the row, `spare` has room for two more rows.
    """
    settings, terms = code.pointer(numbers, lane), terms_of(statistics)
    shares = {name: (settings + i).load() for i, name in enumerate(statistics, 1)}
    softness = [term.softness(shares, settings.load()) for term in terms]
    offsets: dict[Hashable, Vector | int] = {"here": 0}
    for axis in range(stepping_axes):
        stride = (code.pointer(strides, INDEX) + axis).load()
        offsets |= {(axis, "before"): 0 - stride, (axis, "after"): stride}

    # Stores that overlap the one before stall the processor, so these wait for a second loop.
    deferred: dict[Hashable, Pointer] = {
        (stepping_axes - 1, side): code.pointer(spare, lane).shift(number * factor_pitch)
        for number, side in enumerate(("before", "after") if across else ())
    }
    reached = set()

    def add_to(key: Hashable, at: Vector, slope: Vector) -> None:
        place = (code.pointer(out, lane) + at).shift(offsets[key])
        place.store(place.load(slope.lanes) + slope)

    for at, lanes in code.cover(size, lanes_of(lane)):
        source = code.pointer(pixels, lane) + at
        loaded = {key: source.shift(offset).load(lanes) for key, offset in offsets.items()}
        ok = {key: is_valid(value) for key, value in loaded.items()}
        # NaN would spread through derivatives of 0.
        inputs = {key: Taped(code.where(ok[key], value, 0)) for key, value in loaded.items()}
        rows = code.pointer(factors, lane) + at
        *weights, mean, other_mean = (
            rows.shift(i * factor_pitch).load(lanes) for i in range(len(terms) + 2)
        )
        here, valid, tape, axes = inputs["here"], ok["here"], Tape(code), []
        for axis in range(stepping_axes):
            sides = [(axis, "before"), (axis, "after")]
            axes.append(Neighbours(*(inputs[s] for s in sides), *(valid & ok[s] for s in sides)))
        pixel = Pixel(here, 0, here - mean, axes, tape)
        if DIFFERENCE in terms:
            pixel.other = code.where(
                valid, (code.pointer(others, lane) + at).load(lanes) - other_mean, 0
            )
        values = [
            term.formula(pixel, soft, tape) for term, soft in zip(terms, softness, strict=True)
        ]
        found = slopes(*zip(values, [code.where(valid, w, 0) for w in weights], strict=True))
        for key, slope in [(key, found[each]) for key, each in inputs.items() if each in found]:
            if key in deferred:
                (deferred[key] + at).store(slope)
                reached.add(key)
            else:
                add_to(key, at, slope)
    for key in [key for key in deferred if key in reached]:
        for at, lanes in code.cover(size, lanes_of(lane)):
            add_to(key, at, (deferred[key] + at).load(lanes))


@entry
def _spread_rows(
    spreader: int,
    plane: np.ndarray,
    other: np.ndarray,
    out: np.ndarray,
    factors: np.ndarray,
    rows: np.ndarray,
    edges: np.ndarray,
    strides: np.ndarray,
    softness: np.ndarray,
    line: np.ndarray,
) -> None:
    """`rows` holds byte offsets and bands of `factors`; `edges`, where each window starts."""
    for row in range(len(rows)):
        band = rows[row, 1]
        if row == 0 or band != rows[row - 1, 1]:
            for term in range(len(factors)):
                for window in range(len(edges) - 1):
                    factor = factors[term, band, window]
                    for column in range(edges[window], edges[window + 1]):
                        line[term, column] = factor
        at = rows[row, 0]
        both = (address_of(plane) + at, address_of(other) + at, address_of(out) + at)
        own = (address_of(line), line.strides[0], line.shape[1])
        spare = address_of(line) + len(factors) * line.strides[0]
        call(spreader, (*both, *own, address_of(strides), address_of(softness), spare))


def spread(
    plane: np.ndarray,
    other: np.ndarray,
    stepping: list[int],
    factors: np.ndarray,
    windows: list[np.ndarray],
    plan: Pass,
    data_range: float,
) -> np.ndarray:
    """Return the derivative of Σ factor · term with respect to each pixel of `plane`.

    It and the `other` image's are C-ordered.
    Terms are summed over all but a border of one pixel along the
    `stepping` axes. Along each axis, `windows` gives those pixels' index into `factors`, whose
    first axis is over the terms, then both images' window means.
    """
    first = [int(axis in stepping) for axis in range(plane.ndim)]
    outer = np.ix_(*(np.arange(len(w)) + f for w, f in zip(windows[:-1], first, strict=False)))
    starts = plane.itemsize * np.ravel_multi_index((*outer, first[-1]), plane.shape)
    bands = np.ravel_multi_index(np.ix_(*windows[:-1]), factors.shape[1:-1])
    out = np.zeros_like(plane)
    constants = {"stepping_axes": len(stepping), "across": bool(first[-1])}
    _spread_rows(
        spread_row(lane=plane.dtype.name, statistics=tuple(plan.columns), **constants),
        plane.reshape(-1),
        other.reshape(-1),
        out.reshape(-1),
        np.ascontiguousarray(factors.reshape(len(factors), -1, factors.shape[-1])),
        np.stack([starts.ravel(), bands.ravel()], axis=1),
        windows[-1].searchsorted(np.arange(factors.shape[-1] + 1)).astype(np.uint64),
        np.array([plane.strides[axis] for axis in stepping], np.int64),
        np.array([data_range, *plan.softness.values()], plane.dtype),
        np.empty((len(factors) + 2, len(windows[-1])), plane.dtype),
    )
    return out
