"""Everything that one measurement of a pair can tell. Each part is worked out when it is read."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._backends.protocol import Boxes, Measurement
from ..._definition.features import PERCEPTUAL
from ..._definition.measuring.design import Design
from ..._definition.scoring.psnr import psnr
from ..._definition.scoring.rules import decide
from ..._model.line import FLOATS, direction
from ..._model.stats import Moments, SufficientStats
from ..comparison import Comparison
from ..maps import pixel_map, window_map
from ..regions.survey import Region, Survey, survey_cells
from ..regions.viewing import view_of
from ..window_features import as_rows
from .jackknife import cut_blocks, scores_without_each

Floats = NDArray[np.float64]
# A mean squared spread that is only rounding.
_FLAT = 1e-12


@dataclass(frozen=True, eq=False, repr=False)
class Rp2Details:
    """The result of `rp2_details`. Later changes to NumPy inputs do not affect it.

    Attributes
    ----------
    score : float
        As from `structural_rp2`.
    level : float
        The factor on R_p² for level and contrast; 1 unless ``"level"`` is among the features.
    worst_region : Region
        The ``score``, ``channel`` and ``box`` of the part whose error stands out most from that
        of the others. A score under 0.5 is a sign of local damage.
    tone_error : float
        The error of tone and colour over the whole picture, as a share of the data range.
    swapped : bool
        Whether `dist`, having the larger spread, played X in the fit.
    data_range : float
    brightness_shift, contrast_gain : (C,) ndarray
        For each channel, how much brighter `dist` is, in the input's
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

    _job: Comparison
    _design: Design
    _found: Measurement
    _surveyed: Survey | None = None

    def __repr__(self) -> str:
        shown = ("score", "swapped", "data_range", "brightness_shift", "contrast_gain", "slope")
        return f"Rp2Details({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    @property
    def score(self) -> float:
        return self._found.verdict.score

    @property
    def level(self) -> float:
        return self._found.verdict.level

    @cached_property
    def _survey(self) -> Survey:
        job, pair = self._job, self._job.pair
        is_rgb = (pair.channels, len(pair.window)) == (3, 2)
        view = view_of(pair.channels) if is_rgb or job.options.features == PERCEPTUAL else None
        return self._surveyed or survey_cells(job, self._design, self._found, view)

    @property
    def worst_region(self) -> Region:
        return self._survey.worst

    @property
    def tone_error(self) -> float:
        return self._survey.tone.worst()[0]

    @property
    def swapped(self) -> bool:
        return self._found.verdict.swapped

    @property
    def data_range(self) -> float:
        return self._job.pair.data_range

    @cached_property
    def _fields(self) -> Floats:
        """The fields of `Moments`, by column."""
        return np.array(self._found.moments)[:, 0]

    @cached_property
    def _means(self) -> Floats:
        """The fields of the windows' means by channel, per unit of weight and in data ranges."""
        columns, factors = self._design.plain[0]
        fields = self._fields[:, columns]
        fields[1:] /= factors
        fields[3:] /= np.multiply(factors, self._fields[0, 0])
        return fields

    @cached_property
    def brightness_shift(self) -> Floats:
        return (self._means[2] - self._means[1]) * self.data_range

    @cached_property
    def contrast_gain(self) -> Floats:
        return np.array([_slope(1.0, *sums) for sums in self._means[3:].T.tolist()])

    @cached_property
    def pixel_mean(self) -> Floats:
        return self._means[1:3] * self.data_range

    @cached_property
    def window_std(self) -> Floats:
        return np.sqrt(np.maximum(self._means[3:5], 0)) * self.data_range

    @cached_property
    def pixel_std(self) -> Floats:
        columns, factors = self._design.plain[1]
        parts = np.maximum([self._fields[1:3, columns] / factors, self._means[3:5]], 0)
        return np.sqrt(parts.sum(axis=0)) * self.data_range

    @cached_property
    def _fitted(self) -> Floats:
        """The fields of `stats` after its weight. All dimensions of a `detail` share one column."""
        fields, design = self._fields, self._design
        own = fields[1:, : design.fitted].copy()
        for index, partner in design.partners.items():
            factor = fields[0, 0] * design.columns[index].feature.weight
            xx, yy, apart = (factor * v for v in (*fields[1:3, index], fields[1, partner]))
            own[:, index] = 0, 0, xx, yy, (xx + yy - apart) / 2
        return own

    @cached_property
    def stats(self) -> SufficientStats:
        return SufficientStats(float(self._fields[0, 0]), *self._fitted.copy())

    @cached_property
    def slope(self) -> float:
        return _slope(float(self._fields[0, 0]), *self._fitted[2:].sum(axis=1).tolist())

    @cached_property
    def intercept(self) -> Floats:
        return self._fitted[1] - self.slope * self._fitted[0]

    @cached_property
    def feature_scores(self) -> dict[str, float]:
        return {name: self._score_of(own) for name, own in self._by_feature().items()}

    @cached_property
    def feature_shifts(self) -> dict[str, float]:
        shifts = (self._fitted[1] - self._fitted[0]).tolist()
        return {n: sum(shifts[i] for i in own) / len(own) for n, own in self._by_feature().items()}

    @cached_property
    def channel_scores(self) -> Floats:
        channels = self._job.pair.channels
        owned: dict[int | None, list[int]] = {}
        for index, (_, channel) in enumerate(self.columns):
            owned.setdefault(channel if channels > 1 else 0, []).append(index)
        scores = (self._score_of(owned[c], c) if c in owned else math.nan for c in range(channels))
        return np.fromiter(scores, float)

    def _by_feature(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for index, (name, _) in enumerate(self.columns):
            found.setdefault(name, []).append(index)
        return found

    def _score_of(self, columns: list[int], channel: int | None = None) -> float:
        fit, symmetric = self._design.part(columns, channel), self._job.options.symmetric
        return decide(self._lists, fit, symmetric, self.data_range, FLOATS).score

    @cached_property
    def _lists(self) -> Moments:
        return Moments(self._fields.item(0), *self._fields[1:].tolist())

    @property
    def _error(self) -> float:
        """The mean squared error in data ranges."""
        error, pixels = self._found.totals[0, 1:3].tolist()
        return error / (pixels * self._job.pair.channels)

    @property
    def _channel_errors(self) -> Floats:
        """Each channel's mean squared error, in the input's units."""
        (_, x, y, sxx, syy, sxy), (columns, factors) = self._means, self._design.plain[2]
        errors = sxx + syy - 2 * sxy + (x - y) ** 2 + self._fields[1, columns] / factors
        return np.maximum(errors, 0) * self.data_range**2

    @property
    def mean_squared_error(self) -> float:
        return self._error * self.data_range * self.data_range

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
        return psnr(self._error, 1.0)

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

    def _without_each(self, boxes: Boxes) -> Floats:
        """Return the score with each block of windows left out."""
        return scores_without_each(self._job, self._found, boxes)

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
        from ..._model.intervals import jackknife_error, jackknife_interval

        scores = self._without_each(cut_blocks((self._job, self._found)))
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


def _slope(weight: float, sxx: float, syy: float, sxy: float) -> float:
    run, rise = direction(sxx, syy, sxy)
    return rise / run if run and sxx > _FLAT * weight else math.nan
