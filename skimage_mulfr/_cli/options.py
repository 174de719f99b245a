"""Options that both commands take, and the parsing of option values."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer


class OutputFormat(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


class NanPolicy(StrEnum):
    raise_ = "raise"
    omit = "omit"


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


def parse_data_range(text: str) -> Any:
    """Return "auto" or a number."""
    try:
        return text if text == "auto" else float(text)
    except ValueError:
        raise ValueError(f"--data-range takes a number or auto, not {text!r}.") from None


def parse_window(text: str) -> int | tuple[int, ...]:
    """Return one size for "8", and one per axis for "1,8,8"."""
    try:
        sizes = tuple(int(part) for part in text.split(","))
    except ValueError:
        raise ValueError(f"--window takes a size such as 8 or 1,8,8, not {text!r}.") from None
    return sizes[0] if len(sizes) == 1 else sizes


def parse_limits(texts: list[str]) -> list[tuple[str, float]]:
    """Return (metric, limit) for each of "0.95" and "psnr=30"."""
    limits = []
    for text in texts:
        metric, _, limit = text.rpartition("=")
        try:
            limits.append((metric.strip().lower() or "rp2", float(limit)))
        except ValueError:
            raise ValueError(f"--fail-under takes 0.95 or psnr=30, not {text!r}.") from None
    return limits
