"""The order in which the page shows pairs: by picture, failures first, worst first."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ..results import Entry
from ..tables.listings import Field, explained
from ..text import printable

# A reference with more outputs than this is shown as several pictures.
OUTPUTS_PER_PICTURE = 30

_ABSENT = re.compile(r"(.*?): (has no match in |no such file)")


class PairOrder:
    """The rows of a run in order.

    Attributes
    ----------
    order, failed : list of int
        The indices of all rows, and of those that failed, worst first.
    pictures : list of list of int
        The rows of each reference, in the same order.
    methods : list of str
        Best first, if they are ranked. A method's place here is its number in the page.
    """

    def __init__(self, run: Entry) -> None:
        self._run, self._rows, summary = run, run["results"], run["summary"]
        self._reasons = {failure["row"]: failure["reasons"] for failure in summary["failures"]}
        self._failed = {id(self._rows[index]) for index in self._reasons}
        named = ([] if summary["compares_codecs"] else summary["ranking"]) + summary["methods"]
        self.methods: list[str] = list(dict.fromkeys(entry["method"] for entry in named))
        self.order = sorted(range(len(self._rows)), key=lambda i: self._gravity(self._rows[i]))
        self.failed = [i for i in self.order if self.has_failed(self._rows[i])]
        self.pictures: list[list[int]] = []
        latest: dict[str, list[int]] = defaultdict(list)
        for index in self.order:
            ref = self._rows[index]["ref"]
            if len(latest[ref]) in (0, OUTPUTS_PER_PICTURE):
                latest[ref] = []
                self.pictures.append(latest[ref])
            latest[ref].append(index)

    def has_failed(self, row: Entry) -> bool:
        """Return whether a row is among the run's failures."""
        return id(row) in self._failed

    def _gravity(self, row: Entry) -> tuple[bool, float, bool, bool, float]:
        """Failures by how far they miss a limit, then flagged pairs, then the worst values."""
        settings, key = self._run["settings"], self._run["summary"]["ranked_by"]
        signs = dict.fromkeys(settings["lower_is_better"], -1)
        signs |= {check["column"]: check["sign"] for check in settings["checks"].values()}
        shares = [
            (row[name] / limit) ** signs.get(name, 1)
            for name, limit in settings["fail_under"].items()
            if limit > 0
            and row.get(name) is not None
            and signs.get(name, 1) * (limit - row[name]) > 0
        ]
        passed, value = not self.has_failed(row), row.get(f"{key}_min", row[key])
        merit = math.inf if value is None else signs.get(key, 1) * value
        share = 1 if passed else min(shares, default=1)
        return passed, share, passed and _is_identical(row), not row["flags"], merit

    def listed(self, columns: Sequence[Field]) -> Iterator[Entry]:
        """Yield each picture's name and rows, with their cells as text; then the errors."""
        place = {method: number for number, method in enumerate(self.methods)}
        rank = {index: number for number, index in enumerate(self.order)}
        errors: dict[str | None, list[Entry]] = defaultdict(list)
        for error in self._run["errors"]:
            absent = _ABSENT.match(error["message"])
            errors[error["ref"] or (absent[1] if absent else None)].append(
                {
                    "method": place.get(error["method"]),
                    "label": printable(error["method"] or "run"),
                    "dist": printable(error["dist"] or ""),
                    "state": "missing" if absent else "not scored",
                    "reasons": [printable(error["message"])],
                }
            )
        for indices in self.pictures:
            rows = [self._rows[index] for index in indices]
            uses = Counter(row["method"] for row in rows)
            shown = [
                {
                    "id": index,
                    "method": place[row["method"]],
                    "label": printable(row["method" if uses[row["method"]] == 1 else "dist"]),
                    "dist": printable(row["dist"]),
                    "cells": [column.text(row) for column in columns],
                    **({"flags": row["flags"]} if row["flags"] else {}),
                    **({"state": "identical"} if _is_identical(row) else {}),
                    **({"state": "failed"} if index in self._reasons else {}),
                    **(
                        {"reasons": said, "rank": rank[index]}
                        if (said := self._said(index))
                        else {}
                    ),
                }
                for index, row in zip(indices, rows, strict=True)
            ]
            ref = rows[0]["ref"]
            yield {"name": printable(ref), "rows": shown + errors.pop(ref, [])}
        for name, unscored in errors.items():
            yield {"name": printable(name or ""), "rows": unscored}

    def _said(self, index: int) -> list[str]:
        return explained(self._rows[index], self._reasons.get(index, ()))


def _is_identical(row: Entry) -> bool:
    return row["psnr"] == math.inf
