"""The output is wrong along an edge, as upscalers and padded convolutions leave it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...._definition.errors import Keyword
from ...._report.text import counted
from ..contract import Cause, PairView

# A wider band is damage to the picture, and so is one that takes more than an eighth of a side.
_WIDEST = 32


@dataclass
class Border(Cause):
    width: int

    def __post_init__(self) -> None:
        self.option = Keyword("crop", self.width)

    @classmethod
    def fit(cls, view: PairView) -> Self | None:
        errors, width = np.nan_to_num(np.square(np.subtract(*view.greys()))), 0
        reach = [min(_WIDEST, side // 8) for side in view.shape]
        inside = errors[*(slice(n, side - n) for n, side in zip(reach, view.shape, strict=True))]
        for axis in set(range(errors.ndim)) - {view.stack}:
            lines = np.moveaxis(errors, axis, 0)
            for edge in (lines[: reach[axis] + 1], lines[::-1][: reach[axis] + 1]):
                # A line of a border is wrong for most of its length, which a blot is not.
                is_wrong = (edge > 8 * inside.mean()).reshape(len(edge), -1).mean(axis=1) > 1 / 2
                width = max(width, int(is_wrong.argmin()))
        return cls(width) if width else None

    def undo(self, view: PairView) -> PairView:
        widths = (0 if axis == view.stack else self.width for axis in range(len(view.shape)))
        return view.cut(tuple(slice(n, -n or None) for n in widths))

    def __str__(self) -> str:
        return f"the output is wrong along a border of {counted(self.width, 'pixel')}"
