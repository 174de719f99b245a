"""A decoded picture with what its file declares, and the error for a file that cannot be used."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from types import ModuleType
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from .._definition.axes import Axes, find_axes
from .._definition.errors import Keyword, OptionError

StrPath = str | os.PathLike[str]
Alpha = Literal["straight", "premultiplied"]

# An A3 page scanned at 1200 dpi has 278 million.
MAX_PIXELS = 500_000_000

# Above this share of full alpha, no background would move a pixel by two levels.
OPAQUE = 1 - 1.5 / 255

NO_MEMORY = "too large for the memory available"


class Cicp(NamedTuple):
    """A colour space by the code points of ITU-T H.273, or by numbers where it has none.

    `xy` holds the chromaticities of red, green, blue and white. Light is a value to the `gamma`.
    With `is_absolute`, white is a colour like any other, to which the eye has not adapted.
    """

    primaries: int
    transfer: int
    xy: tuple[float, ...] | None = None
    gamma: float | None = None
    is_absolute: bool = False


class Directions(NamedTuple):
    """Where each spatial axis points in the patient, such as "RAS", and whether x is the first."""

    in_patient: str | None
    is_x_first: bool


# An ICC profile, or what stands for one.
Profile = bytes | Cicp


class FileError(OptionError):
    """An input that cannot be used. The message is one line: the file, then the cause."""

    def __init__(self, path: StrPath, *cause: str | Keyword) -> None:
        super().__init__(os.fspath(path), *cause)
        self.path = os.fspath(path)

    def spelled(self, spell: Callable[[Keyword], str]) -> str:
        cause = OptionError(*self.args[1:]).spelled(spell)
        return f"{' '.join(self.path.splitlines())}: {' '.join(cause.split())}"


@contextmanager
def blame(path: StrPath, cause: str) -> Iterator[None]:
    """Turn whatever a library raises about `path` into a `FileError`."""
    try:
        yield
    except FileError:
        raise
    except MemoryError as error:
        raise FileError(path, NO_MEMORY) from error
    except NotImplementedError as error:
        raise FileError(path, f"uses a feature that is not supported ({error})") from error
    except Exception as error:  # Decoders raise anything from IndexError to struct.error.
        if isinstance(error, OSError) and error.errno:
            raise FileError(path, str(error.strerror).lower()) from error
        reason = error.__cause__ or error  # imageio wraps the errors of its plugins.
        raise FileError(path, f"{cause} ({reason or type(reason).__name__})") from error


def import_extra(module: str, extra: str, path: StrPath) -> ModuleType:
    """Import the optional library that `path` needs, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise FileError(path, f"needs {module}: pip install 'skimage-mulfr[{extra}]'") from error


def check_size(path: StrPath, pixels: int, max_pixels: int) -> None:
    """Refuse a file whose header declares more pixels, over all its frames, than the limit."""
    if pixels > max_pixels:
        cause = f"declares {pixels:,} pixels, above the limit of {max_pixels:,}; raise it with "
        raise FileError(path, cause, Keyword("max_pixels"))


@dataclass(frozen=True, eq=False)
class Picture:
    """Pixels and their meaning. Most files give ``[frames,] [pages,] y, x [, channel]``.

    Attributes
    ----------
    pixels
        A NumPy array, or a Dask array for a file that is opened lazily.
    name
        What messages call the picture.
    channel_axis, batch_axis, stack_axis
        Non-negative, or None. The stack is the spatial axis along a TIFF's pages.
    alpha
        What the last channel is, if it is alpha.
    bit_depth
        The declared depth of unsigned samples; None if values have no known scale.
    axes_declared
        False for a bare array, whose axes only the user or its partner can explain.
    for_viewing
        Whether the file was made to be looked at. If not, it holds measurements.
    profile
        The colour space that the file declares for these pixels. No reader applies it.
    linear
        Whether the pixels are floats in proportion to light, which may exceed white.
    nodata
        The value that the file declares to mean "no data".
    mirror
        For values that were inverted, what they were subtracted from.
    grid
        The first voxel's place in the patient, then the step along each spatial axis, as rows.
        They are in millimetres to the left, back and head, as in DICOM.
    is_x_first
        Whether a volume's axes are x, y and z, and not pages, rows and columns.
    is_alpha_guessed
        Whether the last channel is called alpha only because there are two or four.
    notes
        A clause for whatever the file holds that was dropped, converted or reoriented.
    """

    pixels: Any
    name: str = "array"
    channel_axis: int | None = None
    batch_axis: int | None = None
    stack_axis: int | None = None
    alpha: Alpha | None = None
    bit_depth: int | None = None
    axes_declared: bool = False
    for_viewing: bool = False
    profile: Profile | None = None
    linear: bool = False
    nodata: float | None = None
    mirror: float | None = None
    grid: np.ndarray | None = None
    is_x_first: bool = False
    is_alpha_guessed: bool = False
    notes: tuple[str, ...] = ()

    @classmethod
    def from_array(cls, array: Any, name: StrPath = "array") -> Self:
        """Wrap an array, whose values will be compared as stored. Lazy arrays stay lazy."""
        return cls(array if hasattr(array, "shape") else np.asarray(array), os.fspath(name))

    def changed(self, note: str, **fields: Any) -> Self:
        """A copy with other `fields`, and a `note` of what was done."""
        return replace(self, notes=(*self.notes, note), **fields)

    def with_axes(self, channel_axis: int | None = None, batch_axis: int | None = None) -> Self:
        """Apply the user's choice of axes wherever the file leaves them open.

        A file's own rows, columns, channels and frames stand, so that one setting
        serves a folder that mixes grey files, colour files and arrays.
        """
        picture, ndim = self, self.pixels.ndim
        for role, axis in (("channel_axis", channel_axis), ("batch_axis", batch_axis)):
            if axis is None or getattr(self, role) is not None:
                continue
            change: dict[str, Any] = {role: axis % max(ndim, 1)}
            in_range = -ndim <= axis < ndim
            if not self.axes_declared:
                if not in_range:
                    cause = f" is out of range for {ndim} axes"
                    raise FileError(self.name, Keyword(role, axis), cause)
                picture = replace(picture, **change)
            elif in_range and change[role] == picture.stack_axis:
                picture = replace(picture, stack_axis=None, **change)
        return picture

    @property
    def axes(self) -> Axes:
        return find_axes(self.pixels.ndim, self.batch_axis, self.channel_axis)

    @property
    def directions(self) -> Directions | None:
        """How the spatial axes lie; None for a bare array."""
        steps = self.grid[1:] if self.grid is not None and self.grid[1:].any(axis=1).all() else ()
        nearest = ((step, np.abs(step).argmax()) for step in steps)
        letters = "".join(("LPS" if step[axis] > 0 else "RAI")[axis] for step, axis in nearest)
        return Directions(letters or None, self.is_x_first) if self.axes_declared else None

    @property
    def sizes(self) -> dict[int, int]:
        """The length of each axis that is neither channels nor frames, by its number."""
        return {axis: n for axis, n in enumerate(self.pixels.shape) if axis not in self.axes[:2]}

    @property
    def area(self) -> int:
        """The number of pixels or voxels in one frame."""
        return math.prod(self.sizes.values())

    @property
    def channels(self) -> int:
        """The number of channels, alpha included."""
        return 1 if self.channel_axis is None else self.pixels.shape[self.channel_axis]

    @property
    def colours(self) -> int:
        """The number of channels without alpha."""
        return self.channels - bool(self.alpha)
