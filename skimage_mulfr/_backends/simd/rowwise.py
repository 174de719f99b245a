"""Apply a formula to tables in one compiled pass, where NumPy would make one for each operation."""

from collections.abc import Callable, Sequence

import numpy as np

from ..._definition.types import Array
from .jit import routine, run
from .vectors import DOUBLE, INDEX, Code, Vector, lanes_of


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
    identities = code.pointer(code.data_of(rows), INDEX)
    places = [code.data_of(identities[i]) for i in range(counts[0] + counts[2])]
    inputs = [code.pointer(place, DOUBLE) for place in places[: counts[0]]]
    outputs = [code.pointer(place, np.float32) for place in places[counts[0] :]]
    constants = [code.pointer(code.data_of(numbers), DOUBLE)[i] for i in range(counts[1])]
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
    rows = np.array([id(array) for array in (*inputs, *outputs)], np.int64)
    constants = np.array(numbers, float)
    run(address, id(rows), id(constants), inputs[0].size)
