"""``skimage-mulfr compare``."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from .._report.output import report_place
from . import options, streams

if TYPE_CHECKING:
    from .._evaluate.evaluation import Evaluation


def compare(
    ref: Annotated[Path | None, Argument(help="The original: an image, video or folder.")] = None,
    dist: Annotated[list[Path] | None, Argument(help="The outputs, one for each method.")] = None,
    pairs: Annotated[
        Path | None,
        Option(metavar="CSV", help="A table with columns ref and dist, in place of REF and DIST."),
    ] = None,
    fail_under: Annotated[
        list[str] | None,
        Option(
            metavar="[METRIC=]LIMIT",
            help="Fail if a pair is under it: 0.95, psnr=30, ssim=0.9, rp2_min=0.9 for the "
            "worst frame, or rp2_local=0.6 for the worst region. Repeatable.",
        ),
    ] = None,
    allow_gain_shift: Annotated[
        bool,
        Option("--allow-gain-shift", help="Let a cast, gain or shift pass an rp2 limit."),
    ] = False,
    output_format: options.FormatOption = None,
    output: options.Output = None,
    report: Annotated[
        str | None,
        Option(
            metavar="PATH",
            help="Write a report: page.html shows the failures and the worst, folder/ every pair.",
        ),
    ] = None,
    damage_map: Annotated[
        Path | None,
        Option(
            "--map", metavar="PATH", help="Write damage maps: one picture, or a folder of them."
        ),
    ] = None,
    ssim: Annotated[bool, Option("--ssim", help="Add scikit-image's SSIM (slow).")] = False,
    window: Annotated[str, Option(metavar="SIZE", help="One size, or one per axis: 1,8,8.")] = "8",
    features: Annotated[
        str,
        Option(
            metavar="NAMES",
            help="perceptual, default, or names with commas. auto is perceptual for pictures "
            "and video made for viewing, and otherwise default.",
        ),
    ] = "auto",
    data_range: options.DataRange = "auto",
    channel_axis: options.ChannelAxis = None,
    batch_axis: Annotated[
        int | None, Option(metavar="AXIS", help="Score along this axis item by item, and pool.")
    ] = None,
    mask: Annotated[
        Path | None,
        Option(metavar="PATH", help="Score only where it is not zero: a file, or a folder."),
    ] = None,
    nan_policy: Annotated[str, Option(metavar="raise|omit", help="What to do with NaN.")] = "raise",
    symmetric: Annotated[bool, Option(help="Score the same in either order.")] = True,
    luma: Annotated[bool, Option("--luma", help="Score video on its luma alone.")] = False,
    rgb: Annotated[bool, Option("--rgb", help="Score video as RGB, not as its planes.")] = False,
    ignore_profiles: options.IgnoreProfiles = False,
    background: options.Background = None,
    pattern: Annotated[
        str | None, Option(metavar="GLOB", help="Only these files of folders: '*.tif'.")
    ] = None,
    max_pixels: options.MaxPixels = None,
    workers: options.Workers = None,
) -> None:
    """Score outputs against their originals, and rank the methods.

    Folders pair by relative path without extension. The exit status is 0 if all is well, 1 if a
    pair fails a threshold, and 2 for bad usage or a pair that could not be scored.
    """
    with streams.plain_errors():
        if bool(pairs) == bool(ref) or bool(ref) != bool(dist):
            raise ValueError("Give REF and at least one DIST, or else --pairs.")

        from .._definition.options import Options
        from .._evaluate.choice import parse_features
        from .._evaluate.evaluate import make_roster
        from .._evaluate.metrics import choose_metrics
        from .._evaluate.settings import Settings
        from .._evaluate.thresholds import check_limits
        from .._files.picture import MAX_PIXELS

        limits = check_limits(map(options.parse_limit, fail_under or []))
        names, chooses = parse_features([name.strip() for name in features.split(",")])
        size, span = options.parse_window(window), options.parse_number(data_range)
        how = Options(size, names, span, channel_axis, nan_policy, workers, symmetric, batch_axis)
        metrics = choose_metrics([*limits, "ssim"] if ssim else limits)
        settings = Settings(
            how,
            metrics,
            max_pixels or MAX_PIXELS,
            limits,
            allow_gain_shift,
            rgb,
            luma=luma,
            ignore_profiles=ignore_profiles,
            background=background,
            chooses_features=chooses,
        )
        roster = make_roster(ref, dist or None, pairs, mask, pattern, spell=streams.as_flag)
        maps = {}
        if damage_map is not None:
            from .._report.map_files import map_paths, write_map

            paths = map_paths(damage_map, [case.names["dist"] for case in roster.cases])
            maps = dict(zip(roster.cases, paths, strict=True))
        page = None if report is None else report_place(report, roster.inputs)[0]
        run = streams.score(roster, settings, [output, page, *maps.values()])

    writers = [partial(_show, run, options.choose_format(output_format, output), output)]
    if report is not None:
        writers.append(partial(run.write_report, report))
    if maps and not run.summary["interrupted"]:
        witness = run._witness()
        writers += [partial(write_map, witness, i, maps[c]) for i, c in enumerate(run._cases)]
    streams.finish(run, writers)


def _show(run: "Evaluation", output_format: str, output: Path | None) -> None:
    if output_format == "table":
        from .._report.terminal import render_run

        streams.deliver(render_run(run._document(), run._fields(), output is None), output)
    else:
        streams.deliver(run.to_csv() if output_format == "csv" else run.to_json(), output)
        for note in run.summary["notes"]:
            streams.tell("note", note)
