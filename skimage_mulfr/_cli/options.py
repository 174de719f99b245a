"""Options that both commands take, and the parsing of option values."""

import os
import pkgutil
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from .grouping import ARRAYS, OUTPUT, PREPARING, RESOURCES, SCORING


class OutputFormat(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    markdown = "markdown"
    latex = "latex"


def option(group: str, metavar: str | None, text: str, *names: str, **more: Any) -> Any:
    """Return an option that the help lists under `group`. Without `metavar` it is a flag."""
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=group, **more)


FormatOption = Annotated[
    OutputFormat | None,
    option(
        OUTPUT,
        "FORMAT",
        "table, csv, json, markdown or latex. [default: table, or as the name of --output ends]",
        "--format",
    ),
]
Output = Annotated[
    Path | None, option(OUTPUT, "FILE", "Write the results here, not to stdout.", "--output", "-o")
]
Metrics = Annotated[
    list[str] | None,
    option(
        SCORING,
        "NAMES",
        "More columns, with commas: {metrics}, or name=package.module:function for a "
        "function(ref, dist) of your own.",
    ),
]
DataRange = Annotated[
    str,
    option(
        ARRAYS,
        "NUMBER|LOW:HIGH|auto",
        "The span of possible values, such as 4095, or a window to clip to, such as -160:240.",
    ),
]
ChannelAxis = Annotated[int | None, option(ARRAYS, "AXIS", "The channel axis of .npy and Zarr.")]
IgnoreProfiles = Annotated[
    bool,
    option(
        PREPARING, None, "Compare as stored, whatever the colour profiles.", "--ignore-profiles"
    ),
]
Background = Annotated[
    str | None, option(PREPARING, "COLOUR", "Lay transparent pictures on it, such as white.")
]
MaxPixels = Annotated[
    int | None, option(RESOURCES, "N", "Refuse larger files. [default: 500 million]", min=1)
]
Workers = Annotated[int | None, option(RESOURCES, "N", "Threads. [default: one per core]", min=1)]


def choose_format(chosen: OutputFormat | None, output: Path | None) -> OutputFormat:
    """Return the format that was asked for, or that the output's name implies."""
    implied = {".csv": OutputFormat.csv, ".json": OutputFormat.json}
    implied |= {".md": OutputFormat.markdown, ".tex": OutputFormat.latex}
    return chosen or implied.get(output.suffix.lower() if output else "", OutputFormat.table)


def parsed(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return a command's arguments as `evaluate` takes them, without those that are unset."""
    parsers: dict[str, Callable[[Any], Any]] = {
        "metrics": parse_names,
        "undo": parse_names,
        "features": lambda text: [name.strip() for name in text.split(",")],
        "window": parse_window,
        "data_range": parse_range,
        "rank_by": str.lower,
        "fail_under": lambda texts: list(map(parse_limit, texts)),
    }
    values = {name: value for name, value in given.items() if value is not None}
    return values | {name: parse(values[name]) for name, parse in parsers.items() if name in values}


def parse_names(texts: list[str]) -> list[Any]:
    """Return the metrics of an option that may be repeated, or hold several with commas."""
    items = (item.partition("=") for text in texts for item in text.split(","))
    named = ((name.strip().lower(), sign, path.strip()) for name, sign, path in items)
    found = [{name: _import_function(path)} if sign else name for name, sign, path in named]
    if any(isinstance(name, str) and ":" in name for name in found):
        raise ValueError("--metrics takes a function as name=package.module:function.")
    return found


def _import_function(path: str) -> Any:
    """Return what "package.module:function" names. The module may lie in the working folder."""
    sys.path.append(os.getcwd())  # Last, so that no file there replaces a library.
    try:
        with redirect_stdout(sys.stderr):  # Networks announce themselves, and would spoil JSON.
            return pkgutil.resolve_name(path)
    except Exception as error:  # Importing runs the user's code.
        cause = f"{type(error).__name__}: {error}"
        raise ValueError(f"--metrics cannot load {path!r} ({cause}).") from error


def parse_number(text: str, kind: type = float) -> Any:
    """Return a number, or else the text, for the library to accept ("auto") or refuse."""
    try:
        return kind(text)
    except ValueError:
        return text


def parse_range(text: str) -> Any:
    """Return the two ends of "-160:240", or else what `parse_number` does."""
    return tuple(map(parse_number, text.split(":"))) if ":" in text else parse_number(text)


def parse_window(text: str) -> Any:
    """Return one size for "8", and one per axis for "1,8,8"."""
    sizes = tuple(parse_number(part, int) for part in text.split(","))
    return sizes[0] if len(sizes) == 1 else sizes


def parse_limit(text: str) -> tuple[str, float | str]:
    """Return the metric and the limit of "0.95" or "psnr=30"."""
    metric, _, limit = text.rpartition("=")
    return metric.strip().lower() or "rp2", parse_number(limit)
