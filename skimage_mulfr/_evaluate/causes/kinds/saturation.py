"""The output is grey, or has more or less colour."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...._definition.errors import Keyword
from ...._definition.types import Array
from ..arrays import mean_square, real_type
from ..contract import LUMA_BLACK, LUMA_WEIGHTS, Cause, PairView


@dataclass
class Saturation(Cause):
    factor: float
    option = Keyword("luma", True)

    @classmethod
    def fit(cls, view: PairView) -> Self | None:
        ref, dist = (image - image.mean(axis=0) for image in view.samples())
        if not (view.is_rgb and ref.any()):
            return None
        factor = float(np.vdot(ref, dist) / np.vdot(ref, ref))
        # Luma lacks every error of colour, so this one must be shown to be the error.
        fits = mean_square(dist - factor * ref) < mean_square(dist - ref) / 8
        return cls(factor) if fits and factor > -0.05 else None

    def undo(self, view: PairView) -> PairView:
        return as_luma(view)

    def __str__(self) -> str:
        if self.factor < 0.05:
            return "the output is grey: its colour was removed"
        return f"the output has {self.factor:.2g} times the saturation"


def as_luma(view: PairView) -> PairView:
    """Unrounded. Grey counts as equal R, G and B, so it scores the same however it was saved."""
    real = np.result_type(real_type(view.ref), real_type(view.dist))

    @np.errstate(invalid="ignore")
    def luma(image: Array) -> Array:
        black = LUMA_BLACK * (image[-1:] if view.has_alpha else view.white)
        grey = black + sum(w * image[c % view.colours, None] for c, w in enumerate(LUMA_WEIGHTS))
        # Alpha is weighed against three colours, so beside it luma stands for all three.
        return np.concatenate([grey] * 3 + [image[-1:]]) if view.has_alpha else grey

    ref, dist = (luma(image.astype(real, copy=False)) for image in (view.ref, view.dist))
    return replace(view, ref=ref, dist=dist)
