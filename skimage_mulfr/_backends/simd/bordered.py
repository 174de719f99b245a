"""A tile's planes for the gradient: whole, with a border, and NaN where there is no valid pixel."""

import numpy as np

from ..._definition.pair import Pair
from ..._definition.passes import Pass
from ..._definition.planes import along
from .jit import address_of, call, entry
from .routines import Source, mixture, stager

# Pixels along each stepping axis: those whose terms read the tile, and their own neighbours.
BORDER = 2


@entry
def _stage_slices(
    routine: int, places: np.ndarray, box: np.ndarray, mix: np.ndarray, alarm: np.ndarray
) -> None:
    """Stage each 2-D slice. `places` has the addresses of its image, its mask and its slab."""
    for n in range(len(places)):
        pixels = (places[n, 0], box[0], box[1], box[2], places[n, 1], box[3], box[4], box[5])
        call(routine, (*pixels, places[n, 2], box[6], box[7], address_of(mix), address_of(alarm)))


def bordered_planes(tile: Pair, side: int, plans: list[Pass], real: str) -> np.ndarray:
    """Return (plane, item, *spatial) for passes that are staged together.

    The tile's images must be `readable`, and any mask contiguous along the last axis.
    """
    scale, image = plans[0].scale, (tile.ref, tile.dist)[side][:, plans[0].channel :]
    shape, source, place = [len(plans), tile.items], [slice(None)] * 2, [slice(None)] * 2
    for size, start, stop, length in zip(
        tile.window, tile.start, tile.stop, image.shape[2:], strict=True
    ):
        start, stop, border = start // scale, -(-stop // scale), BORDER * (size > 1)
        low, high = max(start - border, 0), min(stop + border, -(-length // scale))
        shape.append(stop - start + 2 * border)
        source.append(slice(low * scale, high * scale))
        place.append(slice(low - start + border, high - start + border))
    planes = np.empty(shape, real)
    for axis, span in enumerate(place[2:], 2):
        planes[along(axis, slice(span.start))] = planes[along(axis, slice(span.stop, None))] = (
            np.nan
        )

    # With axes (item, channel or plane, *outer, row, column). A signal is one row.
    arrays = [
        image[*source],
        (image if tile.mask is None else tile.mask)[*source],
        planes[*place].swapaxes(0, 1),
    ]
    pixels, mask, slabs = arrays = [a if a.ndim > 3 else a[:, :, None] for a in arrays]
    slices = np.indices((tile.items, *pixels.shape[2:-2])).reshape(pixels.ndim - 3, -1).T
    strides = [(a.strides[0] * (len(a) > 1), *a.strides[2:-2]) for a in arrays]
    places = slices @ np.transpose(strides) + [a.ctypes.data for a in arrays]
    box = [*pixels.strides[-2:], pixels.strides[1], mask.strides[-2], *pixels.shape[-2:]]
    used, mix = mixture(plans, image.dtype.kind == "f", tile.data_range)
    storage = Source(image.dtype, pixels.strides[1], *pixels.strides[-2:])
    routine = stager(storage, plans, used, real, tile.mask is not None)
    _stage_slices(
        routine, places, np.array([*box, slabs.strides[-2], slabs.strides[1]]), mix, np.empty(1)
    )
    return planes
