"""Sound and broken outputs of photographs, plots, pages, scans and clips, for `verdicts.py`.

Each generator yields the `Output`s of one scene, and is seeded by that scene's number.
"""

import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import imagecodecs
import matplotlib as mpl
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from photographs import encode
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from skimage.restoration import denoise_tv_chambolle


class Output(NamedTuple):
    """`kind` is "sound", or the kind of bug: "local", "tonal" or "temporal"."""

    kind: str
    name: str
    ref: Any
    dist: Any


def as_bytes(values: np.ndarray) -> np.ndarray:
    return values.round().clip(0, 255).astype(np.uint8)


def jpeg(picture: np.ndarray, quality: int = 80) -> np.ndarray:
    return encode(picture, "JPEG", quality)


def rescaled(picture: np.ndarray, factor: int, method: int) -> np.ndarray:
    image = Image.fromarray(picture)
    small = image.resize([n // factor for n in image.size], Image.BICUBIC)
    return np.asarray(small.resize(image.size, method))


def coded(picture: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    yield "JPEG 90", jpeg(picture, 90)
    yield "JPEG 75", jpeg(picture, 75)
    yield "JPEG 50", jpeg(picture, 50)
    yield "WebP 75", encode(picture, "WEBP", 75)
    avif = imagecodecs.avif_encode(picture, level=60, speed=10, pixelformat="yuv420")
    yield "AVIF 60", imagecodecs.avif_decode(avif)
    jxl = imagecodecs.jpegxl_encode(picture, distance=2, effort=3)
    yield "JPEG XL 2", imagecodecs.jpegxl_decode(jxl)


def lively_place(picture: np.ndarray, side: int, rng: np.random.Generator) -> tuple[slice, ...]:
    """The liveliest of eight random squares or cubes, so that a bug there changes something."""
    shape = picture.shape[:-1] if picture.shape[-1] == 3 else picture.shape
    corners = rng.integers(0, np.subtract(shape, side), (8, len(shape)))
    boxes = [tuple(slice(start, start + side) for start in corner) for corner in corners]
    return max(boxes, key=lambda box: picture[box].std(axis=tuple(range(len(box)))).sum())


def patched(picture: np.ndarray, box: tuple[slice, ...], values: Any) -> np.ndarray:
    copy = picture.copy()
    copy[box] = values
    return copy


def photograph(photo: np.ndarray, seed: int) -> Iterator[Output]:
    rng = np.random.default_rng(seed)
    sound, local, tonal = (partial(Output, kind) for kind in ("sound", "local", "tonal"))
    for name, dist in coded(photo):
        yield sound(name, photo, dist)
    noisy = as_bytes(photo + rng.normal(0, 8, photo.shape))
    denoised = as_bytes(255 * denoise_tv_chambolle(noisy, 0.04, channel_axis=-1, max_num_iter=10))
    yield sound("noise of 8", photo, noisy)
    yield sound("denoised", photo, denoised)
    yield sound("denoised, against the noisy", noisy, denoised)
    yield sound("Lanczos ×2", photo, rescaled(photo, 2, Image.LANCZOS))
    yield sound("bicubic ×4", photo, rescaled(photo, 4, Image.BICUBIC))
    grey = np.asarray(Image.fromarray(photo).convert("L"))
    yield sound("grey JPEG 75", grey, jpeg(grey, 75))
    yield sound("dark JPEG 75", photo // 8, jpeg(photo // 8, 75))

    box, small = lively_place(photo, 32, rng), lively_place(photo, 16, rng)
    bugs = {
        "a black hole of 16": (small, 255 * (photo[small].mean() < 40)),
        "a patch turned over": (box, photo[box][::-1, ::-1]),
        "a patch from elsewhere": (box, np.roll(photo, 97, (0, 1))[box]),
        "a patch 40 brighter or darker": (box, as_bytes(abs(photo[box] - 40.0))),
        "a patch of noise": (box, rng.integers(0, 256, photo[box].shape)),
        "a green row of blocks": ((slice(box[0].start, box[0].start + 8),), (0, 135, 0)),
    }
    for name, (where, values) in bugs.items():
        yield local(name, photo, jpeg(patched(photo, where, values)))
    yield local("grey, a patch turned over", grey, jpeg(patched(grey, box, grey[box][::-1, ::-1])))
    tones = {
        "studio range": 16 + photo * (219 / 255),
        "gamma 1.4": 255 * (photo / 255) ** 1.4,
        "20 brighter": photo + 20.0,
        "a cast": photo + np.array([14.0, 0, -14]),
        "BGR": photo[..., ::-1],
        "half the saturation": (photo + grey[..., None].astype(float)) / 2,
    }
    for name, values in tones.items():
        # A grey photograph has no order of channels and no saturation to lose.
        if np.abs(values - photo.astype(float)).mean() > 3:
            yield tonal(name, photo, jpeg(as_bytes(values)))


def _plot(seed: int, **changes: Any) -> np.ndarray:
    rng, x = np.random.default_rng(seed), np.linspace(0, 10, 60)
    style = {"colour": "C1", "line": "-", "label": "rate 0.25", "gain": 1, "grid": True} | changes
    figure = Figure(figsize=(6.4, 4.8), dpi=rng.choice([80, 100, 150]))
    ax = figure.subplots()
    first, second = ndimage.gaussian_filter1d(rng.normal(0, 1, (2, 60)), 3)
    ax.plot(x, first, label="baseline")
    ax.plot(x, second * style["gain"], style["line"], color=style["colour"], label=style["label"])
    ax.bar(range(10), rng.uniform(0.1, 0.4, 10), bottom=-1.2, color=style.get("bars", "C7"))
    ax.set(ylim=(-1.2, 1.2), title=style.get("title", "Drift of −3.6 mV"), xlabel="time (s)")
    ax.grid(style["grid"], **{"alpha": 0.4} if style["grid"] else {})
    ax.legend(loc=style.get("legend", "upper right"))
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()


def _page(seed: int, **changes: Any) -> np.ndarray:
    rng = np.random.default_rng(seed)
    size, face = int(rng.integers(12, 19)), rng.choice(["DejaVuSans", "DejaVuSerif"])
    font = ImageFont.truetype(f"{mpl.get_data_path()}/fonts/ttf/{face}.ttf", size)
    image = Image.new("RGB", (720, 540), str(rng.choice(["white", "#f4f1ea"])))
    pen = ImageDraw.Draw(image)
    pen.rectangle((0, 0, 720, 48), "#23395d")
    words = ["order", "parcel", "sent", "to", "the", "north", "depot", "with", "a", "receipt"]
    for line in range(9):
        text = " ".join(rng.choice(words, 9))
        if changes.get("lost") != line:
            pen.text((24, 70 + 28 * line), text, changes.get("ink", "#222"), font)
    pen.text((24, 350), changes.get("total", "Total: 1,380.50"), "#222", font)
    pen.text((24, 390), "Terms of sale", changes.get("link", "#0645ad"), font)
    left = 500 + changes.get("moved", 0)
    pen.rounded_rectangle((left, 440, left + 150, 484), 6, changes.get("button", "#2e7d32"))
    pen.text((left + 30, 452), "Pay now", "white", font)
    pen.rectangle((24, 450, 38, 464), outline="#555")
    if changes.get("ticked", True):
        pen.line([(27, 457), (30, 461), (36, 453)], "#222", 2)
    return np.asarray(image)


_RENDER_BUGS = {
    _plot: {
        "a curve in another colour": {"colour": "C3"},
        "a dashed curve": {"line": "--"},
        "a curve 20% higher": {"gain": 1.2},
        "a changed digit": {"label": "rate 0.75"},
        "a lost minus sign": {"title": "Drift of   3.6 mV"},
        "a lost grid": {"grid": False},
        "a moved legend": {"legend": "upper left"},
        "bars in another shade": {"bars": "#999999"},
    },
    _page: {
        "a changed price": {"total": "Total: 1,880.50"},
        "a lost line": {"lost": 4},
        "a link in black": {"link": "#222"},
        "a button in another shade": {"button": "#43a047"},
        "a moved button": {"moved": 12},
        "a lost tick": {"ticked": False},
    },
}


def _render(draw: Any, seed: int) -> Iterator[Output]:
    ref = draw(seed)
    for name, dist in coded(ref):
        yield Output("sound", name, ref, dist)
    palette = Image.fromarray(ref).quantize(256).convert("RGB")
    yield Output("sound", "256 colours", ref, np.asarray(palette))
    yield Output("sound", "Lanczos ×2", ref, rescaled(ref, 2, Image.LANCZOS))
    for name, changes in _RENDER_BUGS[draw].items():
        yield Output("local", name, ref, draw(seed, **changes))
    yield Output("tonal", "studio range", ref, as_bytes(16 + ref * (219 / 255)))


plot, page = partial(_render, _plot), partial(_render, _page)


def scan(truth: np.ndarray, seed: int) -> Iterator[Output]:
    """`truth` is a slice or a volume of floats."""
    rng, span = np.random.default_rng(seed), np.ptp(truth)
    sound, local, tonal = (partial(Output, kind) for kind in ("sound", "local", "tonal"))
    noisy = truth + rng.normal(0, span / 50, truth.shape)
    smooth = ndimage.gaussian_filter(noisy, 0.7)
    counted = rng.poisson(500 * (truth - truth.min()) / span) * span / 500 + truth.min()
    yield sound("noise", truth, noisy)
    yield sound("photon noise", truth, counted)
    yield sound("smoothed", truth, smooth)
    yield sound("smoothed, against the noisy", noisy, smooth)
    yield sound("total variation", truth, denoise_tv_chambolle(noisy, span / 60, max_num_iter=10))
    yield sound("median", noisy, ndimage.median_filter(noisy, 3))
    yield sound("64 levels", truth, (truth / span * 63).round() * span / 63)
    yield sound("float16", truth, truth.astype("f2").astype(float))
    halved = ndimage.zoom(truth, 0.5, order=1, grid_mode=True, mode="nearest")
    factors = np.divide(truth.shape, halved.shape)
    yield sound("×2", truth, ndimage.zoom(halved, factors, grid_mode=True, mode="nearest"))

    good = partial(ndimage.gaussian_filter, sigma=0.5)
    box = lively_place(truth, 16, rng)
    # A lesion lies in tissue, and is a quarter of the span brighter.
    tissue = ndimage.minimum_filter(truth, 9, mode="constant", cval=truth.min())
    centre = rng.choice(np.argwhere(tissue >= np.quantile(tissue, 0.85)))
    distance = np.linalg.norm(np.indices(truth.shape).T - centre, axis=-1).T
    lesion = truth + span / 4 * ndimage.gaussian_filter(1.0 * (distance < 5), 1)
    yield local("a lesion erased", lesion, good(truth))
    yield local("a lesion invented", truth, good(lesion))
    yield local("a patch zeroed", truth, good(patched(truth, box, truth.min())))
    yield local("a patch turned over", truth, good(patched(truth, box, np.flip(truth[box]))))
    yield local("a slice zeroed", truth, patched(good(truth), (centre[0],), truth.min()))
    yield tonal("a quarter of the span added", truth, good(truth) + span / 4)
    yield tonal("a gain of 0.8", truth, 0.8 * good(truth))
    yield tonal("clipped", truth, good(truth).clip(max=truth.min() + span / 3))


# FFmpeg's filter and x264's CRF.
_CLIPS = {
    ("sound", "CRF 18"): ("null", 18),
    ("sound", "CRF 23"): ("null", 23),
    ("sound", "CRF 30"): ("null", 30),
    ("sound", "denoised"): ("hqdn3d", 23),
    ("sound", "×2"): ("scale=iw/2:ih/2,scale=iw*2:ih*2", 23),
    ("local", "a box in 3 frames"): ("drawbox=97:61:24:24:red:fill:enable='between(n,20,22)'", 23),
    ("tonal", "U and V exchanged"): ("shuffleplanes=0:2:1", 23),
    ("tonal", "colour removed"): ("hue=s=0", 23),
    ("tonal", "range squeezed"): ("lutyuv=y=16+val*219/255", 23),
    ("temporal", "3 frames mirrored"): ("hflip=enable='between(n,10,12)'", 23),
    ("temporal", "3 frames blurred"): ("gblur=4:enable='between(n,10,12)'", 23),
    ("temporal", "a flash"): ("eq=brightness=0.1:enable='eq(n,15)'", 23),
    ("temporal", "10 frames frozen"): ("split[a][b];[a][b]freezeframes=10:19:9", 23),
    ("temporal", "2 frames late"): ("tpad=start=2:start_mode=clone,trim=end_frame=50", 23),
}


def _ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-v", "fatal", "-y", *map(str, arguments)], check=True)


def clip(source: Path, seed: int, folder: Path) -> Iterator[Output]:
    """Fifty frames of a video, the last of which fade to black."""
    ref = folder / f"{source.stem}-{seed}.y4m"
    start = 5 + 10 * (seed % 4)
    effects = f"trim=start_frame={start},setpts=N/25/TB,scale=480:-4,format=yuv420p,fade=out:35:12"
    looped = ("-stream_loop", -1, "-i", source)
    _ffmpeg(*looped, "-an", "-vf", effects, "-r", 25, "-frames:v", 50, ref)
    for number, ((kind, name), (effect, crf)) in enumerate(_CLIPS.items()):
        dist = ref.with_suffix(f".{number}.mp4")
        _ffmpeg("-i", ref, "-vf", effect, "-c:v", "libx264", "-preset", "fast", "-crf", crf, dist)
        yield Output(kind, name, ref, dist)
