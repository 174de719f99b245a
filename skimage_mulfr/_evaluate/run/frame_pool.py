"""Pool the frames of a video, the items of a batch, or the one picture, into a row's values."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from ..._metric.regions.scores import Table, local_scores
from ..._metric.regions.survey import Region
from ..._metric.regions.tone import Tone
from ..._report.results import Entry
from ..causes.kinds.exposure import Exposure
from ..metrics.table import Metric, decibels
from .frame import Frame

# Scores each channel of a frame.
Channels = Callable[[Frame], list[float]]

WORST_FRAMES = 5


class FramePool:
    """Running totals over frames, and a few numbers for each.

    Attributes
    ----------
    curve : list of float
        Each frame's score.
    numbers : list
        Each frame's number in the reference.
    worst_frame : Frame
        The one with the lowest score of its own or of a region.
    """

    worst_frame: Frame

    def __init__(self, metrics: Sequence[Metric], channels: Channels | None = None) -> None:
        self.curve: list[float] = []
        self._metrics, self._channels = metrics, channels
        # The sums of the columns that have a number for each channel.
        self._lists: dict[str, Any] = defaultdict(float)
        self._totals: dict[str, float] = defaultdict(float)
        self.numbers: list[int | None] = []
        self._regions: list[Region] = []
        self._sums: list[Table] = []
        self._shares: list[float] = []
        self._tone: Tone | None = None
        self._lowest, self._shift = math.inf, 0.0
        # How far the worst gain is from 1, and that gain.
        self._gain = (-1.0, math.nan)

    def add(self, frame: Frame) -> None:
        """Measure the next frame, and take it in."""
        # The ends of an interval are averaged too. That treats the frames' errors as fully
        # correlated, which is nearly so in a video and safe in a batch.
        for key, value in (item for metric in self._metrics for item in metric.items(frame)):
            self._totals[key] += math.nan if value is None else float(value)
        if self._channels is not None:
            self._lists["channel_rp2"] += np.array(self._channels(frame))
        for cause in frame.undone:
            if isinstance(cause, Exposure):
                self._lists["exposure_gain"] += cause.gain
                self._lists["exposure_offset"] += cause.offset

        details, (region, tone, sums) = frame.details, frame.survey
        self.curve.append(float(details.score))
        self.numbers.append(frame.index)
        self._regions.append(_in_reference(region, frame.source.origin))
        self._sums.append(sums)
        self._shares.append(frame.scored_share)
        self._tone = tone if self._tone is None else self._tone.merged(tone)
        if (lowest := min(details.score, region.score)) < self._lowest:
            self._lowest, self.worst_frame = lowest, frame
        self._shift = max([self._shift, *details.brightness_shift.tolist()], key=abs)
        # The tone's own gains say which matters: that of a blank channel can be anything.
        changes = tone.contrast_changes()[: tone.channels].tolist()
        self._gain = max(self._gain, *zip(changes, details.contrast_gain.tolist(), strict=True))

    def values(self, last: Frame, local_limit: float) -> Entry:
        """Return the row's measured columns, given the last frame that was added."""
        count, scale = len(self.curve), float(last.details.data_range)
        row: Entry = {k: None if math.isnan(t) else t / count for k, t in self._totals.items()}
        for metric in self._metrics:
            if metric.finish and (mean := row[metric.name]) is not None:
                row[metric.name] = metric.finish(mean, scale)
        row["rp2_db"] = float(decibels(row["rp2"]))
        row |= {key: (total / count).tolist() for key, total in self._lists.items()}
        assert self._tone is not None
        tallies = last.source.tallies
        local, (tone_error, tone_channel) = self._local_scores(), self._tone.worst()
        region, number = self._regions[local.argmin()], self.numbers[local.argmin()]
        row |= {
            "rp2_local": float(local.min()),
            "local_place": _place(region) + ("" if number is None else f" in frame {number}"),
            "local_box": [end for span in region.box for end in (span.start, span.stop)],
            "local_channel": region.channel,
            "tone_error": tone_error,
            "tone_channel": tone_channel,
            "brightness_shift": self._shift,
            "contrast_gain": None if math.isnan(self._gain[1]) else self._gain[1],
            "scored_share": fmean(self._shares) * (tallies[0].covered if tallies else 1),
            "data_range": scale,
        }
        if last.index is None:
            return row
        worst = heapq.nsmallest(WORST_FRAMES, range(count), key=self.curve.__getitem__)
        flagged = int((local < local_limit).sum())
        return row | {
            "frames": count,
            "flagged_frames": flagged,
            "flagged_frame": number if flagged else None,
            "local_frame": number,
            "rp2_min": self.curve[worst[0]],
            "rp2_p5": float(np.percentile(self.curve, 5)),
            "worst_frames": [self.numbers[index] for index in worst],
            "frame_numbers": self.numbers,
            "frame_rp2": self.curve,
        }

    def _local_scores(self) -> np.ndarray:
        """Return each frame's score by its worst region, or as one region among the frames."""
        scores = np.array([region.score for region in self._regions])
        if len(scores) > 1:
            for sums in np.array(self._sums).transpose(2, 1, 0):
                scores = np.minimum(scores, local_scores(sums, np.ones_like(sums[0])))
        return scores


def _in_reference(region: Region, origin: tuple[int, ...]) -> Region:
    """Return a region of what was scored in the coordinates of the reference's file."""
    spans = zip(region.box, origin or (0,) * len(region.box), strict=True)
    return region._replace(box=tuple(slice(s.start + at, s.stop + at) for s, at in spans))


def _place(region: Region) -> str:
    """Return where a region is, with the last pixel of each span included."""
    spans = [
        f"{s.start}-{s.stop - 1}" if s.stop > s.start + 1 else str(s.start) for s in region.box
    ]
    where = f"x {spans[1]}, y {spans[0]}" if len(spans) == 2 else f"index [{', '.join(spans)}]"
    return where if region.channel is None else f"{where} of channel {region.channel}"
