"""The HTML report, as one file or as a folder. Styles and scripts are always inside the page."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import jinja2

from . import charts, listings, shelves, wording
from .album import Album
from .damage import scale_legend
from .lineup import Lineup
from .listings import Field
from .output import drafting, new_pictures_folder
from .results import Entry, Witness
from .text import printable

# So many videos get a chart of their frames.
CURVES = 4


def write_file(path: Path, run: Entry, metrics: Sequence[Field], witness: Witness) -> None:
    """Write the report of `run`, which has the keys of the JSON output, as one file."""
    lineup = Lineup(run)
    _write_page(path, run, metrics, lineup, shelves.albums_in_page(lineup, witness), None)


def write_folder(
    path: Path, run: Entry, metrics: Sequence[Field], witness: Witness, workers: int
) -> None:
    """Write the page `path`, and every pair's pictures beside it."""
    lineup = Lineup(run)
    with new_pictures_folder(path) as folder:
        shelves.albums_in_folder(lineup, witness, folder, workers)
        _write_page(path, run, metrics, lineup, {}, folder.name)


def _write_page(
    path: Path,
    run: Entry,
    metrics: Sequence[Field],
    lineup: Lineup,
    albums: dict[int, Album],
    folder: str | None,
) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["printable"] = printable
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    summary, rows = run["summary"], run["results"]
    columns = [c for c in listings.pairs_table(rows, metrics, wide=True).columns if c.spec]
    pictured = {index for album in albums.values() for index in album.homes}
    flags = sorted({flag for row in rows for flag in row["flags"]})
    page = environment.get_template("report.html").generate(
        run=run,
        verdict=listings.verdict(run),
        how_scored=wording.how_scored(run),
        settings=wording.settings_list(run["settings"]),
        meanings=wording.COLUMNS,
        flags={flag: run["settings"]["checks"][flag]["meaning"] for flag in flags},
        notes=summary["notes"],
        comparisons=listings.comparison_tables(run, metrics),
        curves=list(_curves(summary, metrics)),
        means=listings.methods_tables(summary, metrics)[0],
        frames=listings.frames_table([rows[index] for index in lineup.order]),
        columns=columns,
        metric_keys=[metric.key for metric in metrics],
        methods={name: number for number, name in enumerate(lineup.methods)},
        has_failed=lineup.has_failed,
        failures=Counter(failure["method"] for failure in summary["failures"]),
        colour=charts.colour,
        shapes=len(charts.MARKERS),
        charts=_charts(rows, lineup, metrics[0].key),
        scale=scale_legend(),
        pictures=lineup.listed(columns),
        folder=folder,
        albums=albums,
        pictured=sorted(pictured),
        failures_left_out=sum(index not in pictured for index in lineup.failed),
        megabytes=shelves.PAGE_BYTES // 10**6,
        passes=shelves.PAGE_PASSES,
    )
    with drafting(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines(page)  # Piece by piece, so that a long table is never in memory.


def _curves(summary: Entry, metrics: Sequence[Field]) -> Iterator[Entry]:
    """Yield a chart of the codecs' curves for each metric."""
    curves = [curve for curve in summary["curves"] if curve["points"]]
    for metric in metrics if curves else ():
        draw = partial(charts.draw_curves, curves=curves, key=metric.key, title=metric.title)
        yield {"title": f"{metric.title} against rate", "svg": charts.inline_svg(draw)}


def _charts(rows: Sequence[Entry], lineup: Lineup, key: str) -> Iterator[Entry]:
    """Yield each chart's title, picture and hint, and the methods that its legend names."""
    by_method: dict[str, list[Entry]] = {method: [] for method in lineup.methods}
    for row in rows:
        by_method[row["method"]].append(row)
    if sum(map(len, by_method.values())) > 1:
        data: Entry = {"by_method": by_method, "key": key, "failed": lineup.has_failed}
        rings = " A ring marks a failure." * bool(lineup.failed)
        height = max(2.8, 0.6 + 0.25 * len(by_method))
        yield {
            "title": "Scores by method",
            "svg": charts.inline_svg(partial(charts.draw_distributions, **data), height),
            "legend": [],
            "hint": "A dot is a pair. From five pairs on, a bar spans the middle half of them, "
            f"and a line marks the median.{rings}",
        }
        if sized := [name for name, own in by_method.items() if any(row["bpp"] for row in own)]:
            yield {
                "title": "Score against file size",
                "svg": charts.inline_svg(partial(charts.draw_rates, **data)),
                "legend": sized,
                "hint": f"Up and to the left is better: less damage from fewer bits.{rings}",
            }
    series = [own for own in lineup.pictures if "frames" in rows[own[0]]]
    for own in series[:CURVES]:
        shown = [rows[index] for index in own if "frames" in rows[index]]
        yield {
            "title": f"Score by frame: {shown[0]['ref']}",
            "svg": charts.inline_svg(
                partial(charts.draw_frames, rows=shown, methods=lineup.methods)
            ),
            "legend": list(dict.fromkeys(row["method"] for row in shown)),
            "hint": f"One of the worst {CURVES} of {len(series)} series." * (len(series) > CURVES),
        }
