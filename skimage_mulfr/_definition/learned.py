"""The learned score as users declare it. Nothing here needs PyTorch."""

import os
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from .axes import whole_number
from .errors import Keyword, OptionError

# The deepest layer has a position for every 16 pixels, and a spread takes two.
LEAST_SIDE = 32


@dataclass(frozen=True)
class Learned:
    """Features from the layers of a network. ``features="learned"`` means ``Learned()``.

    Parameters
    ----------
    extractor : callable, optional
        Your own network in place of the built-in layers. It takes a float32 tensor of shape
        (B, 3, H, W) in data ranges, on the images' device, and returns its layers: a tensor of
        shape (B, C, h, w), or a sequence or dict of them.
    weights : str or path, optional
        A folder that holds the built-in network's ``model.safetensors``. By default that in the
        variable ``SKIMAGE_MULFR_WEIGHTS``, or else the file comes from the Hugging Face hub.
    side : int
        Larger pictures are shrunk to this short side for the network.

    Raises
    ------
    ValueError
        If `extractor` cannot be called or stands beside `weights`, or `side` is under 32.

    Examples
    --------
    >>> offline = Learned(weights="models/resnet18")
    >>> slopes = Learned(lambda images: [images.diff(dim=2), images.diff(dim=3)])
    """

    extractor: Callable[[Any], Any] | None = None
    _: KW_ONLY
    weights: str | os.PathLike[str] | None = None
    side: int = 256

    def __post_init__(self) -> None:
        if self.extractor is not None and not callable(self.extractor):
            raise ValueError(f"extractor must be a function of a tensor, not {self.extractor!r}.")
        if self.extractor is not None and self.weights is not None:
            raise ValueError("weights are for the built-in network. An extractor brings its own.")
        if (whole_number(self.side) or 0) < LEAST_SIDE:
            raise ValueError(f"side must be an integer >= {LEAST_SIDE}, not {self.side!r}.")

    @property
    def name(self) -> str:
        """Its name in results: "learned" only if it gives that score."""
        return "learned" if (self.extractor, self.side) == (None, Learned.side) else "layers"


def check_picture(shape: tuple[int, ...], channels: int, window: tuple[int, ...]) -> None:
    """Refuse images of a spatial `shape` that a network cannot take, and a window of no effect."""
    if len(shape) != 2:
        raise OptionError(
            f"The learned score is for 2-D grey or RGB images, and these have {len(shape)} ",
            *("spatial axes. Pass ", Keyword("channel_axis"), " for colour or "),
            *(Keyword("batch_axis"), " for a stack, or use the default features."),
        )
    if channels not in (1, 3):
        raise ValueError(
            f"The learned score is for grey or RGB images, and these have {channels} channels. "
            "Drop any alpha, or use the default features."
        )
    if window != (8, 8):
        raise OptionError("The learned score has its own windows. Omit ", Keyword("window"), ".")
    if min(shape) < LEAST_SIDE:
        raise ValueError(
            f"The learned score needs at least {LEAST_SIDE} pixels a side, not {shape}. Use "
            "other features for images this small."
        )
