"""Align two videos in time and in space, from their first frames."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..._files.picture import FileError
from ..._files.video.decoder import FULL_RANGE, Video, colour_range, depth_of, is_rgb
from ..._files.video.frame_pairing import Decoded, Timetable
from .arrays import lattice, shrunk
from .contract import PairView
from .kinds.late import Late
from .kinds.moved import Moved
from .registration import mismatch, register, shared_boxes

# So many frames are read, so an offset of up to half as many is found.
_HEAD = 300
# The pixels of a thumbnail, and those by which frames that are near in time are told apart.
_THUMBNAIL, _GLANCE = 2**12, 2**14
# Converters between rates take a frame from up to so many periods of the slower clip away.
_ROUNDING = 2


class _Head:
    """The first frames of a video as grey thumbnails, with their times if it has a clock."""

    shape: tuple[int, ...]

    def __init__(self, open_video: Callable[[], Video], skip: int, like: _Head | None) -> None:
        self._open, self._skip = open_video, skip
        self._size = None if like is None else (like.shape[1], like.shape[0])
        if not (first := list(self.read(0, 1))):
            raise FileError(self._video.path, f"has no frames after the first {skip}")
        self.shape = self.grey(first[0]).shape

    def shrink(self, step: int) -> None:
        stride, thumbnails, times = max(step // 3, 1), [], []
        for each in self.read(0, _HEAD):
            sparse = self.grey(each, (slice(None, None, stride),) * 2)
            thumbnails.append(shrunk(sparse, [step // stride] * 2))
            if thumbnails[-1].shape != thumbnails[0].shape:  # The size changed in mid-stream.
                break
            times.append(each.time)
        self.thumbnails = np.array(thumbnails[: len(times)])
        self.times = np.array(times, float) - (times[0] or 0)
        # Times that are missing, or in the order of decoding as in AVI, are of no use.
        steps = np.diff(self.times)
        self.period = float(np.median(steps)) if steps.size and (steps > 0).all() else 0.0

    def read(self, start: int, stop: int) -> Iterator[Decoded]:
        self._video = self._open()
        with closing(self._video.frames()) as frames:
            yield from islice(frames, self._skip + start, self._skip + stop)

    def grey(self, decoded: Decoded, part: tuple[slice, ...] = ()) -> np.ndarray:
        """Return a part of a frame, from black at 0 to white at 1."""
        frame = self._video.resized(decoded.frame, self._size) if self._size else decoded.frame
        depth = depth_of(frame)
        if is_rgb(frame):
            colours = self._video.rgb(frame, frame, depth).pixels[part][..., :3]
            return colours @ np.array([0.3, 0.59, 0.11], np.float32) / (2**depth - 1)
        luma = self._video.planes(frame).planes[0][part] / np.float32(2 ** (depth - 8))
        return luma / 255 if colour_range(frame) == FULL_RANGE else (luma - 16) / 219

    def at_ticks(self, period: float) -> np.ndarray:
        """Return the frame that shows at each tick of a clock, or every frame without one."""
        if not period:
            return np.arange(len(self.times))
        # The clip's own times keep a period that was rounded from drifting.
        ticks = np.round(self.times / period)
        return np.searchsorted(ticks, np.arange(min(ticks[-1] + 1, 4 * _HEAD)), "right") - 1


class ClipAlignment(NamedTuple):
    """When and where the output has the reference's frames. Unlike pictures are not `moved`."""

    timetable: Timetable
    moved: Moved | None


def align_clips(
    open_video: Callable[[Path], Video], paths: tuple[Path, Path], offset: int, resize: bool
) -> ClipAlignment:
    """Find how the output lies against the reference, once `offset` frames are skipped."""
    ref = _Head(partial(open_video, paths[0]), max(-offset, 0), None)
    dist = _Head(partial(open_video, paths[1]), max(offset, 0), ref if resize else None)
    step = max(int((np.maximum(ref.shape, dist.shape).prod() / _THUMBNAIL) ** 0.5), 1)
    ref.shrink(step)
    dist.shrink(step)

    # An output may also have all the frames under a wrong rate, and then pairs by number.
    tried = []
    found: list[tuple[float, int, float, np.ndarray, np.ndarray]] = []
    for tick in (dist.period if ref.period else 0.0, 0.0):
        a, b = ref.at_ticks(tick), dist.at_ticks(tick)
        if (key := (a.tolist(), b.tolist())) not in tried:
            tried.append(key)
            clips = PairView(ref.thumbnails[None, a], dist.thumbnails[None, b], None, (0, 0, 0))
            found += [(left, lag, tick, a, b) for left, lag in _lags(clips, is_first=not found)]
    _, lag, tick, a, b = _likeliest(found)
    a, b = a[max(-lag, 0) :], b[max(lag, 0) :]

    is_retimed = bool((np.diff(a) != 1).any())
    reach = _ROUNDING * max(ref.period, dist.period) * 1.05
    probe = _first_lively(dist.thumbnails[b[: len(a)]])
    is_near = np.abs(ref.times - ref.times[a[probe]]) <= reach
    moved = _move(ref, np.flatnonzero(is_near) if is_retimed else a[[probe]], dist, b[probe])
    if is_retimed and abs(lag) * tick <= reach:  # So little is rounding, and no offset.
        reach, lag = reach + abs(lag) * tick, 0
    if not tick:
        return ClipAlignment(Timetable(lag), moved)
    boxes = shared_boxes(ref.shape, dist.shape, moved.shift.round() if moved else np.zeros(2))
    steps = lattice(tuple(span.stop - span.start for span in boxes[0]), _GLANCE)
    parts = [
        tuple(slice(s.start, s.stop, t.step) for s, t in zip(box, steps, strict=True))
        for box in boxes
    ]
    glances = partial(ref.grey, part=parts[0]), partial(dist.grey, part=parts[1])
    return ClipAlignment(Timetable(lag, (ref.period, tick), reach, is_retimed, glances), moved)


def _first_lively(frames: np.ndarray) -> int:
    """Return the first frame that is past any black and any fade."""
    contrast = frames.std(axis=(1, 2))
    return int((contrast >= 0.7 * contrast.max()).argmax())


def _likeliest[T: tuple](found: list[T]) -> T:
    """Return the first entry whose mismatch, which it starts with, is not clearly beaten."""
    least = min(entry[0] for entry in found)
    return next(entry for entry in found if entry[0] <= 1.3 * least + 1e-5)


def _lags(clips: PairView, is_first: bool) -> Iterator[tuple[float, int]]:
    """Yield lags with the mismatch that each leaves, since in a pan a lag looks like a move."""
    centred = np.subtract(clips.dist.shape[1:], clips.shape) // 2
    ours, theirs = shared_boxes(clips.shape[1:], clips.dist.shape[2:], centred[1:])
    in_place = replace(clips, ref=clips.ref[..., *ours], dist=clips.dist[..., *theirs])
    late = Late.fit(in_place) or Late(0)
    if late.since and is_first:  # Frames that are lost on the way are damage, and no offset.
        yield mismatch(in_place.cut((slice(late.since), slice(None), slice(None))), np.zeros(3)), 0
    lags = dict.fromkeys([0, late.lag, round(register(clips)[0])])
    pairs = {lag: Late(lag).undo(clips) for lag in lags}
    # What is as good without a move is likelier than with one.
    yield from ((mismatch(pairs[lag], centred * [0, 1, 1]), lag) for lag in lags)
    for lag, pair in pairs.items():
        if pair.shape[0]:
            probe = _first_lively(pair.dist[0])
            shift = register(PairView(pair.ref[:, probe], pair.dist[:, probe], None, (0, 0)))
            yield mismatch(Moved(np.r_[0, shift]).undo(pair), np.zeros(3)), lag


def _move(ref: _Head, near: np.ndarray, dist: _Head, number: int) -> Moved | None:
    """Fit the output's frame `number` to whichever of the reference's frames `near` it shows."""
    (theirs,) = map(dist.grey, dist.read(number, number + 1))
    centred, found = np.subtract(dist.shape, ref.shape) // 2, []
    for ours in map(ref.grey, ref.read(near[0], near[-1] + 1)):
        view = PairView(ours[None], theirs[None], None, (0, 0))
        if moved := Moved.fit(view):
            found.append((mismatch(moved.undo(view), np.zeros(2)), moved))
    found.sort(key=lambda entry: np.abs(entry[1].shift - centred).sum())
    return _likeliest(found)[1] if found else None
