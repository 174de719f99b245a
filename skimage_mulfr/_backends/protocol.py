"""What the metric asks of a backend, and what it gets back."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from .._definition import values
from .._definition.measuring.design import Column, Fit
from .._definition.pair import Pair, Tile
from .._definition.scoring.rules import MIN_WINDOWS, Verdict
from .._definition.types import Array, Namespace
from .._model.stats import Moments

Found = TypeVar("Found")
# Of ref, dist and mask as the user holds them. It returns None unless their values are fine.
Shortcut = Callable[[Array, Array, Array], float | None]
# Ranges of windows along each spatial axis.
Boxes = tuple[tuple[range, ...], ...]


class BlockReview(NamedTuple):
    """A look at blocks of one item, each with its own x, y and weights for these columns."""

    columns: tuple[Column, ...]
    window: tuple[int, ...]
    # The windows in a block along each axis.
    block: tuple[int, ...]
    look: Callable[[Tile, list[np.ndarray]], Any]


class Request(NamedTuple):
    """What a backend is to measure."""

    columns: tuple[Column, ...]
    # Without one, there is no score.
    fit: Fit | None = None
    # How many of the first columns to keep for each window.
    stored: int = 0
    symmetric: bool = True
    # It needs a column on each plain channel.
    squared_error: bool = False
    # The two images are the same array.
    one_image: bool = False
    # Only for one lazy item, which is costly to read again: boxes that cover it, and a review.
    boxes: Boxes = ()
    review: BlockReview | None = None

    @property
    def has_functions(self) -> bool:
        return not all([column.statistic for column in self.columns])  # noqa: C419 (quicker)

    @property
    def halo(self) -> int:
        """The pixels around a tile that its features read."""
        return max(column.feature.scale for column in self.columns)


class Measurement(NamedTuple):
    """What a backend finds in B items, for p columns."""

    # Fields of shape (B, p).
    moments: Moments
    # (B, 4): windows with a weight; if requested, Σ((dist − ref) / range)²; valid pixels; and
    # more than 0 unless it is sure that no value is far from the rest in both images.
    totals: Array
    # If requested: (B, stored, *grid) each, and (B, 1, *grid).
    x: Array = None
    y: Array = None
    weights: Array = None
    verdict: Verdict = Verdict()
    # Whether any item may have far values. It is False when traced.
    suspect: bool = False
    # From `backward`: the derivative of each item's score by `dist`.
    gradient: Array = None
    # The (boxes, p) moments of any requested boxes.
    by_box: dict[Boxes, Moments] | None = None
    # What a requested review found, unless that has to wait for a reading of its own.
    reviewed: list[Any] | None = None


class Backend(Protocol):
    """Measures the arrays of one library. Images have axes (item, channel, *spatial)."""

    # The namespace of its images, tables and maps.
    xp: Namespace
    # Whether values are out of reach, because a compiler is recording the operations.
    traced: bool

    def adopt(self, array: object) -> tuple[Array, Array | None]:
        """Return an argument as this backend's array, and what it hides if it is masked."""

    def dtype_code(self, array: Array) -> str:
        """Return NumPy's kind and size, such as "u1"."""

    def concrete(self, array: Array) -> np.ndarray:
        """Return the values of a small array in NumPy."""

    def export(self, result: Array, pair: Pair) -> Array:
        """Return a score, gradient or map of a pair as the kind of array that the user gave."""

    def survey(self, pair: Pair, look: Callable[[Pair, Namespace], Found]) -> list[Found]:
        """Return what `look` finds in each tile of the pair."""

    def measure(self, pair: Pair, request: Request) -> Measurement:
        """Measure and score a pair. What cannot be scored raises, or scores NaN when traced."""

    def shortcut(self, pair: Pair, request: Request) -> Shortcut | None:
        """Return a quicker way to the score of other images that are laid out alike, if any."""

    def backward(self, pair: Pair, request: Request) -> Measurement:
        """Return what `measure` does, with the gradient."""

    def enlarge(
        self, cells: Array, sizes: Sequence[int], shape: Sequence[int], valid: Array | None
    ) -> Array:
        """Fill `shape` with each of `cells` repeated to `sizes`, and NaN where not `valid`."""


def inspect(backend: Backend, pair: Pair, request: Request, found: Measurement) -> bool:
    """Return `suspect`, or raise unless the moments are finite and from enough windows."""
    sxx, syy, totals = map(backend.concrete, (found.moments.sxx, found.moments.syy, found.totals))
    # The greatest is NaN if any is, and `argmax` is far quicker than `max` on few numbers.
    if not math.isfinite(sxx.item(sxx.argmax()) + syy.item(syy.argmax())):
        values.refuse_not_finite(pair, backend.survey)
    windows = totals[:, 0]
    if request.fit and windows[item := int(windows.argmin())] < MIN_WINDOWS:
        where = f" in item {item}" if pair.items > 1 else ""
        raise ValueError(
            f"A fit needs at least {MIN_WINDOWS} windows with valid pixels, and there are "
            f"{windows[item]:.0f}{where}. Use a larger mask or a smaller window; scattered "
            "pixels without valid neighbours need window=1."
        )
    return totals.item(totals[:, 3].argmax(), 3) > 0
