"""Pool the frames of a video, or the items of a batch, into one row."""

import heapq
import math
from collections import defaultdict

from .._metric.details import psnr
from .flags import gain_severity
from .rows import Row, is_flagged, is_flat

WORST_FRAMES = 5

# The ends of the interval are averaged too. That treats the frames' errors as fully correlated,
# which is nearly so in a video and safe in a batch.
_AVERAGED = ("rp2", "rp2_low", "rp2_high", "ssim", "perceptual", "mse")


class FramePool:
    """Running totals over frames. Only the curve grows: one number a frame, None if it is flat."""

    def __init__(self) -> None:
        self.curve: list[float | None] = []
        self._totals: dict[str, float] = defaultdict(float)
        self._count = self._flagged = 0
        self._pooled: Row = {}

    def add(self, frame: Row) -> None:
        """Take in the next frame's values."""
        flat = is_flat(frame)
        self.curve.append(None if flat else frame["rp2"])
        # Flat frames count only while there are no others, so that a black clip has values too.
        if not self._pooled or (is_flat(self._pooled) and not flat):
            self._pooled, self._totals, self._count = dict(frame), defaultdict(float), 0
        elif flat and not is_flat(self._pooled):
            return
        self._count += 1
        self._flagged += is_flagged(frame)
        for key in frame.keys() & _AVERAGED:
            self._totals[key] += math.nan if frame[key] is None else frame[key]
        pooled = self._pooled
        pooled["flags"] = sorted({*pooled["flags"], *frame["flags"]})
        for key, severity in (("brightness_shift", abs), ("contrast_gain", gain_severity)):
            pooled[key] = max(pooled[key], frame[key], key=severity)

    def result(self) -> Row:
        """Return the means, the worst shift and gain of any frame, and the worst frames."""
        row = dict(self._pooled)
        for key, total in self._totals.items():
            row[key] = None if math.isnan(total) else total / self._count
        # From the mean error, since one perfect frame would make a mean of decibels infinite.
        row["psnr"] = psnr(row["mse"], row["data_range"])
        scored = ((score, index) for index, score in enumerate(self.curve) if score is not None)
        worst = heapq.nsmallest(WORST_FRAMES, scored)
        return row | {
            "frames": len(self.curve),
            "flat_frames": self.curve.count(None),
            "flagged_frames": self._flagged,
            "rp2_min": worst[0][0] if worst else None,
            "worst_frames": [index for _, index in worst],
            "frame_rp2": self.curve,
        }
