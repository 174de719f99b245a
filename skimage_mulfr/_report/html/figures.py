"""Which charts the page has. Each is a title, a picture, a legend and a hint."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from ..pictures import charts
from ..pictures.charts import Mark
from ..results import Entry
from ..tables.listings import Field
from ..tables.notes import curve_notes
from .pair_order import PairOrder

# So many videos get a chart of their frames.
SERIES = 4


def _figure(
    title: str,
    draw: Callable[..., Any],
    hint: str,
    methods: Iterable[str] = (),
    height: float = 2.8,
) -> Entry:
    svg = charts.inline_svg(draw, height)
    return {"title": title, "svg": svg, "hint": hint, "methods": list(methods), "codecs": []}


def curves(summary: Entry, metrics: Sequence[Field], marks: Mapping[str, Mark]) -> Iterator[Entry]:
    """Yield a chart of the codecs' curves for each metric."""
    for part in summary["sets"] if summary["limited_to"] else [summary]:
        own = part["curves"]
        codecs = [
            {
                "name": curve["codec"],
                "colour": charts.line_colour(index, own),
                "settings": {
                    name: charts.setting_of(name, curve["codec"])
                    for name in filter(None, (point["method"] for point in curve["points"]))
                },
            }
            for index, curve in enumerate(own)
        ]
        lone = [curve["methods"][0] for curve in part["off_curves"] if curve["points"]]
        for metric in metrics:
            drawn = [charts.is_finite(p[metric.key]) for curve in own for p in curve["points"]]
            if any(drawn):
                hint = ["A point is one setting's mean over the references.", *curve_notes(part)]
                hint += [f"A setting without a finite {metric.title} is not drawn."] * (
                    not all(drawn)
                )
                title = f"{part['set']}: {metric.title}" if "set" in part else metric.title
                shown: Entry = {"key": metric.key, "title": metric.title, "marks": marks}
                draw = partial(charts.draw_curves, part=part, **shown)
                yield _figure(f"{title} against rate", draw, " ".join(hint), lone) | {
                    "codecs": codecs
                }


def spreads(
    rows: Sequence[Entry], pairs: PairOrder, metric: Field, marks: Mapping[str, Mark]
) -> Iterator[Entry]:
    """Yield charts of each pair's `metric`, by method and against its size."""
    # Two kinds of score do not share an axis.
    kinds: dict[str, list[Entry]] = defaultdict(list)
    for row in rows if len(rows) > 1 else ():
        kinds[row["features"] if metric.key == "rp2" else ""].append(row)
    for kind, own in kinds.items():
        by_method: dict[str, list[Entry]] = {method: [] for method in pairs.methods}
        drawn = [row for row in own if charts.is_finite(row[metric.key])]
        for row in drawn:
            by_method[row["method"]].append(row)
        title = f"{metric.title} ({kind})" if len(kinds) > 1 else metric.title
        dots = charts.Dots(by_method, metric.key, title, marks, pairs.has_failed)
        hint = "A dot is a pair." + " A ring marks a failure." * bool(pairs.failed)
        if len(drawn) < len(own):
            hint += f" Not drawn: {len(own) - len(drawn):,} without a finite {metric.title}."
        bars = " From five pairs on, a bar spans the middle half, and a line marks the median."
        draw = partial(charts.draw_distributions, dots=dots)
        height = max(2.8, 0.6 + 0.25 * len(by_method))
        yield _figure(f"{title} by method", draw, hint + bars, height=height)
        if sized := [name for name, own in by_method.items() if any(row["bpp"] for row in own)]:
            draw = partial(charts.draw_rates, dots=dots)
            yield _figure(f"{title} against file size", draw, hint, sized)


def frames(rows: Sequence[Entry], pairs: PairOrder, marks: Mapping[str, Mark]) -> Iterator[Entry]:
    """Yield a chart of the score by frame for each of the worst videos."""
    series = [own for own in pairs.pictures if "frames" in rows[own[0]]]
    hint = f"One of the worst {SERIES} of {len(series)} series." * (len(series) > SERIES)
    for own in series[:SERIES]:
        shown = [rows[index] for index in own if "frames" in rows[index]]
        draw = partial(charts.draw_frames, rows=shown, marks=marks)
        methods = dict.fromkeys(row["method"] for row in shown)
        yield _figure(f"rp2 by frame: {shown[0]['ref']}", draw, hint, methods)
