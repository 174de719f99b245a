"""Arithmetic on bytes and their neighbours in a row, in fewer instructions than it spells out.

x86 can weigh two adjacent bytes, add them and widen the sum all at once, but LLVM does not see
where that applies. It does drop the plain lanes that a `Stencil` replaces.
"""

from typing import Any, NamedTuple

import numpy as np

from .vectors import Vector


class Row(NamedTuple):
    """The bytes as loaded from one pixel to the left and to the right, and the unzipped pixels."""

    left: Vector
    right: Vector
    even: Vector
    odd: Vector


class Stencil(Vector):
    """Unzipped lanes that are known to be `taps` times (left neighbour, pixel, right neighbour)."""

    def __init__(self, lanes: Vector, row: Row, taps: np.ndarray) -> None:
        super().__init__(lanes.code, lanes.value, lanes.dtype)
        self._row, self._taps = row, taps

    def _with_taps(self, lanes: Vector, taps: np.ndarray) -> Vector:
        code, row, (left, own, right) = self.code, self._row, taps.tolist()
        if abs(taps).sum() > np.iinfo(np.int8).max:
            return lanes
        if taps.all():
            even = code.weigh_bytes(row.left, left, own) + right * row.odd
            lanes = code.concat([even, code.weigh_bytes(row.right, own, right) + left * row.even])
        return Stencil(lanes, row, taps)

    def __sub__(self, other: Any) -> Vector:
        lanes, known = super().__sub__(other), isinstance(other, Stencil)
        return self._with_taps(lanes, self._taps - other._taps) if known else lanes

    def __rmul__(self, other: Any) -> Vector:
        lanes = super().__rmul__(other)
        return self._with_taps(lanes, other * self._taps) if isinstance(other, int) else lanes

    def __abs__(self) -> Vector:
        code, (left, own, right), (a, b) = self.code, self._taps.tolist(), self._row[:2]
        if own or left != -right:
            return super().__abs__()
        apart, gain = code.settled(code.maximum(a, b) - code.minimum(a, b)), abs(right)
        return code.concat([code.weigh_bytes(apart, gain, 0), code.weigh_bytes(apart, 0, gain)])


def neighbourhood(left: Vector, pixels: Vector, right: Vector) -> list[Vector]:
    """Return unzipped `pixels` between their neighbours, from bytes loaded one to each side."""
    code, row = pixels.code, Row(left, right, *pixels.parts(pixels.lanes // 2))
    # Each half of the pixels is on one side of the other.
    before = code.concat([left.unzip()[0].to(pixels.dtype), row.even])
    after = code.concat([row.odd, right.unzip()[1].to(pixels.dtype)])
    each = zip((before, pixels, after), np.eye(3, dtype=int), strict=True)
    return [Stencil(lanes, row, taps) if code.can_weigh_bytes else lanes for lanes, taps in each]
