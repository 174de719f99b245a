"""Options that both commands take, and the parsing of option values."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer


class OutputFormat(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


FormatOption = Annotated[
    OutputFormat | None,
    typer.Option("--format", help="[default: table, or as the name of --output ends]"),
]
Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Write the results here, not to stdout."),
]
DataRange = Annotated[
    str,
    typer.Option(metavar="NUMBER|auto", help="The span of possible values, such as 4095."),
]
ChannelAxis = Annotated[
    int | None, typer.Option(metavar="AXIS", help="The channel axis of arrays (.npy, Zarr).")
]
IgnoreProfiles = Annotated[
    bool, typer.Option("--ignore-profiles", help="Compare as stored, whatever the colour profiles.")
]
Background = Annotated[
    str | None,
    typer.Option(metavar="COLOUR", help="Lay transparent pictures on it, such as white."),
]
MaxPixels = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Refuse larger files. [default: 500 million]"),
]
Workers = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Threads. [default: one per core]")
]


def choose_format(chosen: OutputFormat | None, output: Path | None) -> OutputFormat:
    """Return the format that was asked for, or that the output's name implies."""
    implied = {".csv": OutputFormat.csv, ".json": OutputFormat.json}
    return chosen or implied.get(output.suffix.lower() if output else "", OutputFormat.table)


def parse_number(text: str, kind: type = float) -> Any:
    """Return a number, or else the text, for the library to accept ("auto") or refuse."""
    try:
        return kind(text)
    except ValueError:
        return text


def parse_window(text: str) -> Any:
    """Return one size for "8", and one per axis for "1,8,8"."""
    sizes = tuple(parse_number(part, int) for part in text.split(","))
    return sizes[0] if len(sizes) == 1 else sizes


def parse_limit(text: str) -> tuple[str, float | str]:
    """Return the metric and the limit of "0.95" or "psnr=30"."""
    metric, _, limit = text.rpartition("=")
    return metric.strip().lower() or "rp2", parse_number(limit)
