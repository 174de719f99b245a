"""What a cause is, and the view of a pair that it is given."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from ..._definition.errors import Keyword
from ..._definition.features import YCBCR
from ..._definition.types import Array
from .arrays import as_floats, lattice

# So many pixels settle a handful of parameters.
_SAMPLES = 2**14
# ITU-R BT.601 in studio range: the weights of R, G and B, and black, as shares of white.
LUMA_WEIGHTS = tuple(weight * 219 / 255 for weight in YCBCR["luma"])
LUMA_BLACK = 16 / 255


@dataclass(frozen=True, eq=False)
class PairView:
    """A pair with axes (channel, *spatial). The arrays may be lazy or masked, and may hold NaN.

    Attributes
    ----------
    ref, dist : array
        They differ in size only before they are aligned.
    mask : array or None
        Which pixels of the reference count.
    origin : tuple of int
        Where the reference's first pixel lies in its file.
    white : float
        The data range.
    for_viewing : bool
        Whether the channels are grey or RGB from black at 0 to `white`.
    has_alpha : bool
        Whether the last channel is alpha, by which the others are multiplied.
    stack : int or None
        The spatial axis along which a file's pages lie.
    is_ycbcr : bool
        Whether the channels are a video's planes, which are not `for_viewing` as they are.
    """

    ref: Array
    dist: Array
    mask: Array
    origin: tuple[int, ...]
    white: float = 1.0
    for_viewing: bool = False
    has_alpha: bool = False
    stack: int | None = None
    is_ycbcr: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.ref.shape[1:])

    @property
    def colours(self) -> int:
        """The number of channels without alpha."""
        return self.ref.shape[0] - self.has_alpha

    @property
    def is_rgb(self) -> bool:
        return self.for_viewing and self.colours == 3

    @property
    def plane_axes(self) -> list[int]:
        """The arrays' spatial axes, other than the stack."""
        return [axis for axis in range(1, self.ref.ndim) if axis - 1 != self.stack]

    def cut(self, box: tuple[slice, ...], theirs: tuple[slice, ...] | None = None) -> PairView:
        """Return a part. `theirs` is where the output has it, if that is elsewhere."""
        return replace(
            self,
            ref=self.ref[:, *box],
            dist=self.dist[:, *(theirs or box)],
            mask=None if self.mask is None else self.mask[box],
            origin=tuple(at + (span.start or 0) for at, span in zip(self.origin, box, strict=True)),
        )

    def loaded(self) -> tuple[np.ndarray, np.ndarray]:
        """Return both images in memory, as floats that are NaN where they do not count."""
        ref, dist = as_floats(self.ref), as_floats(self.dist)
        return ref if self.mask is None else np.where(np.asarray(self.mask), ref, np.nan), dist

    def samples(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the colours of each image on a lattice of the pixels that count: (colour, n)."""
        ref, dist = self.cut(lattice(self.shape, _SAMPLES)).loaded()
        counted = np.isfinite(ref).all(axis=0) & np.isfinite(dist).all(axis=0)
        ref, dist = (image[: self.colours, counted].astype(float) for image in (ref, dist))
        return ref, dist

    def greys(self) -> list[np.ndarray]:
        """Return what `loaded` does, in one channel. Coding treats luma best."""
        count = len(self.ref)
        mix = [*LUMA_WEIGHTS, 0.3][:count] if self.is_rgb else [1 / count] * count
        return [np.tensordot(np.array(mix, image.dtype), image, 1) for image in self.loaded()]

    def with_colours(self, colours: Array) -> PairView:
        """Return the view with other colours in the output, beside any alpha."""
        parts = [colours, self.dist[-1:]]
        return replace(self, dist=np.concatenate(parts) if self.has_alpha else colours)


class Cause(ABC):
    """A mistake, fitted to a pair. It explains a failure, and never decides one."""

    # The option that applies `undo` before scoring, if there is one.
    option: Keyword | None = None
    # It is named only if `undo` leaves less than this share of the squared error.
    leaves: ClassVar[float] = 1 / 2

    @classmethod
    @abstractmethod
    def fit(cls, view: PairView) -> Self | None:
        """Return the mistake of this kind that fits best, or None if there is no sign of one."""

    @abstractmethod
    def undo(self, view: PairView) -> PairView:
        """Return the pair without the mistake. Lazy arrays stay lazy if there is an option."""

    @abstractmethod
    def __str__(self) -> str:
        """Return what is wrong with the output, and by how much."""
