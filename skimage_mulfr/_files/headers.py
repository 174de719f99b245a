"""The few header fields that the decoders use but do not report, bit depth above all.

A 10-bit file decodes to 0..1023 in uint16, which is a dark 16-bit picture without its header.
"""

import struct
from dataclasses import dataclass

# JPEG XL (ISO/IEC 18181-1) codes a number as one of four (bits, offset) choices.
_Choices = tuple[tuple[int, int], ...]
_SIDE = ((9, 1), (13, 1), (18, 1), (30, 1))
_PREVIEW_SIDE = ((6, 1), (8, 65), (10, 321), (12, 1345))
_PREVIEW_EIGHTHS = ((0, 16), (0, 32), (5, 1), (9, 33))
_ANIMATION = (
    ((0, 100), (0, 1000), (10, 1), (30, 1)),
    ((0, 1), (0, 1001), (8, 1), (10, 1)),
    ((0, 0), (3, 0), (16, 0), (32, 0)),
)
_DEPTH = ((0, 8), (0, 10), (0, 12), (6, 1))
_EXTRA_CHANNELS = ((0, 0), (0, 1), (4, 2), (12, 1))
_CHANNEL_TYPE = ((0, 0), (0, 1), (4, 2), (6, 18))
_SHIFT = ((0, 0), (0, 3), (0, 4), (3, 1))
_NAME_LENGTH = ((0, 0), (4, 0), (5, 16), (10, 48))
_RATIOS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))


@dataclass(frozen=True)
class JpegXlHeader:
    """`other_channels` are extra channels besides one alpha: black ink, depth, spectral bands."""

    pixels: int
    depth: int = 8
    animated: bool = False
    premultiplied: bool = False
    other_channels: bool = False


@dataclass(frozen=True)
class PngHeader:
    pixels: int
    depth: int
    animated: bool
    exif: bytes | None


def png_header(data: bytes) -> PngHeader:
    """Walk the chunks, since EXIF may come before or after the pixels."""
    width, height, depth = struct.unpack_from(">IIB", data, 16)
    chunks, start = {}, 8
    while start + 8 <= len(data) and b"IEND" not in chunks:
        length, kind = struct.unpack_from(">I4s", data, start)
        chunks[kind] = slice(start + 8, start + 8 + length)
        start += length + 12
    frames = int.from_bytes(data[chunks[b"acTL"]][:4]) if b"acTL" in chunks else 1
    exif = data[chunks[b"eXIf"]] if b"eXIf" in chunks else None
    return PngHeader(width * height, depth, frames > 1, exif)


def avif_depth(data: bytes) -> int:
    """The depth of an AVIF of more than 8 bits, from the `twelve_bit` flag of its AV1 record."""
    return 12 if data[data.index(b"av1C") + 6] & 0x20 else 10


def jpeg2000_depths(data: bytes) -> set[int]:
    """The depths of the components, from the SIZ segment that opens the codestream."""
    start = 0 if data.startswith(b"\xff\x4f") else _box(data, b"jp2c")
    (count,) = struct.unpack_from(">H", data, start + 40)
    return {(data[start + 42 + 3 * index] & 0x7F) + 1 for index in range(count)}


def jpegxl_header(data: bytes) -> JpegXlHeader:
    """Read the size and the sample format that open the codestream."""
    bits = _Bits(data[:2048] if data.startswith(b"\xff\x0a") else _jpegxl_opening(data))
    bits.read(16)
    pixels = bits.size()
    if bits.read(1):  # Everything has its default.
        return JpegXlHeader(pixels)
    animated = False
    if bits.read(1):
        bits.read(3)  # The orientation, which the decoder applies.
        if bits.read(1):
            bits.size()
        if bits.read(1):
            bits.skip_preview()
        if animated := bool(bits.read(1)):
            for choices in _ANIMATION:
                bits.number(choices)
            bits.read(1)
    depth = bits.depth()
    bits.read(1)
    extras = bits.number(_EXTRA_CHANNELS)
    premultiplied, others = False, extras > 1
    if extras == 1 and not bits.read(1):  # The default is straight alpha.
        others = bits.number(_CHANNEL_TYPE) != 0
        bits.depth()
        bits.number(_SHIFT)
        bits.read(8 * bits.number(_NAME_LENGTH))
        premultiplied = not others and bool(bits.read(1))
    return JpegXlHeader(pixels, depth, animated, premultiplied, others)


def _box(data: bytes, *kinds: bytes) -> int:
    """Where the content of the first top-level box of one of `kinds` begins."""
    start = 0
    while True:
        size, kind = struct.unpack_from(">I4s", data, start)
        content = start + 8
        if size == 1:
            (size,) = struct.unpack_from(">Q", data, content)
            content += 8
        if kind in kinds:
            return content
        if size < 8:
            raise ValueError("no codestream")
        start += size


def _jpegxl_opening(data: bytes) -> bytes:
    start = _box(data, b"jxlc", b"jxlp")
    # A partial codestream box begins with its number; the first holds the whole header.
    if not data.startswith(b"\xff\x0a", start):
        start += 4
    return data[start : start + 2048]


class _Bits:
    def __init__(self, data: bytes) -> None:
        self._value = int.from_bytes(data, "little")

    def read(self, count: int) -> int:
        self._value, field = divmod(self._value, 1 << count)
        return field

    def number(self, choices: _Choices) -> int:
        count, offset = choices[self.read(2)]
        return self.read(count) + offset

    def size(self) -> int:
        small = self.read(1)

        def side() -> int:
            return 8 * (self.read(5) + 1) if small else self.number(_SIDE)

        height = side()
        if ratio := self.read(3):
            numerator, denominator = _RATIOS[ratio - 1]
            return height * (height * numerator // denominator)
        return height * side()

    def skip_preview(self) -> None:
        choices = _PREVIEW_EIGHTHS if self.read(1) else _PREVIEW_SIDE
        self.number(choices)
        if not self.read(3):
            self.number(choices)

    def depth(self) -> int:
        """The bits of an integer sample. A float's field has the same lengths, then an exponent."""
        is_float = self.read(1)
        depth = self.number(_DEPTH)
        self.read(4 * is_float)
        return depth
