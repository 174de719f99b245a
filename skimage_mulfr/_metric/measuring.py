"""Measure a checked pair, and again without its far values if it turns out to have some."""

from collections.abc import Callable

from .._backends.protocol import Measurement, Request
from .._definition import far_values, values
from .._definition.pair import Pair
from .comparison import Comparison


def measure(
    job: Comparison, request: Request, run: Callable[[Pair, Request], Measurement]
) -> tuple[Comparison, Measurement]:
    """Call `run`, a method of the backend. Return the comparison as it was scored, too."""
    try:
        found = run(job.pair, request)
    except values.SumsOverflowError:
        # A mark for no data is often the least number that a float can hold.
        if (pair := _without_far_values(job)) is None:
            raise
        return job._replace(pair=pair), run(pair, request)
    if not found.suspect or (pair := _without_far_values(job)) is None:
        return job, found
    again = run(pair, request)
    if request.squared_error:
        # PSNR is over all valid pixels, as everywhere else.
        again.totals[:, 1:3] = found.totals[:, 1:3]
    return job._replace(pair=pair), again


def _without_far_values(job: Comparison) -> Pair | None:
    """Return the pair with its far values hidden, or None if it has none."""
    pair, backend = job.pair, job.backend
    for side in (0, 1):
        low, high = values.extremes(pair, side, backend.survey)
        if high - low <= far_values.FAR * pair.data_range:
            return None
    medians = far_values.find_medians(pair, backend.survey, backend.concrete)
    if medians is None:
        return None
    wide = any(backend.dtype_code(image)[1:] == "8" for image in pair[:2])
    centres = [backend.adopt(each.astype("f8" if wide else "f4"))[0] for each in medians]
    return pair._replace(hidden=(*pair.hidden, far_values.far_pixels(pair, centres, backend.xp)))
