"""Dual numbers: run the shared formulas on them, and their derivatives come out as well."""

from collections.abc import Hashable

from .types import Array, Namespace


class Dual:
    """A value, and its derivative with respect to each input that it depends on."""

    # NumPy then leaves ``array * dual`` to the dual.
    __array_ufunc__ = None

    def __init__(self, value: Array, slopes: dict[Hashable, Array]) -> None:
        self.value, self.slopes = value, slopes

    def __add__(self, other: Array) -> "Dual":
        return _chain(self.value + _value(other), (self, 1), (other, 1))

    def __sub__(self, other: Array) -> "Dual":
        return _chain(self.value - _value(other), (self, 1), (other, -1))

    def __rsub__(self, other: Array) -> "Dual":
        return _chain(other - self.value, (self, -1))

    def __mul__(self, other: Array) -> "Dual":
        return _chain(self.value * _value(other), (self, _value(other)), (other, self.value))

    def __truediv__(self, other: Array) -> "Dual":
        inverse = 1 / _value(other)
        quotient = self.value * inverse
        return _chain(quotient, (self, inverse), (other, -1 * quotient * inverse))

    def __rtruediv__(self, other: Array) -> "Dual":
        return Dual(other, {}) / self

    __radd__, __rmul__ = __add__, __mul__


def _value(number: Array) -> Array:
    return number.value if isinstance(number, Dual) else number


def _chain(value: Array, *inputs: tuple[Array, Array]) -> Dual:
    """Return `value`, given its derivative with respect to each input."""
    slopes: dict[Hashable, Array] = {}
    for number, factor in inputs:
        for key, slope in number.slopes.items() if isinstance(number, Dual) else ():
            slopes[key] = slopes[key] + slope * factor if key in slopes else slope * factor
    return Dual(value, slopes)


class Duals:
    """The namespace for dual numbers whose parts belong to `xp`.

    As in PyTorch, |0| has slope 0, and a tie takes the mean of both sides. So has √0 slope 0.
    """

    def __init__(self, xp: Namespace) -> None:
        self._xp = xp

    def _sign(self, a: Array) -> Array:
        xp = self._xp
        return xp.where(a > 0, 1, xp.where(a < 0, -1, xp.zeros_like(a)))

    def abs(self, a: Dual) -> Dual:
        return _chain(self._xp.abs(a.value), (a, self._sign(a.value)))

    def maximum(self, a: Dual, b: Array) -> Dual:
        share = 0.5 + 0.5 * self._sign(a.value - _value(b))
        return _chain(self._xp.maximum(a.value, _value(b)), (a, share), (b, 1 - share))

    def minimum(self, a: Dual, b: Array) -> Dual:
        share = 0.5 - 0.5 * self._sign(a.value - _value(b))
        return _chain(self._xp.minimum(a.value, _value(b)), (a, share), (b, 1 - share))

    def square(self, a: Dual) -> Dual:
        return _chain(a.value * a.value, (a, 2 * a.value))

    def sqrt(self, a: Dual) -> Dual:
        root = self._xp.sqrt(a.value)
        return _chain(root, (a, 0.5 / self._xp.where(root > 0, root, float("inf"))))

    def zeros_like(self, a: Dual) -> Dual:
        return Dual(self._xp.zeros_like(a.value), {})

    def where(self, condition: Array, a: Dual, constant: float) -> Dual:
        xp, zero = self._xp, self._xp.zeros_like(a.value)
        slopes = {key: xp.where(condition, slope, zero) for key, slope in a.slopes.items()}
        return Dual(xp.where(condition, a.value, constant), slopes)
