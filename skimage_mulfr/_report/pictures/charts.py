"""Charts of a whole run, drawn without pyplot so that they need no display."""

import colorsys
import io
import math
import os
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from ..results import Entry
from ..text import printable

# After Okabe and Ito's colours, which stay apart for colour-blind readers, on white and on black.
COLOURS = ("#1f83c4", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8a8a8a")
# The style sheet has the same shapes.
MARKERS = "osD^v<>P"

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


class Mark(NamedTuple):
    """What stands for one series wherever it appears: a colour, and a place in `MARKERS`."""

    colour: str
    shape: int

    @classmethod
    def numbered(cls, index: int, shape: int | None = None) -> Mark:
        """Return the mark of the series with this number, if need be in another shape."""
        return cls(colour(index), (index if shape is None else shape) % len(MARKERS))


class Dots(NamedTuple):
    """The rows of each method, and which of their values a chart shows."""

    by_method: Mapping[str, list[Entry]]
    key: str
    title: str
    marks: Mapping[str, Mark]
    has_failed: Callable[[Entry], bool]


def marks_of(methods: Sequence[str], curves: Sequence[Entry]) -> dict[str, Mark]:
    """Return each method's mark. Among rival codecs, the colour is the codec's."""
    rivals = curves if len(curves) > 1 else []
    marks: dict[str, Mark] = {}
    for index, curve in enumerate(rivals):
        settings = [
            *filter(None, (point["method"] for point in curve["points"])),
            *curve["methods"],
        ]
        marks |= {name: Mark.numbered(index, n) for n, name in enumerate(dict.fromkeys(settings))}
    others = [name for name in methods if name not in marks]
    return marks | {name: Mark.numbered(n) for n, name in enumerate(others, len(rivals))}


def line_colour(index: int, curves: Sequence[Entry]) -> str:
    """Return the colour of a codec's line. One without rivals joins marks of many colours."""
    return colour(index) if len(curves) > 1 else _SHADES["edge"]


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


def draw_distributions(ax: Axes, dots: Dots) -> None:
    """Draw each method's values as dots over their quartiles."""
    for index, (method, rows) in enumerate(dots.by_method.items()):
        scores, mark = [row[dots.key] for row in rows], dots.marks[method]
        if len(scores) >= 5:
            low, median, high = np.percentile(scores, [25, 50, 75])
            ax.barh(index, high - low, 0.8, low, color=mark.colour, alpha=0.2)
            ax.vlines(median, index - 0.4, index + 0.4, color=_SHADES["ink"], zorder=3)
        # Steps of the golden ratio spread the dots evenly, with no random numbers.
        spread = (np.arange(len(scores)) * 0.618034 + 0.5) % 1 - 0.5
        _dots(ax, scores, index + 0.5 * spread, mark, list(map(dots.has_failed, rows)))
    ax.set_yticks(range(len(dots.by_method)), labels(list(dots.by_method), 20))
    ax.set(ylim=(len(dots.by_method) - 0.4, -0.6), xlabel=printable(dots.title))
    ax.use_sticky_edges = False
    ax.locator_params(axis="x", nbins=4)
    ax.grid(axis="y", visible=False)


def draw_rates(ax: Axes, dots: Dots) -> None:
    """Draw each pair's value against its bits per pixel."""
    for method, rows in dots.by_method.items():
        sized = [row for row in rows if row["bpp"]]
        rates, scores = ([row[column] for row in sized] for column in ("bpp", dots.key))
        _dots(ax, rates, scores, dots.marks[method], list(map(dots.has_failed, sized)))
    _rate_axis(ax, printable(dots.title))


def draw_curves(ax: Axes, part: Entry, key: str, title: str, marks: Mapping[str, Mark]) -> None:
    """Draw each codec's mean of `key` against its mean rate, and name each setting."""
    curves = part["curves"]
    for index, curve in enumerate([*curves, *part["off_curves"]]):
        points = [point for point in curve["points"] if is_finite(point[key])]
        line, is_codec = line_colour(index, curves), index < len(curves)
        if is_codec:
            ax.plot([p["bpp"] for p in points], [p[key] for p in points], color=line, linewidth=1.4)
        for point in points:
            place, name = (point["bpp"], point[key]), point["method"]
            mark = marks.get(name, Mark(line, 0))
            tint = line if is_codec and len(curves) > 1 else mark.colour
            ax.plot(*place, color=tint, marker=MARKERS[mark.shape], markersize=5.5)
            if name is not None:
                # Rival curves lie close together, so their names take opposite sides.
                side = (
                    {"xytext": (5, -11)} if index % 2 == 0 else {"xytext": (-5, 5), "ha": "right"}
                )
                (text,) = labels([setting_of(name, curve["codec"])], 14)
                ax.annotate(text, place, textcoords="offset points", fontsize=9, **side)
    ax.margins(0.12)
    _rate_axis(ax, printable(title))


def setting_of(method: str, codec: str) -> str:
    """Return a method's name without its codec's, if anything is left."""
    return method.removeprefix(codec).lstrip("-_ /.@") or method


def is_finite(value: float | None) -> bool:
    """Return whether a value has a place on an axis."""
    return value is not None and math.isfinite(value)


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


def draw_frames(ax: Axes, rows: Sequence[Entry], marks: Mapping[str, Mark]) -> None:
    """Draw the score of each frame in its method's colour; frames without one leave gaps."""
    for row in rows:
        curve, mark = np.array(row["frame_rp2"], dtype=float), marks[row["method"]]
        marker = MARKERS[mark.shape] if len(curve) <= 60 else ""
        ax.plot(
            row["frame_numbers"],
            curve,
            color=mark.colour,
            marker=marker,
            markersize=3,
            linewidth=1.2,
        )
    ax.set(xlabel="frame", ylabel="rp2")
    ax.locator_params(axis="x", integer=True, nbins=6)


def draw_opinions(
    ax: Axes, rows: Sequence[Entry], metric: str, curve: Callable[[Any], Any] | None, legend: bool
) -> None:
    """Draw people's scores against one metric, coloured by kind, with the fitted curve."""
    kinds = list(dict.fromkeys(row.get("kind") for row in rows))
    shown = [row for row in rows if is_finite(row[metric])]
    handles = []
    for index, kind in enumerate(kinds):
        own = [row for row in shown if row.get("kind") == kind]
        x, y = ([row[key] for row in own] for key in (metric, "score"))
        handles.append(_dots(ax, x, y, Mark.numbered(index)))
    if curve is not None and shown:
        values = [row[metric] for row in shown]
        grid = np.linspace(min(values), max(values), 400)
        ax.plot(grid, curve(grid), color=_SHADES["ink"], linewidth=1.5)
    ax.set(xlabel=metric, ylabel="score")
    if legend:
        add_legend(ax, handles, [str(kind or "no kind") for kind in kinds])


def _dots(ax: Axes, x: Any, y: Any, mark: Mark, ringed: Sequence[bool] = ()) -> Any:
    many = len(x) > 60
    if any(ringed):
        xs, ys = np.compress(ringed, [x, y], axis=1)
        ring: Entry = {"facecolors": "none", "edgecolors": _SHADES["bad"], "linewidths": 0.8}
        ax.scatter(xs, ys, s=40 if many else 110, rasterized=sum(ringed) > _VECTOR_POINTS, **ring)
    return ax.scatter(
        x,
        y,
        s=12 if many else 30,
        color=mark.colour,
        marker=MARKERS[mark.shape],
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
