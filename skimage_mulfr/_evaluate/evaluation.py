"""The outcome of a run."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import overload

from .._report import formats
from .._report.listings import Field
from .._report.output import check_outputs, write_whole
from .._report.results import Entry, Evidence
from .cases import Case
from .load import Reference, frames
from .settings import Settings


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Sequence[Entry]):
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

    results: list[Entry]
    summary: Entry
    errors: list[Entry]
    settings: Entry
    # What pictures of the results need: each row's pair, how to read it, and what to keep safe.
    _cases: list[Case]
    _settings: Settings
    _inputs: set[Path]

    @property
    def passed(self) -> bool:
        """Whether there were pairs, all were scored, and none missed a threshold."""
        return self.summary["passed"]

    def to_json(self) -> str:
        """Return results, summary, errors and settings as JSON.

        Returns
        -------
        str
            One object with those four keys. An infinite PSNR is null.
        """
        return formats.to_json(self._document())

    def to_csv(self) -> str:
        """Return the rows as CSV.

        Returns
        -------
        str
            One line for each row. Text that a spreadsheet would run starts with an apostrophe.
        """
        return formats.to_csv(self.results)

    def write_report(self, path: str | Path) -> None:
        """Write a self-contained HTML page. The worst pairs are read again for their pictures.

        Parameters
        ----------
        path : str or Path
            The file, which appears whole or not at all.

        Raises
        ------
        ValueError
            If `path` is one of the run's inputs, or cannot be written.
        """
        from .._report.page import render_page  # Spares other runs the import of Matplotlib.

        check_outputs([Path(path)], self._inputs)
        page = render_page(self._document(), self._fields(), self._inspect)
        write_whole(Path(path), page.encode())

    def _document(self) -> Entry:
        return {key: getattr(self, key) for key in ("results", "summary", "errors", "settings")}

    def _fields(self) -> list[Field]:
        """How tables show the run's metrics."""
        return [Field(metric.title, metric.name, metric.spec) for metric in self._settings.metrics]

    def _inspect(self, index: int) -> Evidence:
        """Read and measure the worst frame of a row's pair again."""
        worst = next(iter(self.results[index].get("worst_frames", ())), 0)
        with closing(frames(self._cases[index], self._settings, Reference(), worst)) as series:
            if (frame := next(series, None)) is None:
                raise ValueError(f"{self.results[index]['dist']} has changed since it was scored")
        checked, pair = frame.comparison, frame.comparison.pair
        local = checked.axes.arrange(frame.details.window_map, checked.backend.xp)
        mask = None if pair.mask is None else pair.mask[0]
        return Evidence(pair.ref[0], pair.dist[0], mask, local[0], pair.window, pair.data_range)

    @overload
    def __getitem__(self, index: int) -> Entry: ...
    @overload
    def __getitem__(self, index: slice) -> list[Entry]: ...
    def __getitem__(self, index: int | slice) -> Entry | list[Entry]:
        return self.results[index]

    def __len__(self) -> int:
        return len(self.results)

    def __repr__(self) -> str:
        return f"<Evaluation: {len(self)} scored, {len(self.errors)} not, passed={self.passed}>"
