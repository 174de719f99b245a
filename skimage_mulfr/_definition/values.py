"""Checks that read the pixels: the data range, and values that cannot be scored.

Each takes a `survey`, which applies a function to every tile of a pair, with its array
namespace, and lists the results.
"""

import math
from collections.abc import Iterable
from functools import partial
from typing import NoReturn

import numpy as np

from .errors import Keyword, OptionError
from .outliers import Bulk, faded_extremes, tile_bulk
from .pair import Pair
from .types import Namespace, Survey

_DEPTHS = (8, 10, 12, 14, 16, 32, 64)


class SumsOverflowError(ValueError):
    """Every valid pixel is finite, but their sums are not."""


def _tile_extremes(tile: Pair, xp: Namespace, side: int) -> tuple[float, float] | None:
    values = tile.valid_values(side, xp)
    return None if 0 in values.shape else (float(xp.min(values)), float(xp.max(values)))


def extremes(pair: Pair, side: int, survey: Survey) -> tuple[float, float]:
    """Return the least and greatest valid value of ref (0) or dist (1), or refuse the pair."""
    return _widest(survey(pair, partial(_tile_extremes, side=side)), pair, survey)


def _widest(
    tiles: Iterable[tuple[float, float] | None], pair: Pair, survey: Survey
) -> tuple[float, float]:
    found = [each for each in tiles if each]
    if not all(math.isfinite(value) for each in found for value in each):
        refuse_not_finite(pair, survey)
    return min((low for low, _ in found), default=0), max((high for _, high in found), default=0)


def range_from_extremes(kind: str, low: float, high: float) -> float:
    """Return the data range that "auto" gives a reference of this dtype kind and these extremes."""
    if kind == "b":
        return 1.0
    if kind == "u":
        return float(next(2**bits - 1 for bits in _DEPTHS if high <= 2.0**bits - 1))
    if kind == "f" and low >= 0 and 0.25 <= high <= 1:
        return 1.0
    return float(high - low) or 1.0


def _tile_range(
    narrowest: int, tile: Pair, xp: Namespace
) -> tuple[tuple[float, float] | None, Bulk | None]:
    """Return the extremes of ref and, to spare another reading, its bulk if that will be asked."""
    ends = _tile_extremes(tile, xp, 0)
    return ends, tile_bulk(tile, xp) if ends and (ends[0] < 0 or ends[1] > narrowest) else None


def find_range(
    data_range: str | None, pair: Pair, dtypes: tuple[str, str], survey: Survey
) -> float:
    """Return the range for "auto" or None. `dtypes` are NumPy's kind and size, such as "u1"."""
    if data_range is None:
        if dtypes == ("b1", "b1"):
            return 1.0
        low, high = extremes(pair, 0, survey)
        raise ValueError(
            "data_range must be given unless both images are uint8 or both are bool. Pass the "
            "span that values could take (1 for floats in [0, 1], 65535 for 16 bits), or "
            f'data_range="auto". The reference runs from {low:.6g} to {high:.6g}.'
        )
    if dtypes[0] in ("u1", "b1"):
        return range_from_extremes(dtypes[0][0], 0, 1)
    # Nothing is narrower than 8 bits, or than the customary range of floats.
    narrowest = 255 if dtypes[0][0] == "u" else 1
    ends, bulks = zip(*survey(pair, partial(_tile_range, narrowest)), strict=True)
    low, high = _widest(ends, pair, survey)
    if (found := range_from_extremes(dtypes[0][0], low, high)) != narrowest:
        found = range_from_extremes(dtypes[0][0], *faded_extremes(pair, low, high, bulks, survey))
    # The greatest uint32 may have been rounded up to 2³² on a device without float64.
    return min(found, 2.0**32 - 1) if dtypes[0] == "u4" else found


def refuse_mixed_scales(pair: Pair, dtypes: tuple[str, str], survey: Survey) -> None:
    """Refuse integers beside floats in [0, 1]: one was nearly surely converted, the other not."""
    for whole, real in ((0, 1), (1, 0)):
        if dtypes[whole][0] in "iu" and dtypes[real][0] == "f":
            low, high = extremes(pair, real, survey)
            if 0 <= low < high <= 1 and (top := extremes(pair, whole, survey)[1]) > 1:
                names = ("ref", "dist")
                raise ValueError(
                    f"{names[whole]} holds integers up to {top:.0f}, but {names[real]} holds "
                    "floats within [0, 1], and values are compared as stored. Bring them to one "
                    "scale, for example with skimage.util.img_as_float."
                )


def _tile_flaws(tile: Pair, xp: Namespace) -> list[list[bool]]:
    sides = (tile.valid_values(side, xp) for side in (0, 1))
    return [[bool(xp.any(test(values))) for test in (xp.isinf, xp.isnan)] for values in sides]


def refuse_not_finite(pair: Pair, survey: Survey) -> NoReturn:
    """Say why a result was not finite."""
    flaws = np.any(survey(pair, _tile_flaws), axis=0)
    for name, (infinite, nan) in zip(("ref", "dist"), flaws, strict=True):
        if infinite:
            raise ValueError(f"{name} holds infinity. Replace it, or leave it out with mask=.")
        if nan:
            advice = ("Leave those pixels out with ", Keyword("nan_policy", "omit"), " or a mask.")
            raise OptionError(f"{name} holds NaN. ", *advice)
    raise SumsOverflowError(
        f"The values are too large for data_range={pair.data_range:g}: their sums overflow. "
        "Give the true range, and leave out no-data values with mask=. An extreme weight or "
        "softness of a feature does this too."
    )


def _tile_mask_levels(tile: Pair, xp: Namespace) -> set[int]:
    low, high = int(xp.min(tile.mask)), int(xp.max(tile.mask))
    if high > 1 and xp.count_nonzero(tile.mask) != xp.count_nonzero(tile.mask == high):
        return {-1}
    return {low, high}


def check_integer_mask(pair: Pair, survey: Survey) -> None:
    """Refuse labels or weights passed as a mask."""
    levels = set().union(*survey(pair, _tile_mask_levels))
    if not (levels <= {0, 1} or levels <= {0, 255}):
        raise ValueError(
            "mask must be boolean, or hold only 0 and 1 or 0 and 255. Choose what counts, "
            "for example with mask > 0 or mask == label."
        )
