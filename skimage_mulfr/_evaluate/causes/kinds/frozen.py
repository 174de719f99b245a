"""A video stands still while its reference moves on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..arrays import frame_errors
from ..contract import Cause, PairView


@dataclass
class Frozen(Cause):
    """The output shows the reference's frame `held` until frame `last`."""

    held: int
    last: int

    @classmethod
    def fit(cls, view: PairView) -> Self | None:
        errors = frame_errors(view.ref, view.dist)
        saved = np.triu(errors.diagonal() - errors, 1).cumsum(axis=1)
        held, last = np.add(np.unravel_index(saved.argmax(), saved.shape), view.origin[0]).tolist()
        return cls(held, last) if last > held else None

    def undo(self, view: PairView) -> PairView:
        ref, held = view.ref.copy(), self.held - view.origin[0]
        ref[:, held : self.last - view.origin[0] + 1] = view.ref[:, held, None]
        return replace(view, ref=ref)

    def __str__(self) -> str:
        if self.last == self.held + 1:
            return f"the output repeats frame {self.held} in place of frame {self.last}"
        return f"the output is frozen in frames {self.held + 1}-{self.last}"
