"""The two flags of a JPEG XL header (ISO/IEC 18181-1) that no decoder for Python reports."""

import re

# Two bits choose among four codings of a number. These are the (bits, offset) of one.
_NAME_LENGTH = (0, 0), (4, 0), (5, 16), (10, 48)


class _Bits:
    """The fields of a header, least significant bit first."""

    def __init__(self, data: bytes) -> None:
        self._rest = int.from_bytes(data, "little")

    def read(self, count: int) -> int:
        self._rest, field = divmod(self._rest, 1 << count)
        return field

    def skip(self, *lengths: int) -> None:
        self.read(lengths[self.read(2)] if len(lengths) > 1 else lengths[0])

    def skip_size(self, small: tuple[int, ...], large: tuple[int, ...]) -> None:
        lengths = small if self.read(1) else large
        self.skip(*lengths)
        if not self.read(3):  # Or else a ratio stands for the width.
            self.skip(*lengths)

    def skip_depth(self) -> None:
        is_float = self.read(1)
        self.skip(0, 0, 0, 6)
        self.read(4 * is_float)


def jpegxl_flags(data: bytes) -> tuple[bool, bool]:
    """Whether alpha, the only extra channel, is premultiplied; and whether there is a profile."""
    start = re.search(rb"(^|jxlc|jxlp....)(.{8})??\xff\x0a", data, re.DOTALL)
    bits = _Bits(data[start.end() if start else 0 :][:2048])
    read, skip = bits.read, bits.skip
    bits.skip_size((5,), (9, 13, 18, 30))
    if read(1):  # Everything has its default.
        return False, False
    if read(1):
        read(3)  # The orientation; then an intrinsic size, a preview and an animation.
        if read(1):
            bits.skip_size((5,), (9, 13, 18, 30))
        if read(1):
            bits.skip_size((0, 0, 5, 9), (6, 8, 10, 12))
        if read(1):
            for lengths in (0, 0, 10, 30), (0, 0, 8, 10), (0, 3, 16, 32):
                skip(*lengths)
            read(1)
    bits.skip_depth()
    read(1)
    is_premultiplied = False
    if read(2) and not read(1):  # There is alpha, and it is not the default.
        skip(0, 0, 4, 6)
        bits.skip_depth()
        skip(0, 0, 0, 3)
        count, offset = _NAME_LENGTH[read(2)]
        read(8 * (read(count) + offset))
        is_premultiplied = bool(read(1))
    read(1)
    return is_premultiplied, not read(1) and bool(read(1))
