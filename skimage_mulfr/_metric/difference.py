"""Is one distorted copy really better than another?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .._definition.features import DEFAULT_FEATURES, FeaturesLike
from .._definition.options import translate_ssim
from .blocks import cut_blocks
from .details import Rp2Details, rp2_details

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
        """Return an interval within [-1, 1] for the mean difference over scenes like this one.

        The same spatial block is left out of both scores at a time, so what the scene
        contributes to both cancels.

        Raises
        ------
        ValueError
            If there are fewer than 32 valid windows.
        """
        # SciPy takes longer to import than most images take to score.
        from .._model.intervals import critical_value, jackknife_error

        boxes = cut_blocks(*((each._job, each._found) for each in (self.a, self.b)))
        differences = self.a._scores_without_each(boxes) - self.b._scores_without_each(boxes)
        reach = critical_value(confidence_level, len(boxes) - 1) * jackknife_error(differences)
        return max(self.difference - reach, -1.0), min(self.difference + reach, 1.0)


def rp2_difference(
    ref: Any,
    dist_a: Any,
    dist_b: Any,
    window: int | Sequence[int] = 8,
    features: FeaturesLike = DEFAULT_FEATURES,
    **options: Any,
) -> Rp2Difference:
    """Compare two distorted copies of one reference, with a paired interval.

    The other parameters, and the errors, are those of `rp2_details`.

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
