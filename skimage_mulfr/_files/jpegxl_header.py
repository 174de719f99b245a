"""The fields of a JPEG XL header (ISO/IEC 18181-1) that the decoders use but do not report."""

from dataclasses import dataclass

from .headers import boxes
from .picture import Cicp
from .profiles import PRIMARIES, from_numbers

# A number is coded as one of four (bits, offset) choices.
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
_ENUM = ((0, 0), (0, 1), (4, 2), (6, 18))
_SHIFT = ((0, 0), (0, 3), (0, 4), (3, 1))
_NAME_LENGTH = ((0, 0), (4, 0), (5, 16), (10, 48))
_RATIOS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
_COORDINATE = ((19, 0), (19, 2**19), (20, 2**20), (21, 2**21))
_GREY, _CUSTOM = 1, 2
_WHITES = {1: PRIMARIES[1][6:], 10: (1 / 3, 1 / 3), 11: PRIMARIES[11][6:]}


@dataclass(frozen=True)
class JpegXlHeader:
    """`other_channels` are extra channels besides one alpha: black ink, depth, spectral bands."""

    pixels: int
    depth: int = 8
    animated: bool = False
    premultiplied: bool = False
    other_channels: bool = False
    xyb: bool = False
    has_icc: bool = False
    cicp: Cicp | None = None


def jpegxl_header(data: bytes) -> JpegXlHeader:
    """Read the size, sample format and colour space that open the codestream."""
    bits = _Bits(data[:2048] if data.startswith(b"\xff\x0a") else _opening(data))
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
        others = bits.number(_ENUM) != 0
        bits.depth()
        bits.number(_SHIFT)
        bits.read(8 * bits.number(_NAME_LENGTH))
        premultiplied = not others and bool(bits.read(1))
    xyb, srgb = bool(bits.read(1)), bits.read(1)
    has_icc = not srgb and bool(bits.read(1))
    cicp = None if srgb or has_icc or others else _colour_space(bits)
    return JpegXlHeader(pixels, depth, animated, premultiplied, others, xyb, has_icc, cicp)


def _colour_space(bits: _Bits) -> Cicp | None:
    """The codes are those of H.273, but for white having its own."""
    grey, white_code = bits.number(_ENUM) == _GREY, bits.number(_ENUM)
    white = bits.chromaticities(1) if white_code == _CUSTOM else _WHITES[white_code]
    primaries = 1 if grey else bits.number(_ENUM)
    colours = bits.chromaticities(3) if primaries == _CUSTOM else PRIMARIES[primaries][:6]
    xy = (*colours, *white)
    if not bits.read(1):
        code = next((code for code, known in PRIMARIES.items() if known == xy), _CUSTOM)
        return Cicp(code, bits.number(_ENUM), xy)
    return from_numbers(xy, 1e7 / bits.read(24))


def _opening(data: bytes) -> bytes:
    kind, content = next(box for box in boxes(data) if box[0] in (b"jxlc", b"jxlp"))
    # A partial codestream box begins with its number; the first holds the whole header.
    return bytes(content[4 * (kind == b"jxlp") :][:2048])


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

    def chromaticities(self, count: int) -> tuple[float, ...]:
        """Each x and y is in millionths, with its sign in the lowest bit."""
        packed = [self.number(_COORDINATE) for _ in range(2 * count)]
        return tuple((-(n + 1) if n % 2 else n) / 2e6 for n in packed)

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
