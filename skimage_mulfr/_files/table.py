"""Read a table of pairs from a CSV file, as spreadsheets save it."""

import csv
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .picture import FileError, StrPath, blame

# Matched whatever their case; any other column keeps its spelling.
KNOWN_COLUMNS = ("ref", "dist", "method", "group", "mask", "data_range")

_THOUSANDS = r"[+-]?[1-9]\d{0,2}%s\d{3}"


@dataclass(frozen=True)
class Row:
    """One pair: its cells by column, stripped of spaces, and where it came from."""

    cells: dict[str, str]
    line: int
    source: Path
    delimiter: str = ","

    def path(self, column: str) -> Path | None:
        """The cell as a path relative to the table, or None if it is empty or absent."""
        text = self.cells.get(column)
        return self.source.parent / text.replace("\\", "/") if text else None

    def number(self, column: str) -> float | None:
        """The cell as a finite number, or None if it is empty or absent."""
        text = self.cells.get(column)
        if not text:
            return None
        try:
            value = float(text.replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(f"{column} is {text!r}, which is not a plain number such as 1234.5")
        return value

    def error(self, cause: str) -> FileError:
        """An error that names the table and this row's line."""
        return FileError(self.source, f"line {self.line}: {cause}")


def read_pairs_table(path: StrPath, required: Sequence[str] = ("ref", "dist")) -> list[Row]:
    """Read the rows of a pairs file. Every row has a value in each `required` column."""
    path = Path(path)
    with blame(path, "is not UTF-8 text; save it as CSV UTF-8"):
        text = path.read_text(encoding="utf-8-sig")
    for delimiter in ",;\t":
        reader = csv.DictReader(io.StringIO(text), delimiter=delimiter)
        if set(required) <= set(reader.fieldnames or ()):
            return [Row(cells, reader.line_num, path, delimiter) for cells in reader]
    raise FileError(path, f"has no header row with the columns {', '.join(required)}")
