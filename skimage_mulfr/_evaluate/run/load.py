"""Read a pair as a series of frames. A still picture or a volume is a series of one."""

import threading
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..._definition.errors import Keyword, OptionError
from ..._definition.options import Options
from ..._files.alignment.align import AlignedPair, align
from ..._files.alignment.geometry import in_order_of
from ..._files.formats.read import as_mask, read_image, read_mask
from ..._files.picture import Directions, FileError, Picture, blame
from ..._files.video.decoder import Video
from ..._files.video.frame_pairing import Timetable
from ..._files.video.frames import paired_frames, plays
from ..._metric.comparison import check_pair
from ..causes.clips import align_clips
from ..causes.kinds.late import Late
from ..settings import Settings
from .cases import Case, on_host
from .choice import chosen_for, with_purpose
from .frame import Frame, naming_frame
from .prepare import Preparation, Prepared, prepare


class Reference:
    """A reference that is decoded once, however many threads ask for it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._picture: Picture | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Reference, ()

    def aligned(self, case: Case, settings: Settings) -> AlignedPair:
        """Read the output of `case`, and its reference unless that is done."""
        # While another thread is decoding the reference, do our own file.
        dist = _read(case.dist, case.names["dist"], settings) if self._lock.locked() else None
        with self._lock:
            self._picture = self._picture or _read(case.ref, case.names["ref"], settings)
        dist = dist or _read(case.dist, case.names["dist"], settings)
        colours: Any = {key: getattr(settings, key) for key in ("ignore_profiles", "background")}
        colours["nan_policy"] = settings.options.nan_policy
        pair = align(self._picture, dist, **colours, fit=settings.steps.sizes)
        return with_purpose(pair, settings.options)


def frames(
    case: Case, settings: Settings, reference: Reference, start: int = 0
) -> Generator[Frame]:
    """Yield the frames of a video, the items of a batch, or the one picture, from `start` on."""
    videos, steps = are_videos(case, settings), settings.steps
    if all(videos):
        with closing(video_frames(case, settings, start)) as stream:
            yield from (Frame(*each, index=each.pair.frame_number) for each in stream)
    elif any(videos):
        raise FileError(case.names["dist"], f"of this and {case.names['ref']}, only one is a video")
    else:
        if settings.offset:
            raise OptionError(Keyword("offset"), " is for video files and pipes.")
        aligned = reference.aligned(case, settings)
        mask = in_order_of(_read_mask(case.mask, settings, aligned.directions), aligned.ref)
        aligned = _masked(aligned, mask, case, steps)
        options = _options(aligned, case, settings)
        if options.batch_axis is not None:
            yield from _items(aligned, options, start, steps)
        elif steps.frames:
            raise OptionError(Keyword("frames"), " is for video and batches.")
        else:
            yield Frame(*prepare(aligned, options, steps))


def are_videos(case: Case, settings: Settings) -> list[bool]:
    """Return whether the reference is read as a video, and whether the output is."""
    return [not settings.reader and plays(source) for source in (case.ref, case.dist)]


def video_frames(case: Case, settings: Settings, start: int) -> Generator[Prepared]:
    """Yield two videos' frames, ready to be scored, from the reference's frame `start` on."""
    paths, steps = (case.ref, case.dist), settings.steps
    mask = _read_mask(case.mask, settings)
    shared = "background", "ignore_profiles", "max_pixels", "offset", "sources"
    how: Any = {key: getattr(settings, key) for key in shared}
    # A curve and an order of channels are mistakes in RGB.
    how["rgb"] = settings.rgb or bool(set(steps.undo) - {"flip"} and not steps.luma)
    timetable, moved = Timetable(0), None
    if steps.align:
        opened = partial(Video, max_pixels=settings.max_pixels, sources=settings.sources)
        timetable, moved = align_clips(opened, paths, settings.offset, steps.fit == "resize")
        how["timetable"] = timetable
    late = [Late(timetable.lag)] if timetable.lag else []
    notes = ("Frames are matched by time.",) * timetable.is_retimed
    stream = paired_frames(
        *paths, **how, luma=steps.luma, fit=steps.sizes, start=start, wanted=steps.wanted
    )
    steps = replace(steps, luma=False)  # A video has its own.
    layout = None
    with closing(stream):
        for aligned in stream:
            aligned = _masked(replace(aligned, notes=aligned.notes + notes), mask, case, steps)
            if layout != (layout := (aligned.ref.shape, aligned.data_range)):
                options = _options(aligned, case, settings)
                if any(tally.is_coded for tally in aligned.tallies or ()):
                    # The decoders' own threads take about half of the cores.
                    options = replace(options, workers=max((options.workers or 1) // 2, 1))
            with naming_frame(aligned.frame_number):
                ready = prepare(aligned, options, steps, moved)
            yield ready._replace(undone=[*late, *ready.undone])


def _masked(aligned: AlignedPair, mask: Any, case: Case, steps: Preparation) -> AlignedPair:
    """Join the user's mask with that of the pixels which have data."""
    if mask is None:
        return aligned
    # The metric checks the mask's size too, but cannot name its file.
    shapes = aligned.axes.mask_shapes(aligned.ref.shape)
    if steps.fit == "crop":  # The mask is of the whole reference.
        for shape in (shape for shape in shapes if len(shape) == np.ndim(mask)):
            mask = (mask if hasattr(mask, "shape") else np.asarray(mask))[*map(slice, shape)]
    if np.shape(mask) not in shapes:
        if isinstance(case.mask, Path):
            cause = f"the mask has shape {mask.shape}, but {case.names['ref']} has {shapes[0]}"
            raise FileError(case.mask, f"size mismatch: {cause}")
    elif aligned.mask is not None:
        mask = mask * aligned.mask  # A product leaves labels as they are, to be refused.
    return replace(aligned, mask=mask)


def _options(aligned: AlignedPair, case: Case, settings: Settings) -> Options:
    """The run's options, with what this pair's files and its line of the table settle."""
    options = settings.options
    if settings.chooses_features:
        options = chosen_for(aligned.for_viewing, options, not settings.allow_gain_shift)
    data_range = options.data_range if case.data_range is None else case.data_range
    options = replace(
        options,
        window=aligned.window(options.window),
        data_range=(aligned.data_range or "auto") if data_range == "auto" else data_range,
        channel_axis=aligned.channel_axis,
        batch_axis=aligned.batch_axis,
    )
    if options.batch_axis is None or options.data_range != "auto":
        return options
    # One data range serves every item, so "auto" looks at the whole batch.
    plain = replace(options, features="mean")
    other = aligned.ref if settings.steps.match_exposure or settings.steps.align else aligned.dist
    whole = check_pair(aligned.ref, other, aligned.mask, plain, on_host=True)
    return replace(options, data_range=whole.pair.data_range)


def _items(batch: AlignedPair, options: Options, start: int, steps: Preparation) -> Iterator[Frame]:
    axes, mask = batch.axes, batch.mask
    layout: Any = {"batch_axis": None, "channel_axis": axes.item_channel}
    options = replace(options, **layout)
    if (stack := batch.stack_axis) is not None:
        layout["stack_axis"] = stack - (stack > (axes.batch or 0))
    own_masks = np.shape(mask) == axes.mask_shapes(batch.ref.shape)[1]
    for index in range(batch.ref.shape[axes.batch])[steps.wanted]:
        if index >= start:
            ref, dist = axes.item(batch.ref, index), axes.item(batch.dist, index)
            own = axes.item(mask, index, channel=False) if own_masks else mask
            with naming_frame(index):
                ready = prepare(
                    replace(batch, ref=ref, dist=dist, mask=own, **layout), options, steps
                )
            yield Frame(*ready, index=index)


def _read(source: Any, name: str, settings: Settings) -> Picture:
    if not isinstance(source, Path):
        picture = Picture.from_array(on_host(source), name)
    elif settings.reader is None:
        picture = read_image(source, max_pixels=settings.max_pixels)
    else:
        with blame(source, "the reader failed"):
            picture = Picture.from_array(on_host(settings.reader(source)), source)
    return picture.with_axes(settings.options.channel_axis, settings.options.batch_axis)


def _read_mask(mask: Any, settings: Settings, directions: Directions | None = None) -> Any:
    if not isinstance(mask, Path):
        return on_host(mask)
    if settings.reader is None:
        return read_mask(mask, max_pixels=settings.max_pixels, directions=directions)
    with blame(mask, "the reader failed"):
        return as_mask(Picture.from_array(settings.reader(mask), mask))
