"""Features of whole tensors: the array API's counterpart of the compiled pass."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .._definition.measuring import planes
from .._definition.measuring.design import Column
from .._definition.measuring.passes import Pass, group_columns, pixel_unit
from .._definition.measuring.planes import along, channels_of, make_plane, window_sums
from .._definition.measuring.statistics import STATISTICS, terms_of
from .._definition.measuring.terms import (
    DIFFERENCE,
    Neighbours,
    Pixel,
    reciprocal,
    window_means,
    window_weight,
)
from .._definition.outliers import FADE_START
from .._definition.pair import Pair
from .._definition.types import Array, Namespace
from .._model.stats import Moments, pool
from .functions import apply_function, blocks_of
from .protocol import Measurement


class Arithmetic:
    """A library's namespace as the formulas use it, with the derivatives of `Tape`."""

    def __init__(self, xp: Namespace, detach: Callable[[Array], Array]) -> None:
        self.xp, self.where, self.square, self.multiply = xp, xp.where, xp.square, xp.multiply
        self.abs, self.zeros_like, self.detach = xp.abs, xp.zeros_like, detach

    def hypot(self, a: Array, b: Array) -> Array:
        return self.xp.hypot(a, b)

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


class _Image(NamedTuple):
    """One image, which is 0 where it is invalid."""

    image: Array
    # About each channel's mean, its offset, float32 keeps its digits and a constant stays constant.
    centred: Array
    offset: Array
    # NaN if a pixel is not finite. Added to every column, since a statistic might clip that away.
    spoiled: Array


class Windows:
    """The windows of a pair of float tensors: which pixels count, and what each window holds."""

    def __init__(self, pair: Pair, arithmetic: Arithmetic, traced: bool) -> None:
        self.pair, self.arithmetic, self.traced = pair, arithmetic, traced
        self.xp = xp = arithmetic.xp
        self.unit, self.spatial = pixel_unit(pair.data_range), tuple(range(2, pair.dist.ndim))
        self.data_range, self.chosen = pair.data_range * self.unit, pair.valid(xp)
        present = xp.ones(
            (1, 1, *pair.stop), dtype=pair.dist.dtype, device=planes.device_of(pair.dist)
        )
        self.valid = present if self.chosen is None else xp.astype(self.chosen, present.dtype)
        self.counts = pixels, steps = self._count(self.valid, pair.window)
        in_image = window_sums(present, pair.window, xp)
        weights = window_weight(pixels, in_image, steps, 1 / math.prod(pair.window), xp)
        self.weights = xp.broadcast_to(weights, (pair.items, 1, *pair.grid))

    def measure(self, columns: tuple[Column, ...]) -> Measurement:
        xp, weights = self.xp, self.weights
        sides = [self._centre(image) for image in (self.pair.ref, self.pair.dist)]
        # A statistic is computed for all channels at once, where its first channel's pass stands.
        found = []
        for plan in group_columns(columns, self.pair.channels):
            if plan.channel == 0 and plan.outputs:
                for output, values in zip(plan.outputs, self._statistics(plan, sides), strict=True):
                    found.append((columns[output.column].feature, output.statistic, values))
        x, y = (self._table(side, number, columns, found) for number, side in enumerate(sides))
        moments = pool(Moments(weights, x, y, 0.0, 0.0, 0.0), self.spatial, xp)

        windows = xp.sum(xp.astype(weights > 0, weights.dtype), axis=self.spatial)
        both = [self.arithmetic.detach(side.centred) for side in sides]
        every = {"axis": (1, *self.spatial)}
        # Far values widen both images' spans, and some lie half as far from the means in both.
        span = xp.minimum(*[xp.max(each, **every) - xp.min(each, **every) for each in both])
        peak = xp.max(xp.minimum(xp.abs(both[0]), xp.abs(both[1])), **every)
        beyond = (xp.minimum(span, 2 * peak) / self.data_range - FADE_START)[:, None]
        totals = xp.concat([windows, 0 * windows, 0 * windows, beyond], axis=1)
        return Measurement(moments, totals, x, y, weights)

    def _centre(self, image: Array) -> _Image:
        xp, over_pixels = self.xp, {"axis": self.spatial, "keepdims": True}
        image = (image if self.chosen is None else xp.where(self.chosen, image, 0.0)) * self.unit
        total = xp.sum(self.arithmetic.detach(image), **over_pixels)
        offset = total * reciprocal(xp.sum(self.counts[0], **over_pixels), xp)
        spoiled = 0 * xp.sum(total, axis=1, keepdims=True)
        return _Image(image, (image - offset) * self.valid, offset, spoiled)

    def _table(
        self, side: _Image, number: int, columns: tuple[Column, ...], found: list[tuple[Array, ...]]
    ) -> Array:
        """Return the (item, column, *grid) features of one image."""
        xp, parts = self.xp, []
        for column in columns:
            own = (slice(None), channels_of(column), ...)
            if column.statistic:
                same = [
                    v for f, name, v in found if f is column.feature and name == column.statistic
                ]
                part = same[0][number][own]
            else:
                sound = not self.traced and bool(xp.all(side.spoiled == 0))
                part = self._function(side.image[own], column, sound)
            parts.append(xp.broadcast_to(part, self.weights.shape))
        return xp.concat(parts, axis=1) + side.spoiled

    def _statistics(self, plan: Pass, sides: list[_Image]) -> list[list[Array]]:
        """Return the weighted statistics of one pass, for each image."""
        xp, arithmetic, terms = self.xp, self.arithmetic, terms_of(plan.statistics)
        shares = [output.softness for output in plan.outputs]
        window = [size // plan.scale for size in self.pair.window]
        made = [make_plane(side.centred, self.valid, plan.mix, plan.scale, xp) for side in sides]
        valid, counts = made[0][1], self.counts
        if plan.scale > 1:
            valid = xp.astype(valid > 0, self.valid.dtype)
            counts = self._count(valid, window)
        divisors = (reciprocal(counts[0], xp), reciprocal(counts[1], xp))

        sums: list[list[Array]] = []
        pivots, other = [], None
        for (plane, _), side in zip(made, sides, strict=True):
            deviation, offset = plane, make_plane(side.offset, None, plan.mix, 1, xp)[0]
            pivots.append(offset)
            if any(term.is_centred and term.degree > 1 for term in terms):
                # In float32, a small variance is lost unless it is about the window's own mean.
                local = window_sums(arithmetic.detach(plane), window, xp) * divisors[0]
                deviation = (
                    plane - planes.enlarge(local, [1, 1, *window], plane.shape, xp)
                ) * valid
                pivots[-1] = offset + local
            axes = [] if all(term.is_centred for term in terms) else self._neighbours(plane, valid)
            pixel, own = Pixel(plane, offset, deviation, axes, arithmetic), []
            pixel.other, other = other, deviation
            for term in [t for t in terms if sums or t.name != DIFFERENCE.name]:
                each = term.formula(pixel, term.softness(shares, self.data_range), arithmetic)
                own.append(
                    window_sums(each if term.is_zero_if_invalid else each * valid, window, xp)
                )
            sums.append(own)
        means = window_means(terms, sums, divisors, pivots, 1 / self.data_range, arithmetic)
        found = []
        for number, (_, name, weight, softness, emphasis, _) in enumerate(plan.outputs):
            both = STATISTICS[name].values(number, means, softness, emphasis, arithmetic)
            found.append([weight * each for each in both])
        return found

    def _function(self, image: Array, column: Column, check: bool) -> Array:
        xp, weights = self.xp, self.weights
        blocks = blocks_of(image / self.data_range, self.valid, column, self.pair, xp)
        # Shapes cannot depend on values, so windows that do not count are passed as zeros.
        blocks = xp.where(planes.per_item(weights > 0, blocks), blocks, 0.0)
        blocks = xp.reshape(blocks, (-1, *blocks.shape[weights.ndim :]))
        values = apply_function(column.feature, blocks, xp, check_values=check)
        return xp.reshape(values, weights.shape)

    def _neighbours(self, plane: Array | None, valid: Array) -> list[Neighbours]:
        def beside(array: Array, axis: int) -> tuple[Array, Array]:
            padded = planes.pad(array, axis, 1, 1, 0, self.xp)
            return padded[along(axis, slice(0, -2))], padded[along(axis, slice(2, None))]

        axes = []
        for axis in [axis for axis, size in enumerate(self.pair.window, 2) if size > 1]:
            before, after = (None, None) if plane is None else beside(plane, axis)
            has_before, has_after = (side * valid > 0 for side in beside(valid, axis))
            axes.append(Neighbours(before, after, has_before, has_after))
        return axes

    def _count(self, valid: Array, window: Sequence[int]) -> tuple[Array, Array]:
        """Return each window's valid pixels and steps, on a plane whose valid pixels are 1."""
        steps = [self.xp.astype(a.has_step, valid.dtype) for a in self._neighbours(None, valid)]
        return window_sums(valid, window, self.xp), window_sums(
            sum(steps, 0 * valid), window, self.xp
        )
