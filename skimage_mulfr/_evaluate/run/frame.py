"""One picture, volume or frame of a pair, checked and measured once for all the metrics."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, lru_cache, partial

import numpy as np

from ..._definition.errors import OptionError
from ..._definition.features import Feature, FeaturesLike, sees_grey
from ..._definition.options import Options
from ..._definition.pair import Pair
from ..._definition.types import Namespace
from ..._files.alignment.align import AlignedPair
from ..._files.colour.models import YCBCR_TO_RGB
from ..._files.video.planes import Subsampled
from ..._metric.comparison import Comparison, check_pair
from ..._metric.details.measure import details_of, details_of_planes
from ..._metric.details.result import Rp2Details
from ..._metric.regions.survey import Survey, cell_review, survey_cells
from ..._metric.regions.viewing import View, view_of
from ..causes.contract import Cause


class Frame:
    """What a metric is given.

    Attributes
    ----------
    source : AlignedPair
        The arrays and the mask as they were read, and what they mean.
    comparison : Comparison
        Its ``pair`` holds the arrays, with axes (item, channel, *spatial) and one item. A video's
        channels are Y, Cb and Cr at the size of Y, unless ``source.planes`` is None.
    details : Rp2Details
        The measurement with the run's features. It has no map if that would be large.
    index : int or None
        The reference's number for it in a video or batch; None for a still picture.
    undone : sequence of Cause
        The mistakes that were corrected first.
    error_factor : float
        What a metric multiplies its mean error over the channels by. A pair with transparency
        is premultiplied RGB, then alpha, and its errors are summed over four channels but
        divided by three. Otherwise intact alpha would dilute the colours' errors, and one
        translucent pixel would gain a picture 1.25 dB.
    """

    def __init__(
        self,
        source: AlignedPair,
        options: Options,
        undone: Sequence[Cause] = (),
        index: int | None = None,
    ) -> None:
        self.source, self.options, self.undone, self.index = source, options, undone, index
        self.error_factor = 4 / 3 if source.has_alpha else 1
        with naming_frame(index):
            self.details = self._details_of_planes(options) or details_of(
                self.comparison,
                True,
                lambda: cell_review(self.comparison.pair, self._view(self.comparison)),
            )

    @cached_property
    def comparison(self) -> Comparison:
        return self._check(self.options)

    @cached_property
    def survey(self) -> Survey:
        """The worst region and the tone."""
        measured = self.details._job, self.details._design, self.details._found
        return survey_cells(*measured, self._view(measured[0]), self.source.tallies is not None)

    def _view(self, job: Comparison) -> View | None:
        source = self.source
        return view_of(job.pair.channels, bool(source.planes)) if source.for_viewing else None

    @property
    def scored_share(self) -> float:
        """The share of the reference's valid pixels for which the output has a value."""
        source, scored = self.source, self.details._job.pair
        if not (self.options.nan_policy == "omit" or scored.hidden):
            return source.kept
        options = replace(self.options, features="mean", data_range=scored.data_range)
        alone = check_pair(source.ref, source.ref, source.mask, options, on_host=True)
        jobs = self.comparison, alone
        both, own = (sum(job.backend.survey(job.pair, _count_valid)) for job in jobs)
        return source.kept * both / own

    @property
    def squared_errors(self) -> np.ndarray:
        """Each channel's mean squared error, in the input's units."""
        return self.details._channel_errors

    def score_with(self, features: FeaturesLike) -> float:
        """Return the score from other features than the run's."""
        options = replace(self.options, features=features)
        options = options if options.source is None else replace(options, window=8)
        found = self._details_of_planes(options) or details_of(self._check(options), sparing=True)
        return float(found.score)

    def channel_scores(self, own_ranges: bool) -> list[float]:
        """Return the score of each channel alone; with `own_ranges`, on the range that it has."""
        pair, scores = self.comparison.pair, []
        valid = pair.valid(self.comparison.backend.xp)
        span = "auto" if own_ranges and pair.channels > 1 else pair.data_range
        options = replace(self.options, channel_axis=None, data_range=span)
        for channel in range(pair.channels):
            arrays = (
                pair.ref[0, channel],
                pair.dist[0, channel],
                None if valid is None else valid[0, 0],
            )
            scores.append(float(details_of(check_pair(*arrays, options), sparing=True).score))
        return scores

    def _details_of_planes(self, options: Options) -> Rp2Details | None:
        """Measure a video's planes at their stored sizes, if the features allow that."""
        ref, dist, mask = self.source.ref, self.source.dist, self.source.mask
        if not (
            isinstance(ref, Subsampled)
            and mask is None
            and len(ref.planes) == len(dist.planes) == 3
        ):
            return None
        return details_of_planes(ref.planes, dist.planes, self._restated(options))

    def _check(self, options: Options) -> Comparison:
        source = self.source
        job = check_pair(source.ref, source.dist, source.mask, self._restated(options), True)
        if source.planes is not None:
            return job._replace(as_rgb=partial(source.planes.to_rgb, white=job.pair.data_range))
        if source.has_alpha:
            return job._replace(as_rgb=partial(_on_grey, white=job.pair.data_range))
        return job

    def _restated(self, options: Options) -> Options:
        if options.source is not None:
            return options
        if self.source.has_alpha:
            options = replace(options, features=_seeing_alpha(options.features))
        planes = self.source.planes
        return options if planes is None else _on_planes(options, planes.gains)


@contextmanager
def naming_frame(index: int | None) -> Iterator[None]:
    """Make an error say in which frame of a series it arose."""
    try:
        yield
    except ValueError as error:
        if index is None:
            raise
        parts = error.args if isinstance(error, OptionError) else [str(error)]
        raise OptionError(f"frame {index}: ", *parts) from error


def _count_valid(tile: Pair, xp: Namespace) -> int:
    valid = tile.valid(xp)
    return math.prod(tile.dist.shape[2:]) if valid is None else int(xp.count_nonzero(valid))


def _on_grey(channels: np.ndarray, white: float) -> np.ndarray:
    """Lay premultiplied colours on grey, where a change of alpha shows under black and white."""
    return channels[:-1] + (white - channels[-1:].astype(np.float32)) / 2


def _seeing_alpha(features: tuple[Feature, ...]) -> tuple[Feature, ...]:
    """Extend features of RGB mixes to RGBA: those that see grey measure alpha as a grey image."""
    extended = []
    for feature in features:
        if feature.color is None or len(feature.color) != 3:
            extended.append(feature)
            continue
        extended.append(replace(feature, color=(*feature.color, 0)))
        if sees_grey(feature.color):
            alpha = (0, 0, 0, sum(feature.color))
            extended.append(replace(feature, name=f"{feature.name} of alpha", color=alpha))
    return tuple(extended)


@lru_cache(maxsize=16)
def _on_planes(options: Options, gains: tuple[float, ...]) -> Options:
    """Restate features of RGB mixes for Y, Cb and Cr. Each of the preset's then reads one plane."""

    def restated(feature: Feature) -> Feature:
        if feature.color is None or len(feature.color) != 3:
            return feature
        mix = (YCBCR_TO_RGB @ np.array(feature.color)).round(5)
        return replace(feature, color=tuple(mix * gains + 0.0))

    return replace(options, features=tuple(map(restated, options.features)))
