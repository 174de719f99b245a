"""Names for what differs from backend to backend, and so has no one type."""

from collections.abc import Callable
from typing import Any, TypeAlias

# An array of any library, or what stands in for one: a SIMD vector, a dual number or a float.
Array: TypeAlias = Any
# The functions for such arrays, called `xp` as in the array API standard.
Namespace: TypeAlias = Any
# A backend's `survey`: it calls a function on each tile of a pair, and lists the results.
Survey: TypeAlias = Callable[[Any, Callable[[Any, Namespace], Any]], list[Any]]
