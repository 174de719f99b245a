"""The ``skimage-mulfr`` command. It imports the compiled pass only once there is work to do."""

import atexit
import gc
import glob
import os
import sys
from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated

import typer

from .._version import __version__
from . import signals
from .compare import compare
from .correlate import correlate
from .grouping import GroupedCommand

_YOUNG_OBJECTS = 20_000

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command(cls=GroupedCommand, no_args_is_help=True)(compare)
app.command(cls=GroupedCommand, no_args_is_help=True)(correlate)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"skimage-mulfr {__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Measure the structural quality of images and video against their originals."""


def expanded(arguments: list[str]) -> Iterator[str]:
    """Expand wildcards, as the shells of Windows do not. Typer would expand `--pattern` too."""
    for option, argument in pairwise(["", *arguments]):
        path = os.path.expanduser(os.path.expandvars(argument))
        is_literal = option == "--pattern" or os.path.exists(path)
        yield from ([] if is_literal else sorted(glob.glob(path, recursive=True))) or [path]


def main() -> None:
    """Run the command line."""
    # Searching the libraries' objects for cycles, as they load and at exit, costs 0.1 s.
    gc.set_threshold(_YOUNG_OBJECTS)
    atexit.register(gc.freeze)
    with signals.handled():
        arguments = list(expanded(sys.argv[1:])) if os.name == "nt" else None
        app(arguments, prog_name="skimage-mulfr", windows_expand_args=False)
