"""The output is reversed along some axes."""

import itertools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...._definition.errors import Keyword
from ..arrays import mean_square
from ..contract import Cause, PairView

_NAMES = {(0,): "upside down", (1,): "mirrored", (0, 1): "turned by 180°"}


@dataclass
class Flipped(Cause):
    axes: tuple[int, ...]
    ndim: int
    option = Keyword("undo", "flip")

    @classmethod
    def fit(cls, view: PairView) -> Self | None:
        ndim = len(view.shape)
        choices = (itertools.combinations(range(ndim), count) for count in range(ndim + 1))
        flips = [cls(axes, ndim) for axes in itertools.chain(*choices)]
        best = min(flips, key=lambda flip: mean_square(np.subtract(*flip.undo(view).samples())))
        return best if best.axes else None

    def undo(self, view: PairView) -> PairView:
        steps = (-1 if axis in self.axes else 1 for axis in range(self.ndim))
        return replace(view, dist=view.dist[:, *(slice(None, None, step) for step in steps)])

    def __str__(self) -> str:
        along = " and ".join(f"axis {axis}" for axis in self.axes)
        return f"the output is {_NAMES[self.axes] if self.ndim == 2 else f'reversed along {along}'}"
