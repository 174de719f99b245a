"""``skimage-mulfr compare``."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from . import options, streams
from .options import Format, NanPolicy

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
            help="Fail if a pair is under it: 0.95, psnr=30, ssim=0.9, or rp2_min=0.9 for the "
            "worst frame. Repeatable.",
        ),
    ] = None,
    allow_gain_shift: Annotated[
        bool,
        Option("--allow-gain-shift", help="Let changed contrast or brightness pass an rp2 limit."),
    ] = False,
    output_format: options.FormatOption = None,
    output: options.Output = None,
    report: Annotated[
        Path | None, Option(metavar="HTML", help="Write a self-contained report.")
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
        str | None,
        Option(
            metavar="NAMES",
            help="Names with commas, or perceptual. [default: mean,variance,gradient,edge_density]",
        ),
    ] = None,
    data_range: options.DataRange = "auto",
    channel_axis: options.ChannelAxis = None,
    batch_axis: Annotated[
        int | None, Option(metavar="AXIS", help="Score along this axis item by item, and pool.")
    ] = None,
    mask: Annotated[
        Path | None,
        Option(metavar="PATH", help="Score only where it is not zero: a file, or a folder."),
    ] = None,
    nan_policy: Annotated[NanPolicy, Option(help="What to do with NaN.")] = NanPolicy.raise_,
    symmetric: Annotated[bool, Option(help="Score the same in either order.")] = True,
    rgb: Annotated[bool, Option("--rgb", help="Score video as RGB, not luma.")] = False,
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

        from .._evaluate.evaluate import file_filter, make_plan, run_plan
        from .._evaluate.settings import Settings
        from .._evaluate.thresholds import check_limits
        from .._report.output import check_outputs

        limits = check_limits(options.parse_limits(fail_under or []))
        chosen = options.given(
            window=options.parse_window(window),
            features=options.parse_features(features),
            data_range=options.parse_data_range(data_range),
            channel_axis=channel_axis,
            batch_axis=batch_axis,
            nan_policy=nan_policy.value,
            symmetric=symmetric,
            ssim=ssim,
            rgb=rgb,
            max_pixels=max_pixels,
        )
        settings = Settings(**chosen)
        plan = make_plan(ref, dist or None, pairs, mask, file_filter(pattern))
        maps = {}
        if damage_map is not None:
            from .._report.pictures import map_paths, write_map

            maps = map_paths(damage_map, plan.pairs)
        check_outputs(filter(None, [output, report, *maps.values()]), plan.inputs)

        with streams.progress(len(plan.pairs)) as advance:
            run = run_plan(
                plan, settings, limits, allow_gain_shift, workers=workers, progress=advance
            )

    interrupted, failures = run.summary["interrupted"], run.summary["failures"]
    writers = [partial(_show, run, options.choose_format(output_format, output), output)]
    if report is not None:
        writers.append(partial(run.write_report, report))
    if maps and not interrupted:
        writers += [partial(write_map, run, i, maps[pair]) for i, pair in enumerate(run._pairs)]
    streams.finish(writers, run.errors, interrupted=interrupted, failures=failures)


def _show(run: "Evaluation", output_format: Format, output: Path | None) -> None:
    from .._report import tables

    notes = tables.notes(run.summary)
    if output_format is Format.table:
        from .._report.terminal import render_tables

        shown = [tables.pairs_table(run.results, wide=False), tables.frames_table(run.results)]
        if len(run) > 1:
            shown += [tables.worst_table(run.summary), tables.methods_table(run.summary)]
        shown.append(tables.ranking_table(run.summary))
        lines = [*notes, tables.verdict(run.summary, run.errors, run.settings["fail_under"])]
        streams.deliver(render_tables(shown, lines, for_stdout=output is None), output)
    else:
        streams.deliver(run.to_csv() if output_format is Format.csv else run.to_json(), output)
        for note in notes:
            streams.tell("note", note)
