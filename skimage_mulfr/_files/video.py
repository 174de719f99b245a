"""Decode two videos side by side, one frame at a time, through PyAV."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from .._definition.errors import Keyword
from .align import AlignedPair, align
from .layout import make_picture
from .picture import MAX_PIXELS, FileError, Picture, StrPath, blame, check_size, import_extra
from .read import first_bytes

_SUFFIXES = ".264 .265 .3gp .avi .flv .h264 .h265 .hevc .ivf .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg"
_SUFFIXES += " .mts .mxf .nut .ogv .ts .webm .wmv .y4m"

# FFmpeg's numbers.
_UNSPECIFIED_MATRIX = 2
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


def paired_frames(
    ref: StrPath, dist: StrPath, *, rgb: bool = False, max_pixels: int = MAX_PIXELS
) -> Iterator[AlignedPair]:
    """Yield each pair of frames, upright, as luma or as RGB, with its `data_range` set.

    Luma is brought to the reference's depth and range. Different lengths raise
    `FileError` only at the end, so keep no result until then.
    """
    first, second = _Video(Path(ref), max_pixels), _Video(Path(dist), max_pixels)
    with closing(first.frames()) as refs, closing(second.frames()) as dists:
        for a, b in zip_longest(refs, dists):
            if a is None or b is None:
                continue  # Count the rest, for the message.
            if rgb:
                pictures = first.rgb(a, b, _depth(a)), second.rgb(b, a, _depth(a))
            else:
                pictures = _on_one_scale(first.luma(a), second.luma(b), a, b)
            yield replace(align(*pictures), data_range=2 ** _depth(a) - 1)
    if first.count != second.count:
        raise FileError(dist, f"has {second.count} frames, but {ref} has {first.count}")


def _on_one_scale(ref: Picture, dist: Picture, a: Any, b: Any) -> tuple[Picture, Picture]:
    """Give the output's luma the black and white of the reference. `a` and `b` are the frames."""
    (black, white), (low, high) = _black_and_white(a), _black_and_white(b)
    if (black, white) == (low, high):
        return ref, dist
    pixels = (dist.pixels - np.float32(low)) * (white - black) / (high - low) + black
    if not black:  # Full range cannot show what lies beyond black and white.
        pixels = pixels.clip(0, white)
    dist = replace(dist, pixels=pixels, bit_depth=ref.bit_depth)
    return replace(ref, pixels=ref.pixels.astype(np.float32)), dist


def _black_and_white(frame: Any) -> tuple[int, int]:
    """Limited range scales by a power of two: white is 235 at 8 bits and 940 at 10."""
    if _colour_range(frame) == _FULL_RANGE:
        return 0, 2 ** _depth(frame) - 1
    return 16 << (_depth(frame) - 8), 235 << (_depth(frame) - 8)


def _is_rgb(frame: Any) -> bool:
    return frame.format.is_rgb or frame.format.has_palette


def _depth(frame: Any) -> int:
    return max(frame.format.components[0].bits, 8)


def _colour_range(frame: Any) -> int:
    """Without a tag, FFmpeg takes YUV as limited, and grey and RGB as full."""
    name = frame.format.name
    full = _is_rgb(frame) or name.startswith(("yuvj", "gray", "ya", "mono"))
    return int(frame.color_range) or (_FULL_RANGE if full else _LIMITED_RANGE)


class _Video:
    def __init__(self, path: Path, max_pixels: int) -> None:
        av = import_extra("av", "video", path)
        first_bytes(path)
        self.path, self.max_pixels, self.count = path, max_pixels, 0
        self._av, self._orientation = av, 1
        self._converter = av.video.reformatter.VideoReformatter()
        # FFmpeg's default shortcuts darken 8-bit 4:2:0 by more than a level.
        flags = av.video.reformatter.Interpolation
        self._flags = flags.BILINEAR | flags.ACCURATE_RND | flags.FULL_CHR_H_INT

    def frames(self) -> Generator[Any, None, None]:
        # Neither the name nor a playlist inside the file may lead FFmpeg to the network.
        url, options = f"file:{self.path}", {"protocol_whitelist": "file"}
        # PyAV 18, the last for Python 3.11, refuses tags that are not UTF-8 unless told otherwise.
        lenient: Any = {"metadata_errors": "replace"} if self._av.__version__[:3] == "18." else {}
        with (
            blame(self.path, "is not a video, or is truncated or damaged"),
            self._av.open(url, container_options=options, **lenient) as container,
        ):
            stream: Any = container.streams.best("video")
            if stream is None:
                raise FileError(self.path, "has no video stream")
            codec = stream.codec_context
            check_size(self.path, codec.width * codec.height, self.max_pixels)
            codec.thread_type = "AUTO"
            # Where segments of MPEG-TS were joined, the count of its packets starts again.
            counted = container.format.name == "mpegts"
            for packet in container.demux(stream):
                frames = packet.decode()
                if (packet.is_corrupt and not counted) or any(frame.is_corrupt for frame in frames):
                    raise ValueError(f"near frame {self.count}")
                for frame in frames:
                    if not self.count:
                        self._read_orientation(frame)
                    self.count += 1
                    yield frame
        if not self.count:
            raise FileError(self.path, "has no frames")

    def _read_orientation(self, frame: Any) -> None:
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
            a, b, _, c, d = np.sign(np.frombuffer(matrix, np.int32)[:5]).tolist()
            self._orientation = _ORIENTATIONS.get((a, b, c, d), 1)

    def luma(self, frame: Any) -> Picture:
        """The stored plane. Converting to grey would stretch a limited range and round."""
        if _is_rgb(frame):
            cause = "is coded as RGB and has no luma plane; use "
            raise FileError(self.path, cause, Keyword("rgb", True))
        depth = _depth(frame)
        planar = frame.format.name.startswith(("yuv", "gray", "nv"))
        if not planar or frame.format.is_big_endian:
            layout = "yuv444p" if depth == 8 else f"yuv444p{depth}le"
            frame = self._convert(frame, layout, dst_color_range=_colour_range(frame))
        plane = frame.planes[0]
        rows = np.frombuffer(plane, np.uint8 if depth == 8 else "<u2").reshape(plane.height, -1)
        return self._picture(rows[:, : plane.width, None], depth)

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
