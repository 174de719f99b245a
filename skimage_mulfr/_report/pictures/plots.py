"""Plots of one pair, on Matplotlib axes."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ..._metric.details.result import Rp2Details
from .charts import add_legend, axes_or_new, colour
from .damage import COLOUR_MAP, TICKS, colour_scale, worst_plane

# More points than this in one cloud hide each other.
CLOUD_POINTS = 2000


def plot_map(
    details: Rp2Details | ArrayLike, *, ax: Axes | None = None, colorbar: bool = True
) -> Axes:
    """Draw where an image is damaged.

    The scale is the same for every picture: dark is intact, bright is a local score of 0 or
    less, and grey is left out. Channels are averaged, and a volume shows its worst plane.

    Parameters
    ----------
    details : result of `rp2_details`, or array
        An array is a map of ``structural_rp2(..., full=True)``, without a channel axis.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.
    colorbar : bool
        Whether to add the colour scale.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from skimage import data
    >>> from skimage_mulfr import rp2_details
    >>> details = rp2_details(data.camera(), data.camera() // 32 * 32)
    >>> plot_map(details, ax=Figure().subplots()).get_title()
    'rp2 0.93174'
    """
    title = []
    if isinstance(details, Rp2Details):
        values, plane = worst_plane(details.map, details.channel_axis)
        title.append(f"rp2 {details.score:.5f}")
    else:
        values, plane = worst_plane(np.asarray(details), None)
    ax = axes_or_new(ax)
    image = ax.imshow(
        values, cmap=COLOUR_MAP, norm=colour_scale(), aspect="auto" if len(values) == 1 else None
    )
    if colorbar:
        ax.figure.colorbar(image, ax=ax, ticks=TICKS, label="local score", extend="min")
    if plane:
        title.append(f"plane {', '.join(map(str, plane))}")
    ax.set_title(", ".join(title))
    return ax


def plot_fit(details: Rp2Details, *, ax: Axes | None = None) -> Axes:
    """Draw each feature's windows, output against reference, with the fitted parallel lines.

    The lines share one slope, and each has its own intercept. The closer the points lie to
    their lines, the higher the score. `detail` is drawn by its length in each window.

    Parameters
    ----------
    details : Rp2Details
        The result of `rp2_details`.
    ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from skimage import data
    >>> from skimage_mulfr import rp2_details
    >>> details = rp2_details(data.camera(), data.camera() // 32 * 32)
    >>> len(plot_fit(details, ax=Figure().subplots()).lines)
    5
    """
    x, y, weights = details.tables()
    valid = np.flatnonzero(weights > 0)
    # A regular stride could fall in step with the image's rows.
    shown = np.random.default_rng(0).permutation(valid)[:CLOUD_POINTS]
    names = list(dict.fromkeys(name for name, _ in details.columns))
    ax, handles = axes_or_new(ax), {}
    for column, (name, _) in enumerate(details.columns):
        tint = colour(names.index(name))
        handles[name] = ax.scatter(
            x[shown, column], y[shown, column], s=6, color=tint, alpha=0.3, linewidths=0
        )
        if np.isfinite(details.slope):
            ends = np.array([x[valid, column].min(), x[valid, column].max()])
            ax.plot(ends, details.intercept[column] + details.slope * ends, color=tint)
    add_legend(ax, list(handles.values()), names, markerscale=3)
    ax.set(xlabel="reference", ylabel="output")
    ax.set_title(f"rp2 {details.score:.5f}, slope {details.slope:.3f}")
    return ax
