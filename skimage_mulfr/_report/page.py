"""The HTML report: one file, with its pictures, styles and script inside."""

import base64
import heapq
from typing import TYPE_CHECKING, Any

import jinja2

from .._evaluate.rows import is_flagged, is_flat
from . import charts, pictures, tables
from .text import number, printable

if TYPE_CHECKING:
    from .._evaluate.evaluation import Evaluation

WORST_PAIRS = 6
CURVES = 7


def render_page(evaluation: "Evaluation") -> str:
    """Return the report of `evaluation`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"printable": printable, "number": number, "uri": _uri}
    summary, rows = evaluation.summary, evaluation.results
    order = [entry["method"] for entry in summary["ranking"] + summary["methods"]]
    by_method: dict[str, list[Any]] = {method: [] for method in order}
    for row in rows:
        if not is_flat(row):
            by_method[row["method"]].append(row)
    return environment.get_template("report.html").render(
        run=evaluation,
        verdict=tables.verdict(summary, evaluation.errors, evaluation.settings["fail_under"]),
        notes=tables.notes(summary),
        ranking=tables.ranking_table(summary),
        methods=tables.methods_table(summary),
        frames=tables.frames_table(rows),
        pairs=tables.pairs_table(rows, wide=True),
        colours={method: charts.colour(index) for index, method in enumerate(by_method)},
        charts=_charts(by_method),
        worst=[_case(evaluation, index) for index in _worst(rows)],
        scale=pictures.scale_legend(),
    )


def _uri(content: bytes, media_type: str) -> str:
    return f"data:image/{media_type};base64,{base64.b64encode(content).decode()}"


def _charts(by_method: dict[str, list[Any]]) -> list[dict[str, Any]]:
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


def _case(evaluation: "Evaluation", index: int) -> dict[str, Any]:
    case: dict[str, Any] = {"row": evaluation.results[index], "views": [], "problem": None}
    try:
        return case | {"views": pictures.side_by_side(*evaluation._inspect(index))}
    except (ValueError, MemoryError) as error:  # The file may have changed since it was scored.
        return case | {"problem": str(error)}
