"""Tables for a terminal or a log."""

import io
from collections.abc import Iterable, Sequence

import rich.box
import rich.table
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from ..results import Entry
from . import listings
from .listings import Field, Table
from .wording import preparation, which_score

# Names fold down to this width. Numbers are never cut.
NAME_WIDTH = 14

# One line under the headings, in ASCII so that a log in any encoding can hold it.
_RULE = rich.box.Box("    \n    \n -- \n" + "    \n" * 5, ascii=True)


def render_run(run: Entry, metrics: Sequence[Field], for_stdout: bool) -> str:
    """Return the answer, tables and notes of `run`, which has the keys of the JSON output."""
    rows, summary = run["results"], run["summary"]
    tables = [listings.pairs_table(rows, metrics, wide=False), listings.frames_table(rows)]
    if len(rows) > 1:
        tables += [listings.worst_table(summary), *listings.methods_tables(summary, metrics)]
    tables += listings.comparison_tables(run, metrics)
    lines = [
        *listings.findings(run),
        *summary["notes"],
        *preparation(run["settings"]),
        which_score(run["settings"]),
        listings.verdict(run),
    ]
    opening = f"{summary['answer']}\n\n" if summary["answer"] else ""
    return opening + _render(tables, lines, for_stdout)


def render_correlation(statistics: Sequence[Entry], for_stdout: bool) -> str:
    """Return a table for all pairs, and one for each kind."""
    kinds = dict.fromkeys(entry["kind"] for entry in statistics if entry["pairs"])
    note = "Pearson and RMSE are after a logistic fit. The 95% intervals need 5 scenes."
    return _render([listings.correlation_table(statistics, k) for k in kinds], [note], for_stdout)


def _render(tables: Iterable[Table], lines: Iterable[str], for_stdout: bool) -> str:
    """Return the tables that have entries, then `lines`, fitted to the terminal if there is one."""
    screen = Console()
    terminal = screen if for_stdout and screen.is_terminal else None
    text = io.StringIO()
    console = Console(file=text, force_terminal=terminal is not None, no_color=True)
    for table in tables:
        if table.entries:
            grid, console.width = _grid(table, terminal.width if terminal else None)
            console.print(Text(table.title, "bold"), soft_wrap=True)
            console.print(grid, "")
            if table.answer:
                console.print(Text(table.answer + "\n"), soft_wrap=True)
    for line in lines:
        console.print(Text(line), soft_wrap=True)
    return text.getvalue()


def _grid(table: Table, room: int | None) -> tuple[rich.table.Table, int]:
    cells = [[column.text(entry) for entry in table.entries] for column in table.columns]
    widths = [
        max(map(cell_len, "\n".join([column.title, *own]).splitlines()))
        for column, own in zip(table.columns, cells, strict=True)
    ]
    gaps = 2 * (len(widths) - 1)
    names = [i for i, column in enumerate(table.columns) if column.spec is None]
    while room is not None and sum(widths) + gaps > room:
        widest = max(names, key=widths.__getitem__)
        if widths[widest] <= NAME_WIDTH:
            break
        widths[widest] -= 1

    grid = rich.table.Table(box=_RULE, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for column, width in zip(table.columns, widths, strict=True):
        justify = "left" if column.spec is None else "right"
        grid.add_column(Text(column.title), width=width, justify=justify, overflow="fold")  # type: ignore[arg-type]
    for row in zip(*cells, strict=True):
        grid.add_row(*map(Text, row))  # As Text, since a string would be read as markup.
    return grid, sum(widths) + gaps
