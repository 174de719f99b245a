"""Judge regions against the error that is typical of their picture.

Coding and noise spread their error over a picture, and a bug puts it in one place. So a region
scores 0.5 where its error is just what the other regions make tolerable, and 1 where it has none.
The frames of a series are judged in the same way, as regions in time.
"""

import numpy as np
from numpy.typing import NDArray

from ..._definition.measuring.cells import ROUNDING

# benchmarks/verdicts.py shows what these constants give.
# An error is typical if this share of the regions that show something have no more. With the
# median, the liveliest regions of a coded picture would stand out.
TYPICAL = 0.75
# Flat regions show nothing, but together they count as this many. So a few damaged spots are
# not typical of a picture that is otherwise empty.
FLAT_REGIONS = 32
# Coding leaves errors in flat regions too, so they are lent a contrast of this many typical errors.
LENT_ERRORS = 8.0
# But no more than this, or widespread damage would excuse itself.
MOST_LENT = 6 / 255
# A region is an outlier at this many times the typical ratio of error to contrast.
OUTLIER = 40.0
# That ratio is taken as this much more, so that the anti-aliasing of one line may differ.
LEAST_RATIO = 0.0015
# Any region is an outlier at this ratio. Noise, however strong, adds as much contrast as error.
MOST_RATIO = 2.0
# Under one level of 16 bits, squared.
_NO_ERROR = 1e-10

type Table = NDArray[np.float32]


def local_scores(sums: Table, coverage: Table, scale: float = 1.0) -> Table:
    """Return the score of each of n regions.

    `sums` is (4, n): the means of the first four `cell_terms`. `coverage` is the share of each
    region that is valid. `scale` is that of the picture's values, if less than the data range.
    """
    error, contrast, by_tone, unnoticed = sums
    weights = coverage * (contrast / (contrast + ROUNDING) + FLAT_REGIONS / len(error))
    allowed = LENT_ERRORS**2 * _typical(error, weights)
    contrast = contrast + (min(allowed, (MOST_LENT * scale) ** 2) + _NO_ERROR)
    ratio = min(OUTLIER * (_typical(error / contrast, weights) + LEAST_RATIO), MOST_RATIO)
    # A change of tone is no local damage, provided that it is typical.
    tolerated = ratio * contrast + np.minimum(MOST_RATIO * by_tone, allowed) + unnoticed + _NO_ERROR
    return tolerated / (tolerated + error)


def _typical(values: Table, weights: Table) -> float:
    """Return a weighted quantile from a histogram, which takes a fifth of the time of sorting."""
    # The leading bits of a float that is not negative number bins of about 2% in rising order.
    counts = np.bincount(np.abs(values).view(np.int32) >> 18, weights).cumsum()
    wanted = TYPICAL * counts[-1]
    last = int(counts.searchsorted(wanted))
    before = counts[last - 1] if last else 0.0
    part = (wanted - before) / (counts[last] - before or 1)
    return float(np.int32((last + part) * 2**18).view(np.float32))
