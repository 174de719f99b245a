"""The records of integers by which `layout` tells the driver what to do."""

from typing import Any

import numpy as np

from .vectors import INDEX, Code, Pointer, Vector

# The arrays that have strides.
REF, DIST, MASK, GRADIENT = range(4)


def _record(*names: str, each: tuple[str, ...] = ()) -> np.dtype:
    """Return a record of integers; those in `each` have one for each array."""
    return np.dtype([*((name, "i8") for name in names), *((name, "i8", 4) for name in each)])


# Sizes are in pixels, strides and scratch offsets in bytes; grid, tile and block count windows.
AXIS = _record(
    *("size", "start", "window", "grid", "tile", "block", "table_stride"), each=("stride",)
)
# Fields up to `clear`, and those for each array but `pace`, are addresses of routines, or 0 for a
# step to skip. A pass with `planes` stages so many: its own and those of the passes after it. Each
# image of each has a slot in the scratch for its slab, and one for its pivots and sums.
PASS = _record(
    *("count_columns", "count_windows", "weigh", "make_features", "squared_error", "clear"),
    *("scale", "slab_item", "channel", "settings", "mix", "row", "divisors", "group"),
    *("part", "parts", "in_place", "planes", "slab_rows", "max_rows", "reach"),
    each=("stage", "sum_columns", "sum_windows", "pace"),
)
# The parts of a thread's scratch, in order.
SCRATCH = ("state", "counts", "sums", "features", "slabs", "columns", "slopes", "spare")
JOB = _record(
    *("sides", "masked", "tiles", "item_tiles", "window_pixels", "add_moments", "copy_bands"),
    *("slab_columns", "slab_size", "side_slabs", "side_size", "counts_size", "pitch", "rows"),
    *("passes", "stored", "table_columns"),
    *SCRATCH,
    each=("item_stride", "channel_stride"),
)

# Without a mask, blocks that touch the same edges have the same counts. One set is kept for each
# way of touching the ends of the last axis. It starts with those edges, as a number, and its tally
# of windows and pixels. Then come a row of weights, and each scale's rows of divisors.
COUNT_SETS, COUNTS_HEADER = 4, 64
# Bytes staged to the left of a slab's rows. One pixel would do, but this keeps them aligned.
MARGIN = 64


class Record:
    """A record in memory, whose fields are read as attributes. Adding moves on to later ones."""

    def __init__(self, pointer: Pointer, kind: np.dtype) -> None:
        self._pointer, self._kind = pointer, kind

    @classmethod
    def of_array(cls, code: Code, identity: Vector, kind: np.dtype) -> Record:
        """Return the first record of the NumPy array that has this `id`."""
        return cls(code.pointer(code.data_of(identity), INDEX), kind)

    def __add__(self, count: Any) -> Record:
        return Record(self._pointer.shift(count * self._kind.itemsize), self._kind)

    def __getattr__(self, name: str) -> Any:
        fields: Any = self._kind.fields
        field, offset = fields[name]
        place = self._pointer.shift(offset)
        return place if field.shape else place.load()


def ceil_divide(a: Any, b: Any) -> Any:
    return (a + b - 1) // b


def slab_pitch(columns: Any, item_size: Any) -> Any:
    """Return the bytes from row to row: an odd number of cache lines, to spread over the cache."""
    return (ceil_divide(columns * item_size + 2 * MARGIN, 64) | 1) * 64
