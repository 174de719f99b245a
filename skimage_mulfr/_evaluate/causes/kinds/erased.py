"""Some channels of the output, or all, show nothing."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..contract import Cause, PairView


@dataclass
class Erased(Cause):
    channels: list[int]
    names: list[str]

    @classmethod
    def fit(cls, view: PairView) -> Self | None:
        ref, dist = (image - image.mean(axis=1, keepdims=True) for image in view.samples())
        before, after, shared = np.vecdot(ref, ref), np.vecdot(dist, dist), np.vecdot(ref, dist)
        is_blank = after < 1e-12 * before
        if is_blank.all():
            return cls(list(range(view.colours)), ["the scene"])
        # Coding leaks the other colours into an empty one. A dim one would still show the scene.
        is_leak = (after < before / 16) & (shared**2 < before * after / 2) & view.is_rgb
        lost = np.flatnonzero(is_blank | (is_leak & ~is_leak.all())).tolist()
        names = [("red", "green", "blue")[c] if view.is_rgb else f"channel {c}" for c in lost]
        return cls(lost, names) if lost else None

    def undo(self, view: PairView) -> PairView:
        dist = view.dist.copy()
        dist[self.channels] = view.ref[self.channels]
        return replace(view, dist=dist)

    def __str__(self) -> str:
        return f"{' and '.join(self.names)} {'are' if len(self.names) > 1 else 'is'} erased"
