"""Decode two videos side by side, one frame at a time, through PyAV."""

import math
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .._definition.errors import Keyword
from .align import AlignedPair, align
from .fit import Fit
from .frame_pairing import Clip, Decoded, pair_frames
from .frame_pairing import LengthError as LengthError
from .geometry import common_axes
from .layout import make_picture, turned
from .picture import MAX_PIXELS, FileError, Picture, StrPath, blame, check_size, import_extra
from .reel import Planes, Reel
from .sources import Sources, is_pipe
from .subsampled import Subsampled

_SUFFIXES = ".264 .265 .3gp .avi .flv .h264 .h265 .hevc .ivf .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg"
_SUFFIXES += " .mts .mxf .nut .ogv .ts .webm .wmv .y4m .yuv"

# FFmpeg's numbers.
_UNSPECIFIED_MATRIX = 2
_BT601_MATRICES = {5, 6}
_LIMITED_RANGE, _FULL_RANGE = 1, 2
# The EXIF orientation for the signs of a display matrix's a, b, c and d.
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}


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
    sources: Sources | None = None,
    **pairing: Any,
) -> Generator[AlignedPair]:
    """Yield the frames that `pair_frames` pairs, upright, in the reference's depth and range.

    They are Y, Cb and Cr, channel first; or `luma` alone, as also for two grey videos; or `rgb`,
    as also where the two have no planes in common.
    """
    first, second = (_Video(Path(path), max_pixels, sources or Sources()) for path in (ref, dist))
    with closing(first.frames()) as refs, closing(second.frames()) as dists:
        clips = Clip(first.path, refs, first.reel), Clip(second.path, dists, second.reel)
        for ours, theirs in pair_frames(*clips, **pairing):
            pair = _aligned(first, second, ours.frame, theirs.frame, rgb, luma, fit)
            yield replace(pair, reels=(first.reel, second.reel), frame_number=ours.number)


def _aligned(
    first: _Video, second: _Video, a: Any, b: Any, rgb: bool, luma: bool, fit: Fit | None
) -> AlignedPair:
    if fit == "resize":
        b = second.resized(b, first.upright((a.width, a.height)))
    if rgb or not (luma or _share_planes(a, b)):
        pair = align(first.rgb(a, b, _depth(a)), second.rgb(b, a, _depth(a)), fit=fit)
    else:
        alone = luma or (_is_grey(a) and _is_grey(b))
        pair = _native_pair(first, second, a, b, alone, fit)
    shown = math.prod(pair.axes.without(pair.ref.shape, pair.channel_axis))
    pair = replace(pair, area=b.width * b.height, kept=shown / (a.width * a.height))
    return replace(pair, data_range=2 ** _depth(a) - 1, for_viewing=True)


def _share_planes(a: Any, b: Any) -> bool:
    """Whether Y, Cb and Cr mean the same in both frames. One without a matrix takes the other's."""
    matrices = {int(a.colorspace), int(b.colorspace)} - {_UNSPECIFIED_MATRIX}
    return not (_is_rgb(a) or _is_rgb(b)) and (len(matrices) < 2 or matrices == _BT601_MATRICES)


def _native_pair(
    first: _Video, second: _Video, a: Any, b: Any, luma: bool, fit: Fit | None
) -> AlignedPair:
    """`a` and `b` are the frames. The output gets the black and white of the reference."""
    stored = first.planes(a), second.planes(b)
    x, y = (each.planes[0][None] if luma else each for each in stored)
    if x.shape != y.shape:
        fitted = common_axes(first.picture_of(x), second.picture_of(y), fit)
        x, y = (np.moveaxis(np.atleast_3d(picture.pixels), -1, 0) for picture in fitted)
    (zeros, spans), white = _levels(a), 2 ** _depth(a) - 1
    if (zeros, spans) != _levels(b):
        levels = np.array([zeros, spans, *_levels(b)], np.float32)
        zero, span, own_zero, own_span = levels[:, : x.shape[0], None, None]
        x, y = np.asarray(x, np.float32), (np.asarray(y) - own_zero) * span / own_span + zero
        if not zeros[0]:  # Full range cannot show what lies beyond black and white.
            y = y.clip(0, white)
    if luma:
        return AlignedPair(x[0], y[0], declared=True)
    matrix = b.colorspace if a.colorspace == _UNSPECIFIED_MATRIX else a.colorspace
    samples = (*(plane.size for plane in stored[0].planes), 0, 0)[:3]
    planes = Planes(zeros, tuple(white / span for span in spans), samples, int(matrix))
    return AlignedPair(x, y, channel_axis=0, declared=True, planes=planes)


def _levels(frame: Any) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Each plane's black and span. Limited range scales by powers of two: 235 becomes 940."""
    unit, white = 1 << (_depth(frame) - 8), 2 ** _depth(frame) - 1
    if _colour_range(frame) == _FULL_RANGE:
        return (0, 128 * unit, 128 * unit), (white, white, white)
    return (16 * unit, 128 * unit, 128 * unit), (219 * unit, 224 * unit, 224 * unit)


def _is_grey(frame: Any) -> bool:
    return frame.format.name.startswith(("gray", "ya", "mono"))


def _is_rgb(frame: Any) -> bool:
    return frame.format.is_rgb or frame.format.has_palette


def _depth(frame: Any) -> int:
    return max(frame.format.components[0].bits, 8)


def _colour_range(frame: Any) -> int:
    """Without a tag, FFmpeg takes YUV as limited, and grey and RGB as full."""
    full = _is_rgb(frame) or _is_grey(frame) or frame.format.name.startswith("yuvj")
    return int(frame.color_range) or (_FULL_RANGE if full else _LIMITED_RANGE)


class _Video:
    def __init__(self, path: Path, max_pixels: int, sources: Sources) -> None:
        av = import_extra("av", "video", path)
        self.path, self.max_pixels, self.reel = path, max_pixels, Reel()
        self._av, self._orientation, self._sources = av, 1, sources
        self._converter = av.video.reformatter.VideoReformatter()
        self._scaler = av.video.reformatter.VideoReformatter()
        # FFmpeg's default shortcuts darken 8-bit 4:2:0 by more than a level.
        flags = av.video.reformatter.Interpolation
        self._flags = flags.BILINEAR | flags.ACCURATE_RND | flags.FULL_CHR_H_INT

    def frames(self) -> Generator[Decoded]:
        with self._sources.open(self._av, self.path, self.max_pixels) as container:
            stream: Any = container.streams.best("video")
            if stream is None:
                raise FileError(self.path, "has no video stream")
            codec = stream.codec_context
            check_size(self.path, codec.width * codec.height, self.max_pixels)
            codec.thread_type, self.reel.is_coded = "AUTO", codec.name != "rawvideo"
            # Where segments of MPEG-TS were joined, the count of its packets starts again.
            counted = container.format.name == "mpegts"
            # A bare stream is given 25 frames a second for want of better.
            has_clock = not container.format.flags & self._av.format.Flags.no_timestamps.value
            has_clock = has_clock and container.format.name != "rawvideo"
            for packet in container.demux(stream):
                self.reel.size += packet.size
                frames = packet.decode()
                if (packet.is_corrupt and not counted) or any(frame.is_corrupt for frame in frames):
                    raise ValueError(f"near frame {self.reel.frames}")
                for frame in frames:
                    if not self.reel.frames:
                        self._read_orientation(frame)
                    decoded = Decoded(frame, self.reel.frames, frame.time if has_clock else None)
                    self.reel.count(decoded.time)
                    yield decoded
        if not self.reel.frames:
            raise FileError(self.path, "has no frames")

    def _read_orientation(self, frame: Any) -> None:
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
            a, b, _, c, d = np.sign(np.frombuffer(matrix, np.int32)[:5]).tolist()
            self._orientation = _ORIENTATIONS.get((a, b, c, d), 1)

    def upright(self, size: tuple[int, int]) -> tuple[int, int]:
        """Turn a stored width and height into those that are shown, or back."""
        return size[::-1] if self._orientation > 4 else size

    def resized(self, frame: Any, shown: tuple[int, int]) -> Any:
        """The frame as FFmpeg's `scale` filter would bring it to this size: bicubic."""
        ranges = dict.fromkeys(("src_color_range", "dst_color_range"), _colour_range(frame))
        if (size := self.upright(shown)) == (frame.width, frame.height):
            return frame
        with blame(self.path, f"cannot be resized in the pixel format {frame.format.name}"):
            return self._scaler.reformat(frame, *size, interpolation="BICUBIC", **ranges)

    def planes(self, frame: Any) -> Subsampled:
        """The stored planes. Converting would stretch a limited range and round."""
        if _is_rgb(frame):
            cause = "is coded as RGB and has no luma plane; leave out "
            raise FileError(self.path, cause, Keyword("luma", True))
        depth, form = _depth(frame), frame.format
        if not form.name.startswith(("yuv", "gray")) or form.is_big_endian:
            across, down = form.chroma_width(4) < 4, form.chroma_height(4) < 4
            layout = f"yuv{'420' if down else '422' if across else '444'}p"
            layout += "" if depth == 8 else f"{depth}le"
            frame = self._convert(frame, layout, dst_color_range=_colour_range(frame))
        dtype = np.uint8 if depth == 8 else np.dtype("<u2")
        stored = [
            np.frombuffer(plane, dtype).reshape(plane.height, -1)[:, : plane.width]
            for plane in frame.planes[:3]
        ]
        return Subsampled(stored, 1 << (depth - 1), partial(turned, orientation=self._orientation))

    def picture_of(self, planes: Any) -> Picture:
        """Wrap (channel, rows, columns) that are upright already."""
        return make_picture(np.moveaxis(np.asarray(planes), 0, -1), self.path)

    def rgb(self, frame: Any, other: Any, depth: int) -> Picture:
        """RGB on the scale of `depth`. A frame without a matrix takes its partner's."""
        if frame.colorspace == _UNSPECIFIED_MATRIX and not _is_rgb(other):
            frame.colorspace = other.colorspace
        if max(_depth(frame), _depth(other)) == 8:
            return self._picture(self._convert(frame, "rgb24", _FULL_RANGE).to_ndarray(), 8)
        if not _is_rgb(frame):
            # FFmpeg has a coarser route to RGB from 8 bits, so both frames start from one format.
            frame = self._convert(frame, "yuv444p16le", _colour_range(frame))
        pixels = self._convert(frame, "rgb48le", _FULL_RANGE).to_ndarray()
        picture = self._picture(pixels / np.float32(65535 / (2**depth - 1)), depth)
        return replace(picture, bit_depth=depth)

    def _convert(self, frame: Any, layout: str, dst_color_range: int) -> Any:
        ranges = {"src_color_range": _colour_range(frame), "dst_color_range": dst_color_range}
        with blame(self.path, f"has the unsupported pixel format {frame.format.name}"):
            return self._converter.reformat(
                frame, format=layout, interpolation=self._flags, **ranges
            )

    def _picture(self, pixels: np.ndarray, depth: int) -> Picture:
        return make_picture(pixels, self.path, depth=depth, orientation=self._orientation)
