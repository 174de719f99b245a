"""The HTML report, as one file or as a folder. Styles and scripts are always inside the page."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import jinja2

from ..output import drafting, new_pictures_folder
from ..pictures import charts
from ..pictures.damage import scale_legend
from ..results import Entry, PairReader
from ..tables import listings, wording
from ..tables.listings import Field
from ..tables.notes import flagged_note
from ..text import printable
from . import figures, picture_store
from .pair_order import PairOrder
from .scenes import SceneSet


def write_file(
    path: Path, run: Entry, metrics: Sequence[Field], pair_reader: PairReader, workers: int
) -> None:
    """Write the report of `run`, which has the keys of the JSON output, as one file."""
    pairs = PairOrder(run)
    scene_sets = picture_store.scene_sets_in_page(pairs, pair_reader, workers)
    _write_page(path, run, metrics, pairs, scene_sets, None)


def write_folder(
    path: Path, run: Entry, metrics: Sequence[Field], pair_reader: PairReader, workers: int
) -> None:
    """Write the page `path`, and every pair's pictures beside it."""
    pairs = PairOrder(run)
    with new_pictures_folder(path) as folder:
        picture_store.scene_sets_in_folder(pairs, pair_reader, folder, workers)
        _write_page(path, run, metrics, pairs, {}, folder.name)


def _write_page(
    path: Path,
    run: Entry,
    metrics: Sequence[Field],
    pairs: PairOrder,
    scene_sets: dict[int, SceneSet],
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
    # What ranks the methods comes first, in the list and in the charts.
    by = summary["ranked_by"]
    ordered = sorted(metrics, key=lambda metric: metric.key != by)
    table = listings.pairs_table(rows, metrics, wide=True)
    columns = [column for column in table.columns if column.spec or column.key == "features"]
    columns.sort(key=lambda column: column.key != by)
    marks = charts.marks_of(pairs.methods, summary["curves"])
    pictured = {index for scene_set in scene_sets.values() for index in scene_set.homes}
    flags = sorted({flag for row in rows for flag in row["flags"]})
    page = environment.get_template("report.html").generate(
        run=run,
        verdict=listings.verdict(run),
        how_scored=wording.how_scored(run),
        settings=wording.settings_list(run["settings"]),
        meanings=wording.COLUMNS,
        flags={flag: run["settings"]["checks"][flag]["meaning"] for flag in flags},
        notes=[note for note in summary["notes"] if note != flagged_note(rows)],
        comparisons=listings.comparison_tables(run, metrics),
        curves=list(figures.curves(summary, ordered, marks)),
        means=listings.methods_tables(summary, metrics),
        frames=listings.frames_table([rows[index] for index in pairs.order]),
        columns=columns,
        major_keys=[metric.key for metric in ordered[:2]],
        methods={name: number for number, name in enumerate(pairs.methods)},
        has_failed=pairs.has_failed,
        failures=Counter(failure["method"] for failure in summary["failures"]),
        only_flagged=sum(bool(row["flags"]) and not pairs.has_failed(row) for row in rows),
        marks=marks,
        charts=[
            *figures.spreads(rows, pairs, ordered[0], marks),
            *figures.frames(rows, pairs, marks),
        ],
        scale=scale_legend(),
        pictures=pairs.listed(columns),
        folder=folder,
        scene_sets=scene_sets,
        pictured=sorted(pictured),
        failures_left_out=sum(index not in pictured for index in pairs.failed),
        megabytes=picture_store.PAGE_BYTES // 10**6,
        passes=picture_store.PAGE_PASSES,
    )
    with drafting(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines(page)  # Piece by piece, so that a long table is never in memory.
