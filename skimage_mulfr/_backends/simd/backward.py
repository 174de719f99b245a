"""The derivative of the score: from the fit to the windows, and by the driver to the pixels.

docs/gradient.md derives each step. Blocks are measured again, so nothing per window is kept.
"""

import numpy as np

from ..._definition.pair import Pair, spans
from ..._definition.scoring.rules import by_moments
from ..protocol import Measurement, Request
from . import kernel
from .threads import map_tasks

# Values that a thread sets to zero at a time.
_CLEARED = 1 << 18


def derivative(
    pair: Pair, request: Request, found: Measurement, side: int, workers: int | None
) -> np.ndarray:
    """Return each item's derivative by ref (0) or dist (1), with axes (item, channel, *spatial)."""
    dtype = (pair.ref, pair.dist)[side].dtype
    narrow = dtype.kind == "f" and dtype.itemsize <= 4
    grad = np.empty_like(pair.dist, np.float32 if narrow else np.float64, subok=False)
    flat = grad.ravel("K")
    map_tasks(lambda span: flat[span].fill(0), spans(flat.size, _CLEARED), workers)

    pulls = _pulls(request, found, pair.data_range)
    pair = pair if kernel.is_readable(pair) else kernel.readable(pair)
    if side == 0:
        # Features treat both images alike, and the driver differentiates by the second.
        pair = pair._replace(ref=pair.dist, dist=np.broadcast_to(pair.ref, pair.dist.shape))
        pulls = pulls[..., [4, 3, 5, 1, 0, 2]]
    layout = kernel.layout_of(pair, Request(request.columns), grad)
    pulls = pulls.take(layout.arguments[3], axis=1)
    arrays = (*kernel.arrays_of(pair.ref, pair.dist, pair.mask)[:3], grad, pulls)
    for claims in layout.rounds:
        kernel.run(layout, arrays, workers, claims=claims)
    return grad


def _pulls(request: Request, found: Measurement, data_range: float) -> np.ndarray:
    """Return the `PULLS` of each item and column."""
    assert request.fit is not None
    weight, mean_x, mean_y = found.moments[:3]
    by = by_moments(found.moments, request.fit, request.symmetric, data_range)
    pulls = []
    for of_x, of_y, by_mean in ((2 * by.sxx, by.sxy, by.mean_x), (by.sxy, 2 * by.syy, by.mean_y)):
        pulls += [of_x, of_y, by_mean / weight[:, :1] - (of_x * mean_x + of_y * mean_y)]
    return np.array(pulls).transpose(1, 2, 0)
