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

from .picture import FileError, StrPath, blame

# Matched whatever their case; any other column keeps its spelling.
KNOWN_COLUMNS = ("ref", "dist", "method", "group", "mask", "data_range")

_DELIMITERS = ",;\t|"
_ROWS_ABOVE_HEADER = 20
_NUMBER = re.compile(r"[+-]?(?=[.,]?\d)\d*(?P<mark>[.,])?\d*([eE][+-]?\d+)?")
# 1,234 and 1.234 are each a thousand times as much in some country.
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class PairsRow:
    """One pair: its cells by column, stripped of spaces, and where it came from."""

    cells: dict[str, str]
    line: int
    source: Path
    decimal_marks: dict[str, set[str]] = field(default_factory=dict, repr=False)

    def path(self, column: str) -> Path | None:
        """The cell as a path relative to the table, or None if it is empty or absent."""
        if not (text := self.cells.get(column)):
            return None
        # The table may come from a system with other separators or other accents.
        portable = text.replace("\\", "/")
        spellings = text, portable, *(unicodedata.normalize(f, portable) for f in ("NFC", "NFD"))
        paths = [self.source.parent / spelling for spelling in spellings]
        return next((path for path in paths if os.path.exists(path)), paths[1])

    def number(self, column: str) -> float | None:
        """The cell as a finite number, with a decimal point or comma; None if empty or absent."""
        if not (text := self.cells.get(column)):
            return None
        match = _NUMBER.fullmatch(text)
        if not match or not math.isfinite(value := float(text.replace(",", "."))):
            raise self.error(f"{column} is {text!r}; write a plain number, such as 1234.5")
        mark = match["mark"]
        if _MAYBE_THOUSANDS.fullmatch(text) and self.decimal_marks.get(column) != {mark}:
            whole = text.replace(mark, "")
            raise self.error(f"{column} is {text!r}, which is ambiguous; write {whole} or {text}0")
        return value

    def error(self, cause: str) -> FileError:
        """An error that names the table and this row's line."""
        return FileError(self.source, f"line {self.line}: {cause}")


def read_pairs_table(path: StrPath, required: Sequence[str] = ("ref", "dist")) -> list[PairsRow]:
    """Read the rows of a pairs file. Every row has a value in each `required` column."""
    path = Path(path)
    with blame(path, "is not UTF-8 text; save it as CSV UTF-8"):
        text = path.read_text(encoding="utf-8-sig")
    delimiter, header, records = _find_header(text, path, required)
    columns = column_names(header, required)
    if repeated := sorted({name for name in columns if name and columns.count(name) > 1}):
        raise FileError(path, f"has more than one column named {', '.join(repeated)}")
    rows: list[PairsRow] = []
    marks: dict[str, set[str]] = {}
    for line, record in records:
        if record == header:  # Tables that were joined end to end.
            continue
        cells = {name: cell for name, cell in zip_longest(columns, record, fillvalue="") if name}
        rows.append(row := PairsRow(cells, line, path, marks))
        if any(record[len(columns) :]):
            raise row.error(f"has more cells than the header; quote any that holds {delimiter!r}")
        if missing := [name for name in required if not cells[name]]:
            raise row.error(f"has no value for {' and '.join(missing)}")
    if not rows:
        raise FileError(path, "has a header but no pairs")
    marks.update({name: _decimal_marks(rows, name, delimiter) for name in rows[0].cells})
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


def _decimal_marks(rows: list[PairsRow], column: str, delimiter: str) -> set[str]:
    """The marks that the column shows to be decimal, by cells that can be read only one way."""
    matches = (_NUMBER.fullmatch(row.cells[column]) for row in rows)
    marks = {m["mark"] for m in matches if m and m["mark"] and not _MAYBE_THOUSANDS.fullmatch(m[0])}
    # Spreadsheets use semicolons where the comma is decimal and the point groups thousands.
    return marks or (set() if delimiter == ";" else {"."})
