"""One picture, volume or frame of a pair, checked and measured once for all the metrics."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from .._definition.errors import OptionError
from .._definition.features import Feature, FeaturesLike, sees_grey
from .._definition.options import Options
from .._metric.comparison import Comparison, check_pair
from .._metric.details import details_of


class Frame:
    """What a metric is given.

    Attributes
    ----------
    comparison : Comparison
        Its ``pair`` holds the arrays, with axes (item, channel, *spatial) and one item.
    details : Rp2Details
        The measurement with the run's features.
    index : int or None
        The place in a video or batch; None for a still picture.
    error_factor : float
        What a metric multiplies its mean error over the channels by. A pair with transparency
        is premultiplied RGB, then alpha, and its errors are summed over four channels but
        divided by three. Otherwise intact alpha would dilute the colours' errors, and one
        translucent pixel would gain a picture 1.25 dB.
    """

    def __init__(
        self, ref: Any, dist: Any, mask: Any, options: Options, has_alpha: bool, index: int | None
    ) -> None:
        self._arrays, self._has_alpha, self.index = (ref, dist, mask), has_alpha, index
        self.error_factor = 4 / 3 if has_alpha else 1
        with naming_frame(index):
            self.comparison = self._check(options)
            self.details = details_of(self.comparison)

    def score_with(self, features: FeaturesLike) -> float:
        """Return the score from other features than the run's."""
        options = replace(self.comparison.options, features=features)
        return float(details_of(self._check(options)).score)

    def _check(self, options: Options) -> Comparison:
        if self._has_alpha:
            options = replace(options, features=_seeing_alpha(options.features))
        return check_pair(*self._arrays, options, on_host=True)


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
