"""The HTML report: one file, with its pictures, styles and script inside."""

import base64
import heapq
from collections.abc import Sequence
from typing import Any

import jinja2

from . import charts, listings, pictures
from .results import Entry, Inspect, is_flagged, is_flat
from .text import number, printable

WORST_PAIRS = 6
CURVES = 7


def render_page(run: Entry, metrics: Sequence[listings.Field], inspect: Inspect) -> str:
    """Return the report of `run`, which has the keys of the JSON output."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"printable": printable, "number": number, "uri": _uri}
    summary, rows = run["summary"], run["results"]
    order = [entry["method"] for entry in summary["ranking"] + summary["methods"]]
    by_method: dict[str, list[Entry]] = {method: [] for method in order}
    for row in rows:
        if not is_flat(row):
            by_method[row["method"]].append(row)
    return environment.get_template("report.html").render(
        run=run,
        verdict=listings.verdict(run),
        notes=listings.notes(summary),
        ranking=listings.ranking_table(summary),
        methods=listings.methods_table(summary, metrics),
        frames=listings.frames_table(rows),
        pairs=listings.pairs_table(rows, metrics, wide=True),
        captioned=[*(metric.key for metric in metrics), "brightness_shift", "contrast_gain"],
        colours={method: charts.colour(index) for index, method in enumerate(by_method)},
        charts=_charts(by_method),
        worst=[_case(inspect, index) | {"row": rows[index]} for index in _worst(rows)],
        scale=pictures.scale_legend(),
    )


def _uri(content: bytes, media_type: str) -> str:
    return f"data:image/{media_type};base64,{base64.b64encode(content).decode()}"


def _charts(by_method: dict[str, list[Entry]]) -> list[Entry]:
    rows = [row for own in by_method.values() for row in own]
    found = []

    def add(title: str, draw: Any, data: Any, wide: bool = False) -> None:
        size = (11.0, 3.0) if wide else (5.5, max(3.0, 0.6 + 0.3 * len(by_method)))
        svg = charts.render(lambda figure: draw(figure.subplots(), data), size, "svg")
        found.append({"title": title, "svg": svg, "wide": wide})

    if rows:
        add("Score distributions", charts.draw_distributions, by_method)
    if any(row["bpp"] for row in rows):
        add("Score against bits per pixel", charts.draw_rates, by_method)
    if series := [row for row in rows if "frames" in row]:
        worst = heapq.nsmallest(CURVES, range(len(series)), key=lambda i: series[i]["rp2_min"])
        shown = [series[index] for index in sorted(worst)]  # In the order of the methods' colours.
        which = f", for the worst {CURVES} of {len(series)}" if len(series) > CURVES else ""
        add(f"Score by frame{which}", charts.draw_frames, shown, wide=True)
    return found


def _worst(rows: list[Any]) -> list[int]:
    """The lowest scores, and the lowest flagged pair, whose score may well be high."""
    damaged = [i for i, row in enumerate(rows) if not is_flat(row)]
    damaged.sort(key=lambda i: rows[i].get("rp2_min", rows[i]["rp2"]))
    flagged = [index for index in damaged if is_flagged(rows[index])]
    return list(dict.fromkeys(damaged[:WORST_PAIRS] + flagged[:1]))


def _case(inspect: Inspect, index: int) -> Entry:
    try:
        return {"views": pictures.side_by_side(inspect(index)), "problem": None}
    except (ValueError, MemoryError) as error:  # The file may have changed since it was scored.
        return {"views": [], "problem": str(error)}
