"""The output has noise that the reference lacks."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..arrays import blurred, mean_square, shrunk
from ..contract import Cause, PairView


@dataclass
class Noise(Cause):
    sigma: float

    @classmethod
    def fit(cls, view: PairView) -> Self | None:
        ref, error = view.ref.mean(axis=0), (view.dist - view.ref).mean(axis=0)
        # Noise adds its steepness to the picture's. Coding and blur take from it, a move trades
        # it, and sharpening multiplies it.
        before, own, after = (mean_square(np.diff(a)) for a in (ref, error, ref + error))
        # It also covers the whole picture, where coding spares the flat parts.
        energy = shrunk(error**2, [max(side // 8, 1) for side in view.shape])
        is_even = np.nanpercentile(energy, 20) > 0.65 * np.nanmean(energy)
        if not (is_even and abs(after - before - own) < own / 2):
            return None
        return cls(mean_square(view.dist - view.ref) ** 0.5)

    def undo(self, view: PairView) -> PairView:
        return replace(view, dist=view.ref + blurred(view.dist - view.ref, 1.5, view.plane_axes))

    def __str__(self) -> str:
        return f"the output is noisy (σ about {self.sigma:.3g})"
