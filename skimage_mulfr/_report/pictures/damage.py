"""The damage map as one plane on a fixed colour scale."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import FuncNorm, ListedColormap, to_hex

# Inferno, whose dark end is made quite black.
_COLOURS = [*matplotlib.colormaps["inferno_r"](range(255)), (0, 0, 0, 1)]
COLOUR_MAP = ListedColormap(_COLOURS).with_extremes(bad="#9aa3ad")
TICKS = (1, 0.99, 0.9, 0.75, 0.5, 0)


def _stretch(score: Any) -> Any:
    return 1 - np.sqrt(np.abs(1 - score))


def _unstretch(position: Any) -> Any:
    return 1 - (1 - position) ** 2


def colour_scale() -> FuncNorm:
    """Return the scale from 0 to 1, stretched near 1, where most scores lie."""
    return FuncNorm((_stretch, _unstretch), vmin=0, vmax=1)


def scale_legend() -> dict[str, Any]:
    """Return the map's colours from intact to damaged, and where its ticks lie."""
    colours = [to_hex(COLOUR_MAP(position)) for position in np.linspace(1, 0, 17)]
    return {"colours": colours, "ticks": [(t, 1 - float(colour_scale()(t))) for t in TICKS]}


def worst_plane(local: Any, channel_axis: int | None) -> tuple[np.ndarray, tuple[int, ...]]:
    """Return the plane of a map with most damage, averaged over channels, and its index."""
    if channel_axis is not None:
        local = local.mean(axis=channel_axis)
    plane: tuple[int, ...] = ()
    if local.ndim > 2:
        # Counting valid pixels as well makes an intact plane win over one that is left out.
        damage = np.asarray(np.nansum(1 + 1e-9 - local, axis=(-2, -1)))
        plane = tuple(map(int, np.unravel_index(damage.argmax(), damage.shape)))
    return np.atleast_2d(np.asarray(local[plane])), plane


def coloured(values: np.ndarray) -> np.ndarray:
    """Return a plane of local scores as 8-bit RGB."""
    return COLOUR_MAP(_stretch(values), bytes=True)[..., :3]
