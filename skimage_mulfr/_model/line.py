"""The best line through centred sums of squares and products.

Plain arithmetic over a namespace `xp`, so that floats, arrays and tensors share it.
"""

import math
from types import SimpleNamespace
from typing import Any

# A namespace for Python floats, on which NumPy's functions take a microsecond each.
FLOATS = SimpleNamespace(
    # Like NumPy's, this is C's hypot. That of `math` rounds differently.
    hypot=lambda a, b: abs(complex(a, b)),
    sqrt=math.sqrt,
    abs=abs,
    maximum=max,
    minimum=min,
    where=lambda condition, yes, no: yes if condition else no,
)


def direction(sxx: Any, syy: Any, sxy: Any, xp: Any = FLOATS) -> tuple[Any, Any]:
    """Return (run, rise) of the line with the least squared perpendicular distances.

    The slope is rise / run. A vertical line has run 0, and a round cloud has both 0.
    """
    excess = syy - sxx
    # The two textbook forms of the root each cancel on one side; take the other.
    long_side = abs(excess) + xp.hypot(excess, 2 * sxy)
    steep = excess > 0
    return xp.where(steep, 2 * sxy, long_side), xp.where(steep, long_side, 2 * sxy)


def residual_sum(sxx: Any, syy: Any, sxy: Any, slope: Any) -> Any:
    """Return the sum of squared perpendicular distances from the line through the means."""
    return ((syy - slope * sxy) - slope * (sxy - slope * sxx)) / (1 + slope * slope)
