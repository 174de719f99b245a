"""Names for what differs from backend to backend, and so has no one type."""

from typing import Any, TypeAlias

# An array of any library, or what stands in for one: a SIMD vector, a dual number or a float.
Array: TypeAlias = Any
# The functions for such arrays, called `xp` as in the array API standard.
Namespace: TypeAlias = Any
