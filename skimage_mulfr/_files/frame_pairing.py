"""Decide which frame of an output is compared with which frame of its reference."""

from collections.abc import Generator, Iterator
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from .picture import FileError
from .reel import Reel


class Decoded(NamedTuple):
    """PyAV's `frame`, its `number` in its file from 0, and its `time` in seconds, if it has one."""

    frame: Any
    number: int
    time: float | None


class Clip(NamedTuple):
    """A video that is being decoded. Its `reel` counts the `frames` that have been taken."""

    path: Path
    frames: Iterator[Decoded]
    reel: Reel


class LengthError(FileError):
    """Two videos have different numbers of frames."""


def pair_frames(
    ref: Clip, dist: Clip, *, start: int = 0, offset: int = 0
) -> Generator[tuple[Decoded, Decoded]]:
    """Yield the pairs from number `start` on.

    Different lengths raise `LengthError` only at the end, so keep no result until then.
    `offset` skips so many frames of `dist`, or if negative of `ref`; the other may then have up
    to as many left over.
    """
    refs = islice(ref.frames, max(-offset, 0), None)
    dists = islice(dist.frames, max(offset, 0), None)
    for ours, theirs in islice(zip_longest(refs, dists), start, None):
        if ours and theirs:  # The rest are only counted, for the message.
            yield ours, theirs
    if not min(offset, 0) <= dist.reel.frames - ref.reel.frames <= max(offset, 0):
        cause = f"has {dist.reel.frames} frames, but {ref.path} has {ref.reel.frames}"
        raise LengthError(dist.path, cause)
