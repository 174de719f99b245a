"""Apply a formula to tables in one compiled pass, where NumPy would make one for each operation."""

import ctypes
from collections.abc import Callable, Sequence

import numpy as np

from ..._definition.types import Array
from .jit import routine
from .vectors import DOUBLE, INDEX, Code, Vector, lanes_of

_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64)


class _Named(str):
    """A formula, which the key of a routine shows by its name."""

    formula: Callable[..., Sequence[Array]]


@routine
def _add_rows(
    code: Code,
    rows: Vector,
    numbers: Vector,
    size: Vector,
    *,
    named: _Named,
    counts: tuple[int, int, int],
) -> None:
    places = [(code.pointer(rows, INDEX) + i).load() for i in range(counts[0] + counts[2])]
    inputs = [code.pointer(place, DOUBLE) for place in places[: counts[0]]]
    outputs = [code.pointer(place, np.float32) for place in places[counts[0] :]]
    constants = [(code.pointer(numbers, DOUBLE) + i).load() for i in range(counts[1])]
    for at, lanes in code.cover(size, lanes_of(np.float32)):
        values = named.formula(*((row + at).load(lanes) for row in inputs), *constants, code)
        for row, value in zip(outputs, values, strict=False):
            (row + at).store((row + at).load(lanes) + value.to(np.float32))


def add_rows(
    formula: Callable[..., Sequence[Array]],
    inputs: Sequence[np.ndarray],
    numbers: Sequence[float],
    outputs: Sequence[np.ndarray],
) -> None:
    """Add the first results of ``formula(*inputs, *numbers, xp)`` to the float32 `outputs`.

    The `inputs` are float64, and all arrays are dense and laid out alike. The formula must come
    from `_definition`, whose sources are part of the cache's key.
    """
    named = _Named(formula.__name__)
    named.formula = formula
    address = _add_rows(named=named, counts=(len(inputs), len(numbers), len(outputs)))
    rows = np.array([array.ctypes.data for array in (*inputs, *outputs)], np.int64)
    constants = np.array(numbers, float)
    arguments = np.array([rows.ctypes.data, constants.ctypes.data, inputs[0].size], np.int64)
    _SIGNATURE(address)(arguments.ctypes.data, len(arguments))
