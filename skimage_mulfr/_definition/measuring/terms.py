"""Terms: what each pixel adds to a sum over its window, and how the sums become means.

This is plain arithmetic over a namespace `xp`. The compiled pass runs it on SIMD vectors, the
tensor backends on whole arrays, and the gradient on `Taped` numbers.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..types import Array, Namespace


class Neighbours(NamedTuple):
    """The pixels on either side along one axis, and whether each and the centre are valid."""

    before: Array
    after: Array
    has_before: Array
    has_after: Array
    # The centre less `before`, and `after` less the centre, if a backend has them at hand.
    rises: tuple[Array, Array] | None = None

    @property
    def has_step(self) -> Array:
        return self.has_before & self.has_after


class Pixel:
    """What a term sees: `value`, `differences`, `central` and `steps`, alike on any backend.

    A backend may have taken an `offset` off `here` and its neighbours, to keep their digits.
    `deviation` is the pixel less a pivot near its value, and 0 if the pixel is invalid. For
    `DIFFERENCE`, the backend sets `other` to the deviation of the other image's pixel.
    """

    def __init__(
        self, here: Array, offset: Array, deviation: Array, axes: list[Neighbours], xp: Namespace
    ) -> None:
        self._here, self._offset, self._axes, self._xp = here, offset, axes, xp
        self.deviation = deviation
        self.other: Array = None
        self._central: list[Array] = []
        self._steps: list[Array] = []
        self._differences: list[tuple[Array, Array]] = []

    @property
    def value(self) -> Array:
        return self._here + self._offset

    @property
    def differences(self) -> list[tuple[Array, Array]]:
        """For each axis, the neighbours before and after less the pixel; 0 if one is missing."""
        where, here = self._xp.where, self._here
        for before, after, *has in () if self._differences else self._axes:
            self._differences += [(where(has[0], before - here, 0), where(has[1], after - here, 0))]
        return self._differences

    @property
    def central(self) -> list[Array]:
        """For each axis, the neighbour after less the one before; a missing one is the pixel."""
        where, here = self._xp.where, self._here
        for before, after, *has in () if self._central else self._axes:
            self._central.append(where(has[1], after, here) - where(has[0], before, here))
        return self._central

    @property
    def steps(self) -> list[Array]:
        """For each axis, four times the step, which is whole for whole pixels; 0 if it has none."""
        self._steps = self._steps or [self._step(axis) for axis in self._axes]
        return self._steps or [self._xp.zeros_like(self._here)]

    def _step(self, axis: Neighbours) -> Array:
        xp, here = self._xp, self._here
        behind, ahead = axis.rises or (here - axis.before, axis.after - here)
        # Where the rises are not at hand, the direct difference is the shorter way.
        slope = ahead + behind if axis.rises else axis.after - axis.before
        bend = ahead - behind
        return xp.where(axis.has_step, xp.maximum(xp.abs(4 * slope), xp.abs(bend)), 0)


class Term(NamedTuple):
    """A number for each pixel, which is averaged over each window."""

    name: str
    # Of (pixel, softness, xp). The pixel and the softness are in a unit of the backend's choice.
    formula: Callable[[Pixel, Array, Namespace], Array]
    # The power of that unit in the result: 1 for a difference, 2 for a square, 0 for a ratio.
    degree: int
    # Whether it reads its statistic's softness. Otherwise that is None.
    soft: bool = False
    # Whether bytes give whole numbers of at most 1020 for each axis, so 16-bit lanes will do. Of
    # degree 2, it may instead add up one `xp.square` or `xp.multiply` of differences for each axis.
    exact: bool = False
    # Whether it adds up a function of `steps` that is 0 at 0. It is then four times too large,
    # as they are, and is averaged over the steps.
    of_steps: bool = False
    # For a soft term, the number of the statistic whose softness it reads; `terms_of` fills it in.
    owner: int = 0

    @property
    def is_centred(self) -> bool:
        """Whether it is summed about a pivot, which `window_means` then takes out."""
        return self.name in ("mean", "variance", "difference")

    @property
    def is_zero_if_invalid(self) -> bool:
        """Whether the formula itself gives 0 at an invalid pixel. Backends see to the others."""
        return self.is_centred or self.of_steps

    def softness(self, shares: Sequence[Array], data_range: Array) -> Array:
        """Return its softness in the pixels' unit, from each statistic's share of the range."""
        return shares[self.owner] * (4 if self.of_steps else 1) * data_range if self.soft else None

    def scaled(self, value: Array, gain: Array) -> Array:
        """Return what its `value` becomes if pixels and softness are multiplied by `gain`."""
        for _ in range(self.degree):
            value = value * gain
        return value

    def factor(self, per_pixel: Array, per_step: Array, per_range: Array) -> Array:
        """Return what turns its sum into its mean, for pixels divided by the data range."""
        unit = self.scaled(0.25 if self.of_steps else 1.0, per_range)
        return (per_step if self.of_steps else per_pixel) * unit


# Their means are the window's mean and population variance.
MEAN = Term("mean", lambda pixel, softness, xp: pixel.deviation, 1, exact=True)
VARIANCE = Term("variance", lambda pixel, softness, xp: xp.square(pixel.deviation), 2, exact=True)
# The variance of one image less the other. It is summed once, with the second image.
DIFFERENCE = Term(
    "difference", lambda pixel, _, xp: xp.square(pixel.deviation - pixel.other), 2, exact=True
)


def window_means(
    terms: Sequence[Term],
    sums: Sequence[Sequence[Array]],
    divisors: tuple[Array, Array],
    pivots: Sequence[Array],
    per_range: Array,
    xp: Namespace,
) -> list[dict[str, Array]]:
    """Return each image's mean of each term by name, from each image's sums and pivot.

    `divisors` are the reciprocals of the numbers of pixels and of steps.
    """
    x, y = both = [
        {t.name: s * t.factor(*divisors, per_range) for t, s in zip(terms, own, strict=False)}
        for own in sums
    ]
    if "difference" in y:
        apart = y["mean"] - x["mean"]
        x["difference"] = y["difference"] = xp.maximum(y["difference"] - apart * apart, 0)
    for means, pivot in zip(both, pivots, strict=True):
        if "variance" in means:
            means["variance"] = xp.maximum(means["variance"] - means["mean"] * means["mean"], 0)
        if "mean" in means:
            means["mean"] = means["mean"] + pivot * per_range
    return both


def reciprocal(count: Array, xp: Namespace) -> Array:
    """Return what turns a sum into a mean. An empty sum is 0, so any finite factor serves."""
    return 1 / xp.where(count > 0, count, 1)


def window_weight(
    valid: Array, present: Array, steps: Array, per_window: Array, xp: Namespace
) -> Array:
    """Return a window's share of valid pixels; none if masking left it without a step."""
    return xp.where((valid < present) & (steps <= 0), 0, valid * per_window)
