"""The frames of a video come early or late, from its start or since some were lost or repeated."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...._definition.errors import Keyword
from ...._report.text import counted
from ..arrays import frame_errors
from ..contract import Cause, PairView


@dataclass
class Late(Cause):
    """From frame `since` on, the output shows each frame `lag` frames after the reference."""

    lag: int
    since: int = 0

    def __post_init__(self) -> None:
        self.option = None if self.since else Keyword("offset", self.lag)

    @classmethod
    def fit(cls, view: PairView) -> Self | None:
        errors = frame_errors(view.ref, view.dist)
        in_step, best = np.r_[0, errors.diagonal().cumsum()], (errors.diagonal().mean(), 0, 0)
        for lag in sorted(range(1 - len(errors), errors.shape[1]), key=abs)[1:]:
            if len(shifted := errors.diagonal(lag)) < len(in_step) // 2:
                continue
            # The mean error if the lag sets in after 0, 1, 2, ... pairs.
            means = (in_step[: len(shifted)] + shifted[::-1].cumsum()[::-1]) / len(shifted)
            first = 0 if means[0] <= 1.25 * means.min() + 1e-3 * means.max() else means.argmin()
            if means[first] < best[0]:
                best = means[first], lag, int(first and view.origin[0] + first)
        return cls(*best[1:]) if best[1] else None

    def undo(self, view: PairView) -> PairView:
        ours, theirs = (np.arange(image.shape[1]) for image in (view.ref, view.dist))
        first = max(self.since - view.origin[0], 0)
        ours = np.delete(ours, slice(first, first + max(-self.lag, 0)))
        theirs = np.delete(theirs, slice(first, first + max(self.lag, 0)))
        ours, theirs = ours[: len(theirs)], theirs[: len(ours)]
        mask = None if view.mask is None else view.mask[ours]
        return replace(view, ref=view.ref[:, ours], dist=view.dist[:, theirs], mask=mask)

    def __str__(self) -> str:
        side = "late" if self.lag > 0 else "early"
        since = f" from about frame {self.since}" * bool(self.since)
        return f"the output is {counted(abs(self.lag), 'frame')} {side}{since}"
