"""Read a pair as a series of frames. A still picture or a volume is a series of one."""

import threading
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from .._definition.options import Options
from .._files.align import AlignedPair, align
from .._files.picture import FileError, Picture, blame
from .._files.read import read_image, read_mask
from .._files.video import is_video, paired_frames
from .._metric.comparison import Comparison, check_pair
from .._metric.details import Rp2Details, rp2_details
from .alpha import seeing_alpha
from .plan import Pair, Source
from .settings import Settings


@dataclass(frozen=True, eq=False)
class Frame:
    """Two arrays and the options to score them with. `index` is None for a still picture."""

    ref: Any
    dist: Any
    options: dict[str, Any]
    index: int | None = None
    has_alpha: bool = False

    @property
    def extent(self) -> list[int]:
        """The shape without the channels."""
        return [n for axis, n in enumerate(self.ref.shape) if axis != self.options["channel_axis"]]

    def details(self, **changes: Any) -> Rp2Details:
        """Return `rp2_details` of the frame."""
        return rp2_details(self.ref, self.dist, **self._options(changes))

    def checked(self, **changes: Any) -> Comparison:
        """Return the arrays as the metric sees them, without scoring them."""
        options = self._options(changes)
        return check_pair(
            self.ref, self.dist, options.pop("mask"), Options(**options), on_host=True
        )

    def _options(self, changes: dict[str, Any]) -> dict[str, Any]:
        options = self.options | changes
        if self.has_alpha:
            options["features"] = seeing_alpha(options["features"])
        return options


class Reference:
    """A reference that is decoded once, however many threads ask for it."""

    def __init__(self, source: Source, settings: Settings) -> None:
        self._source, self._settings = source, settings
        self._lock = threading.Lock()
        self._picture: Picture | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Reference, (self._source, self._settings)

    def aligned_with(self, dist: Source) -> AlignedPair:
        """Read `dist`, and the reference unless that is done."""
        if self._lock.locked():  # Another thread is decoding it: do our own file meanwhile.
            picture = _read(dist, self._settings)
            return align(self._get(), picture)
        return align(self._get(), _read(dist, self._settings))

    def _get(self) -> Picture:
        with self._lock:
            if self._picture is None:
                self._picture = _read(self._source, self._settings)
            return self._picture


def frames(
    pair: Pair, settings: Settings, reference: Reference | None = None
) -> Generator[Frame, None, None]:
    """Yield the frames of a video, the items of a batch, or the one picture."""
    mask = _read_mask(pair.mask, settings)
    paths = pair.ref.value, pair.dist.value
    videos = [not settings.reader and isinstance(p, Path) and is_video(p) for p in paths]
    if all(videos):
        stream: Any = paired_frames(*paths, rgb=settings.rgb, max_pixels=settings.max_pixels)
        with closing(stream):
            for index, aligned in enumerate(stream):
                yield replace(_frame(aligned, pair, settings, mask), index=index)
    elif any(videos):
        raise FileError(pair.dist.name, f"of this and {pair.ref.name}, only one is a video")
    else:
        aligned = (reference or Reference(pair.ref, settings)).aligned_with(pair.dist)
        if aligned.batch_axis is None:
            yield _frame(aligned, pair, settings, mask)
        else:
            yield from _items(_frame(aligned, pair, settings, mask), aligned.batch_axis)


def _frame(aligned: AlignedPair, pair: Pair, settings: Settings, mask: Any) -> Frame:
    data_range = settings.data_range if pair.data_range is None else pair.data_range
    if data_range == "auto" and aligned.data_range is not None:
        data_range = aligned.data_range
    options = {
        "window": aligned.window(settings.window),
        "features": settings.features,
        "data_range": data_range,
        "channel_axis": aligned.channel_axis,
        "mask": mask,
        "nan_policy": settings.nan_policy,
        "symmetric": settings.symmetric,
    }
    if isinstance(pair.mask, Path):
        _check_mask_size(mask, aligned, pair)
    return Frame(aligned.ref, aligned.dist, options, has_alpha=aligned.has_alpha)


def _check_mask_size(mask: Any, aligned: AlignedPair, pair: Pair) -> None:
    """The metric checks this too, but cannot name the mask's file."""
    shared, own = (
        tuple(n for axis, n in enumerate(aligned.ref.shape) if axis not in without)
        for without in ((aligned.channel_axis, aligned.batch_axis), (aligned.channel_axis,))
    )
    if mask.shape not in (shared, own):
        cause = f"size mismatch: the mask has shape {mask.shape}, but {pair.ref.name} has {shared}"
        raise FileError(pair.mask, cause)


def _items(batch: Frame, axis: int) -> Generator[Frame, None, None]:
    options = dict(batch.options)
    # One data range serves every item.
    options["data_range"] = batch.checked(batch_axis=axis).pair.data_range
    mask, channel_axis = options["mask"], options["channel_axis"]
    own_masks = np.ndim(mask) == batch.ref.ndim - (channel_axis is not None)
    mask_axis = axis
    if channel_axis is not None:
        options["channel_axis"] -= channel_axis > axis
        mask_axis -= axis > channel_axis

    def item(array: Any, along: int, index: int) -> Any:
        return array[(slice(None),) * along + (index,)]

    for index in range(batch.ref.shape[axis]):
        own = {"mask": item(mask, mask_axis, index)} if own_masks else {}
        ref, dist = item(batch.ref, axis, index), item(batch.dist, axis, index)
        yield replace(batch, ref=ref, dist=dist, options=options | own, index=index)


def _read(source: Source, settings: Settings) -> Picture:
    if not isinstance(source.value, Path):
        picture = Picture.from_array(source.value, source.name)
    elif settings.reader is None:
        picture = read_image(source.value, max_pixels=settings.max_pixels)
    else:
        with blame(source.value, "the reader failed"):
            picture = Picture.from_array(settings.reader(source.value), source.value)
    return picture.with_axes(settings.channel_axis, settings.batch_axis)


def _read_mask(mask: Any, settings: Settings) -> Any:
    if not isinstance(mask, Path):
        return mask
    if settings.reader is None:
        return read_mask(mask, max_pixels=settings.max_pixels)
    with blame(mask, "the reader failed"):
        return np.asarray(settings.reader(mask)) != 0
