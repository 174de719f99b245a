"""The table of metrics.

An entry in `METRICS` is all that a metric needs. It then has a column in rows, tables and the
report, is pooled over frames, has a mean for each method, takes a threshold and is correlated.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from operator import attrgetter, methodcaller
from typing import Literal

from .._metric.details import psnr
from .frame import Frame
from .resample import CONFIDENCE_LEVEL, Interval
from .ssim import frame_ssim


@dataclass(frozen=True)
class Metric:
    """A number for each pair, of which more is better. Its functions must pickle.

    Attributes
    ----------
    name, title : str
        Its key in rows and thresholds, and its heading in tables.
    measure : callable
        Returns its value for one frame, or None if there is none. A pair's frames are averaged.
    use : {"always", "on request", "correlate"}
        When `evaluate` measures it. `correlate` measures all.
    spec : str
        The format of its numbers.
    bounded : bool
        Whether a threshold must lie between 0 and 1.
    finish : callable, optional
        Turns the average over frames, and the data range, into the pair's value.
    interval : callable, optional
        Returns a frame's confidence interval, for the columns ``{name}_low`` and ``{name}_high``.
    """

    name: str
    title: str
    measure: Callable[[Frame], float | None]
    use: Literal["always", "on request", "correlate"] = "on request"
    spec: str = ".5f"
    bounded: bool = True
    finish: Callable[[float, float], float] | None = None
    interval: Callable[[Frame], Interval] | None = None

    @property
    def columns(self) -> list[str]:
        """Its keys in a row."""
        return [self.name + end for end in (("", "_low", "_high") if self.interval else ("",))]

    def items(self, frame: Frame) -> Iterable[tuple[str, float | None]]:
        """Return its columns with their values in one frame, before `finish`."""
        ends = self.interval(frame) if self.interval else ()
        return zip(self.columns, (self.measure(frame), *ends), strict=True)


def _rp2_interval(frame: Frame) -> Interval:
    try:
        low, high = frame.details.confidence_interval(CONFIDENCE_LEVEL)
        return (0.0, 0.0) if frame.inspection.is_lost else (low, high)
    except ValueError:  # The image is too small for one.
        return None, None


def _squared_error(frame: Frame) -> float:
    if (planes := frame.source.planes) and frame.details.mean_squared_error:
        # Each stored sample counts once, as in FFmpeg.
        return float(frame.inspection.squared_errors @ planes.samples) / sum(planes.samples)
    return frame.error_factor * float(frame.details.mean_squared_error)


# In the order of their columns. The first is the score, which ranks methods and frames.
METRICS = [
    Metric("rp2", "rp2", attrgetter("score"), "always", interval=_rp2_interval),
    # Errors are averaged, since one perfect frame would make a mean of decibels infinite.
    Metric("psnr", "PSNR", _squared_error, "always", ".2f", bounded=False, finish=psnr),
    Metric("ssim", "SSIM", frame_ssim),
    Metric("perceptual", "perceptual", methodcaller("score_with", "perceptual"), "correlate"),
]


def offered() -> list[Metric]:
    """Return the metrics that `evaluate` can measure."""
    return [metric for metric in METRICS if metric.use != "correlate"]


def choose_metrics(names: Collection[str]) -> list[Metric]:
    """Return the metrics that are always measured, and those among `names`."""
    return [metric for metric in METRICS if metric.use == "always" or metric.name in names]
