"""A gamma curve was applied to the output, as when linear light is taken for sRGB."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from ...._definition.errors import Keyword
from ..arrays import mean_square, real_type
from ..contract import Cause, PairView


@dataclass
class Gamma(Cause):
    gamma: float
    option = Keyword("undo", "gamma")
    # A curve through black and white also takes a good part of any other change of tone.
    leaves = 1 / 3

    @classmethod
    def fit(cls, view: PairView) -> Self | None:
        ref, dist = (image.clip(0) / view.white for image in view.samples())
        if not (view.for_viewing and ref.size and ref.std() > 0.02):  # Any curve fits a flat one.
            return None
        best = scipy.optimize.minimize_scalar(
            lambda gamma: mean_square(ref**gamma - dist), bounds=(0.2, 5), options={"xatol": 1e-3}
        )
        # An exposure that clips is bent too, but only where it reaches black or white.
        unclipped = (dist > 0.02) & (dist < 0.98)
        terms = np.stack([ref, np.ones_like(ref)], axis=-1)
        line = (terms @ np.linalg.lstsq(terms[unclipped], dist[unclipped])[0]).clip(0, 1)
        return cls(float(best.x)) if best.fun < mean_square(line - dist) else None

    def undo(self, view: PairView) -> PairView:
        dist = view.dist[: view.colours].astype(real_type(view.dist))
        return view.with_colours(
            view.white * (np.maximum(dist, 0) / view.white) ** (1 / self.gamma)
        )

    def __str__(self) -> str:
        return f"a gamma of about {self.gamma:.2g} was applied"
