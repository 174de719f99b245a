"""The built-in statistics. One that is defined here runs on every backend, with its gradient."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from operator import add
from typing import NamedTuple

from ..types import Array, Namespace
from .terms import DIFFERENCE, MEAN, VARIANCE, Pixel, Term


class Statistic(NamedTuple):
    """A number for each window: a formula of the means of some terms."""

    terms: tuple[Term, ...]
    # Of the terms' means, in order, and the keywords `softness` and `xp`. All are for pixels
    # divided by the data range.
    finish: Callable[..., Array]
    # The default, if it has a softness.
    softness: float | None
    # Whether it is for 2-D images only. Other terms must treat all axes alike.
    planar: bool

    @property
    def exact(self) -> bool:
        """Whether its sums over bytes are exact in integers."""
        return all(term.exact for term in self.terms)

    @property
    def joint(self) -> bool:
        """Whether it looks at both images."""
        return any(term.name == DIFFERENCE.name for term in self.terms)

    @property
    def degree(self) -> int:
        """Roughly, the power of a faint texture's size to which it responds."""
        return 1 if self.softness else max(1, *[term.degree for term in self.terms])

    def terms_as(self, number: int) -> list[Term]:
        """Return its terms as a pass's `number`th statistic, which shares all but the soft ones."""
        return [
            t._replace(name=f"{t.name} {number}", owner=number) if t.soft else t for t in self.terms
        ]

    def values(
        self,
        number: int,
        both: Sequence[Mapping[str, Array]],
        softness: Array,
        emphasis: bool,
        xp: Namespace,
        gain: Array = None,
    ) -> list[Array]:
        """Return it for each of two images times any `gain`, from the means of a pass's terms."""

        def value(means: Mapping[str, Array]) -> Array:
            terms = self.terms_as(number)
            own = [means[t.name] if gain is None else t.scaled(means[t.name], gain) for t in terms]
            return self.finish(*own, softness=softness, xp=xp)

        x, y = value(both[0]), value(both[1])
        return [x * xp.abs(x - y), y * xp.abs(x - y)] if emphasis else [x, y]


# The column of `detail` holds each window's variance. With that of the images' difference, this
# gives the sums of squares and products of the pixels' departures from their window's mean.
DETAIL, DETAIL_OF_DIFFERENCE = "detail", "detail of the difference"
STATISTICS: dict[str, Statistic] = {}
_TERMS = {term.name: term for term in (MEAN, VARIANCE, DIFFERENCE)}


def define(
    name: str,
    terms: Sequence[Term],
    finish: Callable[..., Array] = lambda mean, softness, xp: mean,
    *,
    softness: float | None = None,
    planar: bool = False,
) -> None:
    """Add a statistic. By default it is the mean of its one term."""
    if name in STATISTICS or any(_TERMS.setdefault(t.name, t) is not t for t in terms):
        raise ValueError(f"The name of statistic {name!r}, or of one of its terms, is taken.")
    STATISTICS[name] = Statistic(tuple(terms), finish, softness, planar)


def terms_of(statistics: Iterable[str]) -> list[Term]:
    """Return the distinct terms that the statistics need. `DIFFERENCE` comes last."""
    terms = [term for n, name in enumerate(statistics) for term in STATISTICS[name].terms_as(n)]
    first = [MEAN] if any(term.is_centred for term in terms) else []
    found = {term.name: term for term in first + terms}
    last = [found.pop(DIFFERENCE.name)] if DIFFERENCE.name in found else []
    return [*found.values(), *last]


def _step(pixel: Pixel, softness: None, xp: Namespace) -> Array:
    return reduce(add, pixel.steps)


def _ramp(pixel: Pixel, softness: Array, xp: Namespace) -> Array:
    return reduce(add, [xp.minimum(step, softness) for step in pixel.steps])


def _soft(response: Array, softness: Array, xp: Namespace) -> Array:
    """Return a signed response that saturates at ±1."""
    return response / xp.sqrt(response * response + softness * softness)


def _slope_down(pixel: Pixel, softness: Array, xp: Namespace) -> Array:
    return _soft(pixel.differences[0][1], softness, xp)


def _slope_across(pixel: Pixel, softness: Array, xp: Namespace) -> Array:
    return _soft(pixel.differences[1][1], softness, xp)


def _curvature(pixel: Pixel, softness: Array, xp: Namespace) -> Array:
    (up, down), (left, right) = pixel.differences
    return _soft((up + down) + (left + right), softness, xp)


def _diagonal(pixel: Pixel, softness: Array, xp: Namespace) -> Array:
    dy, dx = pixel.central
    return dy * dx / (dy * dy + dx * dx + softness * softness)


def _cross(pixel: Pixel, softness: None, xp: Namespace) -> Array:
    dy, dx = pixel.central
    return xp.multiply(dy, dx)


def _energy(pixel: Pixel, softness: None, xp: Namespace) -> Array:
    dy, dx = pixel.central
    return xp.square(dy) + xp.square(dx)


def _slant(pixel: Pixel, softness: None, xp: Namespace) -> Array:
    dy, dx = pixel.central
    return xp.abs(dx + dy) - xp.abs(dx - dy)


define("mean", [MEAN])
define("variance", [VARIANCE])
define("gradient", [Term("step", _step, 1, exact=True, of_steps=True)])
define(
    "edge_density",
    [Term("ramp", _ramp, 1, soft=True, exact=True, of_steps=True)],
    lambda ramp, softness, xp: ramp * (1 / softness),
    softness=0.2,
)
define(DETAIL, [VARIANCE])
define(DETAIL_OF_DIFFERENCE, [DIFFERENCE])
define(
    "soft_variance",
    [VARIANCE],
    lambda variance, softness, xp: variance / (variance + softness * softness),
    softness=0.01,
)
define(
    "edge_orientation",
    [Term("cross", _cross, 2, exact=True), Term("energy", _energy, 2, exact=True)],
    lambda cross, energy, softness, xp: cross / (energy + softness * softness),
    softness=0.15,
    planar=True,
)
define("edge_slant", [Term("edge_slant", _slant, 1, exact=True)], planar=True)
define("slope_down", [Term("down", _slope_down, 0, soft=True)], softness=0.02, planar=True)
define("slope_across", [Term("across", _slope_across, 0, soft=True)], softness=0.02, planar=True)
define("diagonal", [Term("diagonal", _diagonal, 0, soft=True)], softness=0.1, planar=True)
define("curvature", [Term("curvature", _curvature, 0, soft=True)], softness=0.1, planar=True)
