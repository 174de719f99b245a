"""How the channels of a picture that is made to be looked at add up to what the eye sees."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._definition.features import YCBCR


class View(NamedTuple):
    """Measurements have no view: their channels are judged one by one."""

    # How much each channel's squared error counts.
    shares: tuple[float, ...]
    # (2, C) or (0, C): the mixes of the channels that are the two chromas.
    chromas: NDArray[np.float64]
    names: tuple[str, ...]


def view_of(channels: int, is_ycbcr: bool = False) -> View:
    """Return the view of grey, RGB or RGBA, or of a video's Y, Cb and Cr."""
    if channels == 1:
        return View((1.0,), np.empty((0, 1)), ("brightness",))
    if is_ycbcr:
        return View((1.0, 1.0, 1.0), np.eye(3)[1:], ("Y", "U", "V"))
    chromas = np.array([(*YCBCR["blue"], 0), (*YCBCR["red"], 0)])[:, :channels]
    names = ("red", "green", "blue", "alpha")
    return View((*YCBCR["luma"], 1.0)[:channels], chromas, names[:channels])
