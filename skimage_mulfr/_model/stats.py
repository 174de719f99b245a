"""The sums that a fit needs, and how partial sums merge."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Moments(NamedTuple):
    """The fields of `SufficientStats` as arrays of any library, for many groups at once."""

    weight: Any
    mean_x: Any
    mean_y: Any
    sxx: Any
    syy: Any
    sxy: Any


def pool(parts: Moments, axis: int | tuple[int, ...], xp: Any = np) -> Moments:
    """Merge the groups along `axis`. Fields broadcast; a single row is a group with sums of 0."""
    weight = xp.sum(parts.weight, axis=axis, keepdims=True)
    share = parts.weight / xp.where(weight > 0, weight, 1.0)

    def centre(values: Any) -> tuple[Any, Any]:
        # The second round removes the rounding of the first, so a constant has no spread.
        rough = xp.sum(share * values, axis=axis, keepdims=True)
        rest = values - rough
        correction = xp.sum(share * rest, axis=axis, keepdims=True)
        return xp.squeeze(rough + correction, axis=axis), rest - correction

    (mean_x, dx), (mean_y, dy) = centre(parts.mean_x), centre(parts.mean_y)
    return Moments(
        xp.squeeze(weight, axis=axis),
        mean_x,
        mean_y,
        xp.sum(parts.sxx + parts.weight * (dx * dx), axis=axis),
        xp.sum(parts.syy + parts.weight * (dy * dy), axis=axis),
        xp.sum(parts.sxy + parts.weight * (dx * dy), axis=axis),
    )


@dataclass(frozen=True, eq=False)
class SufficientStats:
    """Everything that a MULFR fit needs from two tables of p columns.

    Statistics of separate rows merge with ``+`` or `sum`, in any order, and pickle.

    Attributes
    ----------
    weight : float
        The total weight; the number of rows if they were not weighted.
    mean_x, mean_y : (p,) ndarray
        The weighted means.
    sxx, syy, sxy : (p,) ndarray
        The weighted sums of squares and products about the means.

    Examples
    --------
    >>> first = SufficientStats.from_tables([0, 1], [0, 2])
    >>> both = first + SufficientStats.from_tables([2], [4])
    >>> both.weight, both.sxy
    (3.0, array([4.]))
    """

    weight: float
    mean_x: NDArray[np.float64]
    mean_y: NDArray[np.float64]
    sxx: NDArray[np.float64]
    syy: NDArray[np.float64]
    sxy: NDArray[np.float64]

    @classmethod
    def from_tables(
        cls, x: ArrayLike, y: ArrayLike, weights: ArrayLike | None = None
    ) -> SufficientStats:
        """Summarise two tables.

        Parameters
        ----------
        x, y : (n, p) or (n,) array_like
            The tables, with one observation in each row.
        weights : (n,) array_like, optional
            A weight of at least 0 for each row; 1 by default. A row of weight 0 is left out,
            and may hold NaN.

        Returns
        -------
        SufficientStats
            Their total weight, means and centred sums.

        Raises
        ------
        ValueError
            If the shapes differ, a weight is negative, or a row that counts is not finite.
        """
        x, y = as_table(x, "x"), as_table(y, "y")
        if x.shape != y.shape:
            raise ValueError(f"x and y must have the same shape, not {x.shape} and {y.shape}.")
        w = np.ones((len(x), 1)) if weights is None else as_table(weights, "weights")
        if w.shape != (len(x), 1) or not np.all(np.isfinite(w) & (w >= 0)):
            raise ValueError(f"weights must be {len(x)} finite numbers >= 0, one for each row.")
        counts = w[:, 0] > 0
        if not counts.all():
            x, y, w = x[counts], y[counts], w[counts]
        if not (np.isfinite(x).all() and np.isfinite(y).all()):
            raise ValueError("x or y holds NaN or infinity. Drop those rows first.")
        return cls._of(pool(Moments(w, x, y, 0.0, 0.0, 0.0), axis=0))

    @classmethod
    def _of(cls, moments: Moments) -> SufficientStats:
        return cls(moments.weight.item(), *moments[1:])

    def _moments(self) -> Moments:
        weight = np.array([self.weight])
        return Moments(weight, self.mean_x, self.mean_y, self.sxx, self.syy, self.sxy)

    def __add__(self, other: SufficientStats) -> SufficientStats:
        if not isinstance(other, SufficientStats):
            return NotImplemented
        if self.sxx.shape != other.sxx.shape:
            raise ValueError(
                f"Cannot merge statistics of {self.sxx.size} and {other.sxx.size} columns."
            )
        fields = zip(self._moments(), other._moments(), strict=True)
        return self._of(pool(Moments(*map(np.stack, fields)), axis=0))

    def __radd__(self, other: int) -> SufficientStats:
        # `sum` starts from 0.
        return self if other == 0 else NotImplemented


def as_table(values: ArrayLike, name: str) -> NDArray[np.float64]:
    """Return real (n, p) or (n,) values as an (n, p) float table, with masked entries as NaN."""
    table = np.asanyarray(values)
    if table.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {table.dtype}.")
    if table.ndim not in (1, 2):
        raise ValueError(f"{name} must have shape (n, p) or (n,), not {table.shape}.")
    table = np.asarray(np.ma.filled(table.astype(np.float64, copy=False), np.nan))
    return table[:, None] if table.ndim == 1 else table
