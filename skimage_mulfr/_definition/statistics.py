"""The built-in statistics. One that is defined here runs on every backend, with its gradient."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from operator import add
from typing import NamedTuple

from .terms import MEAN, VARIANCE, Pixel, Term
from .types import Array, Namespace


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

    def value(self, means: Mapping[str, Array], softness: Array, xp: Namespace) -> Array:
        return self.finish(*[means[term.name] for term in self.terms], softness=softness, xp=xp)


STATISTICS: dict[str, Statistic] = {}
_TERMS = {term.name: term for term in (MEAN, VARIANCE)}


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
    # Statistics share the sum of a term, unless each has its own softness for it.
    own = [t._replace(name=f"{t.name} of {name}", owner=name) if t.soft else t for t in terms]
    STATISTICS[name] = Statistic(tuple(own), finish, softness, planar)


def terms_of(statistics: Iterable[str]) -> list[Term]:
    """Return the distinct terms that the statistics need."""
    terms = [term for name in statistics for term in STATISTICS[name].terms]
    first = [MEAN] if any(term.is_centred for term in terms) else []
    return list({term.name: term for term in first + terms}.values())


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
    dy, dx = (after - before for before, after in pixel.differences)
    return dy * dx / (dy * dy + dx * dx + softness * softness)


define("mean", [MEAN])
define("variance", [VARIANCE])
define("gradient", [Term("step", _step, 1, exact=True, of_steps=True)])
define(
    "edge_density",
    [Term("ramp", _ramp, 1, soft=True, exact=True, of_steps=True)],
    lambda ramp, softness, xp: ramp * (1 / softness),
    softness=0.2,
)
define("slope_down", [Term("down", _slope_down, 0, soft=True)], softness=0.02, planar=True)
define("slope_across", [Term("across", _slope_across, 0, soft=True)], softness=0.02, planar=True)
define("diagonal", [Term("diagonal", _diagonal, 0, soft=True)], softness=0.1, planar=True)
define("curvature", [Term("curvature", _curvature, 0, soft=True)], softness=0.1, planar=True)
