"""Decide which frame of an output is compared with which frame of its reference."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterator
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..._definition.errors import Keyword
from ..picture import FileError
from .tally import StreamTally

# 24 against 25 frames a second is 4%, and 30 against 29.97 only 0.1%.
_RATE_TOLERANCE = 0.02
# Clocks may drift apart by this share, as when 29.97 is labelled 30.
_DRIFT = 0.002
_ALIGN = Keyword("align", True)


class Decoded(NamedTuple):
    """PyAV's `frame`, its `number` in its file from 0, and its `time` in seconds, if it has one."""

    frame: Any
    number: int
    time: float | None


class Clip(NamedTuple):
    """A video that is being decoded. Its `tally` counts the `frames` that have been taken."""

    path: Path
    frames: Iterator[Decoded]
    tally: StreamTally


class Timetable(NamedTuple):
    """When the output has the reference's frames.

    It is `lag` of its frames late. Frames pair by number, unless both clips have usual `periods`
    in seconds. Converters between rates round times in different ways, so once a clip
    `is_retimed`, its frame is the likest within `reach` seconds, by each clip's `glances`.
    """

    lag: int
    periods: tuple[float, float] | None = None
    reach: float = 0.0
    is_retimed: bool = False
    glances: tuple[Callable[[Decoded], np.ndarray], ...] = ()


class LengthError(FileError):
    """Two videos have different numbers of frames."""


type Pairs = Iterator[tuple[Decoded, Decoded]]


def pair_frames(
    ref: Clip,
    dist: Clip,
    *,
    start: int = 0,
    offset: int = 0,
    wanted: slice = slice(None),
    timetable: Timetable | None = None,
) -> Generator[tuple[Decoded, Decoded]]:
    """Yield the `wanted` pairs from `start` on. Both count the reference's frames.

    `offset` skips so many frames of `dist`, or if negative of `ref`; the other may then have up
    to as many left over. Without a `timetable`, different rates or lengths raise `FileError`,
    perhaps only at the end, so keep no result until then.
    """
    refs = islice(ref.frames, max(-offset, 0), None)
    dists = islice(dist.frames, max(offset, 0), None)
    if timetable is None:
        pairs = _strictly(ref, dist, zip(refs, dists, strict=False), offset)
    elif timetable.periods is None:
        lag = timetable.lag
        skipped = islice(refs, max(-lag, 0), None), islice(dists, max(lag, 0), None)
        pairs = zip(*skipped, strict=False)
    else:
        pairs = _by_time(refs, dists, timetable, *timetable.periods)
    first, stop = max(wanted.start or 0, -offset), wanted.stop or math.inf
    # The first of the reference's frames that is matched, and the last two.
    matched: list[int] = []
    for count, pair in enumerate(dropwhile(lambda pair: pair[0].number < first, pairs)):
        if (number := pair[0].number) >= stop:
            dist.tally.is_whole = False
            if timetable is None:
                _refuse_other_rate(ref, dist)
            break
        matched = [(matched or [number])[0], *(matched or [number])[-1:], number]
        if number >= start and count % (wanted.step or 1) == 0:
            yield pair
    else:
        _drain(ref, dist)
    if timetable is not None and matched:
        end, (low, before, last) = min(stop, ref.tally.frames), matched
        ref.tally.covered = (min(last + max(last - before, 1), end) - low) / (end - first)


def _drain(*clips: Clip) -> None:
    for clip in clips:
        deque(clip.frames, 0)


def _strictly(ref: Clip, dist: Clip, pairs: Pairs, offset: int) -> Pairs:
    for count, pair in enumerate(pairs, 1):
        if count % 256 == 0:
            _refuse_other_rate(ref, dist)
        yield pair
    _drain(ref, dist)
    _refuse_other_rate(ref, dist)
    if not min(offset, 0) <= dist.tally.frames - ref.tally.frames <= max(offset, 0):
        cause = f"has {dist.tally.frames} frames, but {ref.path} has {ref.tally.frames}"
        raise LengthError(dist.path, cause)


def _refuse_other_rate(ref: Clip, dist: Clip) -> None:
    ours, theirs = ref.tally.rate, dist.tally.rate
    # Containers round times, which in a short clip moves the rate.
    slack = _RATE_TOLERANCE + 0.1 / dist.tally.frames
    if ours and theirs and not math.isclose(ours, theirs, rel_tol=slack):
        rates = f"has {theirs:.4g} frames a second, but {ref.path} has {ours:.4g}"
        raise FileError(dist.path, rates, "; use ", _ALIGN, " to match frames by time")


def _by_time(
    refs: Iterator[Decoded], dists: Iterator[Decoded], table: Timetable, period: float, own: float
) -> Pairs:
    """`period` is the reference's, and `own` the output's."""
    is_retimed, delay = table.is_retimed, table.lag * own
    near: deque[tuple[float, Decoded]] = deque()
    coming = _clocked(refs, period)
    upcoming = next(coming, None)
    # The last pair: its time, the reference's frame number, and the output's frame.
    shown: tuple[float, int, Decoded] | None = None
    for time, theirs in _clocked(dists, own):
        now = time - delay
        while upcoming and upcoming[0] <= now + table.reach:
            is_retimed |= bool(near) and abs(upcoming[0] - near[-1][0] - period) > period / 4
            near.append(upcoming)
            upcoming = next(coming, None)
            reach = table.reach if is_retimed else period / 2
            # While the output has no new frame, a viewer sees its last.
            while len(near) > 1 and near[1][0] <= now - table.reach:
                then, ours = near.popleft()
                if shown and ours.number > shown[1] and then > shown[0] + reach:
                    yield ours, shown[2]
        if not near or now < -period / 2:
            continue
        if not upcoming and now > near[-1][0] + 0.9 * period:
            return
        unused = [each for each in near if not shown or each[1].number >= shown[1]]
        unused.sort(key=lambda each: abs(each[0] - now))
        is_retimed |= abs(unused[0][0] - now) > period / 4
        then, ours = unused[0]
        if is_retimed:
            seen = table.glances[1](theirs)
            then, ours = min(unused, key=lambda e: np.square(table.glances[0](e[1]) - seen).sum())
        elif shown:
            yield from ((e, shown[2]) for _, e in near if shown[1] < e.number < ours.number)
        delay += min(max(now - then, -_DRIFT * own), _DRIFT * own)
        shown = now, ours.number, theirs
        yield ours, theirs


def _clocked(frames: Iterator[Decoded], period: float) -> Iterator[tuple[float, Decoded]]:
    """Yield each frame's time since the first. Joined segments may start their clock again."""
    elapsed, last = 0.0, None
    for each in frames:
        if last is not None:
            step = (each.time or 0) - (last.time or 0)
            elapsed += step if step > 0 else period
        yield elapsed, (last := each)
