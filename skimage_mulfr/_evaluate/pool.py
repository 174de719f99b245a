"""Pool the frames of a video, the items of a batch, or the one picture, into a row's values."""

import heapq
import math
from collections import defaultdict
from collections.abc import Sequence

from .._report.results import Entry, is_flagged, is_flat
from .flags import check_frame, gain_severity
from .frame import Frame
from .metrics import Metric

WORST_FRAMES = 5


class FramePool:
    """Running totals over frames. Only the curve grows: one number a frame, None if it is flat."""

    def __init__(self, metrics: Sequence[Metric]) -> None:
        self.curve: list[float | None] = []
        self._metrics = metrics
        self._totals: dict[str, float] = defaultdict(float)
        self._count = self._flagged = 0
        self._checks: Entry = {}

    def add(self, frame: Frame) -> None:
        """Measure the next frame, and take it in."""
        values = dict(item for metric in self._metrics for item in metric.items(frame))
        checks = check_frame(frame)
        flat = is_flat(checks)
        self.curve.append(None if flat else values["rp2"])
        # Flat frames count only while there are no others, so that a black clip has values too.
        if not self._checks or (is_flat(self._checks) and not flat):
            self._checks, self._totals, self._count = dict(checks), defaultdict(float), 0
        elif flat and not is_flat(self._checks):
            return
        self._count += 1
        self._flagged += is_flagged(checks)
        # The ends of an interval are averaged too. That treats the frames' errors as fully
        # correlated, which is nearly so in a video and safe in a batch.
        for key, value in values.items():
            self._totals[key] += math.nan if value is None else float(value)
        self._checks["flags"] = sorted({*self._checks["flags"], *checks["flags"]})
        for key, severity in (("brightness_shift", abs), ("contrast_gain", gain_severity)):
            self._checks[key] = max(self._checks[key], checks[key], key=severity)

    def values(self) -> Entry:
        """Return the pooled metrics, and the worst shift and gain of any frame."""
        row = {k: None if math.isnan(t) else t / self._count for k, t in self._totals.items()}
        for metric in self._metrics:
            if metric.finish and (mean := row[metric.name]) is not None:
                row[metric.name] = metric.finish(mean, self._checks["data_range"])
        return row | self._checks

    def frames(self) -> Entry:
        """Return the columns that only a series has."""
        scored = ((score, index) for index, score in enumerate(self.curve) if score is not None)
        worst = heapq.nsmallest(WORST_FRAMES, scored)
        return {
            "frames": len(self.curve),
            "flat_frames": self.curve.count(None),
            "flagged_frames": self._flagged,
            "rp2_min": worst[0][0] if worst else None,
            "worst_frames": [index for _, index in worst],
            "frame_rp2": self.curve,
        }
