"""Divide a run into data sets, by a column of its table or by the references' subfolders."""

import os
from collections.abc import Sequence
from pathlib import PurePath

from ..._definition.errors import Keyword, OptionError
from ..._report.results import Entry

# What `by` takes for the first subfolder, unless the table has a column of this name.
FOLDER = "folder"
# More subfolders than this are scenes or clips, and are not taken for data sets unasked.
MAX_UNASKED = 12
NO_SET = "(none)"


def cell(columns: Entry, name: str) -> object:
    """Return the user's cell in the column `name`, whatever its case, or None if it is empty."""
    found = (value for key, value in columns.items() if key.lower() == name.lower())
    value = columns.get(name, next(found, None))
    return None if isinstance(value, str) and not value else value


def name_sets(pairs: Sequence[Entry], by: str | None) -> list[str] | None:
    """Return the data set of each pair, given its names and the user's columns, or None."""
    if by is not None:
        cells = [cell(pair, by) for pair in pairs]
        if any(label is not None for label in cells):
            return [NO_SET if label is None else str(label) for label in cells]
        if by != FOLDER:
            known = ", ".join({key: None for pair in pairs for key in pair} | {FOLDER: None})
            raise OptionError(Keyword("by"), f" must be one of {known}, not {by!r}.")
    folders = [PurePath(pair["ref"]).parent.parts for pair in pairs]
    depth = len(os.path.commonprefix(folders))  # noqa: RUF071
    labels = [parts[depth] if len(parts) > depth else NO_SET for parts in folders]
    if by is None:
        return labels if NO_SET not in labels and 1 < len(set(labels)) <= MAX_UNASKED else None
    if set(labels) == {NO_SET}:  # All lie in one folder.
        return [parts[-1] if parts else NO_SET for parts in folders]
    return labels
