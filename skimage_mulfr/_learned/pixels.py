"""The work at full size: shrink a picture for the network, and measure what shrinking hides.

Images are (B, C, H, W), of any real type, and `valid` is (B, 1, H, W) or None.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .._definition.features import YCBCR
from .._definition.measuring.planes import along
from .._definition.scoring.layers import Layer
from .windows import Lattice, window_areas

# As small as the orderings in benchmarks/damages.py allow.
SHARPNESS_WEIGHT, BLOCKS_WEIGHT, STRIPES_WEIGHT = 0.02, 0.1, 0.05
# Squared steps between pixels that are too faint to have a shape, in data ranges.
_FAINT_STEPS = (3 / 255) ** 2
# A fourth difference spans five pixels.
_SPAN = 5


def shrunk(image: Tensor, valid: Tensor | None, scale: float, size: tuple[int, int]) -> Tensor:
    """Return float32 values in data ranges, of `size`. Invalid pixels count as 0."""
    box = reduction(image, size)
    # One channel at a time, which bounds the memory.
    planes = []
    for channel in image.split(1, 1):
        plane = _floats(channel, valid)
        planes.append(plane if box == 1 else functional.avg_pool2d(plane, box, ceil_mode=True))
    picture = (torch.cat(planes, dim=1) / scale).float()
    if picture.shape[2:] == size:
        return picture
    return functional.interpolate(picture, size, mode="bicubic", antialias=True)


def reduction(image: Tensor, size: tuple[int, int]) -> int:
    """Return the whole factor that leaves a picture at least twice `size`, or 1."""
    return max(image.shape[2] // (2 * size[0]), 1)


def filled(picture: Tensor, share: Tensor) -> Tensor:
    """Fill holes smoothly by pull and push, so that the network sees no edge around them.

    `share` is how much of each pixel is valid, and `picture` has been multiplied by it.
    """
    if max(picture.shape[2:]) == 1:
        return picture / share.clamp(min=1e-12)
    coarse, weight = (functional.avg_pool2d(a, 2, ceil_mode=True) for a in (picture, share))
    # One valid pixel of four is enough to know the coarser one.
    gain = 1 / weight.clamp(min=0.25)
    around = filled(coarse * gain, weight * gain)
    return picture + (1 - share) * functional.interpolate(around, share.shape[2:], mode="bilinear")


def fine_layers(
    image: Tensor, valid: Tensor | None, scale: float, size: tuple[int, int]
) -> list[Layer]:
    """Describe the steps between neighbouring pixels of luma, down and across.

    "sharpness" is their size. The others are their shape, whatever their size: "blocks" is how
    uneven they are, as in enlarged pixels, and "stripes" how much they alternate, as in scan lines.
    """
    both, stride = [], reduction(image, size)
    # A sample of a large picture's lines will do, each with all its pixels.
    for axis in (2, 3):
        lines = along(5 - axis, slice(0, None, stride))
        own = None if valid is None else valid[lines]
        colours = _floats(image[lines], own).expand(-1, 3, -1, -1).split(1, 1)
        luma: Any = sum(
            [share / scale * c for share, c in zip(YCBCR["luma"], colours, strict=True)]
        )
        both.append(_step_means(luma.float(), own, axis, Lattice.over(*size)))
    energy, uneven, alternating = torch.stack(both, dim=3).unbind(2)
    energy = energy + _FAINT_STEPS
    # Squared, the small shares that photographs have hardly count.
    blocks, stripes = (uneven / energy).square(), (alternating / energy).square()
    none = torch.zeros_like(energy)
    return [
        Layer("sharpness", none, energy.sqrt(), SHARPNESS_WEIGHT),
        Layer("blocks", none, blocks, BLOCKS_WEIGHT, is_relative=True),
        Layer("stripes", none, stripes, STRIPES_WEIGHT, is_relative=True),
    ]


def _step_means(luma: Tensor, valid: Tensor | None, axis: int, lattice: Lattice) -> Tensor:
    """Return (B, n, 3): the squares of the two steps at each pixel, and two parts of them."""
    steps, length = luma.diff(dim=axis), luma.shape[axis] - _SPAN + 1
    sizes = steps.abs()
    before, after = sizes.narrow(axis, 1, length), sizes.narrow(axis, 2, length)
    # Pixels that alternate by s have steps of 2s and a fourth difference of 16s.
    alternating = steps.diff(3, dim=axis).square() / 32
    terms = [torch.addcmul(before * before, after, after), (before - after).square(), alternating]
    if valid is not None:  # A term counts only if all the pixels that it reads are valid.
        valid = valid.unfold(axis, _SPAN, 1).all(-1)
        terms = [term * valid for term in terms]
    height, width = before.shape[2:]
    down, across = lattice.tents(height, width, luma)
    sums = torch.cat([down @ term for term in terms], dim=1) @ across.T
    areas = window_areas(down, across, valid).clamp(min=1e-12)
    return sums.flatten(2).mT / areas[:, :, None]


def _floats(image: Tensor, valid: Tensor | None) -> Tensor:
    # One layout for all, so that equal pictures are summed in the same order.
    real = torch.float64 if image.dtype == torch.float64 else torch.float32
    image = image.to(real, memory_format=torch.contiguous_format).contiguous()
    return image if valid is None else torch.where(valid, image, 0.0)
