"""Names for what differs from backend to backend, and so has no one type."""

from collections.abc import Callable
from typing import Any

# An array of any library, or what stands in for one: a SIMD vector, a dual number or a float.
type Array = Any
# The functions for such arrays, called `xp` as in the array API standard.
type Namespace = Any
# A backend's `survey`: it calls a function on each tile of a pair, and lists the results.
type Survey = Callable[[Any, Callable[[Any, Namespace], Any]], list[Any]]
