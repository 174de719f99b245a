"""Soft windows that overlap by half, so that nothing jumps when a picture moves across them."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from .._definition.scoring.layers import Layer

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

    def layer(self, name: str, values: Tensor, share: Tensor | None) -> Layer:
        """Describe (B, C, h, w) activations. `share` is how valid each pixel of the picture is."""
        channels, height, width = values.shape[1:]
        down, across = self.tents(height, width, values)
        weighted = values
        if share is not None:
            share = functional.adaptive_avg_pool2d(share.clamp(0, 1), (height, width))
            weighted = values * share
        areas = window_areas(down, across, share).clamp(min=1e-12)[:, :, None]

        def means(terms: Tensor) -> Tensor:
            # The network's layers have their channels last already, so this copies nothing.
            rows = down @ terms.permute(0, 2, 3, 1).reshape(-1, height, width * channels)
            return (across @ rows.unflatten(2, (width, channels))).flatten(1, 2) / areas

        mean, square = means(weighted), means(weighted * values)
        # It also keeps the root's slope finite where a channel is constant.
        least = _ROUNDING * square.mean(2, keepdim=True) + 1e-20
        return Layer(name, mean, ((square - mean * mean).clamp(min=0) + least).sqrt())


def window_areas(down: Tensor, across: Tensor, valid: Tensor | None) -> Tensor:
    """Return the weight of valid pixels under each pair of `tents`, as (B, n) or (1, n)."""
    if valid is None:
        return torch.outer(down.sum(1), across.sum(1)).reshape(1, -1)
    return (down @ valid.to(down.dtype) @ across.T).flatten(1)


def _tents(count: int, length: int, like: Tensor) -> Tensor:
    kind = {"dtype": like.dtype, "device": like.device}
    places = (torch.arange(length, **kind) + 0.5) * ((count - 1) / length)
    return (1 - (places - torch.arange(count, **kind)[:, None]).abs()).clamp(min=0)
