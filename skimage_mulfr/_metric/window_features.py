"""The features of one image, as a table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .._backends.protocol import Request
from .._definition.features import WINDOW_FEATURES, FeaturesLike
from .._definition.measuring.design import Column, columns_of
from .._definition.measuring.statistics import DETAIL
from .._definition.options import Options, options_among, translate_ssim
from .comparison import Comparison, check_pair


def window_features(
    image: Any,
    window: int | Sequence[int] = 8,
    features: FeaturesLike = WINDOW_FEATURES,
    *,
    data_range: float | tuple[float, float] | Literal["auto"] | None = None,
    channel_axis: int | None = None,
    mask: Any = None,
    nan_policy: Literal["raise", "omit"] = "raise",
    win_size: int | Sequence[int] | None = None,
    workers: int | None = None,
    **unknown: Any,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the features of each window of an image, and the windows' weights.

    Parameters
    ----------
    image : array_like
        A real image, with any number of spatial axes. Tensors are copied to NumPy.
    window, features, data_range, channel_axis, mask, nan_policy, win_size, workers, **unknown
        As for `structural_rp2`, but `detail` is not among the default features, since it is
        not one number. If it is asked for, its column holds the root mean square of its values.
        A feature's `emphasis` and `floor` take two images, and are not applied; nor do
        outliers fade.

    Returns
    -------
    table : (n, p) ndarray
        A row for each window, last axis fastest. All features of the first channel come first,
        and those with a `color` last. The row of a window without weight is 0.
    weights : (n,) ndarray
        The share of a whole window that each window's valid pixels fill.

    Examples
    --------
    >>> import numpy as np
    >>> table, weights = window_features(np.arange(5.0), 2, "mean", data_range=1)
    >>> table.ravel(), weights
    (array([0.5, 2.5, 4. ]), array([1. , 1. , 0.5]))
    """
    window = translate_ssim("window_features", window, win_size, unknown)
    options = Options(**options_among(locals()))
    if options.source is not None:
        raise ValueError(
            "The learned score has no table of windows. See rp2_details(...).tables()."
        )
    job = check_pair(image, image, mask, options, on_host=True, fit=False)
    plain = tuple(replace(f, emphasis=False) if f.emphasis else f for f in options.features)
    columns = tuple(columns_of(plain, job.pair.channels))
    found = job.backend.measure(job.pair, Request(columns, stored=len(columns), one_image=True))
    return as_rows(job, columns, found.x, found.weights)


def as_rows(
    job: Comparison, columns: Sequence[Column], table: Any, weights: Any
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return copies of one item's (1, p, *grid) table and weights as (n, p) and (n,)."""
    table, weights = job.backend.concrete(table), job.backend.concrete(weights).flatten()
    rows = np.where(weights[:, None] > 0, table.reshape(-1, weights.size)[: len(columns)].T, 0.0)
    for index, (feature, _, statistic) in enumerate(columns):
        if statistic == DETAIL:
            rows[:, index] = np.sqrt(feature.weight * rows[:, index])
    return rows, weights
