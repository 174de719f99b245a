"""Is one distorted copy really better than another?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..._definition.features import DEFAULT_FEATURES, FeaturesLike
from ..._definition.options import translate_ssim
from .jackknife import cut_blocks
from .measure import rp2_details
from .result import Rp2Details

_KEYWORDS = set(rp2_details.__kwdefaults__ or ())


@dataclass(frozen=True, eq=False)
class Rp2Difference:
    """The result of `rp2_difference`.

    Attributes
    ----------
    difference : float
        The score of `dist_a` less that of `dist_b`.
    a, b : Rp2Details
        Each copy's own result.
    """

    difference: float
    a: Rp2Details
    b: Rp2Details

    def confidence_interval(self, confidence_level: float = 0.95) -> tuple[float, float]:
        """Return an interval within [-1, 1] for how much the difference depends on the place.

        If it excludes 0, one copy is better across this picture; it says nothing of other
        pictures. The same spatial block is left out of both scores at a time.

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

        boxes = cut_blocks(*((each._job, each._found) for each in (self.a, self.b)))
        error = jackknife_error(self.a._without_each(boxes) - self.b._without_each(boxes))
        low, high = jackknife_interval(self.difference, error, len(boxes) - 1, confidence_level)
        return max(low, -1.0), min(high, 1.0)


def rp2_difference(
    ref: Any,
    dist_a: Any,
    dist_b: Any,
    window: int | Sequence[int] = 8,
    features: FeaturesLike = DEFAULT_FEATURES,
    **options: Any,
) -> Rp2Difference:
    """Compare two distorted copies of one reference, with a paired interval.

    Parameters
    ----------
    ref, dist_a, dist_b : array_like
        The reference and its two copies, all of one shape.
    window, features, **options
        As for `rp2_details`, whose errors it shares.

    Returns
    -------
    Rp2Difference
        The score of `dist_a` less that of `dist_b`, and the details of each.

    Examples
    --------
    >>> from skimage import data
    >>> photo = data.camera()
    >>> result = rp2_difference(photo, photo // 16 * 16, photo // 32 * 32)
    >>> low, high = result.confidence_interval()
    >>> 0 < low < result.difference < high
    True
    """
    unknown = {name: options.pop(name) for name in options.keys() - _KEYWORDS}
    window = translate_ssim("rp2_difference", window, options.pop("win_size", None), unknown)
    a = rp2_details(ref, dist_a, window, features, **options)
    # One range for both, although "auto" could see different valid pixels.
    options["data_range"] = a.data_range
    b = rp2_details(ref, dist_b, window, features, **options)
    return Rp2Difference(a.score - b.score, a, b)
