"""The outcome of a run."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, overload

from .load import Frame, frames
from .plan import Pair
from .rows import Row
from .settings import Settings


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Sequence[Row]):
    """What `evaluate` returns: a sequence of rows, so ``pandas.DataFrame(evaluation)`` works.

    Attributes
    ----------
    results : list of dict
        One row for each scored pair, in the order of the inputs.
    summary : dict
        Counts, each method's means and worst cases, the ranking, the pairs that missed a
        threshold (``"failures"``), and ``"passed"``.
    errors : list of dict
        ``ref``, ``dist``, ``method`` and ``message`` for whatever could not be scored.
    settings : dict
        The options of the run.
    """

    results: list[Row]
    summary: dict[str, Any]
    errors: list[dict[str, Any]]
    settings: dict[str, Any]
    # What pictures of the results need: each row's pair, how to read it, and what to keep safe.
    _pairs: list[Pair]
    _settings: Settings
    _inputs: set[Path]

    @property
    def passed(self) -> bool:
        """Whether there were pairs, all were scored, and none missed a threshold."""
        return self.summary["passed"]

    def to_json(self) -> str:
        """Return results, summary, errors and settings as JSON. An infinite PSNR is null."""
        from .._report.formats import to_json

        return to_json(
            {key: getattr(self, key) for key in ("results", "summary", "errors", "settings")}
        )

    def to_csv(self) -> str:
        """Return the rows as CSV. Text that a spreadsheet would run starts with an apostrophe."""
        from .._report.formats import to_csv

        return to_csv(self.results)

    def write_report(self, path: str | Path) -> None:
        """Write a self-contained HTML page. The worst pairs are read again for their pictures."""
        from .._report.output import check_outputs, write_whole
        from .._report.page import render_page

        check_outputs([Path(path)], self._inputs)
        write_whole(Path(path), render_page(self).encode())

    def _inspect(self, index: int) -> tuple[Frame, Any]:
        """Read a row's pair again, and return its worst frame with that frame's details."""
        position = next(iter(self.results[index].get("worst_frames", ())), 0)
        with closing(frames(self._pairs[index], self._settings)) as series:
            for frame in islice(series, position, None):
                return frame, frame.details()
        raise ValueError(f"{self.results[index]['dist']} has changed since it was scored")

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> list[Row]: ...
    def __getitem__(self, index: int | slice) -> Row | list[Row]:
        return self.results[index]

    def __len__(self) -> int:
        return len(self.results)

    def __repr__(self) -> str:
        return f"<Evaluation: {len(self)} scored, {len(self.errors)} not, passed={self.passed}>"
