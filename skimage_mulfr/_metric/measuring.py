"""Measure a checked pair, and again with its outliers faded if it turns out to have some."""

from collections.abc import Callable

from .._backends.protocol import Measurement, Request
from .._definition import outliers, values
from .._definition.pair import Pair
from .comparison import Comparison, exact_float


def measure(
    job: Comparison, request: Request, run: Callable[[Pair, Request], Measurement]
) -> tuple[Comparison, Measurement]:
    """Call `run`, a method of the backend. Return the comparison as it was scored, too."""
    try:
        found = run(job.pair, request)
    except values.SumsOverflowError:
        # A mark for no data is often the least number that a float can hold.
        if (pair := faded(job)) is None:
            raise
        return job._replace(pair=pair), run(pair, request)
    if not found.suspect or (pair := faded(job)) is None:
        return job, found
    again = run(pair, request)
    if request.squared_error:
        # PSNR is over all valid pixels, as everywhere else.
        again.totals[:, 1:3] = found.totals[:, 1:3]
    return job._replace(pair=pair), again


def faded(job: Comparison) -> Pair | None:
    """Return the pair with its outliers faded, or None if it can have none."""
    pair, backend = job.pair, job.backend
    for side in (0, 1):
        low, high = values.extremes(pair, side, backend.survey)
        if high - low <= outliers.FADE_START * pair.data_range:
            return None
    medians = outliers.find_centres(pair, backend.survey, backend.concrete)
    medians = medians.astype(exact_float(backend, pair.ref, pair.dist))
    centres = [backend.adopt(each)[0] for each in medians]
    return outliers.fade_outliers(pair, centres, backend.xp)
