"""The work at full size: shrink a picture for the network, and measure what shrinking hides.

Images are (B, C, H, W), of any real type, and `valid` is (B, 1, H, W) or None.
"""

import torch
from torch import Tensor
from torch.nn import functional

from .._definition.features import YCBCR
from .._definition.layers import Layer
from .._definition.pair import spans
from .windows import Lattice

SHARPNESS_WEIGHT, GRID_WEIGHT = 0.02, 0.05
# Squared steps between pixels that are too faint to have a shape, in data ranges.
_FAINT_STEPS = (6 / 255) ** 2
# A processor takes this many pixels at a time, which bounds the memory and suits its cache.
_BAND_PIXELS = 1 << 18
# A fourth difference spans five pixels.
_REACH = 4


def shrunk(image: Tensor, valid: Tensor | None, scale: float, size: tuple[int, int]) -> Tensor:
    """Return float32 values in data ranges, of `size`. Invalid pixels count as 0."""
    bands = []
    for rows in _bands(image):
        band = _floats(image, valid, scale, rows)
        bands.append(_resized(band, (band.shape[2], size[1])))
    return _resized(torch.cat(bands, dim=2), size)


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


def fine_layers(image: Tensor, valid: Tensor | None, scale: float, lattice: Lattice) -> list[Layer]:
    """Describe the steps between neighbouring pixels of luma, along each axis.

    "sharpness" is their size. "grid" is their shape, whatever their size: how uneven they are, as
    in blocks and enlarged pixels, and how much they alternate, as in checkerboards and scan lines.
    """
    height, width = image.shape[2] - _REACH, image.shape[3] - _REACH
    down, across = lattice.tents(height, width, image.new_empty(0, dtype=torch.float32))
    sums = areas = 0.0
    for rows in _bands(image[:, :, _REACH:]):
        read = slice(rows.start, rows.stop + _REACH)
        colours = _floats(image, valid, scale, read).expand(-1, 3, -1, -1).unbind(1)
        luma = sum([share * each for share, each in zip(YCBCR["luma"], colours, strict=True)])
        terms = _step_terms(luma[:, :, 2:-2], 1) + _step_terms(luma[:, 2:-2], 2)
        if valid is None:
            areas += down[:, rows].sum(1)[:, None] * across.sum(1)
        else:
            # A step counts only if all the pixels that it reads are valid.
            counts = -functional.max_pool2d(-valid[:, :, read].float(), _REACH + 1, 1)[:, 0]
            terms, areas = [t * counts for t in terms], areas + down[:, rows] @ counts @ across.T
        sums = sums + torch.stack([down[:, rows] @ term for term in terms], dim=1) @ across.T
    means = (sums / areas[..., None, :, :].clamp(min=1e-12)).flatten(2).mT
    size, uneven, alternating = means.unflatten(2, (2, 3)).unbind(3)
    shape = torch.cat([each / (size + _FAINT_STEPS) for each in (uneven, alternating)], dim=2)
    return [
        Layer("sharpness", 0 * size, (size + _FAINT_STEPS).sqrt(), SHARPNESS_WEIGHT),
        Layer("grid", 0 * shape, shape, GRID_WEIGHT, is_relative=True),
    ]


def _step_terms(luma: Tensor, axis: int) -> list[Tensor]:
    """Return the squares of the two steps at each pixel, and two parts of them."""
    steps, length = luma.diff(dim=axis), luma.shape[axis] - _REACH
    sizes = steps.abs()
    before, after = sizes.narrow(axis, 1, length), sizes.narrow(axis, 2, length)
    # Pixels that alternate by s have steps of 2s and a fourth difference of 16s.
    alternating = steps.diff(3, dim=axis).square() / 32
    return [torch.addcmul(before * before, after, after), (before - after).square(), alternating]


def _bands(image: Tensor) -> list[slice]:
    items, _, height, width = image.shape
    return spans(height, max(_BAND_PIXELS // (items * width), 64) if image.is_cpu else height)


def _floats(image: Tensor, valid: Tensor | None, scale: float, rows: slice) -> Tensor:
    # One layout for all, so that equal pictures are summed in the same order.
    real = torch.float64 if image.dtype == torch.float64 else torch.float32
    band = image[:, :, rows].contiguous().to(real) / scale
    return (band if valid is None else torch.where(valid[:, :, rows], band, 0.0)).float()


def _resized(image: Tensor, size: tuple[int, int]) -> Tensor:
    if image.shape[2:] == size:
        return image
    return functional.interpolate(image, size, mode="bicubic", antialias=True)
