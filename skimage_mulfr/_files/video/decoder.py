"""Decode one video through PyAV, and give its frames as planes or as RGB."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..._definition.errors import Keyword
from ..colour.profiles import HDR_TRANSFERS
from ..layout import TURNED, make_picture, turned
from ..picture import OPAQUE, FileError, Picture, blame, check_size, import_extra
from .frame_pairing import Decoded
from .planes import Subsampled
from .sources import Sources, is_pipe
from .tally import StreamTally

# FFmpeg's numbers.
UNSPECIFIED = 2
LIMITED_RANGE, FULL_RANGE = 1, 2
# These decoders label every frame with one matrix, whatever the encoder was given.
_FIXED_MATRIX = ("dnxhd", "libvpx", "mjpeg", "mjpegb", "speedhq", "vp8")
# FFmpeg's own decoders skip the alpha that WebM keeps beside the colours.
_WITH_ALPHA = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
# The EXIF orientation for the signs of a display matrix's a, b, c and d.
_ORIENTATIONS = {(-1, 0, 0, 1): 2, (-1, 0, 0, -1): 3, (1, 0, 0, -1): 4, (0, 1, 1, 0): 5}
_ORIENTATIONS |= {(0, 1, -1, 0): 6, (0, -1, -1, 0): 7, (0, -1, 1, 0): 8}
# What a player obeys, by code. Any other code plays as ordinary video does.
_TRANSFERS = {8: "linear"} | HDR_TRANSFERS
_PRIMARIES = {9: "BT.2020", 11: "DCI-P3", 12: "Display P3"}
_FIELDS = dict.fromkeys((2, 4), "top field first") | dict.fromkeys((3, 5), "bottom field first")


def is_grey(frame: Any) -> bool:
    return frame.format.name.startswith(("gray", "ya", "mono"))


def is_rgb(frame: Any) -> bool:
    return frame.format.is_rgb or frame.format.has_palette


def depth_of(frame: Any) -> int:
    return max(frame.format.components[0].bits, 8)


def colour_range(frame: Any) -> int:
    """Without a tag, FFmpeg takes YUV as limited, and grey and RGB as full."""
    full = is_rgb(frame) or is_grey(frame) or frame.format.name.startswith("yuvj")
    return int(frame.color_range) or (FULL_RANGE if full else LIMITED_RANGE)


def _samples(frame: Any, plane: Any) -> np.ndarray:
    dtype = np.uint8 if depth_of(frame) == 8 else np.dtype("<u2")
    return np.frombuffer(plane, dtype).reshape(plane.height, -1)[:, : plane.width]


class Video:
    """Once a frame has come, `tags` say how it is to be played, and `notes` what we did to it."""

    def __init__(self, path: Path, max_pixels: int, sources: Sources) -> None:
        av = import_extra("av", "video", path)
        self.path, self.max_pixels, self.tally = path, max_pixels, StreamTally()
        self.tags: dict[str, str] = {}
        self.hdr: str | None = None
        self.notes: list[str] = []
        self._is_transparent: bool | None = None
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
            matrix, is_tagged = codec.colorspace, codec.color_primaries != UNSPECIFIED
            if "1" in map(stream.metadata.get, ("alpha_mode", "ALPHA_MODE")):
                codec = self._with_alpha(codec)
            codec.thread_type, self.tally.is_coded = "AUTO", codec.name != "rawvideo"
            # Where segments of MPEG-TS were joined, the count of its packets starts again.
            counted = container.format.name == "mpegts"
            # A bare stream is given 25 frames a second for want of better.
            has_clock = not container.format.flags & self._av.format.Flags.no_timestamps.value
            has_clock = has_clock and container.format.name != "rawvideo"
            for packet in container.demux(stream):
                self.tally.size += packet.size
                frames = codec.decode(packet)
                if (packet.is_corrupt and not counted) or any(frame.is_corrupt for frame in frames):
                    raise ValueError(f"near frame {self.tally.frames}")
                for frame in frames:
                    if not self.tally.frames:
                        self._read_tags(stream, frame)
                    if codec.name in _FIXED_MATRIX and not is_rgb(frame):
                        # Where the container is silent, the stream repeats the decoder's label.
                        is_declared = is_tagged or matrix != frame.colorspace
                        frame.colorspace = matrix if is_declared else UNSPECIFIED
                    frame.time_base = stream.time_base
                    decoded = Decoded(frame, self.tally.frames, frame.time if has_clock else None)
                    self.tally.count(decoded.time)
                    yield decoded
        if not self.tally.frames:
            raise FileError(self.path, "has no frames")

    def _with_alpha(self, codec: Any) -> Any:
        if codec.name not in _WITH_ALPHA:
            return codec
        decoder = self._av.CodecContext.create(_WITH_ALPHA[codec.name], "r")
        for tag in ("colorspace", "color_range", "color_primaries", "color_trc"):
            setattr(decoder, tag, getattr(codec, tag))
        return decoder

    def _read_tags(self, stream: Any, frame: Any) -> None:
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
            a, b, _, c, d = np.sign(np.frombuffer(matrix, np.int32)[:5]).tolist()
            self._orientation = _ORIENTATIONS.get((a, b, c, d), 1)
            self.notes += ["a rotation by no right angle is not applied"] * bool(a and b)
        self.notes += [TURNED] * (self._orientation > 1)
        videos = stream.container.streams.video
        if sum(not each.disposition & each.disposition.attached_pic for each in videos) > 1:
            self.notes.append("only the main one of several video streams is read")
        ratio = stream.sample_aspect_ratio
        width, height = self.upright((ratio.numerator, ratio.denominator) if ratio else (1, 1))
        self.hdr = HDR_TRANSFERS.get(frame.color_trc)
        self.tags = {
            "transfer": _TRANSFERS.get(frame.color_trc, "standard or untagged"),
            "colour gamut": _PRIMARIES.get(frame.color_primaries, "standard or untagged"),
            "sample aspect ratio": f"{width}:{height}",
            "field order": _FIELDS.get(stream.codec_context.field_order, "progressive or untagged"),
        }

    def upright(self, size: tuple[int, int]) -> tuple[int, int]:
        """Turn a stored width and height into those that are shown, or back."""
        return size[::-1] if self._orientation > 4 else size

    def resized(self, frame: Any, shown: tuple[int, int]) -> Any:
        """The frame as FFmpeg's `scale` filter would bring it to this size: bicubic."""
        ranges = dict.fromkeys(("src_color_range", "dst_color_range"), colour_range(frame))
        if (size := self.upright(shown)) == (frame.width, frame.height):
            return frame
        with blame(self.path, f"cannot be resized in the pixel format {frame.format.name}"):
            return self._scaler.reformat(frame, *size, interpolation="BICUBIC", **ranges)

    def is_transparent(self, frame: Any) -> bool:
        """Whether anything shows through any frame, since one clip is scored in one way."""
        if self._is_transparent is None:
            self._is_transparent = frame.format.has_palette or frame.format.components[-1].is_alpha
            if self._is_transparent and not is_pipe(self.path):
                ahead = Video(self.path, self.max_pixels, self._sources)
                with closing(ahead.frames()) as frames:
                    self._is_transparent = any(ahead.alpha(f.frame).min() < OPAQUE for f in frames)
        return self._is_transparent

    def alpha(self, frame: Any) -> np.ndarray:
        """The opacity of the stored pixels, from 0 to 1."""
        form, white = frame.format, 2 ** depth_of(frame) - 1
        if form.is_planar and not form.is_big_endian and white < 2**16:
            alpha = _samples(frame, frame.planes[-1])
        else:
            layout, white = ("rgba", 255) if white == 255 else ("rgba64le", 65535)
            alpha = self._convert(frame, layout, FULL_RANGE).to_ndarray()[..., 3]
        return alpha / np.float32(white)

    def planes(self, frame: Any) -> Subsampled:
        """The stored planes. Converting would stretch a limited range and round."""
        if is_rgb(frame):
            cause = "is coded as RGB and has no luma plane; leave out "
            raise FileError(self.path, cause, Keyword("luma", True))
        depth, form = depth_of(frame), frame.format
        if not form.name.startswith(("yuv", "gray")) or form.is_big_endian:
            across, down = form.chroma_width(4) < 4, form.chroma_height(4) < 4
            layout = f"yuv{'420' if down else '422' if across else '444'}p"
            layout += "" if depth == 8 else f"{depth}le"
            frame = self._convert(frame, layout, colour_range(frame))
        stored = [_samples(frame, plane) for plane in frame.planes[:3]]
        return Subsampled(stored, 1 << (depth - 1), partial(turned, orientation=self._orientation))

    def rgb(self, frame: Any, other: Any, depth: int) -> Picture:
        """RGB on the scale of `depth`, by the route that suits the `other` frame too."""
        alpha = self.alpha(frame) if self.is_transparent(frame) else None
        if max(depth_of(frame), depth_of(other)) == 8:
            pixels = self._convert(frame, "rgb24", FULL_RANGE).to_ndarray()
        else:
            if not is_rgb(frame):
                # FFmpeg has a coarser route to RGB from 8 bits, so both start from one format.
                frame = self._convert(frame, "yuv444p16le", colour_range(frame))
            pixels = self._convert(frame, "rgb48le", FULL_RANGE).to_ndarray()
            pixels = pixels / np.float32(65535 / (2**depth - 1))
        if alpha is not None:
            pixels = np.dstack([pixels, alpha * (2**depth - 1)])
        picture = make_picture(pixels, self.path, orientation=self._orientation)
        return replace(picture, bit_depth=depth)

    def _convert(self, frame: Any, layout: str, dst_color_range: int) -> Any:
        ranges = {"src_color_range": colour_range(frame), "dst_color_range": dst_color_range}
        with blame(self.path, f"has the unsupported pixel format {frame.format.name}"):
            return self._converter.reformat(
                frame, format=layout, interpolation=self._flags, **ranges
            )
