"""Read a table of pairs from a CSV file, as spreadsheets save it."""

import csv
import io
import math
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from pathlib import Path

from ..picture import FileError, StrPath, blame

# Matched whatever their case; any other column keeps its spelling.
KNOWN_COLUMNS = ("ref", "dist", "method", "group", "mask", "data_range")

_DELIMITERS = ",;\t|"
_ROWS_ABOVE_HEADER = 20
_NUMBER = re.compile(r"[+-]?(?=[.,]?\d)\d*(?P<mark>[.,])?\d*([eE][+-]?\d+)?")
_GROUPED = re.compile(
    r"[+-]?[1-9]\d{0,2}(?P<group>[.,'’\s])\d{3}((?P=group)\d{3})*((?!(?P=group))[.,]\d+)?"
)


@dataclass(frozen=True)
class PairsRow:
    """One pair: its cells by column, stripped of spaces, and where it came from."""

    cells: dict[str, str]
    line: int
    source: Path
    fault: str | None = None
    # For each column, whether a point or comma is decimal, where the table shows it.
    decimal_marks: dict[str, dict[str, bool]] = field(default_factory=dict, repr=False)

    def check(self) -> None:
        """Raise `FileError` if the row lacks a required value or has too many cells."""
        if self.fault:
            raise self.error(self.fault)

    def path(self, column: str) -> Path | None:
        """The cell as a path relative to the table, or None if it is empty or absent."""
        if not (text := self.cells.get(column)):
            return None
        # The table may come from a system with other separators or other accents.
        portable = text.replace("\\", "/")
        spellings = text, portable, *(unicodedata.normalize(f, portable) for f in ("NFC", "NFD"))
        paths = [self.source.parent / spelling for spelling in spellings]
        return next((path for path in paths if os.path.exists(path)), paths[1])

    def number(self, column: str, is_decimal: bool | None = None) -> float | None:
        """The cell as a finite number, with a decimal point or comma; None if empty or absent.

        `is_decimal` says what the mark in 1,234 or 1.234 is, where the quantity settles that.
        """
        if not (text := self.cells.get(column)):
            return None
        plain, grouped = _NUMBER.fullmatch(text), _GROUPED.fullmatch(text)
        if plain and grouped:  # 1,234 and 1.234 are each a thousand times as much in some country.
            marks, mark = self.decimal_marks.get(column, {}), plain["mark"]
            marks = marks if is_decimal is None else {mark: is_decimal}
            if mark not in marks:
                fraction = text.replace(mark, ".") if marks.get(".") else f"{text}0"
                raise self.error(
                    f"{column} is {text!r}, which is ambiguous; write {text.replace(mark, '')} "
                    f"if {mark!r} separates thousands, or {fraction} if it is the decimal mark"
                )
            grouped = None if marks[mark] else grouped
        digits = (text.replace(grouped["group"], "") if grouped else text).replace(",", ".")
        if not (plain or grouped) or not math.isfinite(float(digits)):
            raise self.error(f"{column} is {text!r}; write a plain number, such as 1234.5")
        return float(digits)

    def error(self, cause: str) -> FileError:
        """An error that names the table and this row's line."""
        return FileError(self.source, f"line {self.line}: {cause}")


def read_pairs_table(path: StrPath, required: Sequence[str] = ("ref", "dist")) -> list[PairsRow]:
    """Read the rows of a pairs file. A row's own faults wait for its `check` or `number`."""
    path = Path(path)
    with blame(path, "is not UTF-8 text; save it as CSV UTF-8"):
        text = path.read_text(encoding="utf-8-sig")
    delimiter, header, records = _find_header(text, path, required)
    columns = column_names(header, required)
    if repeated := sorted({name for name in columns if name and columns.count(name) > 1}):
        raise FileError(path, f"has more than one column named {', '.join(repeated)}")
    rows: list[PairsRow] = []
    marks: dict[str, dict[str, bool]] = {}
    for line, record in records:
        if record == header:  # Tables that were joined end to end.
            continue
        cells = {name: cell for name, cell in zip_longest(columns, record, fillvalue="") if name}
        fault = None
        if any(record[len(columns) :]):
            fault = f"has more cells than the header; quote any that holds {delimiter!r}"
        elif missing := [name for name in required if not cells[name]]:
            fault = f"has no value for {' and '.join(missing)}"
        rows.append(PairsRow(cells, line, path, fault, marks))
    if not rows:
        raise FileError(path, "has a header but no pairs")
    # One number such as 2,280.94 shows how the whole table is written.
    telling = [text for row in rows for text in row.cells.values() if "." in text and "," in text]
    for name in rows[0].cells:
        own = [row.cells[name] for row in rows if not row.fault]
        marks[name] = _decimal_marks(own + telling, delimiter)
    return rows


def _records(text: str, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, each with the line on which it starts."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    with blame(path, "is not valid CSV; check its quotation marks"):
        for record in reader:
            if any(cells := [cell.strip() for cell in record]):
                yield line, cells
            line = reader.line_num + 1


def _find_header(
    text: str, path: Path, required: Sequence[str]
) -> tuple[str, list[str], Iterator[tuple[int, list[str]]]]:
    """The row that names the required columns settles the delimiter too."""
    closest: list[str] = []
    for delimiter in _DELIMITERS:
        records = _records(text, delimiter, path)
        with suppress(FileError):  # Quotes may not balance under the wrong delimiter.
            for _, record in islice(records, _ROWS_ABOVE_HEADER + 1):
                present = [name for name in required if name in column_names(record, required)]
                if len(present) == len(required):
                    return delimiter, record, records
                closest = max(closest, present, key=len)
    missing = " or ".join(name for name in required if name not in closest)
    cause = f"has no column named {missing}" if text.strip() else "the file is empty"
    raise FileError(path, f"{cause}; the header row needs {', '.join(required)}")


def column_names(header: list[str], required: Sequence[str]) -> list[str]:
    """Spell known and `required` columns our way, and leave the others as they are."""
    known = {*KNOWN_COLUMNS, *required}
    keys = (re.sub(r"[\s-]+", "_", name.lower()) for name in header)
    return [key if key in known else name for key, name in zip(keys, header, strict=True)]


def _decimal_marks(cells: list[str], delimiter: str) -> dict[str, bool]:
    """Whether each mark is decimal, as shown by the cells that can be read only one way."""
    decimal, grouping = set(), set()
    for text in cells:
        plain, grouped = _NUMBER.fullmatch(text), _GROUPED.fullmatch(text)
        if grouped and not plain:
            grouping.add(grouped["group"])
            decimal |= set(text) & {".", ","} - {grouped["group"]}
        elif plain and plain["mark"] and not grouped:
            decimal.add(plain["mark"])
    # Spreadsheets use semicolons where the comma is decimal and the point groups thousands.
    if not decimal and delimiter != ";" and "." not in grouping:
        decimal = {"."}
    marks = dict.fromkeys(grouping - decimal, False)
    return marks | dict.fromkeys(decimal - grouping if len(decimal) == 1 else (), True)
