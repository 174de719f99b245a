"""Results go to stdout or a file; progress and problems go to stderr."""

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import typer

from .._definition.errors import Keyword, OptionError
from .._report.output import check_outputs, write_whole
from .._report.text import printable
from . import signals

if TYPE_CHECKING:
    from .._evaluate.evaluation import Evaluation
    from .._evaluate.run.cases import Roster
    from .._evaluate.settings import Settings

BELOW_THRESHOLD = 1
ERROR = 2
INTERRUPTED = 130


def as_flag(keyword: Keyword) -> str:
    """Write an option of the library as the command takes it.

    Examples
    --------
    >>> as_flag(Keyword("channel_axis", 0)), as_flag(Keyword("rgb", True))
    ('--channel-axis 0', '--rgb')
    """
    flag = "--" + keyword.name.replace("_", "-")
    return flag if keyword.value is None or keyword.value is True else f"{flag} {keyword.value}"


def tell(kind: str, message: object) -> None:
    """Write one line to stderr. If that fails, there is nowhere to say so."""
    with suppress(OSError):
        _write(sys.stderr, f"{kind}: {printable(message)}\n")


def _write(stream: TextIO | None, text: str) -> None:
    if stream is None:  # The command was started with it closed.
        return
    encoding = stream.encoding or "utf-8"
    try:
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()
    except OSError as error:
        # Or Python would try the text again at exit, and change the exit status.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(error, BrokenPipeError):  # After "| head", nobody wants the rest.
            raise OSError(error.errno, error.strerror, stream.name) from error


@contextmanager
def plain_errors() -> Iterator[None]:
    """End with one line, not a traceback, for what the user can put right."""
    try:
        yield
    except (OSError, ValueError, MemoryError, ImportError) as error:
        message = error.spelled(as_flag) if isinstance(error, OptionError) else str(error)
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
        tell("error", "out of memory" if isinstance(error, MemoryError) else message)
        raise typer.Exit(ERROR) from None


def finish(run: Evaluation, writers: Iterable[Callable[[], Any]]) -> None:
    """Write every output, even if another fails; then list the problems and set the exit status.

    The first writer is that of the results, which no signal cuts short. After a signal the
    second, which is the report or plot if there is one, has a limited time and is the last.
    """
    errors, failures = run.errors, run.summary["failures"]
    status = ERROR if errors else BELOW_THRESHOLD if failures else 0
    results, *pictures = writers

    def attempt(write: Callable[[], Any]) -> None:
        nonlocal status
        try:
            with plain_errors():
                write()
        except typer.Exit:
            status = ERROR

    attempt(results)
    for number, write in enumerate(pictures):
        if (number and signals.received) or not signals.within_grace(partial(attempt, write)):
            tell("error", "Interrupted after the results, before every other output was written.")
            break
    for failure in failures:
        tell("failed", f"{failure['dist']}: {'; '.join(failure['reasons'])}")
    # A bad reference is the same error for every method.
    for message in dict.fromkeys(error["message"] for error in errors):
        tell("error", message)
    raise typer.Exit(INTERRUPTED if run.summary["interrupted"] else status)


def deliver(text: str, output: Path | None) -> None:
    """Write the results to `output`, or to stdout if there is none."""
    if output is None:
        if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
            sys.stdout.reconfigure(encoding="utf-8")  # Windows would use its old code page.
        _write(sys.stdout, text)
    else:
        write_whole(output, text.encode())


def score(
    roster: Roster, settings: Settings, page: Path | None = None, **outputs: Any
) -> Evaluation:
    """Check that the outputs can be written, then run, with a progress bar on a terminal."""
    from .._evaluate.evaluate import run_roster

    settings = replace(settings, spell=as_flag)
    check_outputs([page], roster.inputs, **outputs)
    signals.hold()
    with _progress_bar(len(roster.cases)) as advance:

        def progress(pairs: int) -> None:
            advance(pairs)
            signals.check()

        return run_roster(roster, settings, None, progress)


@contextmanager
def _progress_bar(total: int) -> Iterator[Callable[[int], None]]:
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda pairs: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    bar = Progress(*columns, console=Console(stderr=True), transient=True)
    task = bar.add_task("Scoring", total=total)
    bar.start()
    try:
        yield partial(bar.advance, task)
    finally:
        with suppress(OSError):  # The terminal may have been closed.
            bar.stop()
