"""The output is the reference, blurred."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy

from ..arrays import blurred, mean_square
from ..contract import Cause, PairView

_SIGMAS = 0.3, 16


@dataclass
class Blur(Cause):
    sigma: float
    # Coarse coding also loses fine detail, but puts artefacts in its place.
    leaves = 1 / 3

    @classmethod
    def fit(cls, view: PairView) -> Self | None:
        ref, dist = view.greys()
        # Blur takes away steepness, which is quick to see.
        if mean_square(np.diff(dist)) >= 0.9 * mean_square(np.diff(ref)):
            return None
        grey = replace(view, ref=ref[None], dist=dist[None])
        best = scipy.optimize.minimize_scalar(
            lambda log: mean_square(cls(np.exp(log)).undo(grey).ref - dist),
            bounds=np.log(_SIGMAS),
            options={"xatol": 0.05},
        )
        return cls(float(np.exp(best.x)))

    def undo(self, view: PairView) -> PairView:
        return replace(view, ref=blurred(view.ref, self.sigma, view.plane_axes))

    def __str__(self) -> str:
        return f"the output is blurred (σ about {self.sigma:.2g} pixels)"
