"""Bring the frames of two videos to the reference's planes, one pair at a time."""

import math
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..._definition.errors import Keyword
from ..alignment.align import AlignedPair, align, sentences
from ..alignment.crop_resize import Fit
from ..alignment.geometry import common_axes
from ..colour.common_space import refuse_hdr
from ..colour.models import LUMA_PARTS, ycbcr_matrix
from ..layout import make_picture
from ..picture import MAX_PIXELS, FileError, StrPath
from .decoder import FULL_RANGE, UNSPECIFIED, Video, colour_range, depth_of, is_grey, is_rgb
from .frame_pairing import Clip, pair_frames
from .planes import Planes
from .sources import Sources, is_pipe

_SUFFIXES = ".264 .265 .266 .3gp .asf .avi .dv .flv .h264 .h265 .hevc .ivf .m2ts .m2v .m4v .mjpeg"
_SUFFIXES += (
    " .mkv .mov .mp4 .mpeg .mpg .mts .mxf .nut .obu .ogv .ts .vob .vvc .webm .wmv .y4m .yuv"
)


def is_video(path: StrPath) -> bool:
    """Whether the name is that of a video."""
    return Path(path).suffix.lower() in _SUFFIXES.split()


def plays(path: object) -> bool:
    """Whether an input that the user named is read as a video, as every pipe is."""
    return isinstance(path, Path) and (is_video(path) or is_pipe(path))


def paired_frames(
    ref: StrPath,
    dist: StrPath,
    *,
    rgb: bool = False,
    luma: bool = False,
    max_pixels: int = MAX_PIXELS,
    fit: Fit | None = None,
    background: str | None = None,
    ignore_profiles: bool = False,
    sources: Sources | None = None,
    **pairing: Any,
) -> Generator[AlignedPair]:
    """Yield the frames that `pair_frames` pairs, upright, in the reference's depth and range.

    They are Y, Cb and Cr, channel first; or `luma` alone, as also for two grey videos; or `rgb`,
    as also for video that is transparent or coded so. Each has the notes of all before.
    """
    first, second = (Video(Path(path), max_pixels, sources or Sources()) for path in (ref, dist))
    notes: dict[str, None] = {}
    with closing(first.frames()) as refs, closing(second.frames()) as dists:
        clips = Clip(first.path, refs, first.tally), Clip(second.path, dists, second.tally)
        for ours, theirs in pair_frames(*clips, **pairing):
            a, b = ours.frame, theirs.frame
            # Y4M and raw frames have no room for a tag, so they are compared as stored.
            if not ignore_profiles and all(v.hdr or v.tally.is_coded for v in (first, second)):
                refuse_hdr((first.path, first.hdr), (second.path, second.hdr))
            if fit == "resize":
                b = second.resized(b, first.upright((a.width, a.height)))
            pair = _aligned(first, second, a, b, rgb, luma, fit, background)
            notes |= dict.fromkeys((*_differences(first, second), *pair.notes))
            shown = math.prod(pair.axes.without(pair.ref.shape, pair.channel_axis))
            yield replace(
                pair,
                data_range=2 ** depth_of(a) - 1,
                for_viewing=True,
                tallies=(first.tally, second.tally),
                area=b.width * b.height,
                kept=shown / (a.width * a.height),
                frame_number=ours.number,
                notes=tuple(notes),
            )


def _differences(first: Video, second: Video) -> Generator[str]:
    yield from sentences(first.notes, second.notes)
    for tag, ours in first.tags.items():
        if (theirs := second.tags[tag]) != ours:
            yield (
                f"The {tag} is {ours} in the reference but {theirs} in the output. "
                "A player shows that difference, and the score does not."
            )


def _aligned(
    first: Video,
    second: Video,
    a: Any,
    b: Any,
    rgb: bool,
    luma: bool,
    fit: Fit | None,
    background: str | None,
) -> AlignedPair:
    """`a` and `b` are the frames. One without a matrix takes the other's."""
    for frame, other in ((a, b), (b, a)):
        if frame.colorspace == UNSPECIFIED and not is_rgb(other):
            frame.colorspace = other.colorspace
    transparent = [video.path for video, f in ((first, a), (second, b)) if video.is_transparent(f)]
    reason = ""
    if transparent and luma and not rgb:
        raise FileError(transparent[0], "has transparency; leave out ", Keyword("luma", True))
    if transparent:
        reason = "Video with transparency is scored as RGB, not as Y, Cb and Cr."
    elif not luma and (is_rgb(a) or is_rgb(b)):
        rgb, reason = rgb or is_rgb(a), "The output is coded as RGB, so both are scored as RGB."
    elif not luma and a.colorspace != b.colorspace and {a.colorspace, b.colorspace} - {*LUMA_PARTS}:
        reason = "The videos have unlike kinds of planes, so both are scored as RGB."
    if not (rgb or reason):
        return _native_pair(first, second, a, b, luma or (is_grey(a) and is_grey(b)), fit)
    pictures = first.rgb(a, b, depth_of(a)), second.rgb(b, a, depth_of(a))
    pair = align(*pictures, fit=fit, background=background, keep_alpha=True)
    return replace(pair, notes=pair.notes + (reason,) * (not rgb))


def _native_pair(
    first: Video, second: Video, a: Any, b: Any, luma: bool, fit: Fit | None
) -> AlignedPair:
    """The output gets the black, white and matrix of the reference."""
    stored, notes = (first.planes(a), second.planes(b)), []
    x, y = (each.planes[0][None] if luma else each for each in stored)
    if x.shape != y.shape:
        sides = (
            make_picture(np.moveaxis(p[:], 0, -1), v.path) for p, v in ((x, first), (y, second))
        )
        fitted = common_axes(next(sides), next(sides), fit)
        x, y = (np.moveaxis(np.atleast_3d(picture.pixels), -1, 0) for picture in fitted)
    (zeros, spans), white = _levels(a), 2 ** depth_of(a) - 1
    is_remixed = LUMA_PARTS.get(a.colorspace) != LUMA_PARTS.get(b.colorspace)
    if is_remixed:
        done = "differs from" if luma else "is converted to"
        notes.append(f"The output's colour matrix {done} the reference's.")
    if (zeros, spans) != _levels(b):
        notes.append(f"The output is scaled from {_describe(b)} to the reference's {_describe(a)}.")
    if (zeros, spans) != _levels(b) or (is_remixed and not luma):
        levels = np.array([zeros, spans, *_levels(b)], np.float32)
        zero, span, own_zero, own_span = levels[:, : x.shape[0], None, None]
        x, y = np.asarray(x, np.float32), np.asarray(y) - own_zero
        if is_remixed and not luma:
            mix = ycbcr_matrix(b.colorspace) @ np.linalg.inv(ycbcr_matrix(a.colorspace))
            y = np.tensordot(mix.T, y / own_span, 1) * own_span
        y = y * span / own_span + zero
        if not zeros[0]:  # Full range cannot show what lies beyond black and white.
            y = y.clip(0, white)
    if luma:
        return AlignedPair(x[0], y[0], declared=True, notes=tuple(notes))
    if len({(f.format.chroma_width(4), f.format.chroma_height(4)) for f in (a, b)}) > 1:
        notes.append("The videos subsample colour differently, so its samples are repeated.")
    samples = (*(plane.size for plane in stored[0].planes), 0, 0)[:3]
    planes = Planes(zeros, tuple(white / span for span in spans), samples, int(a.colorspace))
    return AlignedPair(x, y, channel_axis=0, declared=True, planes=planes, notes=tuple(notes))


def _levels(frame: Any) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Each plane's black and span. Limited range scales by powers of two: 235 becomes 940."""
    unit, white = 1 << (depth_of(frame) - 8), 2 ** depth_of(frame) - 1
    if colour_range(frame) == FULL_RANGE:
        return (0, 128 * unit, 128 * unit), (white, white, white)
    return (16 * unit, 128 * unit, 128 * unit), (219 * unit, 224 * unit, 224 * unit)


def _describe(frame: Any) -> str:
    kind = "full" if colour_range(frame) == FULL_RANGE else "limited"
    return f"{depth_of(frame)}-bit {kind} range"
