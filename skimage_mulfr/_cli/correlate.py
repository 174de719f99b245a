"""``skimage-mulfr correlate``."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from . import options, streams
from .options import Format

if TYPE_CHECKING:
    from .._evaluate.correlate import Correlation


def correlate(
    pairs: Annotated[
        Path, typer.Argument(help="A CSV with columns ref, dist, score and optionally kind.")
    ],
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write scatter plots: PNG, SVG or PDF.")
    ] = None,
    output_format: options.FormatOption = None,
    output: options.Output = None,
    data_range: options.DataRange = "auto",
    channel_axis: options.ChannelAxis = None,
    max_pixels: options.MaxPixels = None,
    workers: options.Workers = None,
) -> None:
    """Measure how well metrics follow people's ratings.

    Covers rp2, its perceptual preset, SSIM and PSNR, overall and by kind. Intervals resample the
    column group, or else the references.
    """
    with streams.plain_errors():
        plot_format = plot.suffix.lower().lstrip(".") if plot else "png"
        if plot_format not in ("png", "svg", "pdf"):
            raise ValueError(f"{plot}: the name of the plot must end in .png, .svg or .pdf.")

        from .._evaluate.correlate import correlate_plan, rated_plan
        from .._evaluate.settings import Settings
        from .._report.output import check_outputs

        chosen = options.given(
            data_range=options.parse_data_range(data_range),
            channel_axis=channel_axis,
            max_pixels=max_pixels,
        )
        settings, plan = Settings(**chosen), rated_plan(pairs)
        check_outputs(filter(None, [output, plot]), plan.inputs)
        with streams.progress(len(plan.pairs)) as advance:
            result = correlate_plan(plan, settings, workers=workers, progress=advance)

    chosen_format = options.choose_format(output_format, output)
    writers = [partial(_show, result, chosen_format, output)]
    if plot is not None and result.results:
        writers.append(partial(_write_plot, result, plot, plot_format))
    streams.finish(writers, result.errors, interrupted=result.interrupted)


def _write_plot(result: "Correlation", path: Path, plot_format: str) -> None:
    from .._report.charts import render
    from .._report.output import write_whole

    write_whole(path, render(result._draw_all, (10, 7.5), plot_format))


def _show(result: "Correlation", output_format: Format, output: Path | None) -> None:
    streams.deliver(_render(result, output_format, for_stdout=output is None), output)


def _render(result: "Correlation", output_format: Format, *, for_stdout: bool) -> str:
    from .._report import formats, tables, terminal

    if output_format is Format.json:
        return formats.to_json(vars(result))
    if output_format is Format.csv:
        return formats.to_csv(result.statistics)
    kinds = dict.fromkeys(entry["kind"] for entry in result.statistics if entry["pairs"])
    shown = [tables.correlation_table(result.statistics, kind) for kind in kinds]
    note = "Pearson and RMSE are after a logistic fit. The 95% intervals need 5 scenes."
    return terminal.render_tables(shown, [note], for_stdout=for_stdout)
