"""Results as CSV and JSON."""

import csv
import io
import json
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..text import printable

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
# A film's would overflow a cell; JSON has them.
_BY_FRAME = ("frame_rp2", "frame_numbers")


def to_csv(rows: Sequence[dict[str, Any]]) -> str:
    """Return `rows` as CSV in which no cell is a formula to a spreadsheet."""
    columns = list({key: None for row in rows for key in row if key not in _BY_FRAME})
    text = io.StringIO()
    if columns:
        lines: list[list[Any]] = [columns, *([row.get(key) for key in columns] for row in rows)]
        csv.writer(text, lineterminator="\n").writerows(map(_cell, line) for line in lines)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        value = ("; " if any(" " in str(item) for item in value) else " ").join(map(str, value))
    if not isinstance(value, str):
        return value
    text = printable(value, keep="\n")
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text)
    return "'" + text if is_formula else text


def to_json(document: dict[str, Any]) -> str:
    """Return `document` as strict JSON, with null for an infinite or undefined number."""
    return json.dumps(_finite(document), indent=2, allow_nan=False, default=str) + "\n"


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return _finite(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value
