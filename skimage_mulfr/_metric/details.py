"""Everything that one measurement of a pair can tell."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .._backends.protocol import Measurement, Request
from .._definition.design import Design, Fit
from .._definition.features import DEFAULT_FEATURES, FeaturesLike
from .._definition.options import Options, translate_ssim
from .._definition.rules import decide
from .._model.line import FLOATS, direction
from .._model.stats import Moments, SufficientStats
from .blocks import cut_blocks, scores_without_each
from .comparison import Comparison, check_pair
from .maps import pixel_map, window_map
from .measuring import measure
from .window_features import as_rows

Floats = NDArray[np.float64]
# A mean squared spread that is only rounding.
_FLAT = 1e-12
# Tables of this size are always kept.
SMALL_TABLE_BYTES = 1 << 26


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
        For each channel, what the default forgives: how much brighter `dist` is, in the input's
        units, and how steeply its window means rise with those of `ref` (NaN if `ref` is flat).
    slope : float
    intercept : (p,) ndarray
        The unbounded fit of `dist` on `ref`; NaN if it is vertical or undefined.
    stats : SufficientStats
        The sums behind that fit, before any floor is applied. `columns` names their columns.
    feature_scores, feature_shifts : dict
        By name, the score from one feature alone, and its mean in `dist` less that in `ref`.
    channel_scores : (C,) ndarray
        The score from one channel alone; NaN if every feature mixes the channels.
    mean_squared_error : float
        Over valid pixels, in the input's units.
    pixel_mean, pixel_std, window_std : (2, C) ndarray
        For `ref` and `dist` by channel, the mean and standard deviation of the valid pixels, and
        that of the windows' means, in the input's units.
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
    pixel_mean: Floats = field(repr=False)
    pixel_std: Floats = field(repr=False)
    window_std: Floats = field(repr=False)
    _job: Comparison = field(repr=False)
    _design: Design = field(repr=False)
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
        fitted = self._design.columns[: self._design.fitted]
        return tuple((column.feature.name, column.channel) for column in fitted)

    @property
    def psnr(self) -> float:
        """The peak signal-to-noise ratio over valid pixels, in dB; infinite if they are equal."""
        error, pixels = self._found.totals[0, 1:3].tolist()
        return psnr(error / (pixels * self._job.pair.channels), 1.0)

    @cached_property
    def window_map(self) -> Any:
        """The map with one value for each window and channel, in the input's axis order."""
        return self._job.axes.restore(
            window_map(self._job, self._design, self._found), self._job.backend.xp
        )

    @cached_property
    def map(self) -> Any:
        """The map at the input's size, NaN at invalid pixels. Its ``nanmean`` is the score."""
        return pixel_map(self._job, self._design, self._found)

    def tables(self) -> tuple[Floats, Floats, Floats]:
        """Return the features of each window, as `window_features` lays them out.

        Returns
        -------
        x, y : (n, p) ndarray
            The features of `ref` and `dist`. For `detail`, the root mean square of its values.
        weights : (n,) ndarray
            The windows' weights.
        """
        fitted, found = self._design.columns[: self._design.fitted], self._found
        x, y = (as_rows(self._job, fitted, table, found.weights) for table in found[2:4])
        return x[0], *y

    def confidence_interval(self, confidence_level: float = 0.95) -> tuple[float, float]:
        """Return an interval within [0, 1] that shows how much the score depends on the place.

        If the pixels that were scored are a random sample of a larger picture's regions, it holds
        the mean score of such samples. It does not predict the score of another picture or crop.
        It comes from leaving out each of 16 spatial blocks in turn.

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
    (0.991, array([0.5]), array([-65.]))
    >>> low, high = details.confidence_interval()
    >>> low < details.score < high
    True
    """
    window = translate_ssim("rp2_details", window, win_size, unknown)
    options = Options(window, features, data_range, channel_axis, nan_policy, workers, symmetric)
    return details_of(check_pair(ref, dist, mask, options, on_host=True))


def details_of(job: Comparison, sparing: bool = False) -> Rp2Details:
    """Measure one pair that was checked `on_host`.

    If `sparing`, features are not scored one by one, and tables that would outweigh the images
    are not kept. The result then has no maps, and holds on to the images for its interval.
    """
    symmetric, design = job.options.symmetric, job.design(with_pixels=True)
    # The jackknife applies the rules again, so it needs every column that they read.
    stored = design.mapped if design.fit.standardised else len(design.columns)
    if sparing and isinstance(job.pair.dist, np.ndarray):
        room = max(SMALL_TABLE_BYTES, job.pair.ref.nbytes + job.pair.dist.nbytes)
        stored *= (16 * stored + 8) * math.prod(job.pair.grid) <= room
    request = Request(design.columns, design.fit, stored, symmetric, squared_error=True)
    job, found = measure(job, request, job.backend.measure)
    pair, fields = job.pair, np.array(found.moments)[:, 0]
    weight, (means, variances) = (
        float(fields[0, 0]),
        map(list, zip(*design.fit.pixels, strict=True)),
    )
    error, pixels = found.totals[0, 1:3].tolist()
    stats, lists = _fitted_stats(design, fields), Moments(weight, *fields[1:].tolist())
    slope = _slope(weight, *(float(each.sum()) for each in (stats.sxx, stats.syy, stats.sxy)))
    by_feature, by_channel = _parts(design, pair.channels)
    by_feature = {} if sparing else by_feature

    def score_of(fit: Fit | None) -> float:
        return (
            math.nan
            if fit is None
            else decide(lists, fit, symmetric, pair.data_range, FLOATS, whole=False).score
        )

    shifts = (fields[2] - fields[1]).tolist()
    own_shifts = (stats.mean_y - stats.mean_x).tolist()
    within, between = fields[1:3, variances], np.maximum(fields[3:5, means], 0) / weight
    return Rp2Details(
        score=found.verdict.score,
        swapped=found.verdict.swapped,
        data_range=pair.data_range,
        brightness_shift=np.array([shifts[i] * pair.data_range for i in means]),
        contrast_gain=np.array([_slope(weight, *fields[3:, i].tolist()) for i in means]),
        slope=slope,
        intercept=stats.mean_y - slope * stats.mean_x,
        stats=stats,
        feature_scores={name: score_of(fit) for name, (_, fit) in by_feature.items()},
        feature_shifts={
            n: sum(own_shifts[i] for i in c) / len(c) for n, (c, _) in by_feature.items()
        },
        channel_scores=np.array([score_of(fit) for fit in by_channel]),
        mean_squared_error=error / (pixels * pair.channels) * pair.data_range * pair.data_range,
        pixel_mean=fields[1:3, means] * pair.data_range,
        pixel_std=np.sqrt(np.maximum(within, 0) + between) * pair.data_range,
        window_std=np.sqrt(between) * pair.data_range,
        _job=_detached(job) if stored else job,
        _design=design,
        _found=found,
    )


def _fitted_stats(design: Design, fields: Floats) -> SufficientStats:
    """Return the sums of the features' columns. All dimensions of a `detail` share one column."""
    weight, own = float(fields[0, 0]), fields[1:, : design.fitted].copy()
    for index, partner in design.partners.items():
        factor = weight * design.columns[index].feature.weight
        xx, yy, apart = (factor * float(v) for v in (*fields[1:3, index], fields[1, partner]))
        own[:, index] = 0, 0, xx, yy, (xx + yy - apart) / 2
    return SufficientStats(weight, *own)


@lru_cache(maxsize=64)
def _parts(
    design: Design, channels: int
) -> tuple[dict[str, tuple[list[int], Fit]], list[Fit | None]]:
    """Return the columns and fit of each feature alone, and the fit of each channel."""
    by_feature: dict[str, list[int]] = {}
    by_channel: list[list[int]] = [[] for _ in range(channels)]
    for index, (feature, channel, _) in enumerate(design.columns[: design.fitted]):
        by_feature.setdefault(feature.name, []).append(index)
        if channel is not None or channels == 1:
            by_channel[channel or 0].append(index)
    fits = [design.part(own, channel) if own else None for channel, own in enumerate(by_channel)]
    return {name: (own, design.part(own)) for name, own in by_feature.items()}, fits


def psnr(mean_squared_error: float, data_range: float) -> float:
    """Return the peak signal-to-noise ratio in dB, which is infinite if there is no error."""
    return 20 * math.log10(data_range / mean_squared_error**0.5) if mean_squared_error else math.inf


def _slope(weight: float, sxx: float, syy: float, sxy: float) -> float:
    run, rise = direction(sxx, syy, sxy)
    return rise / run if run and sxx > _FLAT * weight else math.nan


def _detached(job: Comparison) -> Comparison:
    """Let go of the caller's arrays, keeping only their shape and which pixels were valid."""
    valid = job.pair.valid(job.backend.xp)
    if isinstance(valid, np.ndarray):
        valid = valid.copy(order="K")
    shape = np.empty((*job.pair.dist.shape[:2], 0))
    return job._replace(
        pair=job.pair._replace(ref=None, dist=shape, mask=valid, hidden=(), omit_nan=False)
    )
