"""How an image lies in memory, as far as that decides which routines read it."""

from typing import NamedTuple

import numpy as np

from ..._definition.measuring.passes import Pass
from .loader import NEAR_STRIDES, Storage
from .vectors import VECTOR_BYTES


class Source(NamedTuple):
    """An image or its gradient. Strides are in bytes."""

    dtype: np.dtype
    channel_stride: int
    row_stride: int
    column_stride: int

    @property
    def is_interleaved(self) -> bool:
        return abs(self.channel_stride) < abs(self.column_stride)

    @property
    def has_plain_rows(self) -> bool:
        return self.column_stride == self.dtype.itemsize and self.row_stride >= VECTOR_BYTES

    def storage(self, plans: list[Pass]) -> Storage:
        """Return what a routine that stages these passes needs to know."""
        size, channels = self.dtype.itemsize, len(plans[0].mix or plans)
        stride = next((s for s in NEAR_STRIDES if s * size == self.column_stride), None)
        packed = 1 < channels <= (stride or 0) and self.channel_stride == size
        return Storage(self.dtype.name, stride, channels, packed)

    def can_exceed(self, limit: float) -> bool:
        """Return whether to watch its values. Bytes are left to the caller."""
        if self.dtype.kind == "f" or self.dtype.itemsize == 1:
            return self.dtype.kind == "f"
        return max(np.iinfo(self.dtype).max, -np.iinfo(self.dtype).min) > limit
