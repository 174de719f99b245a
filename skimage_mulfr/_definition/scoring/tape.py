"""Reverse differentiation: run the shared formulas on `Taped` numbers, then ask for `slopes`."""

import heapq
import itertools
from collections.abc import Callable, Sequence
from functools import partial

from ..types import Array, Namespace

# An input of an operation, and what turns the derivative by the result into that by the input.
Input = tuple[Array, Callable[[Array], Array]]
_CLOCK = itertools.count()


class Taped:
    """A value that remembers how it was made. Comparisons look at the value alone."""

    # NumPy then leaves ``array * taped`` to this class.
    __array_ufunc__ = None
    __slots__ = ("inputs", "time", "value")

    def __init__(self, value: Array, *inputs: Input) -> None:
        self.value, self.time, self.inputs = value, next(_CLOCK), inputs

    def __add__(self, other: Array) -> Taped:
        return Taped(self.value + value_of(other), (self, _same), (other, _same))

    def __sub__(self, other: Array) -> Taped:
        return Taped(self.value - value_of(other), (self, _same), (other, _opposite))

    def __mul__(self, other: Array) -> Taped:
        a, b = self.value, value_of(other)
        return Taped(a * b, (self, lambda g: g * b), (other, lambda g: g * a))

    def __truediv__(self, other: Array) -> Taped:
        b = value_of(other)
        ratio = self.value / b
        return Taped(ratio, (self, lambda g: g / b), (other, lambda g: -1 * (g / b) * ratio))

    def __rsub__(self, other: Array) -> Taped:
        return Taped(other) - self

    def __rtruediv__(self, other: Array) -> Taped:
        return Taped(other) / self

    def __gt__(self, other: Array) -> Array:
        return self.value > value_of(other)

    def __lt__(self, other: Array) -> Array:
        return self.value < value_of(other)

    def __le__(self, other: Array) -> Array:
        return self.value <= value_of(other)

    def __abs__(self) -> Taped:
        return self * (2 * (self.value > 0) - 1)

    __radd__, __rmul__ = __add__, __mul__


def _same(slope: Array) -> Array:
    return slope


def _given(factor: Array, _: object) -> Array:
    return factor


def _opposite(slope: Array) -> Array:
    return -1 * slope


def value_of(number: Array) -> Array:
    return number.value if type(number) is Taped else number


def slopes(*results: tuple[Array, Array]) -> dict[Taped, Array]:
    """Return the derivative of Σ factor · result, given as pairs, by each number that led to it."""
    found: dict[Taped, Array] = {}
    waiting: list[tuple[int, Taped]] = []
    inputs: Sequence[Input] = [(result, partial(_given, factor)) for result, factor in results]
    slope = None
    while True:
        for source, pull in inputs:
            if type(source) is not Taped:
                continue
            if source in found:
                found[source] = found[source] + pull(slope)
            else:
                found[source] = pull(slope)
                heapq.heappush(waiting, (-source.time, source))
        if not waiting:
            return found
        # The latest first, so that all its uses have been added up.
        _, number = heapq.heappop(waiting)
        inputs, slope = number.inputs, found[number]


class Tape:
    """The namespace for `Taped` numbers whose values belong to `xp`.

    As in PyTorch, |0| has slope 0, and a tie takes the mean of both sides. So has √0 slope 0.
    """

    def __init__(self, xp: Namespace) -> None:
        self._xp = xp

    def _by_sign(self, a: Array, above: Array, zero: Array, below: Array) -> Array:
        return self._xp.where(a > 0, above, self._xp.where(a < 0, below, zero))

    def abs(self, a: Array) -> Taped:
        v = value_of(a)
        return Taped(self._xp.abs(v), (a, lambda g: self._by_sign(v, g, 0, -1 * g)))

    def _choice(self, value: Array, first: Array, second: Array, lead: Array) -> Taped:
        by_first = (first, lambda g: self._by_sign(lead, g, 0.5 * g, 0))
        return Taped(value, by_first, (second, lambda g: self._by_sign(lead, 0, 0.5 * g, g)))

    def maximum(self, a: Array, b: Array) -> Taped:
        u, v = value_of(a), value_of(b)
        return self._choice(self._xp.maximum(u, v), a, b, u - v)

    def minimum(self, a: Array, b: Array) -> Taped:
        u, v = value_of(a), value_of(b)
        return self._choice(self._xp.minimum(u, v), a, b, v - u)

    def multiply(self, a: Array, b: Array) -> Taped:
        return a * b

    def square(self, a: Array) -> Taped:
        v = value_of(a)
        return Taped(v * v, (a, lambda g: 2 * g * v))

    def sqrt(self, a: Array) -> Taped:
        root = self._xp.sqrt(value_of(a))
        return Taped(root, (a, lambda g: 0.5 * g / self._xp.where(root > 0, root, float("inf"))))

    def hypot(self, a: Array, b: Array) -> Taped:
        return self.sqrt(a * a + b * b)

    def zeros_like(self, a: Array) -> Taped:
        return Taped(self._xp.zeros_like(value_of(a)))

    def where(self, condition: Array, a: Array, b: Array) -> Taped:
        where = self._xp.where
        pulls = (a, lambda g: where(condition, g, 0)), (b, lambda g: where(condition, 0, g))
        return Taped(where(condition, value_of(a), value_of(b)), *pulls)
