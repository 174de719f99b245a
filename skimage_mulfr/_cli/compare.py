"""``skimage-mulfr compare``."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from .._report.output import report_place
from . import options, streams
from .grouping import ARRAYS, COMPARING, FAILING, INPUTS, OUTPUT, PREPARING, SCORING, VIDEO
from .options import option

if TYPE_CHECKING:
    from .._evaluate.evaluation import Evaluation


def compare(
    ref: Annotated[Path | None, Argument(help="The original: an image, video or folder.")] = None,
    dist: Annotated[list[Path] | None, Argument(help="The outputs, one for each method.")] = None,
    pairs: Annotated[
        Path | None,
        option(INPUTS, "CSV", "A table with columns ref and dist, in place of REF and DIST."),
    ] = None,
    pattern: Annotated[
        str | None, option(INPUTS, "GLOB", "Only these files of folders: '*.tif'.")
    ] = None,
    align: Annotated[
        bool,
        option(
            PREPARING,
            None,
            "Undo a shift, find the smaller picture in the larger, and match frames by time.",
            "--align",
        ),
    ] = False,
    fit: Annotated[
        str | None,
        option(
            PREPARING,
            "crop|resize",
            "For unequal sizes: cut both to their common top-left part, or scale the output.",
        ),
    ] = None,
    crop: Annotated[
        int, option(PREPARING, "N", "Leave out a border of N pixels.", show_default=False)
    ] = 0,
    mask: Annotated[
        Path | None,
        option(PREPARING, "PATH", "Score only where it is not zero: a file, or a folder."),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        option(PREPARING, "X,Y,W,H", "Leave out this rectangle of the reference. Repeatable."),
    ] = None,
    undo: Annotated[
        list[str] | None,
        option(PREPARING, "NAMES", "Fit and undo these mistakes, with commas: flip, order, gamma."),
    ] = None,
    match_exposure: Annotated[
        bool,
        option(
            PREPARING,
            None,
            "Fit each output's gain and offset to the reference, by channel.",
            "--match-exposure",
        ),
    ] = False,
    luma: Annotated[
        bool,
        option(
            PREPARING, None, "Score luma alone: a video's own, or BT.601 from 16 to 235.", "--luma"
        ),
    ] = False,
    ignore_profiles: options.IgnoreProfiles = False,
    background: options.Background = None,
    metrics: options.Metrics = None,
    ssim: Annotated[bool, option(SCORING, None, "Short for --metrics ssim.", "--ssim")] = False,
    per_channel: Annotated[
        bool, option(SCORING, None, "Add the score of each channel alone.", "--per-channel")
    ] = False,
    features: Annotated[
        str,
        option(
            SCORING,
            "NAMES",
            "perceptual, default, mulfr, learned, or names with commas. auto is perceptual for "
            "pictures and video made for viewing, and otherwise default.",
        ),
    ] = "auto",
    window: Annotated[str, option(SCORING, "SIZE", "One size, or one per axis: 1,8,8.")] = "8",
    symmetric: Annotated[bool, option(SCORING, None, "Score the same in either order.")] = True,
    rank_by: Annotated[str | None, option(COMPARING, "METRIC", "Rank by it, not by rp2.")] = None,
    by: Annotated[
        str | None,
        option(
            COMPARING,
            "COLUMN|folder",
            "Compare within each data set: by a column of --pairs, or by first subfolder.",
        ),
    ] = None,
    anchor: Annotated[
        str | None,
        option(
            COMPARING, "CODEC", "Give BD-rates against it. Name outputs like jpeg-q20 and webp-q75."
        ),
    ] = None,
    fail_under: Annotated[
        list[str] | None,
        option(
            FAILING,
            "[METRIC=]LIMIT",
            "Fail if a pair is under it: 0.95, psnr=30, ssim=0.9, or rp2_min=0.9 and rp2_p5=0.9 "
            "for frames. rp2_local, scored_share and tone_error (a ceiling) set the checks. "
            "Repeatable.",
        ),
    ] = None,
    allow_gain_shift: Annotated[
        bool,
        option(FAILING, None, "Waive the check of tone and colour.", "--allow-gain-shift"),
    ] = False,
    frames: Annotated[
        str | None,
        option(VIDEO, "START:STOP:STEP", "Score only these frames of the reference: 100:200, ::5."),
    ] = None,
    offset: Annotated[
        int,
        option(
            VIDEO,
            "N",
            "Skip N frames of the output, or if negative of the reference.",
            show_default=False,
        ),
    ] = 0,
    raw_size: Annotated[
        str | None, option(VIDEO, "WxH", "The size of raw video: 1920x1080.")
    ] = None,
    raw_format: Annotated[
        str | None, option(VIDEO, "NAME", "Its pixel format: yuv420p, yuv420p10le.")
    ] = None,
    rgb: Annotated[bool, option(VIDEO, None, "Score as RGB, not as its planes.", "--rgb")] = False,
    data_range: options.DataRange = "auto",
    channel_axis: options.ChannelAxis = None,
    batch_axis: Annotated[
        int | None, option(ARRAYS, "AXIS", "Score along this axis item by item, and pool.")
    ] = None,
    nan_policy: Annotated[str, option(ARRAYS, "raise|omit", "What to do with NaN.")] = "raise",
    output_format: options.FormatOption = None,
    output: options.Output = None,
    report: Annotated[
        str | None,
        option(
            OUTPUT,
            "PATH",
            "Write a report: page.html shows the failures and the worst, folder/ every pair.",
        ),
    ] = None,
    damage_map: Annotated[
        Path | None,
        option(OUTPUT, "PATH", "Write damage maps: one picture, or a folder of them.", "--map"),
    ] = None,
    max_pixels: options.MaxPixels = None,
    workers: options.Workers = None,
) -> None:
    """Score outputs against their originals, and rank the methods.

    Folders pair by relative path without extension, and - is a video on standard input. The exit
    status is 0 if all is well, 1 if a pair fails a threshold, and 2 for bad usage or a pair that
    could not be scored.
    """
    given = locals()
    with streams.plain_errors():
        if bool(pairs) == bool(ref) or bool(ref) != bool(dist):
            raise ValueError("Give REF and at least one DIST, or else --pairs.")

        from .._evaluate.arguments import settings_from
        from .._evaluate.evaluate import keep_pipes, make_roster

        settings = settings_from(options.parsed(given))
        chosen_format = options.choose_format(output_format, output)
        if report is None and chosen_format not in ("csv", "json"):
            # No other output shows a pair's own interval.
            metrics_alone = [replace(metric, interval=None) for metric in settings.metrics]
            settings = replace(settings, metrics=metrics_alone)
        roster = make_roster(ref, dist or None, pairs, mask, pattern, spell=streams.as_flag)
        maps = {}
        if damage_map is not None:
            from .._report.pictures.map_files import map_paths, write_map

            paths = map_paths(damage_map, [case.names["dist"] for case in roster.cases])
            maps = dict(zip(roster.cases, paths, strict=True))
        page = None if report is None else report_place(report, roster.inputs)[0]
        settings = keep_pipes(roster, settings, for_pictures=bool(page or maps))
        run = streams.score(roster, settings, page, results=output, pictures=maps.values())

    writers = [partial(_show, run, chosen_format, output)]
    if report is not None:
        writers.append(partial(run.write_report, report))
    if maps and not run.summary["interrupted"]:
        pair_reader = run._pair_reader()
        writers += [partial(write_map, pair_reader, i, maps[c]) for i, c in enumerate(run._cases)]
    streams.finish(run, writers)


def _show(run: Evaluation, output_format: str, output: Path | None) -> None:
    if output_format == "table":
        from .._report.tables.terminal import render_run

        streams.deliver(render_run(run._document(), run._fields(), output is None), output)
    else:
        streams.deliver(getattr(run, f"to_{output_format}")(), output)
        for note in run.summary["notes"]:
            streams.tell("note", note)
