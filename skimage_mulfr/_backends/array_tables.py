"""Features of whole tensors: the array API's counterpart of the compiled pass."""

import math
from collections.abc import Callable, Sequence

from .._definition.features import Column
from .._definition.pair import Pair
from .._definition.passes import Pass, group_columns, pixel_unit
from .._definition.planes import along, channels_of, device_of, make_plane, pad, window_sums
from .._definition.statistics import STATISTICS, terms_of
from .._definition.terms import Neighbours, Pixel, reciprocal, window_means, window_weight
from .._definition.types import Array, Namespace
from .._model.stats import Moments, pool
from .functions import apply_function, blocks_of
from .protocol import Measurement


class Arithmetic:
    """A library's namespace as the formulas use it, with the derivatives of `Duals`."""

    def __init__(self, xp: Namespace) -> None:
        self.xp, self.where, self.square = xp, xp.where, xp.square
        self.abs, self.zeros_like = xp.abs, xp.zeros_like

    def sqrt(self, a: Array) -> Array:
        # Twice, since an infinite slope on the side that is not taken would still give NaN.
        return self.where(a > 0, self.xp.sqrt(self.where(a > 0, a, 1.0)), 0.0)

    def maximum(self, a: Array, b: Array) -> Array:
        return self.xp.maximum(a, self._like(b, a))

    def minimum(self, a: Array, b: Array) -> Array:
        return self.xp.minimum(a, self._like(b, a))

    def _like(self, value: Array, like: Array) -> Array:
        # PyTorch takes no Python number here.
        is_number = isinstance(value, (int, float))
        return like.new_full((), value) if is_number and hasattr(like, "new_full") else value


def measure_arrays(
    pair: Pair,
    columns: tuple[Column, ...],
    detach: Callable[[Array], Array],
    traced: bool,
    arithmetic: Arithmetic,
) -> Measurement:
    """Return the moments and tables of a pair of float tensors."""
    xp, unit = arithmetic.xp, pixel_unit(pair.data_range)
    chosen, dtype, data_range = pair.valid(xp), pair.dist.dtype, pair.data_range * unit
    present = xp.ones((1, 1, *pair.stop), dtype=dtype, device=device_of(pair.dist))
    valid = present if chosen is None else xp.astype(chosen, dtype)
    counts, spatial = _count(valid, pair.window, 1, xp), tuple(range(2, valid.ndim))
    in_image = window_sums(present, pair.window, xp)
    weights = window_weight(counts[0], in_image, counts[1], 1 / math.prod(pair.window), xp)
    weights = xp.broadcast_to(weights, (pair.items, 1, *pair.grid))

    tables = []
    for image in (pair.ref, pair.dist):
        image = (image if chosen is None else xp.where(chosen, image, 0.0)) * unit
        # About each channel's mean, float32 keeps its digits and a constant stays constant.
        total = xp.sum(detach(image), axis=spatial, keepdims=True)
        pivot = total * reciprocal(xp.sum(counts[0], axis=spatial, keepdims=True), xp)
        place = ((image - pivot) * valid, pivot, valid, counts, pair.window, data_range)
        # NaN or infinity, which a statistic might clip away, reaches every column through this.
        spoiled = 0 * xp.sum(total, axis=1, keepdims=True)

        # By feature, for all channels at once.
        found = {}
        for plan in group_columns(columns, pair.channels):
            if plan.channel == 0 and plan.columns:
                for name, values in _plane_features(plan, *place, arithmetic).items():
                    found[columns[plan.columns[name]].feature.name] = values
        parts = []
        for column in columns:
            if isinstance(column.feature.func, str):
                parts.append(found[column.feature.name][:, channels_of(column), ...])
            else:
                pixels = image[:, channels_of(column), ...] / data_range
                sound = not traced and bool(xp.all(spoiled == 0))
                parts.append(_function(pixels, valid, weights, column, pair, sound, xp))
        table = xp.concat(parts, axis=1) + spoiled
        tables.append(xp.broadcast_to(table, (pair.items, *table.shape[1:])))
    moments = pool(Moments(weights, tables[0], tables[1], 0.0, 0.0, 0.0), spatial, xp)
    windows = xp.sum(xp.astype(weights > 0, dtype), axis=spatial)
    return Measurement(moments, windows, tables[0], tables[1], weights)


def _beside(array: Array, axis: int, xp: Namespace) -> tuple[Array, Array]:
    """Return each pixel's neighbours along an axis, with 0 beyond the ends."""
    padded = pad(array, axis, 1, 1, 0, xp)
    return padded[along(axis, slice(0, -2))], padded[along(axis, slice(2, None))]


def _neighbours(
    plane: Array | None, valid: Array, window: Sequence[int], xp: Namespace
) -> list[Neighbours]:
    axes = []
    for axis in [axis for axis, size in enumerate(window, 2) if size > 1]:
        before, after = (None, None) if plane is None else _beside(plane, axis, xp)
        has_before, has_after = (side * valid > 0 for side in _beside(valid, axis, xp))
        axes.append(Neighbours(before, after, has_before, has_after))
    return axes


def _count(valid: Array, window: Sequence[int], scale: int, xp: Namespace) -> tuple[Array, Array]:
    """Return each window's valid pixels and steps, on a plane whose valid pixels are 1."""
    steps = 0 * valid
    for axis in _neighbours(None, valid, window, xp):
        steps = steps + xp.astype(axis.has_step, valid.dtype)
    reduced = [size // scale for size in window]
    return window_sums(valid, reduced, xp), window_sums(steps, reduced, xp)


def _plane_features(
    plan: Pass,
    centred: Array,
    pivot: Array,
    valid: Array,
    counts: tuple[Array, Array],
    window: Sequence[int],
    data_range: float,
    arithmetic: Arithmetic,
) -> dict[str, Array]:
    """Return the weighted statistics of one pass, from an image less its pivot."""
    xp, terms = arithmetic.xp, terms_of(plan.columns)
    plane, filled = make_plane(centred, valid, plan.mix, plan.scale, xp)
    pivot = make_plane(pivot, None, plan.mix, 1, xp)[0]
    if plan.scale > 1:
        valid = xp.astype(filled > 0, plane.dtype)
        counts = _count(valid, window, plan.scale, xp)
    axes = [] if all(term.is_centred for term in terms) else _neighbours(plane, valid, window, xp)
    pixel, sums = Pixel(plane, pivot, plane, axes, arithmetic), []
    for term in terms:
        each = term.formula(pixel, term.softness(plan.softness, data_range), arithmetic)
        each = each if term.is_zero_if_invalid else each * valid
        sums.append(window_sums(each, [size // plan.scale for size in window], xp))
    divisors = (reciprocal(counts[0], xp), reciprocal(counts[1], xp))
    means = window_means(terms, sums, divisors, pivot, 1 / data_range, arithmetic)
    return {
        name: weight * STATISTICS[name].value(means, plan.softness[name], arithmetic)
        for name, weight in plan.weights.items()
    }


def _function(
    pixels: Array,
    valid: Array,
    weights: Array,
    column: Column,
    pair: Pair,
    check: bool,
    xp: Namespace,
) -> Array:
    blocks = blocks_of(pixels, valid, column, pair, xp)
    # Shapes cannot depend on values, so windows that do not count are passed as zeros.
    counts = (weights > 0)[(..., *[None] * len(pair.window))]
    blocks = xp.reshape(xp.where(counts, blocks, 0.0), (-1, *blocks.shape[weights.ndim :]))
    values = apply_function(column.feature, blocks, xp, check_values=check)
    return xp.reshape(values, weights.shape)
