"""Measure a pair for its details, and keep as much as they need."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from ..._backends.numpy import may_be_far
from ..._backends.protocol import BlockReview, Request
from ..._backends.subsampled import gather_planes
from ..._definition.features import DEFAULT_FEATURES, FeaturesLike
from ..._definition.measuring.design import Design
from ..._definition.options import Options, options_among
from ..._definition.scoring.rules import judge
from ..comparison import Comparison, check_pair
from ..layered import describe_item
from ..measuring import measure
from ..regions.survey import has_cells
from ..shortcuts import checked
from .jackknife import expected_blocks
from .of_layers import LayerDetails
from .result import Rp2Details

# Tables of this size are always kept.
SMALL_TABLE_BYTES = 1 << 26


def rp2_details(
    ref: Any,
    dist: Any,
    window: int | Sequence[int] = 8,
    features: FeaturesLike = DEFAULT_FEATURES,
    *,
    data_range: float | tuple[float, float] | Literal["auto"] | None = None,
    channel_axis: int | None = None,
    mask: Any = None,
    nan_policy: Literal["raise", "omit"] = "raise",
    symmetric: bool = True,
    win_size: int | Sequence[int] | None = None,
    workers: int | None = None,
    **unknown: Any,
) -> Rp2Details:
    """Return the score of one pair with its fit, map, interval, worst region, shift and gain.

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
    (0.498, array([0.5]), array([-65.]))
    >>> low, high = details.confidence_interval()
    >>> low < details.score < high
    True
    """
    call = options_among(locals())
    job = checked("rp2_details", ref, dist, mask, call, win_size, unknown, on_host=True)
    details = details_of(job)
    if not isinstance(job.pair.dist, np.ndarray):
        return details
    job, design, found = details._job, details._design, details._found
    # The caller's arrays may change, so whatever needs their pixels is worked out now.
    survey = None if has_cells(job, design, found) else details._survey
    return replace(details, _job=_detached(job), _surveyed=survey)


def details_of(
    job: Comparison, sparing: bool = False, review: Callable[[], BlockReview] | None = None
) -> Rp2Details:
    """Measure one pair that was checked `on_host`.

    The result holds on to the images. If `sparing`, tables that would outweigh them are not kept,
    and it then has no maps. Lazy images are read once for the score, its interval and a `review`.
    """
    design, request = _plan(job, sparing)
    if not isinstance(job.pair.dist, np.ndarray):
        request = request._replace(boxes=expected_blocks(job.pair), review=review and review())
    job, found = measure(job, request, job.backend.measure)
    if job.options.source is None:
        return Rp2Details(job, design, found)
    return LayerDetails(job, design, found, _described=describe_item(job)[0])


def details_of_planes(
    refs: Sequence[np.ndarray], dists: Sequence[np.ndarray], options: Options
) -> Rp2Details | None:
    """Return what sparing `details_of` would for channels that are repeated to the first's size.

    Return None if that takes the repeated channels themselves.
    """
    if options.source is not None:
        return None
    ref, dist = (np.broadcast_to(each[0], (len(each), *each[0].shape)) for each in (refs, dists))
    job = check_pair(ref, dist, None, options)
    (design, request), pair = _plan(job, sparing=True), job.pair
    planes = list(zip(refs, dists, strict=True))
    found = gather_planes(pair, planes, request, options.workers) if request.stored else None
    if found is None or may_be_far(pair, found) or not has_cells(job, design, found):
        return None
    verdict = judge(found.moments, design.fit, options.symmetric, pair.data_range)
    return Rp2Details(_detached(job), design, found._replace(verdict=verdict))


def affordable_columns(job: Comparison) -> int:
    """Return how many columns the tables can have before they outweigh the images."""
    room = max(SMALL_TABLE_BYTES, job.pair.ref.nbytes + job.pair.dist.nbytes)
    return (room // math.prod(job.pair.grid) - 8) // 16


def _plan(job: Comparison, sparing: bool) -> tuple[Design, Request]:
    design = job.design(with_plain=True)
    # The jackknife applies the rules again, and the worst region needs the plain columns.
    stored = len(design.columns)
    if sparing and isinstance(job.pair.dist, np.ndarray) and stored > affordable_columns(job):
        stored = 0
    return design, Request(design.columns, design.fit, stored, job.options.symmetric, True)


def _detached(job: Comparison) -> Comparison:
    """Let go of the caller's arrays, keeping only their shape and which pixels were valid."""
    valid = job.pair.valid(job.backend.xp)
    if isinstance(valid, np.ndarray):
        valid = valid.copy(order="K")
    shape = np.empty((*job.pair.dist.shape[:2], 0))
    return job._replace(
        pair=job.pair._replace(ref=None, dist=shape, mask=valid, hidden=(), omit_nan=False)
    )
