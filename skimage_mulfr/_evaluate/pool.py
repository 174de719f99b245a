"""Pool the frames of a video, the items of a batch, or the one picture, into a row's values."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from statistics import median
from typing import Any

import numpy as np

from .._metric.regions import Region
from .._report.results import Entry
from .flags import FLAGS, Finding, gain_severity, place
from .frame import Frame
from .metrics import Metric

# Scores each channel of a frame.
Channels = Callable[[Frame], list[float]]

WORST_FRAMES = 5
# A frame for viewing is destroyed if it scores so far below the median frame.
FRAME_DROP = 0.25


class FramePool:
    """Running totals over frames. Only the curve grows, by one number a frame."""

    def __init__(self, metrics: Sequence[Metric], channels: Channels | None = None) -> None:
        self.curve: list[float] = []
        self._metrics, self._channels = metrics, channels
        # The sums of the columns that have a number for each channel.
        self._lists: dict[str, Any] = defaultdict(float)
        self._totals: dict[str, float] = defaultdict(float)
        self._flagged = 0
        self._shift = 0.0
        self._gain: float | None = None
        self._worst: tuple[Region, int | None] | None = None
        # For each flag, its gravest finding with its frame, and how many frames raised it.
        self._findings: dict[str, tuple[Finding, int | None]] = {}
        self._raised: Counter[str] = Counter()

    def add(self, frame: Frame) -> None:
        """Measure the next frame, and take it in."""
        # The ends of an interval are averaged too. That treats the frames' errors as fully
        # correlated, which is nearly so in a video and safe in a batch.
        for key, value in (item for metric in self._metrics for item in metric.items(frame)):
            self._totals[key] += math.nan if value is None else float(value)
        self.curve.append(frame.score)
        if self._channels is not None:
            self._lists["channel_rp2"] += np.array(self._channels(frame))
        for key, values in frame.exposure._asdict().items() if frame.exposure else ():
            self._lists[f"exposure_{key}"] += np.array(values)
        seen = frame.inspection
        self._shift = max(self._shift, seen.shift, key=abs)
        self._gain = max(self._gain, seen.gain, key=gain_severity)
        if self._worst is None or seen.worst.score < self._worst[0].score:
            self._worst = seen.worst, frame.index
        self._flagged += bool(seen.findings)
        self._raised.update(seen.findings.keys())
        for flag, finding in seen.findings.items():
            if flag not in self._findings or finding.severity > self._findings[flag][0].severity:
                self._findings[flag] = finding, frame.index

    def values(self, last: Frame) -> Entry:
        """Return the row's measured columns, given the last frame that was added."""
        count, scale = len(self.curve), float(last.details.data_range)
        row: Entry = {k: None if math.isnan(t) else t / count for k, t in self._totals.items()}
        for metric in self._metrics:
            if metric.finish and (mean := row[metric.name]) is not None:
                row[metric.name] = metric.finish(mean, scale)
        row |= {key: (total / count).tolist() for key, total in self._lists.items()}
        assert self._worst is not None
        (region, index), findings = self._worst, self._describe(last)
        row |= {
            # Damage that is spread evenly leaves no region better than the whole.
            "rp2_local": min(region.score, *self.curve),
            "local_place": place(region) + ("" if index is None else f" in frame {index}"),
            "local_box": [end for span in region.box for end in (span.start, span.stop)],
            "local_channel": region.channel,
            "brightness_shift": self._shift,
            "contrast_gain": self._gain,
            "flags": sorted(findings),
            "findings": [findings[flag] for flag in sorted(findings)],
            "data_range": scale,
        }
        if last.index is None:
            return row
        worst = heapq.nsmallest(WORST_FRAMES, range(count), key=self.curve.__getitem__)
        return row | {
            "frames": count,
            "flagged_frames": self._flagged,
            "flagged_frame": self._flagged_frame(),
            "local_frame": index,
            "rp2_min": self.curve[worst[0]],
            "worst_frames": worst,
            "frame_rp2": self.curve,
        }

    def _flagged_frame(self) -> int | None:
        """The frame of the gravest finding, if possible another than the lowest-scoring one."""
        found = [self._findings[flag][1] for flag in FLAGS if flag in self._findings]
        worst = self.curve.index(min(self.curve))
        return min(found, key=lambda index: index == worst, default=None)

    def _describe(self, last: Frame) -> dict[str, str]:
        found = {}
        for flag, (finding, index) in self._findings.items():
            found[flag] = finding.text + self._in_frames(index, self._raised[flag])
        bar = median(self.curve) - FRAME_DROP
        if last.source.for_viewing and (low := sum(score < bar for score in self.curve)):
            where = self._in_frames(self.curve.index(min(self.curve)), low)
            found["frame"] = f"rp2 falls to {min(self.curve):.2f}{where}"
        return found

    def _in_frames(self, index: int | None, count: int) -> str:
        if index is None:
            return ""
        return f" in frame {index}" + f", the worst of {count:,} such frames" * (count > 1)
