"""Charts of a whole run, drawn without pyplot so that they need no display."""

import colorsys
import io
import math
import os
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from .results import Entry
from .text import printable

ByMethod = Mapping[str, list[Entry]]
IsFailed = Callable[[Entry], bool]

# After Okabe and Ito's colours, which stay apart for colour-blind readers, on white and on black.
COLOURS = ("#1f83c4", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8a8a8a")
MARKERS = "osD^v"

# The page's style sheet has a variable for each, which follows its light or dark scheme.
_SHADES = {
    "ink": "#1c2530",
    "soft": "#4a545e",
    "edge": "#9aa3ad",
    "line": "#e8ebee",
    "bad": "#9c1c10",
}

_STYLE = {
    "text.parse_math": False,  # A name with dollar signs is not a formula.
    "text.color": _SHADES["ink"],
    "svg.fonttype": "none",  # The browser has fonts for every script.
    "svg.hashsalt": "rp2",
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _SHADES["edge"],
    "axes.labelcolor": _SHADES["ink"],
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": _SHADES["line"],
    "xtick.color": _SHADES["soft"],
    "ytick.color": _SHADES["soft"],
}

# In inches. The text of a chart this narrow can still be read when it fills a phone's width.
_PAGE_WIDTH = 4.4

# Above this many points, a bitmap is smaller than their outlines.
_VECTOR_POINTS = 1000


def render(draw: Callable[[Figure], Any], size: tuple[float, float], file_format: str) -> bytes:
    """Return the file of the figure that `draw` fills; `size` is in inches."""
    file = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(size, layout="constrained")
        draw(figure)
        figure.savefig(file, format=file_format, dpi=200)
    return file.getvalue()


def inline_svg(draw: Callable[[Axes], Any], height: float = 2.8) -> str:
    """Return a chart as an element that takes the page's colours. Matplotlib escapes its text."""

    def fill(figure: Figure) -> None:
        figure.set_facecolor("none")
        draw(figure.add_subplot(facecolor="none"))

    svg = render(fill, (_PAGE_WIDTH, height), "svg").decode()
    for name, shade in _SHADES.items():
        svg = svg.replace(f": {shade}", f": var(--{name})")
    return svg[svg.index("<svg") :]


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
    """Return the colour of the series with this number. No two have the same."""
    if index < len(COLOURS):
        return COLOURS[index]
    return to_hex(colorsys.hls_to_rgb((index * 0.618034 + 0.42) % 1, 0.45 + index % 3 / 10, 0.6))


def labels(names: Sequence[str], length: int = 24) -> list[str]:
    """Return names that are short enough for a chart, and still differ.

    Examples
    --------
    >>> labels([f"runs/2026/denoiser-{size}/checkpoint-final/outputs" for size in ("s", "xl")])
    ['…noiser-s/checkp…', '…noiser-xl/checkp…']
    """
    texts = [printable(name) for name in names]
    long = [text for text in texts if len(text) > length]
    head = tail = 0
    if len(set(long)) > 1:  # What the long names share says least, so only a little of it stays.
        ends = (os.path.commonprefix([t[::way] for t in long]) for way in (1, -1))  # noqa: RUF071
        head, tail = (max(0, len(shared) - 7) for shared in ends)

    def shorten(text: str) -> str:
        if len(text) > length:
            text = "…" * (head > 0) + text[head : len(text) - tail] + "…" * (tail > 0)
        half = length // 2
        return text if len(text) <= length else f"{text[:half]}…{text[1 - half :]}"

    short = list(map(shorten, texts))
    counts = Counter(short)
    return [text if counts[text] == 1 else f"{text} ({n})" for n, text in enumerate(short, 1)]


def draw_distributions(ax: Axes, by_method: ByMethod, key: str, failed: IsFailed) -> None:
    """Draw each method's values of `key` as dots over their quartiles."""
    for index, rows in enumerate(by_method.values()):
        scores = [row[key] for row in rows]
        if len(scores) >= 5:
            low, median, high = np.percentile(scores, [25, 50, 75])
            ax.barh(index, high - low, 0.8, low, color=colour(index), alpha=0.2)
            ax.vlines(median, index - 0.4, index + 0.4, color=_SHADES["ink"], zorder=3)
        # Steps of the golden ratio spread the dots evenly, with no random numbers.
        spread = (np.arange(len(scores)) * 0.618034 + 0.5) % 1 - 0.5
        _dots(ax, scores, index + 0.5 * spread, index, list(map(failed, rows)))
    ax.set_yticks(range(len(by_method)), labels(list(by_method), 20))
    ax.set(ylim=(len(by_method) - 0.4, -0.6), xlabel=key)
    ax.use_sticky_edges = False
    ax.locator_params(axis="x", nbins=4)
    ax.grid(axis="y", visible=False)


def draw_rates(ax: Axes, by_method: ByMethod, key: str, failed: IsFailed) -> None:
    """Draw `key` against bits per pixel."""
    for index, rows in enumerate(by_method.values()):
        sized = [row for row in rows if row["bpp"]]
        rates, scores = ([row[column] for row in sized] for column in ("bpp", key))
        _dots(ax, rates, scores, index, list(map(failed, sized)))
    _rate_axis(ax, key)


def draw_curves(ax: Axes, curves: Sequence[Entry], key: str, title: str) -> None:
    """Draw each codec's mean of `key` against its mean rate, setting by setting."""
    lines = []
    for index, curve in enumerate(curves):
        rates, values = np.array([[p["bpp"], p[key]] for p in curve["points"]], dtype=float).T
        style: Entry = {"color": colour(index), "marker": MARKERS[index % len(MARKERS)]}
        lines += ax.plot(rates, values, markersize=4, linewidth=1.4, **style)
    _rate_axis(ax, printable(title))
    add_legend(ax, lines, [curve["codec"] for curve in curves], labelcolor=_SHADES["ink"])


def _rate_axis(ax: Axes, label: str) -> None:
    low, high = ax.dataLim.intervalx
    if high > 30 * low > 0:
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3) if high < 3000 * low else (1,)))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter(NullFormatter())
    else:
        ax.locator_params(axis="x", nbins=5)
    ax.set(xlabel="bits per pixel", ylabel=label)


def draw_frames(ax: Axes, rows: Sequence[Entry], methods: Sequence[str]) -> None:
    """Draw the score of each frame in its method's colour; frames without one leave gaps."""
    for row in rows:
        curve, index = np.array(row["frame_rp2"], dtype=float), methods.index(row["method"])
        marker = MARKERS[index % len(MARKERS)] if len(curve) <= 60 else ""
        ax.plot(curve, color=colour(index), marker=marker, markersize=3, linewidth=1.2)
    ax.set(xlabel="frame", ylabel="rp2")
    ax.locator_params(axis="x", integer=True, nbins=6)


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
        ax.plot(x, curve(x), color=_SHADES["ink"], linewidth=1.5)
    ax.set(xlabel=metric, ylabel="score")
    if legend:
        add_legend(ax, handles, [str(kind or "no kind") for kind in kinds])


def _dots(ax: Axes, x: Any, y: Any, index: int, ringed: Sequence[bool] = ()) -> Any:
    many = len(x) > 60
    if any(ringed):
        xs, ys = np.compress(ringed, [x, y], axis=1)
        ring: Entry = {"facecolors": "none", "edgecolors": _SHADES["bad"], "linewidths": 0.8}
        ax.scatter(xs, ys, s=40 if many else 110, rasterized=sum(ringed) > _VECTOR_POINTS, **ring)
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
    """Add a legend beside the axes, with `names` as they are, unless there is one or too many."""
    if 1 < len(names) <= 12:
        place: Entry = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
        # Texts are set afterwards, since Matplotlib hides a label that starts with "_".
        legend = ax.legend(handles, ["-"] * len(names), fontsize=9, **place, **style)
        for text, name in zip(legend.get_texts(), labels(names), strict=True):
            text.set(text=name, parse_math=False, usetex=False)
