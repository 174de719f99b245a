"""What is done to a pair before any metric sees it: alignment, a border, tone and luma."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..._backends.choose import choose_backend
from ..._definition.axes import find_axes, whole_number
from ..._definition.errors import Keyword, OptionError
from ..._definition.options import Options
from ..._definition.types import Array
from ..._files.alignment.align import AlignedPair
from ..._metric.comparison import check_pair
from ..causes.arrays import real_type
from ..causes.contract import Cause, PairView
from ..causes.kinds.border import Border
from ..causes.kinds.exposure import Exposure
from ..causes.kinds.moved import Moved, kept_share
from ..causes.kinds.saturation import as_luma
from ..causes.naming import CAUSES

# The causes that the option `undo` takes, by name.
UNDONE = {k.option.value: k for k in CAUSES if k.option and k.option.name == "undo"}


@dataclass(frozen=True)
class Preparation:
    """How pairs are made ready; `evaluate` documents the fields."""

    fit: str | None = None
    crop: int = 0
    match_exposure: bool = False
    luma: bool = False
    align: bool = False
    undo: Sequence[str] = ()
    ignore: Any = ()
    frames: Any = None

    def __post_init__(self) -> None:
        if self.fit not in (None, "crop", "resize"):
            raise OptionError(Keyword("fit"), f' must be "crop" or "resize", not {self.fit!r}.')
        if whole_number(self.crop) is None or self.crop < 0:
            raise OptionError(Keyword("crop"), f" must be an integer >= 0, not {self.crop!r}.")
        undo = [self.undo] if isinstance(self.undo, str) else list(self.undo)
        if unknown := [name for name in undo if name not in UNDONE]:
            known = ", ".join(map(str, UNDONE))
            raise OptionError(Keyword("undo"), f" takes {known}, not {unknown[0]!r}.")
        object.__setattr__(self, "undo", undo)
        object.__setattr__(self, "ignore", _boxes(self.ignore))
        object.__setattr__(self, "frames", _span(self.frames))

    @property
    def wanted(self) -> slice:
        """The frames to score."""
        return slice(*self.frames or [None])

    @property
    def sizes(self) -> str | None:
        """What reading does about unequal sizes."""
        return self.fit or ("keep" if self.align else None)


class Prepared(NamedTuple):
    """A pair, the options that now describe it, and the mistakes that were undone."""

    pair: AlignedPair
    options: Options
    undone: Sequence[Cause] = ()


def prepare(
    pair: AlignedPair, options: Options, steps: Preparation, moved: Moved | None = None
) -> Prepared:
    """Apply `steps` to one picture or volume, which stays lazy if it is.

    A video's frame is not searched, but given the move that was found for the whole clip.
    """
    changes_values = bool(steps.undo) or steps.match_exposure or steps.luma
    stays = pair.ref.shape == pair.dist.shape and not (moved and moved.shift.any())
    aligns = steps.align and not (pair.tallies and stays)
    if not (changes_values or aligns or steps.crop or steps.ignore):
        return Prepared(pair, options)
    plain = replace(options, features="mean")
    # A bad mask is refused before anything is made of it.
    check_pair(pair.ref, pair.ref, pair.mask, replace(plain, data_range=1), on_host=True, fit=False)
    view, undone = _ignoring(cause_view(pair), steps.ignore), list[Cause]()
    area = pair.area or int(np.prod(view.dist.shape[1:]))
    if aligns:
        moved = moved if pair.tallies else Moved.fit(view)
        whole, view = view, _aligned(view, moved)
        pair = replace(pair, kept=pair.kept * kept_share(whole, view))
        undone += [moved] if moved and moved.shift.any() else []
    if steps.crop:
        if (side := min(view.ref.shape[axis] for axis in view.plane_axes)) <= 2 * steps.crop:
            cause = f" leaves nothing of a side of {side} pixels."
            raise OptionError(Keyword("crop", steps.crop), cause)
        view = Border(steps.crop).undo(view)
    if changes_values:
        view, found = _correct_values(view, plain, steps)
        undone += found
        if not isinstance(options.data_range, tuple):
            options = replace(options, data_range=view.white)
    if steps.luma:
        if view.colours not in (1, 3):
            cause = f" is for RGB or grey, not {view.colours} channels."
            raise OptionError(Keyword("luma", True), cause)
        view = as_luma(view)
        if not view.has_alpha:
            pair, options = replace(pair, channel_axis=None), replace(options, channel_axis=None)
    axes = find_axes(len(view.shape) + (pair.channel_axis is not None), None, pair.channel_axis)
    ref, dist = (axes.restore(image[None], np) for image in (view.ref, view.dist))
    pair = replace(pair, ref=ref, dist=dist, mask=view.mask, origin=view.origin, area=area)
    return Prepared(pair, options, undone)


def _correct_values(
    view: PairView, options: Options, steps: Preparation
) -> tuple[PairView, list[Cause]]:
    """Find the pair's white, and undo the mistakes that `steps` name."""
    # An output whose exposure is to be matched may be on any scale, so it is not checked here.
    other = view.ref if steps.match_exposure else view.dist
    options = replace(options, channel_axis=0)
    checked = check_pair(view.ref, other, view.mask, options, on_host=True, fit=False)
    view, undone = replace(view, white=checked.pair.data_range), []
    kinds = [kind for name, kind in UNDONE.items() if name in steps.undo]
    for kind in kinds + [Exposure] * steps.match_exposure:
        if found := kind.fit(view):
            view = found.undo(view)
            undone.append(found)
    if view.dist.dtype.kind == "f":
        view = replace(view, ref=view.ref.astype(real_type(view.ref), copy=False))
    return view, undone


def cause_view(pair: AlignedPair) -> PairView:
    """Return one picture or volume as causes take it."""
    backend, arrays = choose_backend([pair.ref, pair.dist, pair.mask], None, on_host=True)

    def sliceable(array: Array) -> Array:
        """Slicing would load a Zarr array."""
        is_ready = isinstance(array, np.ndarray) or hasattr(array, "dask")
        return array if is_ready else backend.adopt(array)[0]

    ref, dist = (pair.axes.arrange(sliceable(image), np)[0] for image in arrays[:2])
    if (mask := arrays[2]) is not None:
        mask, unknown = backend.adopt(mask)
        mask = mask != 0 if unknown is None else (mask != 0) & ~unknown
    if (stack := pair.stack_axis) is not None:
        stack = pair.axes.order[1 - ref.ndim :].index(stack)
    origin, is_ycbcr = pair.origin or (0,) * (ref.ndim - 1), bool(pair.planes)
    is_shown = pair.for_viewing and not is_ycbcr
    return PairView(ref, dist, mask, origin, 1.0, is_shown, pair.has_alpha, stack, is_ycbcr)


def _aligned(view: PairView, moved: Moved | None) -> PairView:
    if moved is None and view.ref.shape != view.dist.shape:
        cause = "it has another size than the reference, and neither is found in the other; "
        raise OptionError(cause, "if it is scaled, use ", Keyword("fit", "resize"))
    return moved.undo(view) if moved else view


def _ignoring(view: PairView, boxes: Sequence[Sequence[int]]) -> PairView:
    """Mask rectangles of the last two axes, and so of every slice of a volume."""
    if not boxes:
        return view
    if len(view.shape) < 2:
        raise OptionError(Keyword("ignore"), " is for pictures and volumes.")
    counted = np.ones(view.shape[-2:], bool)
    for x, y, width, height in boxes:
        counted[y : y + height, x : x + width] = False
    mask = np.broadcast_to(counted, view.shape) if view.mask is None else view.mask & counted
    return replace(view, mask=mask)


def _numbers(given: Any, separator: str) -> list[Any]:
    """Return the parts of "1,2" or (1, 2). What is no whole number is -1, and a blank None."""
    if isinstance(given, str):
        parts = [part.strip() for part in given.split(separator)]
        return [int(part) if part.isdecimal() else -1 if part else None for part in parts]
    parts = list(given) if np.iterable(given) else [given]
    return [part and (whole_number(part) or -1) for part in parts]


def _boxes(given: Any) -> list[list[int]]:
    is_one = isinstance(given, str) or not np.iterable(given) or any(map(whole_number, given))
    boxes = [_numbers(box, ",") for box in ([given] if is_one else given)]
    for box in boxes:
        if len(box) != 4 or None in box or min(box) < 0 or not all(box[2:]):
            wanted = " takes a rectangle's x, y, width and height in pixels, such as 10,20,64,32"
            raise OptionError(Keyword("ignore"), f"{wanted}, not {given!r}.")
    return boxes


def _span(given: Any) -> list[int | None] | None:
    if given is None:
        return None
    is_slice = isinstance(given, slice | range)
    parts = _numbers([given.start, given.stop, given.step] if is_slice else given, ":")
    start, stop, step = [*parts, None, None][:3]
    is_empty = step == 0 or (stop is not None and stop <= (start or 0))
    if len(parts) not in (2, 3) or is_empty or min(part or 0 for part in parts) < 0:
        wanted = " takes START:STOP:STEP, counted from 0, such as 100:200 or ::5"
        raise OptionError(Keyword("frames"), f"{wanted}, not {given!r}.")
    return [start, stop, step]
