"""`correlate`: compare metrics with people's ratings."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from .._files.picture import MAX_PIXELS
from .._report.results import Entry
from .arguments import settings_from
from .evaluate import run_roster, warn_of_errors
from .evaluation import Evaluation
from .metrics.table import Requested
from .run.cases import Roster
from .summary.agreement import Floats, agreement, fit_logistic
from .summary.intervals import group_numbers

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Correlation:
    """What `correlate` returns.

    Attributes
    ----------
    statistics : list of dict
        For each ``kind`` (None for all pairs) and ``metric``: ``spearman``, ``kendall``,
        ``pearson`` and ``rmse``, each with ``_low`` and ``_high``, the ends of its 95% interval.
        What the data cannot give is None.
    results : list of dict
        The rows, as from `evaluate`, with every metric and ``score``.
    errors : list of dict
        Whatever could not be scored.
    interrupted : bool
        Whether Ctrl-C ended the scoring early.
    """

    statistics: list[Entry]
    results: list[Entry]
    errors: list[Entry]
    interrupted: bool

    def plot(self, metric: str = "rp2", *, ax: Axes | None = None, legend: bool = True) -> Axes:
        """Draw the scores against one metric, with the fitted curve.

        Parameters
        ----------
        metric : str
            One of the metrics in ``statistics``.
        ax : matplotlib.axes.Axes, optional
            By default, those of a new figure.
        legend : bool
            Whether to name the kinds.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        from .._report.pictures.charts import axes_or_new, draw_opinions

        overall = {e["metric"]: e["spearman"] for e in self.statistics if e["kind"] is None}
        if metric not in overall:
            raise ValueError(f"metric must be one of {', '.join(overall)}, not {metric!r}.")
        ax, rows = axes_or_new(ax), _usable(self.results, metric)
        draw_opinions(ax, rows, metric, fit_logistic(*_columns(rows, metric)), legend)
        if overall[metric] is not None:
            ax.set_title(f"Spearman {overall[metric]:.3f}")
        return ax

    def __repr__(self) -> str:
        return f"<Correlation: {len(self.results)} pairs scored, {len(self.errors)} not>"


def correlate(
    pairs: Any,
    *,
    metrics: Requested = (),
    data_range: float | tuple[float, float] | Literal["auto"] = "auto",
    channel_axis: int | None = None,
    ignore_profiles: bool = False,
    background: str | None = None,
    max_pixels: int = MAX_PIXELS,
    workers: int | None = None,
    executor: Executor | None = None,
) -> Correlation:
    """Measure how well the score, its perceptual preset and the other metrics follow ratings.

    Parameters
    ----------
    pairs : path, data frame or iterable of dict
        A table as for `evaluate`, with the columns ``ref``, ``dist`` and ``score``, and
        optionally ``kind``. Intervals resample ``group``, by default the reference.
    metrics : str, dict, or list of them
        As for `evaluate`: more metrics, beside both of our scores, SSIM and PSNR.
    data_range : float, (float, float) or "auto"
        As for `evaluate`.
    channel_axis : int, optional
        As for `evaluate`.
    ignore_profiles : bool
        As for `evaluate`.
    background : str, optional
        As for `evaluate`.
    max_pixels : int
        As for `evaluate`.
    workers : int, optional
        As for `evaluate`.
    executor : concurrent.futures.Executor, optional
        As for `evaluate`.

    Returns
    -------
    Correlation
        Spearman's and Kendall's coefficients, which are negative if lower scores are better,
        and Pearson's and the RMSE after fitting a four-parameter logistic curve.

    Raises
    ------
    ValueError
        If the table is invalid. A pair that cannot be scored raises nothing.

    Warns
    -----
    UserWarning
        If some pairs could not be scored.

    Examples
    --------
    With the JPEG quality standing in for ratings:

    >>> pairs = [
    ...     {"ref": f"data/original/{name}.png", "dist": f"data/jpeg-q{q}/{name}.jpg", "score": q}
    ...     for name in ("camera", "cat", "coffee")
    ...     for q in (20, 75)
    ... ]
    >>> first = correlate(pairs).statistics[0]
    >>> first["metric"], first["pairs"], first["spearman"] > 0.5
    ('rp2', 6, True)
    """
    settings = settings_from(locals(), correlating=True)
    run = run_roster(rated_roster(pairs), settings, executor)
    warn_of_errors(run.errors)
    return correlation_of(run)


def rated_roster(pairs: Any) -> Roster:
    """Return the pairs of a table that has a score for each."""
    roster = Roster()
    roster.add_table(pairs, numbers=["score"])
    for case in roster.cases:
        kind = next((cell for key, cell in case.columns.items() if key.lower() == "kind"), None)
        case.columns["kind"] = None if kind in (None, "") else str(kind)
    return roster


def correlation_of(run: Evaluation) -> Correlation:
    """Correlate each metric of a run on a `rated_roster` with the scores."""
    # The score comes first, and the plainest baseline, which is second in a row, comes last.
    first, *others = (metric.name for metric in run._settings.metrics)
    kinds = sorted({row["kind"] for row in run if row["kind"]})
    statistics = []
    for kind in [None, *kinds]:
        own = [row for row in run if kind is None or row["kind"] == kind]
        for metric in [first, *reversed(others)]:
            rows = _usable(own, metric)
            groups = group_numbers(row["group"] for row in rows)
            size = {"pairs": len(rows), "groups": len(set(groups))}
            found = agreement(*_columns(rows, metric), groups)
            statistics.append({"kind": kind, "metric": metric, **size, **found})
    return Correlation(statistics, run.results, run.errors, run.summary["interrupted"])


def _usable(rows: Sequence[Entry], metric: str) -> list[Entry]:
    return [row for row in rows if row[metric] is not None]


def _columns(rows: Sequence[Entry], metric: str) -> tuple[Floats, Floats]:
    return np.array([row[metric] for row in rows]), np.array([row["score"] for row in rows])
