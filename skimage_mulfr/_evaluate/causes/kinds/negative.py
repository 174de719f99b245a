"""The output is a negative."""

from dataclasses import dataclass
from typing import Self

from ..contract import Cause, PairView


@dataclass
class Negative(Cause):
    # What a value and its negative add up to.
    total: float

    @classmethod
    def fit(cls, view: PairView) -> Self | None:
        ref, dist = view.samples()
        return cls(float((ref + dist).mean())) if (ref + dist).std() < ref.std() / 2 else None

    def undo(self, view: PairView) -> PairView:
        return view.with_colours(self.total - view.dist[: view.colours])

    def __str__(self) -> str:
        return "the output is a negative"
