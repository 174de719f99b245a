"""`correlate`: compare metrics with people's ratings."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from .._files.picture import MAX_PIXELS
from .agreement import Floats, agreement, fit_logistic
from .evaluate import run_plan, warn_of_errors
from .plan import Plan
from .resample import group_numbers
from .rows import Row, is_flat
from .settings import Settings

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

METRICS = ("rp2", "perceptual", "ssim", "psnr")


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
        The rows, as from `evaluate`, with ``perceptual``, ``ssim`` and ``score``.
    errors : list of dict
        Whatever could not be scored.
    interrupted : bool
        Whether Ctrl-C ended the scoring early.
    """

    statistics: list[dict[str, Any]]
    results: list[Row]
    errors: list[dict[str, Any]]
    interrupted: bool

    def plot(self, metric: str = "rp2", *, ax: "Axes | None" = None, legend: bool = True) -> "Axes":
        """Draw the scores against one metric, with the fitted curve, and return the axes."""
        from .._report.charts import draw_opinions
        from .._report.plots import axes_or_new

        if metric not in METRICS:
            raise ValueError(f"metric must be one of {', '.join(METRICS)}, not {metric!r}.")
        ax, rows = axes_or_new(ax), _usable(self.results, metric)
        draw_opinions(ax, rows, metric, fit_logistic(*_columns(rows, metric)), legend)
        overall = next(entry for entry in self.statistics if entry["metric"] == metric)
        if overall["spearman"] is not None:
            ax.set_title(f"Spearman {overall['spearman']:.3f}")
        return ax

    def _draw_all(self, figure: "Figure") -> None:
        for metric, ax in zip(METRICS, figure.subplots(2, 2).flat, strict=True):
            self.plot(metric, ax=ax, legend=metric == METRICS[0])

    def __repr__(self) -> str:
        return f"<Correlation: {len(self.results)} pairs scored, {len(self.errors)} not>"


def correlate(
    pairs: Any,
    *,
    data_range: float | Literal["auto"] = "auto",
    channel_axis: int | None = None,
    max_pixels: int = MAX_PIXELS,
    workers: int | None = None,
    executor: Executor | None = None,
) -> Correlation:
    """Measure how well the default score, the perceptual preset, SSIM and PSNR follow ratings.

    Parameters
    ----------
    pairs : path, data frame or iterable of dict
        A table as for `evaluate`, with the columns ``ref``, ``dist`` and ``score``, and
        optionally ``kind``. Intervals resample ``group``, by default the reference.
    data_range, channel_axis, max_pixels, workers, executor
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
    settings = Settings(data_range=data_range, channel_axis=channel_axis, max_pixels=max_pixels)
    correlation = correlate_plan(rated_plan(pairs), settings, workers=workers, executor=executor)
    warn_of_errors(correlation.errors)
    return correlation


def rated_plan(pairs: Any) -> Plan:
    """Return the pairs of a table that has a score for each."""
    plan = Plan()
    plan.add_table(pairs, numbers=["score"])
    for pair in plan.pairs:
        kind = next((cell for key, cell in pair.columns.items() if key.lower() == "kind"), None)
        pair.columns["kind"] = None if kind in (None, "") else str(kind)
    return plan


def correlate_plan(plan: Plan, settings: Settings, **how: Any) -> Correlation:
    """Score the pairs of `plan` and correlate; `how` goes to `run_pairs`."""
    run = run_plan(plan, replace(settings, ssim=True, perceptual=True), {}, **how)
    kinds = sorted({row["kind"] for row in run if row["kind"]})
    statistics = []
    for kind in [None, *kinds]:
        own = [row for row in run if kind is None or row["kind"] == kind]
        for metric in METRICS:
            rows = _usable(own, metric)
            groups = group_numbers(row["group"] for row in rows)
            size = {"pairs": len(rows), "groups": len(set(groups))}
            found = agreement(*_columns(rows, metric), groups)
            statistics.append({"kind": kind, "metric": metric, **size, **found})
    return Correlation(statistics, run.results, run.errors, run.summary["interrupted"])


def _usable(rows: Sequence[Row], metric: str) -> list[Row]:
    return [row for row in rows if not is_flat(row) and row[metric] is not None]


def _columns(rows: Sequence[Row], metric: str) -> tuple[Floats, Floats]:
    return np.array([row[metric] for row in rows]), np.array([row["score"] for row in rows])
