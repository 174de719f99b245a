"""The few header fields that the decoders use but do not report, bit depth above all.

A 10-bit file decodes to 0..1023 in uint16, which is a dark 16-bit picture without its header.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from .picture import Cicp

_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


class AvifHeader(NamedTuple):
    """`crop` is the rows and columns to show, before the picture is turned."""

    depth: int
    crop: tuple[slice, ...]
    cicp: Cicp | None


class Jpeg2000Header(NamedTuple):
    """`depths` and the subsampling `steps`, across and down, are those of each component."""

    depths: list[int]
    steps: list[tuple[int, int]]
    icc: bytes | None
    codestream: memoryview


def jpeg_depth_offset(data: bytes) -> int | None:
    """Where the frame header gives the bits of a sample; None if segments do not lead there."""
    start = 2
    while start + 4 < len(data) and data[start] == 0xFF:
        if data[start + 1] in _JPEG_FRAMES:
            return start + 4
        start += 1 if data[start + 1] == 0xFF else 2 + int.from_bytes(data[start + 2 : start + 4])
    return None


def boxes(data: bytes | memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """The kind and the content of each ISO box at the top level of `data`."""
    rest = memoryview(data)
    while len(rest) >= 8:
        (size, kind), start = struct.unpack_from(">I4s", rest), 8
        if size == 1:
            size, start = int.from_bytes(rest[8:16]), 16
        size = size if size >= start else len(rest)
        yield kind, rest[start:size]
        rest = rest[size:]


def avif_header(data: bytes) -> AvifHeader:
    flags = data[data.index(b"av1C") + 6]
    depth = 12 if flags & 0x20 else 10 if flags & 0x40 else 8
    crop: tuple[slice, ...] = ()
    cicp = None
    properties = list(_primary_properties(data))
    for kind, content in properties:
        if kind == b"colr" and content[:4] == b"nclx":
            cicp = Cicp(*struct.unpack_from(">HH", content, 4))
        if kind == b"clap":
            crop = _aperture(content, dict(properties)[b"ispe"])
    return AvifHeader(depth, crop, cicp)


def _primary_properties(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """The properties of the main picture, not of its thumbnail or gain map (ISO/IEC 23008-12)."""
    meta = dict(boxes(dict(boxes(data)).get(b"meta", b"")[4:]))
    if b"pitm" not in meta:  # A sequence may have no still picture.
        return
    tables = dict(boxes(meta[b"iprp"]))
    properties, links = list(boxes(tables[b"ipco"])), tables[b"ipma"]
    item_size, link_size, start = 4 if links[0] else 2, 1 + (links[3] & 1), 8
    while start < len(links):
        item, count = int.from_bytes(links[start : start + item_size]), links[start + item_size]
        first = start + item_size + 1
        start = first + count * link_size
        if item == int.from_bytes(meta[b"pitm"][4:]):
            for at in range(first, start, link_size):
                # The top bit marks a property as essential. The rest counts from 1.
                if index := int.from_bytes(links[at : at + link_size]) % 2 ** (8 * link_size - 1):
                    yield properties[index - 1]


def _aperture(clap: memoryview, ispe: memoryview) -> tuple[slice, ...]:
    """Four fractions give the width, the height, and the offsets of the centre."""
    numbers = struct.unpack_from(">IIIIiIiI", clap)
    width, height, right, down = (numbers[i] / numbers[i + 1] for i in (0, 2, 4, 6))
    columns, rows = struct.unpack_from(">II", ispe, 4)
    top, left = int((rows - height) / 2 + down), int((columns - width) / 2 + right)
    if not (0 <= top <= rows - height and 0 <= left <= columns - width and width * height >= 1):
        return ()  # Viewers pass over a crop that leaves the picture.
    return slice(top, top + int(height)), slice(left, left + int(width))


def jpeg2000_header(data: bytes) -> Jpeg2000Header:
    """Read the colour box, and the SIZ segment that opens the codestream."""
    top = {b"jp2c": memoryview(data)} if data.startswith(b"\xff\x4f") else dict(boxes(data))
    stream = top[b"jp2c"]
    colours = [box for kind, box in boxes(top.get(b"jp2h", b"")) if kind == b"colr"]
    icc = next((bytes(box[3:]) for box in colours if box[0] in (2, 3)), None)
    (count,) = struct.unpack_from(">H", stream, 40)
    components = list(struct.iter_unpack("BBB", stream[42 : 42 + 3 * count]))
    depths = [(depth & 0x7F) + 1 for depth, _, _ in components]
    return Jpeg2000Header(depths, [(x, y) for _, x, y in components], icc, stream)
