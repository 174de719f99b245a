"""Write a table of numbers as Markdown or LaTeX."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from ..text import MISSING, number, printable

_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~$]")
_LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    # At the start of a row, they would be read as arguments of the line break before it.
    "[": "{[}",
    "*": "{*}",
}


class Series(NamedTuple):
    """A column of numbers, under a `heading` that its neighbours may share.

    `sign` is 1 if the greatest is best, -1 if the least is, and 0 if none is.
    """

    heading: str
    title: str
    spec: str
    sign: int
    values: Sequence[float | None]

    def cells(self) -> list[tuple[str, bool]]:
        """Return each value as text, and whether it is the best. Equal texts are equally good."""
        texts = [number(value, self.spec) for value in self.values]
        merits = {text: self.sign * float(text) for text in texts if text != MISSING}
        contest = self.sign and len(texts) - texts.count(MISSING) > 1
        best = max(merits.values()) if contest else None
        return [(text, best is not None and merits.get(text) == best) for text in texts]


class Sheet(NamedTuple):
    """A table whose first column, under `corner`, holds `names`."""

    corner: str
    names: Sequence[str]
    columns: Sequence[Series]


def write_sheet(sheet: Sheet, caption: str, language: str) -> str:
    """Return the table in "markdown" or "latex". In LaTeX, the caption is only a comment."""
    if language == "latex":
        return f"% {printable(caption)}\n{to_latex(sheet)}"
    return f"{to_markdown(sheet)}\n{_markdown(caption)}\n"


def to_markdown(sheet: Sheet) -> str:
    """Return a pipe table with the best of each column in bold."""
    columns = [[sheet.corner, *map(_markdown, sheet.names)]]
    for series in sheet.columns:
        title = _markdown(f"{series.heading} {series.title}".strip())
        columns.append([title, *(f"**{text}**" if best else text for text, best in series.cells())])
    for place, column in enumerate(columns):
        width = max(3, *map(len, column))
        column[:] = [text.rjust(width) if place else text.ljust(width) for text in column]
        column.insert(1, "-" * (width - 1) + (":" if place else "-"))
    return "".join(f"| {' | '.join(line)} |\n" for line in zip(*columns, strict=True))


def _markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", printable(text))


def to_latex(sheet: Sheet) -> str:
    """Return a ``tabular`` that needs no package, with the best of each column in bold."""
    head = [[sheet.corner, *(_latex(series.title) for series in sheet.columns)]]
    if any(series.heading for series in sheet.columns):
        spans = groupby(series.heading for series in sheet.columns)
        over = (rf"\multicolumn{{{len(list(own))}}}{{c}}{{{_latex(name)}}}" for name, own in spans)
        head.insert(0, ["", *over])
    columns = [[_latex_number(*cell) for cell in series.cells()] for series in sheet.columns]
    body = list(zip(map(_latex, sheet.names), *columns, strict=True))
    lines = [rf"\begin{{tabular}}{{l{'r' * len(columns)}}}", r"\hline"]
    for part in (head, body):
        lines += [*(" & ".join(cells) + r" \\" for cells in part), r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def _latex(text: str) -> str:
    escaped = "".join(_LATEX.get(char, char) for char in printable(text))
    return re.sub(r"-(?=-)", "-{}", escaped)  # Two hyphens would become a dash.


def _latex_number(text: str, best: bool) -> str:
    text = "--" if text == MISSING else text.replace("-", "$-$").replace("inf", r"$\infty$")
    return rf"\textbf{{{text}}}" if best else text
