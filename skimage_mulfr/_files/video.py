"""Decode two videos side by side, one frame at a time, through PyAV."""

import os
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from .align import AlignedPair, align
from .picture import MAX_PIXELS, FileError, Picture, StrPath, blame, check_size

_SUFFIXES = {".avi", ".ivf", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts"}
_SUFFIXES |= {".mxf", ".ogv", ".ts", ".webm", ".wmv", ".y4m", ".flv", ".h264", ".hevc"}


def is_video(path: StrPath) -> bool:
    """Whether the name is that of a video."""
    return Path(path).suffix.lower() in _SUFFIXES


def paired_frames(
    ref: StrPath, dist: StrPath, *, rgb: bool = False, max_pixels: int = MAX_PIXELS
) -> Iterator[AlignedPair]:
    """Yield each pair of frames, as luma or as RGB, with its `data_range` set.

    Different lengths raise `FileError` only at the end, so keep no result until then.
    """
    with closing(_frames(ref, max_pixels)) as refs, closing(_frames(dist, max_pixels)) as dists:
        for a, b in zip_longest(refs, dists):
            if a is None or b is None:
                raise FileError(dist, f"differs in length from {ref}")
            yield align(_picture(a, ref, rgb), _picture(b, dist, rgb))


def _frames(path: StrPath, max_pixels: int) -> Generator[Any, None, None]:
    import av

    with blame(path, "is not a readable video"), open(path, "rb") as file, av.open(file) as video:
        stream = video.streams.video[0]
        check_size(path, stream.width * stream.height, max_pixels)
        yield from video.decode(stream)


def _picture(frame: Any, path: StrPath, rgb: bool) -> Picture:
    pixels = np.asarray(frame.to_ndarray(format="rgb24" if rgb else "gray"))
    return Picture(pixels, os.fspath(path), 2 if rgb else None, bit_depth=8, axes_declared=True)
