"""Inputs, the metrics to compare with, and a fair way to time them."""

import os
import time
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from skimage import data
from skimage.metrics import structural_similarity

from skimage_mulfr import structural_rp2

Call = Callable[[], Any]
UHD, HD = (2160, 3840), (1080, 1920)


class Case(NamedTuple):
    """A pair's shape and dtype, and its axes."""

    shape: tuple[int, ...]
    dtype: str = "uint8"
    channel_axis: int | None = None
    batch_axis: int | None = None

    @property
    def options(self) -> dict[str, Any]:
        data_range = 1.0 if "float" in self.dtype else np.iinfo(self.dtype).max
        return {"data_range": data_range, "channel_axis": self.channel_axis}

    def pair(self) -> tuple[np.ndarray, np.ndarray]:
        """Return a tiled photograph and a noisy copy. ``PHOTOGRAPH`` may name another file."""
        photo = data.camera() if self.channel_axis is None else data.astronaut()
        if path := os.environ.get("PHOTOGRAPH"):
            photo = np.asarray(
                Image.open(path).convert("L" if self.channel_axis is None else "RGB")
            )
        spatial = self.shape[: None if self.channel_axis is None else -1]
        # From the middle, since a small corner may be blank.
        sizes = zip((np.prod(spatial[:-1]), spatial[-1]), photo.shape, strict=False)
        rows, columns = ((np.arange(n) + side // 2) % side for n, side in sizes)
        ref = photo[rows][:, columns].reshape(self.shape)
        noise = np.random.default_rng(0).integers(-12, 13, self.shape, np.int16)
        images = (ref, (ref + noise).clip(0, 255))
        gain = np.float32(self.options["data_range"] / 255)
        x, y = (np.ascontiguousarray(image * gain, self.dtype) for image in images)
        return x, y


CASES = {
    "4K uint8 grey": Case(UHD),
    "1080p uint8 grey": Case(HD),
    "4K uint8 RGB": Case((*UHD, 3), channel_axis=-1),
    "4K uint16 grey": Case(UHD, "uint16"),
    "4K float32 grey": Case(UHD, "float32"),
    "480×560 uint8 grey": Case((480, 560)),
    "64×72 uint8 grey": Case((64, 72)),
    "10,000 of 64×64": Case((10_000, 64, 64), batch_axis=0),
    "128×256×256 float32": Case((128, 256, 256), "float32"),
}


def ours(case: Case, ref: np.ndarray, dist: np.ndarray) -> Call:
    return partial(structural_rp2, ref, dist, batch_axis=case.batch_axis, **case.options)


def _each(func: Any, case: Case, ref: np.ndarray, dist: np.ndarray) -> Call:
    if case.batch_axis is None:
        return partial(func, ref, dist)
    return lambda: [func(x, y) for x, y in zip(ref, dist, strict=True)]


def scikit_image(case: Case, ref: np.ndarray, dist: np.ndarray) -> Call:
    return _each(partial(structural_similarity, **case.options), case, ref, dist)


def _is_volume(case: Case) -> bool:
    return len(case.shape) == 3 and case.channel_axis is None and case.batch_axis is None


def fast_ssim(case: Case, ref: np.ndarray, dist: np.ndarray) -> Call | None:
    """None for volumes, which it does not take, and uint16, which it misreads."""
    import fast_ssim

    if _is_volume(case) or case.dtype == "uint16":
        return None
    return _each(partial(fast_ssim.ssim, data_range=case.options["data_range"]), case, ref, dist)


def ffmpeg(case: Case, ref: np.ndarray, dist: np.ndarray) -> Call | None:
    """FFmpeg's `ssim` filter, with the graph and the frames made beforehand."""
    import av

    if "float" in case.dtype or case.batch_axis is not None:
        return None
    layout = "rgb24" if case.channel_axis else {"uint8": "gray", "uint16": "gray16le"}[case.dtype]
    frames = [av.VideoFrame.from_ndarray(image, format=layout) for image in (ref, dist)]
    graph, size = av.filter.Graph(), {"width": ref.shape[1], "height": ref.shape[0]}
    sources = [graph.add_buffer(**size, format=layout, time_base=Fraction(1, 25)) for _ in frames]
    ssim, sink = graph.add("ssim"), graph.add("buffersink")
    for number, source in enumerate(sources):
        source.link_to(ssim, 0, number)
    ssim.link_to(sink)
    graph.configure()
    clock = iter(range(2**62))

    def call(_owner: Any = graph) -> Any:
        now = next(clock)
        for source, frame in zip(sources, frames, strict=True):
            frame.pts = now
            source.push(frame)
        return sink.pull()

    return call


PEERS = {"scikit-image": scikit_image, "fast-ssim": fast_ssim, "FFmpeg": ffmpeg}


def race(calls: Mapping[str, Call], rounds: int = 5, seconds: float = 0.06) -> dict[str, float]:
    """Return each call's least time. They take turns, so that noise falls on all alike."""
    best = dict.fromkeys(calls, np.inf)
    for call in calls.values():
        call()
    for _ in range(rounds):
        for name, call in calls.items():
            deadline = time.perf_counter() + seconds
            while (start := time.perf_counter()) < deadline:
                call()
                best[name] = min(best[name], time.perf_counter() - start)
    return best
