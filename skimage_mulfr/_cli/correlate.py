"""``skimage-mulfr correlate``."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .._report.output import sealed, write_whole
from . import options, streams
from .grouping import OUTPUT

if TYPE_CHECKING:
    from .._evaluate.correlate import Correlation


def correlate(
    pairs: Annotated[
        Path, typer.Argument(help="A CSV with columns ref, dist, score and optionally kind.")
    ],
    plot: Annotated[
        Path | None, options.option(OUTPUT, "FILE", "Write scatter plots: PNG, SVG or PDF.")
    ] = None,
    metrics: options.Metrics = None,
    output_format: options.FormatOption = None,
    output: options.Output = None,
    data_range: options.DataRange = "auto",
    channel_axis: options.ChannelAxis = None,
    ignore_profiles: options.IgnoreProfiles = False,
    background: options.Background = None,
    max_pixels: options.MaxPixels = None,
    workers: options.Workers = None,
) -> None:
    """Measure how well metrics follow people's ratings.

    Covers rp2, its perceptual preset, SSIM and PSNR, overall and by kind.
    Intervals resample the column group, or else the references.
    """
    given = locals()
    with streams.plain_errors():
        plot_format = plot.suffix.lower().lstrip(".") if plot else "png"
        if plot_format not in ("png", "svg", "pdf"):
            raise ValueError(f"{plot}: the name of the plot must end in .png, .svg or .pdf.")

        from .._evaluate.arguments import settings_from
        from .._evaluate.correlate import correlation_of, rated_roster

        settings = settings_from(options.parsed(given), correlating=True)
        run = streams.score(rated_roster(pairs), settings, results=output, pictures=[plot])
        result = correlation_of(run)

    writers = [partial(_show, result, options.choose_format(output_format, output), output)]
    if plot is not None and result.results:
        writers.append(partial(_write_plot, result, plot, plot_format))
    streams.finish(run, writers)


def _write_plot(result: Correlation, path: Path, plot_format: str) -> None:
    from .._report.pictures.charts import render_panels

    metrics = [entry["metric"] for entry in result.statistics if entry["kind"] is None]
    write_whole(path, sealed(render_panels(result.plot, metrics, plot_format)))


def _show(result: Correlation, output_format: str, output: Path | None) -> None:
    from .._report.tables import csv_json, paper, terminal

    if output_format == "json":
        text = csv_json.to_json(vars(result))
    elif output_format == "csv":
        text = csv_json.to_csv(result.statistics)
    elif output_format != "table":
        text = paper.render_agreement(result.statistics, output_format)
    else:
        text = terminal.render_correlation(result.statistics, output is None)
    streams.deliver(text, output)
