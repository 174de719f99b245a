"""Results go to stdout or a file; progress and problems go to stderr."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer

from .._report.output import write_whole
from .._report.text import printable

BELOW_THRESHOLD = 1
ERROR = 2
INTERRUPTED = 130


def tell(kind: str, message: object) -> None:
    """Write one line to stderr."""
    print(f"{kind}: {printable(message)}", file=sys.stderr)


@contextmanager
def plain_errors() -> Iterator[None]:
    """End with one line, not a traceback, for what the user can put right."""
    try:
        yield
    except (OSError, ValueError) as error:
        named = isinstance(error, OSError) and error.filename
        tell("error", f"{error.filename}: {error.strerror}" if named else error)  # type: ignore[union-attr]
        raise typer.Exit(ERROR) from None


def deliver(text: str, output: Path | None) -> None:
    """Write the results to `output`, or to stdout if there is none."""
    if output is not None:
        write_whole(output, text.encode())
        return
    encoding = sys.stdout.encoding or "utf-8"
    try:
        sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))
        sys.stdout.flush()
    except BrokenPipeError:  # As after "| head". The report and the exit status are still due.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def progress(total: int) -> Iterator[Callable[[int], Any] | None]:
    """Yield a function that advances a progress bar, or None if stderr is not a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Scoring", total=total)
        yield lambda pairs: bar.advance(task, pairs)


def tell_errors(errors: Sequence[dict[str, Any]]) -> None:
    """Write each error once; a bad reference is the same error for every method."""
    for message in dict.fromkeys(error["message"] for error in errors):
        tell("error", message)
