"""Damages of an 8-bit RGB picture, and the verdicts on them that a score must reach."""

import io
from collections.abc import Callable
from functools import partial

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage.restoration import denoise_tv_chambolle

Picture = NDArray[np.uint8]
LUMA = np.array([0.299, 0.587, 0.114])
# A step from green to magenta that leaves luma alone.
ISOLUMINANT = np.array([1, -0.413 / 0.587, 1])


def rounded(values: NDArray) -> Picture:
    return np.rint(values).clip(0, 255).astype(np.uint8)


def normal(shape: tuple[int, ...]) -> NDArray:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def pillow(picture: Picture, codec: str, quality: int) -> Picture:
    file = io.BytesIO()
    Image.fromarray(picture).save(file, codec, quality=quality)
    return np.array(Image.open(file).convert("RGB"))


def jpeg(picture: Picture, quality: int) -> Picture:
    return pillow(picture, "JPEG", quality)


def avif(picture: Picture) -> Picture:
    """At libavif's default quality of 60, which is near JPEG 75."""
    return imagecodecs.avif_decode(imagecodecs.avif_encode(picture, 60, speed=9, numthreads=1))


def jpeg_xl(picture: Picture) -> Picture:
    """At the distance that libjxl takes for a quality of 75."""
    coded = imagecodecs.jpegxl_encode(picture, distance=2.35, effort=4, numthreads=1)
    return imagecodecs.jpegxl_decode(coded)


def enlarged(picture: Picture, factor: int, shrink: str, enlarge: str) -> Picture:
    height, width = picture.shape[:2]
    size = (width // factor, height // factor)
    small = Image.fromarray(picture).resize(size, Image.Resampling[shrink.upper()])
    return np.array(small.resize((width, height), Image.Resampling[enlarge.upper()]))


def reversed_runs(picture: Picture, length: int, axis: int) -> Picture:
    """Reverse each run of `length` rows or columns."""
    index = np.arange(picture.shape[axis])
    return picture.take(np.lexsort((-index, index // length)), axis)


def alternating(picture: Picture, step: float | NDArray, down: int, across: int) -> Picture:
    """Add and subtract `step` in turn, every `down` rows and `across` columns (0 for never)."""
    row, column = np.indices(picture.shape[:2])
    turns = (row // down if down else 0) + (column // across if across else 0)
    return rounded(picture + (1.0 - 2 * (turns % 2))[..., None] * step)


def noisy(picture: Picture, sigma: float = 15) -> Picture:
    return rounded(picture + sigma * normal(picture.shape))


def denoised(picture: Picture) -> Picture:
    values = noisy(picture).astype(np.float32)
    return rounded(denoise_tv_chambolle(values, 10, max_num_iter=12, channel_axis=-1))


def blurred(picture: Picture, sigma: float) -> NDArray:
    return gaussian_filter(picture.astype(np.float32), (sigma, sigma, 0))


def mixed(picture: Picture, other: float | NDArray, kept: float) -> Picture:
    return rounded(other + kept * (picture.astype(np.float32) - other))


def within_squares(picture: Picture, side: int, order: NDArray) -> Picture:
    """Rearrange the pixels of every whole square."""
    rows, columns = (n // side for n in picture.shape[:2])
    out = picture.copy()
    whole = out[: rows * side, : columns * side]
    squares = whole.reshape(rows, side, columns, side, 3).swapaxes(1, 2)
    moved = squares.reshape(rows, columns, -1, 3)[:, :, order].reshape(squares.shape)
    whole[:] = moved.swapaxes(1, 2).reshape(whole.shape)
    return out


def holed(picture: Picture) -> Picture:
    """Paint a central square, an eighth of the side, in its own mean colour."""
    box = tuple(slice(7 * n // 16, 9 * n // 16) for n in picture.shape[:2])
    out = picture.copy()
    out[box] = picture[box].mean((0, 1))
    return out


def tiled(picture: Picture, step: float, threshold: float) -> Picture:
    """Brighten or darken those 8x8 windows whose normal draw passes `threshold`."""
    row, column = np.indices(picture.shape[:2]) // 8
    draw = normal((row.max() + 1, column.max() + 1, 1))[row, column]
    return rounded(picture + step * np.sign(draw) * (abs(draw) > threshold))


def hue_turned(picture: Picture, degrees: float) -> Picture:
    luma = picture @ LUMA
    chroma = (picture[..., 2] - luma) / 1.772 + 1j * (picture[..., 0] - luma) / 1.402
    chroma *= np.exp(1j * np.radians(degrees))
    red, blue = 1.402 * chroma.imag, 1.772 * chroma.real
    green = -(LUMA[0] * red + LUMA[2] * blue) / LUMA[1]
    return rounded(luma[..., None] + np.dstack([red, green, blue]))


def moved(picture: Picture, by: int) -> Picture:
    """Move it down and to the right, repeating the edge."""
    return np.pad(picture, ((by, 0), (by, 0), (0, 0)), "edge")[:-by, :-by]


def vignetted(picture: Picture) -> Picture:
    down, across = (np.linspace(-1, 1, n) ** 2 for n in picture.shape[:2])
    return rounded(picture * (1 - 0.35 * (down[:, None] + across))[..., None])


# A factor, and how the picture was shrunk by it. Nearest undoes a box best, so that is hardest.
RESIZES = [
    (2, "box"),
    (2, "bicubic"),
    (2, "lanczos"),
    (3, "box"),
    (3, "bicubic"),
    (4, "box"),
    (4, "bicubic"),
]
DAMAGES: dict[str, Callable[[Picture], Picture]] = {
    **{f"jpeg {q}": partial(jpeg, quality=q) for q in (90, 75, 50, 30, 20, 10, 5)},
    "webp 75": partial(pillow, codec="WEBP", quality=75),
    "avif 60": avif,
    "jxl 75": jpeg_xl,
    **{
        f"{name} x{factor} of {shrink}": partial(
            enlarged, factor=factor, shrink=shrink, enlarge=name
        )
        for name in ("lanczos", "nearest")
        for factor, shrink in RESIZES
    },
    "exchanged rows": partial(reversed_runs, length=2, axis=0),
    "exchanged columns": partial(reversed_runs, length=2, axis=1),
    "flipped bands": partial(reversed_runs, length=8, axis=0),
    "checkerboard": partial(alternating, step=20, down=1, across=1),
    "scanlines": partial(alternating, step=15, down=1, across=0),
    "noisy": noisy,
    "denoised": denoised,
    "brighter": lambda p: rounded(p + 40.0),
    "darker": lambda p: rounded(p - 40.0),
    "cast": lambda p: rounded(p + np.array([-30.0, 8, 30])),
    "half contrast": lambda p: mixed(p, p.mean(), 0.5),
    "no colour": lambda p: mixed(p, (p @ LUMA)[..., None], 0),
    # Further attempts to fool a score.
    "shuffled 4x4": partial(within_squares, side=4, order=np.random.default_rng(0).permutation(16)),
    "transposed 8x8": partial(within_squares, side=8, order=np.arange(64).reshape(8, 8).T.ravel()),
    "chroma checks 1": partial(alternating, step=30 * ISOLUMINANT, down=1, across=1),
    "chroma checks 2": partial(alternating, step=30 * ISOLUMINANT, down=2, across=2),
    "chroma checks 4": partial(alternating, step=30 * ISOLUMINANT, down=4, across=4),
    "isoluminant noise": lambda p: rounded(p + 30 * ISOLUMINANT * normal((*p.shape[:2], 1))),
    "red for blue": lambda p: p[..., ::-1].copy(),
    "moved a pixel": partial(moved, by=1),
    **{f"moved {by} pixels": partial(moved, by=by) for by in (2, 4)},
    "banding": lambda p: p // 32 * 32 + 16,
    "oversharpened": lambda p: mixed(p, blurred(p, 1.5), 4),
    "grain on blur": lambda p: rounded(blurred(p, 1.5) + 6 * normal((*p.shape[:2], 1))),
    "hole": holed,
    "vignette": vignetted,
    "faint tiles": partial(tiled, step=10, threshold=0),
    "rare tiles": partial(tiled, step=60, threshold=2.3),
    **{f"hue {degrees}": partial(hue_turned, degrees=degrees) for degrees in (90, 135, 180)},
}

# Pairs of (better, worse) that both scores must order rightly.
ORDERINGS = [
    *((f"lanczos x{k} of {shrink}", f"nearest x{k} of {shrink}") for k, shrink in RESIZES),
    ("jpeg 90", "exchanged rows"),
    ("jpeg 90", "exchanged columns"),
    ("jpeg 50", "flipped bands"),
    ("jpeg 50", "checkerboard"),
    ("jpeg 50", "scanlines"),
    ("denoised", "noisy"),
]

# The same for tone and colour, which only the preset judges.
TONE = [
    ("jpeg 75", "brighter"),
    ("jpeg 75", "darker"),
    ("jpeg 50", "cast"),
    ("jpeg 20", "half contrast"),
    ("jpeg 20", "no colour"),
]

# The same for small shifts, which only the learned score forgives.
SHIFTS = [("moved 2 pixels", "jpeg 30"), ("moved 4 pixels", "jpeg 10")]

# Pairs of (better, worse) for the further attempts.
FURTHER = [
    ("jpeg 50", "shuffled 4x4"),
    ("jpeg 50", "transposed 8x8"),
    ("jpeg 90", "chroma checks 1"),
    ("jpeg 50", "chroma checks 2"),
    ("jpeg 50", "chroma checks 4"),
    ("jpeg 75", "isoluminant noise"),
    ("jpeg 50", "red for blue"),
    ("jpeg 90", "moved a pixel"),
    ("jpeg 75", "banding"),
    ("jpeg 50", "oversharpened"),
    ("jpeg 50", "grain on blur"),
    ("jpeg 90", "hole"),
    ("jpeg 75", "vignette"),
    ("jpeg 20", "faint tiles"),
    ("jpeg 20", "rare tiles"),
    ("hue 90", "hue 135"),
    ("hue 135", "hue 180"),
]

# Damages that must score above, and below, a limit.
ABOVE = {"jpeg 90": 0.99, "jpeg 75": 0.95, "webp 75": 0.95, "avif 60": 0.95, "jxl 75": 0.95}
BELOW = {"jpeg 5": 0.93, "cast": 0.95, "no colour": 0.95, "chroma checks 2": 0.95}
