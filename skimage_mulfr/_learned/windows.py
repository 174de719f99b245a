"""Soft windows that overlap by half, so that nothing jumps when a picture moves across them."""

from typing import NamedTuple

import torch
from torch import Tensor

from .._definition.layers import Layer

# Between the windows' centres, in pixels of the picture that the network sees.
SPACING = 32
# As a share of a layer's mean square, a variance that is only rounding.
_ROUNDING = 1e-6


class Lattice(NamedTuple):
    """Tent windows from corner to corner. At every pixel their weights add up to 1."""

    rows: int
    columns: int

    @classmethod
    def over(cls, height: int, width: int) -> Lattice:
        return cls(*[max(round(length / SPACING), 1) + 1 for length in (height, width)])

    def tents(self, height: int, width: int, like: Tensor) -> tuple[Tensor, Tensor]:
        """Return the windows' weights along each axis, as (rows, height) and (columns, width)."""
        return _tents(self.rows, height, like), _tents(self.columns, width, like)

    def layer(self, name: str, values: Tensor, valid: Tensor | None, **more: float) -> Layer:
        """Describe (B, C, h, w) activations. `valid` is each position's weight, with one channel."""
        down, across = self.tents(*values.shape[2:], values)
        if valid is None:
            areas = (down.sum(1)[:, None] * across.sum(1)).reshape(1, -1, 1)
        else:
            valid = torch.nn.functional.adaptive_avg_pool2d(valid, values.shape[2:])
            areas = window_sums(valid, down, across)
        weighted = values if valid is None else values * valid
        mean, square = (
            window_sums(each, down, across) / areas.clamp(min=1e-12)
            for each in (weighted, weighted * values)
        )
        # It also keeps the root's slope finite where a channel is constant.
        least = _ROUNDING * square.mean(2, keepdim=True) + 1e-20
        return Layer(name, mean, ((square - mean * mean).clamp(min=0) + least).sqrt(), **more)


def window_sums(values: Tensor, down: Tensor, across: Tensor) -> Tensor:
    """Return the sums of (B, C, h, w) values under some `tents`, as (B, windows, C)."""
    items, channels, height, width = values.shape
    # A network's layers have their channels last already, so this copies nothing.
    rows = down @ values.permute(0, 2, 3, 1).reshape(items, height, width * channels)
    return (across @ rows.reshape(items, -1, width, channels)).flatten(1, 2)


def _tents(count: int, length: int, like: Tensor) -> Tensor:
    kind = {"dtype": like.dtype, "device": like.device}
    places = (torch.arange(length, **kind) + 0.5) * ((count - 1) / length)
    return (1 - (places - torch.arange(count, **kind)[:, None]).abs()).clamp(min=0)
