"""Charts of a whole run, drawn without pyplot so that they need no display."""

import io
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .results import Entry
from .text import printable

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
MARKERS = "osD^v"

_STYLE = {
    "text.parse_math": False,  # A name with dollar signs is not a formula.
    "svg.fonttype": "none",  # The browser has fonts for every script.
    "svg.hashsalt": "rp2",
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9aa3ad",
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8ebee",
    "legend.edgecolor": "#c5ccd3",
    "xtick.color": "#4a545e",
    "ytick.color": "#4a545e",
}

# Above this many points, a bitmap is smaller than their outlines.
_VECTOR_POINTS = 1000


def render(draw: Callable[[Figure], Any], size: tuple[float, float], file_format: str) -> bytes:
    """Return the file of the figure that `draw` fills; `size` is in inches."""
    file = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(size, layout="constrained")
        draw(figure)
        figure.savefig(file, format=file_format, dpi=150)
    return file.getvalue()


def render_panels(draw: Callable[..., Any], names: Sequence[str], file_format: str) -> bytes:
    """Return a figure of two columns, with ``draw(name, ax=, legend=)`` called for each name."""
    rows = math.ceil(len(names) / 2)

    def fill(figure: Figure) -> None:
        for place, name in enumerate(names, 1):
            draw(name, ax=figure.add_subplot(rows, 2, place), legend=place == 1)

    return render(fill, (10, 3.75 * rows), file_format)


def axes_or_new(ax: Axes | None) -> Axes:
    """Return `ax`, or the axes of a new pyplot figure."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]


def colour(index: int) -> str:
    """Return the colour of the series with this number."""
    return COLOURS[index % len(COLOURS)]


def label(name: str, length: int = 28) -> str:
    """Return a name short enough for a chart; the end of a path says most."""
    text = printable(name)
    return text if len(text) <= length else "…" + text[1 - length :]


def draw_distributions(ax: Axes, by_method: dict[str, list[Entry]]) -> None:
    """Draw each method's scores as dots over their quartiles."""
    for index, rows in enumerate(by_method.values()):
        scores = [row["rp2"] for row in rows]
        if len(scores) >= 5:
            low, median, high = np.percentile(scores, [25, 50, 75])
            ax.barh(index, high - low, 0.7, low, color=colour(index), alpha=0.18)
            ax.vlines(median, index - 0.35, index + 0.35, color=colour(index), linewidth=2)
        # Steps of the golden ratio spread the dots evenly, with no random numbers.
        spread = (np.arange(len(scores)) * 0.618034 + 0.5) % 1 - 0.5
        _dots(ax, scores, index + 0.5 * spread, index)
    ax.set_yticks(range(len(by_method)), [label(name) for name in by_method])
    ax.set(ylim=(len(by_method) - 0.4, -0.6), xlabel="rp2")
    ax.use_sticky_edges = False
    ax.locator_params(axis="x", nbins=6)
    ax.grid(axis="y", visible=False)


def draw_rates(ax: Axes, by_method: dict[str, list[Entry]]) -> None:
    """Draw score against bits per pixel."""
    handles, rates = [], []
    for index, rows in enumerate(by_method.values()):
        sized = [row for row in rows if row["bpp"]]
        rates += [row["bpp"] for row in sized]
        handles.append(_dots(ax, [r["bpp"] for r in sized], [r["rp2"] for r in sized], index))
    if max(rates) > 30 * min(rates):
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
    ax.set(xlabel="bits per pixel", ylabel="rp2")
    add_legend(ax, handles, list(by_method), loc="lower right")  # More bits seldom score worse.


def draw_frames(ax: Axes, rows: Sequence[Entry]) -> None:
    """Draw the score of each frame; flat frames leave gaps."""
    handles = []
    for index, row in enumerate(rows):
        curve = np.array(row["frame_rp2"], dtype=float)
        marker = "." if len(curve) <= 100 else ""
        handles += ax.plot(curve, color=colour(index), marker=marker, linewidth=1.2)
    ax.set(xlabel="frame", ylabel="rp2")
    ax.locator_params(axis="x", integer=True)
    add_legend(ax, handles, [row["dist"] for row in rows])


def draw_opinions(
    ax: Axes, rows: Sequence[Entry], metric: str, curve: Callable[[Any], Any] | None, legend: bool
) -> None:
    """Draw people's scores against one metric, coloured by kind, with the fitted curve."""
    kinds = list(dict.fromkeys(row.get("kind") for row in rows))
    shown = [row for row in rows if row[metric] is not None and math.isfinite(row[metric])]
    handles = []
    for index, kind in enumerate(kinds):
        own = [row for row in shown if row.get("kind") == kind]
        handles.append(_dots(ax, [row[metric] for row in own], [r["score"] for r in own], index))
    if curve is not None and shown:
        values = [row[metric] for row in shown]
        x = np.linspace(min(values), max(values), 400)
        ax.plot(x, curve(x), color="#1c2530", linewidth=1.5)
    ax.set(xlabel=metric, ylabel="score")
    if legend:
        add_legend(ax, handles, [str(kind or "no kind") for kind in kinds])


def _dots(ax: Axes, x: Any, y: Any, index: int) -> Any:
    many = len(x) > 60
    return ax.scatter(
        x,
        y,
        s=12 if many else 30,
        color=colour(index),
        marker=MARKERS[index % len(MARKERS)],
        alpha=0.6 if many else 0.85,
        linewidths=0,
        rasterized=len(x) > _VECTOR_POINTS,
        zorder=2,
    )


def add_legend(ax: Axes, handles: list[Any], names: Sequence[str], **style: Any) -> None:
    """Add a legend that shows `names` as they are, unless there is one name or too many."""
    if 1 < len(names) <= 12:
        # Texts are set afterwards, since Matplotlib hides a label that starts with "_".
        legend = ax.legend(handles, ["-"] * len(names), fontsize=9, **style)
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set(text=label(name), parse_math=False, usetex=False)
