"""Everything that one measurement of a pair can tell."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .._backends.protocol import Measurement, Request
from .._definition import values
from .._definition.features import DEFAULT_FEATURES, Column, Feature, FeaturesLike
from .._definition.options import Options, translate_ssim
from .._definition.rules import FLAT, judge
from .._model.line import direction
from .._model.stats import Moments, SufficientStats
from .blocks import cut_blocks, scores_without_each
from .comparison import Comparison, check_pair
from .maps import pixel_map, window_map
from .window_features import as_rows

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Rp2Details:
    """The result of `rp2_details`. Later changes to NumPy inputs do not affect it.

    Attributes
    ----------
    score : float
        As from `structural_rp2`.
    swapped : bool
        Whether `dist`, having the larger spread, played X in the fit.
    data_range : float
    brightness_shift, contrast_gain : (C,) ndarray
        For each channel, what the score forgives: how much brighter `dist` is, in the input's
        units, and how steeply its window means rise with those of `ref` (NaN if `ref` is flat).
    slope : float
    intercept : (p,) ndarray
        The unbounded fit of `dist` on `ref`; NaN if it is vertical or undefined.
    stats : SufficientStats
        The sums behind that fit. `columns` names their columns.
    feature_scores, feature_shifts : dict
        By name, the score from one feature alone, and its mean in `dist` less that in `ref`.
    channel_scores : (C,) ndarray
        The score from one channel alone; NaN if every feature mixes the channels.
    mean_squared_error : float
        Over valid pixels, in the input's units.
    pixel_std, window_std : (2, C) ndarray
        For `ref` and `dist` by channel, the standard deviation of the valid pixels and of the
        windows' means, in the input's units.
    """

    score: float
    swapped: bool
    data_range: float
    brightness_shift: Floats
    contrast_gain: Floats
    slope: float
    intercept: Floats = field(repr=False)
    stats: SufficientStats = field(repr=False)
    feature_scores: dict[str, float] = field(repr=False)
    feature_shifts: dict[str, float] = field(repr=False)
    channel_scores: Floats = field(repr=False)
    mean_squared_error: float = field(repr=False)
    pixel_std: Floats = field(repr=False)
    window_std: Floats = field(repr=False)
    _job: Comparison = field(repr=False)
    _found: Measurement = field(repr=False)

    @property
    def window(self) -> tuple[int, ...]:
        """The window's side along each spatial axis."""
        return self._job.pair.window

    @property
    def channel_axis(self) -> int | None:
        """The channel axis of the input and the maps, counted from the front."""
        return self._job.axes.channel

    @property
    def columns(self) -> tuple[tuple[str, int | None], ...]:
        """The feature and channel of each column; None for a feature with a `color`."""
        return tuple((column.feature.name, column.channel) for column in self._job.columns)

    @property
    def psnr(self) -> float:
        """The peak signal-to-noise ratio over valid pixels, in dB; infinite if they are equal."""
        _, error, samples = self._found.totals[0].tolist()
        return psnr(error / samples, 1.0)

    @cached_property
    def window_map(self) -> Any:
        """The map with one value for each window and channel, in the input's axis order."""
        return self._job.axes.restore(window_map(self._job, self._found), self._job.backend.xp)

    @cached_property
    def map(self) -> Any:
        """The map at the input's size, NaN at invalid pixels. Its ``nanmean`` is the score."""
        return pixel_map(self._job, self._found)

    def tables(self) -> tuple[Floats, Floats, Floats]:
        """Return the features of each window, as `window_features` lays them out.

        Returns
        -------
        x, y : (n, p) ndarray
            The features of `ref` and `dist`.
        weights : (n,) ndarray
            The windows' weights.
        """
        x, y = (as_rows(self._job, table, self._found.weights) for table in self._found[2:4])
        return x[0], *y

    def confidence_interval(self, confidence_level: float = 0.95) -> tuple[float, float]:
        """Return an interval within [0, 1] for the mean score of pairs like this one.

        It treats both the scene and the damage as random, and comes from leaving out each of
        16 spatial blocks in turn.

        Parameters
        ----------
        confidence_level : float
            Strictly between 0 and 1.

        Returns
        -------
        low, high : float
            The ends of the interval.

        Raises
        ------
        ValueError
            If there are fewer than 32 valid windows.
        """
        # SciPy takes longer to import than most images take to score.
        from .._model.intervals import jackknife_error, jackknife_interval

        scores = scores_without_each(self._job, self._found, cut_blocks((self._job, self._found)))
        score, df = self.score, len(scores) - 1
        if not 0 < score < 1:
            low, high = jackknife_interval(score, jackknife_error(scores), df, confidence_level)
            return max(low, 0.0), min(high, 1.0)
        # Leaving out a block with nearly all the damage gives a logit without bound. The error
        # of the scores, carried over by the logit's slope, stays finite and is otherwise close.
        error = 1.25 * jackknife_error(scores) / (score * (1 - score))
        if scores.min() > 0 and scores.max() < 1:
            error = min(error, jackknife_error(np.log(scores / (1 - scores))))
        return jackknife_interval(score, error, df, confidence_level, "logit")


def rp2_details(
    ref: Any,
    dist: Any,
    window: int | Sequence[int] = 8,
    features: FeaturesLike = DEFAULT_FEATURES,
    *,
    data_range: float | Literal["auto"] | None = None,
    channel_axis: int | None = None,
    mask: Any = None,
    nan_policy: Literal["raise", "omit"] = "raise",
    symmetric: bool = True,
    win_size: int | Sequence[int] | None = None,
    workers: int | None = None,
    **unknown: Any,
) -> Rp2Details:
    """Return the score of one pair with its fit, map, interval, shift and gain.

    Parameters
    ----------
    ref, dist : array_like
        Real images of one shape. Tensors are copied to NumPy.
    window, features, data_range, channel_axis, mask, nan_policy, symmetric, win_size, workers
        As for `structural_rp2`, whose errors it shares.
    **unknown
        As for `structural_rp2`.

    Returns
    -------
    Rp2Details
        It keeps the features of every window, 16 bytes for each window and column; for Dask
        and Zarr input, only the recipe for them.

    Examples
    --------
    >>> from skimage import data
    >>> photo = data.camera()
    >>> details = rp2_details(photo, photo // 2)
    >>> round(details.score, 3), details.contrast_gain.round(2), details.brightness_shift.round()
    (0.985, array([0.5]), array([-65.]))
    >>> low, high = details.confidence_interval()
    >>> low < details.score < high
    True
    """
    window = translate_ssim("rp2_details", window, win_size, unknown)
    options = Options(window, features, data_range, channel_axis, nan_policy, workers, symmetric)
    return details_of(check_pair(ref, dist, mask, options, on_host=True))


def details_of(job: Comparison) -> Rp2Details:
    """Measure one pair that was checked `on_host`."""
    symmetric = job.options.symmetric
    pair, p = job.pair, len(job.columns)
    columns, means, variances = _with_pixel_columns(job.columns, pair.channels)
    found = job.backend.measure(pair, Request(columns, p, p, symmetric, squared_error=True))
    fields = np.array(found.moments)[:, 0]
    weight, (mean_x, mean_y) = float(fields[0, 0]), fields[1:3]
    _, error, samples = found.totals[0].tolist()
    slope = _slope(weight, *fields[3:, :p].sum(axis=1).tolist())
    by_feature, by_channel = _groups(job.columns, pair.channels)

    def score_of(chosen: list[int], channels: slice = slice(None)) -> float:
        if not chosen:
            return math.nan
        part = judge(Moments(*fields[:, None, chosen]), [columns[i] for i in chosen], symmetric)
        if not part.flat:
            return part.score
        # Some pixel differs, which settles it unless only some channels are in question.
        if error and (channels == slice(None) or pair.channels == 1):
            return 0.0
        return float(values.equal_items(pair, job.backend.survey, channels)[0])

    shifts = (mean_y - mean_x).tolist()
    within, between = fields[1:3, variances], np.maximum(fields[3:5, means], 0) / weight
    return Rp2Details(
        score=found.verdict.score,
        swapped=found.verdict.swapped,
        data_range=pair.data_range,
        brightness_shift=np.array([shifts[i] * pair.data_range for i in means]),
        contrast_gain=np.array([_slope(weight, *fields[3:, i].tolist()) for i in means]),
        slope=slope,
        intercept=mean_y[:p] - slope * mean_x[:p],
        stats=SufficientStats(weight, *fields[1:, :p]),
        feature_scores={name: score_of(chosen) for name, chosen in by_feature.items()},
        feature_shifts={n: sum(shifts[i] for i in c) / len(c) for n, c in by_feature.items()},
        channel_scores=np.array([score_of(c, slice(n, n + 1)) for n, c in enumerate(by_channel)]),
        mean_squared_error=error / samples * pair.data_range * pair.data_range,
        pixel_std=np.sqrt(np.maximum(within, 0) + between) * pair.data_range,
        window_std=np.sqrt(between) * pair.data_range,
        _job=_detached(job),
        _found=found,
    )


@lru_cache(maxsize=64)
def _with_pixel_columns(
    columns: tuple[Column, ...], channels: int
) -> tuple[tuple[Column, ...], list[int], list[int]]:
    """Add each channel's plain mean and variance where they are missing, and say where they are."""
    means, variances = (
        [Column(Feature(name), channel) for channel in range(channels)]
        for name in ("mean", "variance")
    )
    place = {column: i for i, column in enumerate(dict.fromkeys((*columns, *means, *variances)))}
    return tuple(place), [place[c] for c in means], [place[c] for c in variances]


@lru_cache(maxsize=64)
def _groups(columns: tuple[Column, ...], channels: int) -> tuple[dict[str, Any], list[Any]]:
    """Return the columns of each feature, and of each channel."""
    by_feature: dict[str, list[int]] = {}
    by_channel: list[list[int]] = [[] for _ in range(channels)]
    for index, (feature, channel) in enumerate(columns):
        by_feature.setdefault(feature.name, []).append(index)
        if channel is not None or channels == 1:
            by_channel[channel or 0].append(index)
    return by_feature, by_channel


def psnr(mean_squared_error: float, data_range: float) -> float:
    """Return the peak signal-to-noise ratio in dB, which is infinite if there is no error."""
    return 20 * math.log10(data_range / mean_squared_error**0.5) if mean_squared_error else math.inf


def _slope(weight: float, sxx: float, syy: float, sxy: float) -> float:
    run, rise = direction(sxx, syy, sxy)
    return rise / run if run and sxx > FLAT * weight else math.nan


def _detached(job: Comparison) -> Comparison:
    """Let go of the caller's arrays, keeping only their shape and which pixels were valid."""
    valid = job.pair.valid(job.backend.xp)
    if isinstance(valid, np.ndarray):
        valid = valid.copy(order="K")
    shape = np.empty((*job.pair.dist.shape[:2], 0))
    return job._replace(
        pair=job.pair._replace(ref=None, dist=shape, mask=valid, hidden=(), omit_nan=False)
    )
