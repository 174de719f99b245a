"""Sample pictures, and the many ways in which programs save them."""

import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from PIL import Image
from skimage import data

import skimage_mulfr
from skimage_mulfr._files.alignment.align import align
from skimage_mulfr._files.formats.read import read_image

SAMPLES = Path(__file__).parent / "samples"

# Few colours, so that a palette holds the picture exactly.
RGB = np.asarray(Image.open(SAMPLES / "cat.png"))
GREY = data.camera()[100:148, 200:264].copy()
for sample in (RGB, GREY):
    sample.flags.writeable = False


def damaged(pixels):
    return pixels // 32 * 32


def wide(pixels):
    return pixels.astype(np.uint16) * 257


def with_alpha(pixels, alpha=None):
    alpha = np.iinfo(pixels.dtype).max if alpha is None else alpha
    return np.dstack([pixels, np.broadcast_to(alpha, pixels.shape[:2]).astype(pixels.dtype)])


def indexed(pixels):
    """The indices and the (n, 3) palette of a grey or colour picture."""
    rgb = np.broadcast_to(np.atleast_3d(pixels), (*pixels.shape[:2], 3))
    palette, indices = np.unique(rgb.reshape(-1, 3), axis=0, return_inverse=True)
    return indices.reshape(pixels.shape[:2]).astype(np.uint8), palette


def palette_image(pixels):
    indices, palette = indexed(pixels)
    image = Image.fromarray(indices)
    image.putpalette(palette.tobytes())
    return image


def cmyk_image(pixels):
    return Image.fromarray(pixels).convert("RGB").convert("CMYK")


def exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags


def png_chunk(kind, content):
    body = kind + content
    return struct.pack(">I", len(content)) + body + struct.pack(">I", zlib.crc32(body))


def raw_png(width, height, depth, colour_type, rows, before=b"", after=b""):
    """A PNG from packed rows, for the kinds that Pillow does not write."""
    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    pixels = png_chunk(b"IDAT", zlib.compress(b"".join(b"\0" + bytes(row) for row in rows)))
    chunks = png_chunk(b"IHDR", header), before, pixels, after, png_chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def pillow(prepare=Image.fromarray, **options):
    return lambda path, pixels: prepare(pixels).save(path, **options)


def codec(encode, prepare=np.array, **options):
    return lambda path, pixels: path.write_bytes(encode(prepare(pixels), **options))


def tiff(prepare=np.array, **options):
    return lambda path, pixels: tifffile.imwrite(path, prepare(pixels), **options)


def palette_tiff(path, pixels):
    indices, palette = indexed(pixels)
    colormap = np.zeros((3, 256), np.uint16)
    colormap[:, : len(palette)] = wide(palette.T)
    tifffile.imwrite(path, indices, photometric="palette", colormap=colormap)


def planar_tiff(path, pixels):
    planes = np.broadcast_to(np.moveaxis(np.atleast_3d(pixels), -1, 0), (3, *pixels.shape[:2]))
    tifffile.imwrite(path, planes, photometric="rgb", planarconfig="separate")


def thumbnail_tiff(path, pixels):
    with tifffile.TiffWriter(path) as writer:
        writer.write(pixels[::5, ::5], subfiletype=1, metadata=None)
        writer.write(pixels, metadata=None)


def netpbm(white, text=False):
    def write(path, pixels):
        values = pixels.astype(">u2") * (white // 255)
        header = (
            f"P{pixels.ndim + 3 * (not text)}\n# note\n{pixels.shape[1]} {len(pixels)}\n{white}\n"
        )
        body = " ".join(map(str, values.flat)).encode() if text else values.astype(">u2").tobytes()
        path.write_bytes(header.encode() + body)

    return write


def slide(path, pixels):
    """As Aperio's scanners write: the picture, a thumbnail, a smaller level and a label."""
    options = {"description": "Aperio Image Library v12\n|MPP = 0.25", "metadata": None}
    with tifffile.TiffWriter(path) as writer:
        writer.write(pixels, tile=(16, 16), **options)
        writer.write(pixels[::8, ::8], **options)
        writer.write(pixels[::2, ::2], tile=(16, 16), **options)
        writer.write(RGB[:9, :9], subfiletype=1, **options)


def as_rgb(pixels):
    return Image.fromarray(pixels).convert("RGB")


def opaque(pixels):
    return Image.fromarray(with_alpha(pixels))


# Each holds an 8-bit grey or colour picture exactly.
LOSSLESS = {
    "plain.png": pillow(),
    "Été à la mer.PNG": pillow(),
    "really-png.jpg": pillow(format="PNG"),
    "no-extension": pillow(format="TIFF"),
    "rgb.png": pillow(as_rgb),
    "palette.png": pillow(palette_image),
    "opaque.png": pillow(opaque),
    "16.png": codec(imagecodecs.png_encode, wide),
    "16-opaque.png": codec(imagecodecs.png_encode, lambda p: with_alpha(wide(p))),
    "plain.bmp": pillow(),
    "palette.bmp": pillow(palette_image),
    "plain.gif": pillow(palette_image),
    "plain.webp": pillow(lossless=True),
    "opaque.webp": pillow(opaque, lossless=True),
    "plain.avif": codec(imagecodecs.avif_encode, level=100, speed=10),
    "plain.jp2": pillow(),
    "plain.j2k": pillow(),
    "opaque.jp2": pillow(opaque),
    "cmyk.jp2": pillow(cmyk_image),
    "16.jp2": codec(imagecodecs.jpeg2k_encode, wide),
    "plain.jxl": codec(imagecodecs.jpegxl_encode, lossless=True, effort=1),
    "boxed.jxl": codec(imagecodecs.jpegxl_encode, lossless=True, effort=1, usecontainer=True),
    "opaque.jxl": codec(imagecodecs.jpegxl_encode, with_alpha, lossless=True, effort=1),
    "16.jxl": codec(imagecodecs.jpegxl_encode, wide, lossless=True, effort=1),
    "plain.qoi": pillow(as_rgb),
    "plain.pcx": pillow(),
    "plain.sgi": pillow(),
    "plain.dds": pillow(),
    "plain.jph": codec(imagecodecs.htj2k_encode, reversible=True),
    "plain.tga": pillow(),
    "rle.tga": pillow(palette_image, compression="tga_rle", orientation=1),
    "padded.tga": pillow(lambda p: Image.fromarray(with_alpha(np.asarray(as_rgb(p)), 0))),
    "plain.pnm": pillow(format="PPM"),
    "16.pnm": netpbm(65535),
    "ascii.pnm": netpbm(65535, text=True),
    "white-is-510.pnm": netpbm(510),
    "rgbx.tif": tiff(
        lambda p: with_alpha(np.asarray(as_rgb(p)), 0), photometric="rgb", extrasamples=[0]
    ),
    "jpeg2000.tif": tiff(compression=33004, tile=(32, 32)),
    "plain.svs": slide,
    "plain.tif": tiff(),
    "lzw.TIFF": pillow(compression="tiff_lzw"),
    "tiled.tif": tiff(tile=(32, 32), compression="zlib", bigtiff=True),
    "16-big-endian.tif": tiff(wide, byteorder=">"),
    "opaque.tif": pillow(opaque),
    "cmyk.tif": pillow(cmyk_image),
    "pillow-palette.tif": pillow(palette_image),
    "palette.tif": palette_tiff,
    "planar.tif": planar_tiff,
    "thumbnail.tif": thumbnail_tiff,
    "ome.ome.tif": tiff(),
    "imagej.tif": tiff(imagej=True),
}


def save(path, pixels, writer=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    (writer or LOSSLESS.get(path.name) or pillow())(path, pixels)
    return path


def aligned(ref, dist, **options):
    return align(read_image(ref), read_image(dist), **options)


def psnr(ref, dist):
    pair = aligned(ref, dist)
    error = np.mean((pair.ref - pair.dist.astype(float)) ** 2)
    return 10 * np.log10(pair.data_range**2 / error)


def score(ref, dist):
    """Score two files as a caller of `align` does."""
    pair = aligned(ref, dist)
    return skimage_mulfr.structural_rp2(
        pair.ref,
        pair.dist,
        pair.window(8),
        data_range=pair.data_range or "auto",
        channel_axis=pair.channel_axis,
        batch_axis=pair.batch_axis,
    )
