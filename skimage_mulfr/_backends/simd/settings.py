"""The numbers that a pass's routines read as they run, so that new ones need no new code."""

from typing import NamedTuple

import numpy as np

from ..._definition.measuring.passes import Pass
from ..._definition.measuring.terms import Term
from ..._definition.outliers import FADE_START
from .vectors import DOUBLE, Code, Vector


def is_moderate(data_range: float) -> bool:
    """Return whether float32 holds the squares of such pixels, and the derivatives by them."""
    return 1e-9 < data_range < 1e9


def far_limit(data_range: float) -> float:
    """Return a size that some pixel exceeds if any two are far apart."""
    return FADE_START / 2 * data_range


def write_settings(plan: Pass, data_range: float) -> np.ndarray:
    """Return what `read_settings` reads, for the `data_range` of staged pixels."""
    own = [number for o in plan.outputs for number in (o.weight, o.softness, o.gain)]
    return np.array([1 / data_range, data_range, far_limit(data_range), *own])


class PassSettings(NamedTuple):
    """The range and the limit are in the slab's unit. The lists are over the outputs."""

    per_range: Vector
    data_range: Vector
    limit: Vector
    weights: list[Vector]
    softness: list[Vector]
    gains: list[Vector]

    def softness_of(self, terms: list[Term], lane: str) -> list[Vector | None]:
        """Return what each term's formula takes."""
        shares = [share / gain for share, gain in zip(self.softness, self.gains, strict=True)]
        return [t.softness(shares, self.data_range).to(lane) if t.soft else None for t in terms]


def read_settings(code: Code, address: Vector, outputs: int) -> PassSettings:
    numbers = [(code.pointer(address, DOUBLE) + i).load() for i in range(3 + 3 * outputs)]
    return PassSettings(
        numbers[0], numbers[1], numbers[2], numbers[3::3], numbers[4::3], numbers[5::3]
    )
