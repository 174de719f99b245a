"""Notice a video that is early or late, freezes, or plays for another time than its reference."""

import math
from collections import deque

import numpy as np

from .._files.reel import Reel
from .._report.text import counted
from .frame import Frame

# How many frames early or late a stream is looked for.
REACH = 12
# So many frames in a row make an offset or a freeze.
OFFSET_FRAMES, FROZEN_FRAMES = 5, 3
# 24 against 25 frames a second is 4%, and 30 against 29.97 only 0.1%.
DURATION_TOLERANCE = 0.02

_SAMPLES_PER_AXIS = 48
# A mean squared error, in data ranges, that any coding may have.
_NOISE = (2 / 255) ** 2


class Timing:
    """Follows a lattice of each frame's pixels, and keeps only the latest frames'."""

    def __init__(self) -> None:
        self._recent: deque[np.ndarray] = deque(maxlen=REACH + 1)
        self._count = 0
        # The current run of frames with one lag, and the longest: (length, first frame, lag).
        self._run = self._offset = (0, 0, 0)
        # The frame since which the output has stood still, and the longest freeze.
        self._anchor: tuple[int, np.ndarray] | None = None
        self._freeze = (0, 0)

    def add(self, frame: Frame) -> None:
        """Take in the next frame."""
        ref, dist, mask = frame.first_channel
        lattice = tuple(slice(None, None, n // _SAMPLES_PER_AXIS | 1) for n in ref.shape)
        both = np.array([ref[lattice], dist[lattice]], np.float32) / frame.details.data_range
        if mask is not None:
            both *= np.asarray(mask[lattice]) != 0
        self._recent.appendleft(both.reshape(2, -1))
        if self._recent[0].shape != self._recent[-1].shape:  # The size changed in mid-stream.
            self._recent, self._anchor = deque([self._recent[0]], REACH + 1), None
        self._follow_lag()
        self._follow_freeze()
        self._count += 1

    def _follow_lag(self) -> None:
        recent = np.array(self._recent)
        late, early = _error(recent[:, 0], recent[0, 1]), _error(recent[:, 1], recent[0, 0])
        errors = np.concatenate([early[:0:-1], late])
        lag = int(errors.argmin()) - (len(recent) - 1)
        length, first, before = self._run
        matched = recent[max(lag, 0), 0], recent[max(-lag, 0), 1]
        # A temporal filter delays a fade's brightness, but leaves the scene in its place.
        if late[0] < 2 * errors.min() + _NOISE or _unlike(*recent[0]) < 2 * _unlike(*matched):
            # Where nothing moves, or the frame to match is not yet here, a run just pauses.
            if before and len(recent) > abs(before):
                fitting = (late if before > 0 else early)[abs(before)]
                self._run = self._run if fitting < late[0] + _NOISE else (0, 0, 0)
            return
        start = max(self._count - abs(lag), 0)
        self._run = (length + 1, first, lag) if lag == before else (1, start, lag)
        self._offset = max(self._offset, self._run)

    def _follow_freeze(self) -> None:
        now = self._recent[0]
        if self._anchor is not None:
            first, then = self._anchor
            moved, stirred = _error(now, then)
            if stirred < max(moved / 10, _NOISE / 4):
                # Motion carries the reference ever further off, which grain does not.
                is_motion = moved > min(1.5 * _error(now[0], self._recent[1][0]), 100 * _NOISE)
                if is_motion and _error(*now) > 2 * _error(*then) + _NOISE and stirred < moved / 10:
                    self._freeze = max(self._freeze, (self._count - first, first + 1))
                return
        self._anchor = self._count, now

    @property
    def lag(self) -> int:
        """By how many frames the output is late from its start; negative if it is early."""
        _, first, lag = self._offset
        return lag if "offset" in self.findings() and first <= REACH // 2 else 0

    def findings(self, reels: tuple[Reel, Reel] | None = None) -> dict[str, str]:
        """Return a sentence for each flag that is raised."""
        found, (length, first, lag) = {}, self._offset
        if length >= max(2, min(OFFSET_FRAMES, self._count // 2)):
            since = f" from about frame {first}" * (first > REACH // 2)
            side = "late" if lag > 0 else "early"
            found["offset"] = f"the output is {counted(abs(lag), 'frame')} {side}{since}"
        length, first = self._freeze
        if length >= FROZEN_FRAMES:
            found["frozen"] = f"the output is frozen in frames {first}-{first + length - 1}"
        ours, theirs = (reel.seconds for reel in reels) if reels else (None, None)
        # Frames that an offset skips make one video longer, but no slower.
        share = reels[1].frames / reels[0].frames if reels else 1
        if ours and theirs and not math.isclose(ours * share, theirs, rel_tol=DURATION_TOLERANCE):
            times = f"{theirs:.2f} s, but the reference for {ours:.2f} s"
            found["duration"] = f"the output plays for {times}: their frame rates differ"
        return found


def _unlike(first: np.ndarray, second: np.ndarray) -> float:
    """One less the correlation, which no change of brightness or contrast moves."""
    first, second = first - first.mean(), second - second.mean()
    return 1 - float(first @ second) / (float(np.linalg.norm(first) * np.linalg.norm(second)) or 1)


def _error(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    difference = first - second
    return np.einsum("...i,...i", difference, difference) / difference.shape[-1]
