"""The table of metrics.

An entry in `METRICS` is all that a metric needs. It then has a column in rows, tables and the
report, is pooled over frames, has a mean for each method, takes a threshold and is correlated.
The command's help lists the names, so this module does not import the compiled pass.
"""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from operator import attrgetter, methodcaller
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike

from ..._definition.errors import Keyword, OptionError
from ..._definition.features import DEFAULT_FEATURES
from ..._definition.learned import Learned
from ..._definition.scoring.psnr import psnr
from ..._files.pairing.table import KNOWN_COLUMNS
from ..._report.results import DECIBEL_CAP
from ..run.columns import MEASURED
from ..summary.intervals import CONFIDENCE_LEVEL, Floats, Interval
from .custom import MetricFunction, UserMeasure
from .ssim import GAUSSIAN, frame_ssim

if TYPE_CHECKING:
    from ..run.frame import Frame

# What the option `metrics` takes.
Named = str | Mapping[str, MetricFunction]
Requested = Named | Iterable[Named]


@dataclass(frozen=True)
class Metric:
    """A number for each pair. Its functions must pickle.

    Attributes
    ----------
    name, title : str
        Its key in rows and thresholds, and its heading in tables.
    measure : callable
        Returns its value for one frame, or None if there is none. A pair's frames are averaged.
    use : {"always", "on request", "correlate"}
        When it is measured. The last is on request too, but `correlate` needs none.
    spec : str
        The format of its numbers.
    bounded : bool
        Whether it is a score that ends at 1. Those are ranked by their `decibels`.
    finish : callable, optional
        Turns the average over frames, and the data range, into the pair's value.
    interval : callable, optional
        Returns a frame's confidence interval, for the columns ``{name}_low`` and ``{name}_high``.
    sign : int
        1 if more is better, -1 if less is, and 0 until the run has found out.
    in_decibels : bool
        Whether it is in decibels already, and infinite for an exact copy.
    """

    name: str
    title: str
    measure: Callable[[Frame], float | None]
    use: Literal["always", "on request", "correlate"] = "on request"
    spec: str = ".5f"
    bounded: bool = True
    finish: Callable[[float, float], float] | None = None
    interval: Callable[[Frame], Interval] | None = None
    sign: int = 1
    in_decibels: bool = False

    @property
    def limits(self) -> tuple[float, float]:
        """What the ends of its intervals are cut to."""
        return (0.0, 1.0) if self.bounded else (-math.inf, math.inf)

    def ranked(self, values: Floats) -> Floats:
        """Return its `values` on the scale on which methods are ranked."""
        if self.bounded:
            return decibels(values)
        return np.minimum(values, DECIBEL_CAP) if self.in_decibels else values

    @property
    def columns(self) -> list[str]:
        """Its keys in a row."""
        return [self.name + end for end in (("", "_low", "_high") if self.interval else ("",))]

    def items(self, frame: Frame) -> Iterable[tuple[str, float | None]]:
        """Return its columns with their values in one frame, before `finish`."""
        ends = self.interval(frame) if self.interval else ()
        return zip(self.columns, (self.measure(frame), *ends), strict=True)


def decibels(scores: ArrayLike) -> Floats:
    """Return −10 log10(1 − score), up to the cap. Scores crowd under 1; these are nearly normal.

    Examples
    --------
    >>> decibels([0, 0.9, 0.998, 1]).round(1).tolist()
    [0.0, 10.0, 27.0, 100.0]
    """
    return 10 * np.log10(1 / np.maximum(np.subtract(1, scores), 10 ** (-DECIBEL_CAP / 10)))


def _rp2_interval(frame: Frame) -> Interval:
    try:
        return frame.details.confidence_interval(CONFIDENCE_LEVEL)
    except ValueError:  # The image is too small for one.
        return None, None


def _squared_error(frame: Frame) -> float:
    if (planes := frame.source.planes) and frame.details.mean_squared_error:
        # Each stored sample counts once, as in FFmpeg.
        return float(frame.squared_errors @ planes.samples) / sum(planes.samples)
    return frame.error_factor * float(frame.details.mean_squared_error)


# In the order of their columns. The first is the score, which ranks methods and frames.
METRICS = [
    Metric("rp2", "rp2", attrgetter("details.score"), "always", interval=_rp2_interval),
    # Errors are averaged, since one perfect frame would make a mean of decibels infinite.
    Metric("psnr", "PSNR", _squared_error, "always", ".2f", False, psnr, in_decibels=True),
    Metric("ssim", "SSIM", frame_ssim, "correlate"),
    Metric("ssim_gaussian", "Gaussian SSIM", partial(frame_ssim, form=GAUSSIAN)),
    Metric("perceptual", "perceptual", methodcaller("score_with", "perceptual"), "correlate"),
    Metric("learned", "learned", methodcaller("score_with", "learned")),
    Metric("default", "default", methodcaller("score_with", DEFAULT_FEATURES)),
]
OPTIONAL = [metric.name for metric in METRICS if metric.use != "always"]


def choose_metrics(
    requested: Requested = (), implied: Collection[str | None] = (), correlating: bool = False
) -> list[Metric]:
    """Return the metrics that are always measured, those `requested`, and any among `implied`."""
    names, own = [], []
    known = [metric.name for metric in METRICS]
    for item in [requested] if isinstance(requested, str | Mapping) else requested:
        if isinstance(item, Mapping):
            own += [_users_metric(name, function) for name, function in item.items()]
            continue
        if item not in known:
            raise OptionError(Keyword("metrics"), f" takes {', '.join(OPTIONAL)}, not {item!r}.")
        names.append(item)
    uses = ("always", "correlate")[: 1 + correlating]
    chosen = [m for m in METRICS if m.use in uses or m.name in names or m.name in implied] + own
    if any(metric.name == "learned" for metric in chosen[: len(chosen) - len(own)]):
        from ..._metric.layered import require

        require(Learned())
    taken = [*KNOWN_COLUMNS, *MEASURED, "score", "kind", "codec"]
    taken += [column for metric in METRICS + own for column in metric.columns]
    if clash := next((metric.name for metric in own if taken.count(metric.name) > 1), None):
        raise ValueError(f"There is a column {clash!r} already. Give your metric another name.")
    return chosen


def _users_metric(name: str, function: MetricFunction) -> Metric:
    if not (isinstance(name, str) and name and callable(function)):
        raise ValueError(f"metrics maps a name to a function, not {name!r} to {function!r}.")
    measure = UserMeasure(name, function)
    return Metric(name, name, measure, spec=".5g", bounded=False, sign=measure.declared_sign())
