"""The outcome of a run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import overload

from .._backends.simd.threads import usable_cores
from .._report.output import check_outputs, report_place
from .._report.results import Entry
from .._report.tables import csv_json, paper
from .._report.tables.listings import Field
from .reread import Rereader
from .run.cases import Case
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
        return csv_json.to_json(self._document())

    def to_csv(self) -> str:
        """Return the rows as CSV.

        Returns
        -------
        str
            One line for each row. Text that a spreadsheet would run starts with an apostrophe.
        """
        return csv_json.to_csv(self.results)

    def to_markdown(self) -> str:
        """Return the table of methods by data set, or with an anchor that of BD-rates.

        Returns
        -------
        str
            A pipe table with the best of each column in bold, and a line on how it was made.
        """
        return paper.render_paper(self._document(), self._fields(), "markdown")

    def to_latex(self) -> str:
        """Return the table of `to_markdown` for LaTeX.

        Returns
        -------
        str
            A ``tabular`` that needs no package.
        """
        return paper.render_paper(self._document(), self._fields(), "latex")

    def write_report(self, path: str | Path) -> None:
        """Write the HTML report. Pairs are read again for their pictures.

        Parameters
        ----------
        path : str or Path
            One file, such as ``"page.html"``, which holds the pictures of the failures and the
            worst pairs. Or a folder, such as ``"report/"``, which holds those of every pair. A
            new name without an extension is a folder. The report appears whole or not at all.

        Raises
        ------
        ValueError
            If `path` is or holds one of the run's inputs, or cannot be written.
        """
        from .._report.html import page

        target, is_folder = report_place(path, self._inputs)
        check_outputs([target], self._inputs)
        workers = self._settings.options.workers or usable_cores()
        write = page.write_folder if is_folder else page.write_file
        write(target, self._document(), self._fields(), self._pair_reader(), workers)

    def _document(self) -> Entry:
        return {key: getattr(self, key) for key in ("results", "summary", "errors", "settings")}

    def _fields(self) -> list[Field]:
        """How tables show the run's metrics."""
        return [Field(metric.title, metric.name, metric.spec) for metric in self._settings.metrics]

    def _pair_reader(self) -> Rereader:
        return Rereader(self.results, self._cases, self._settings)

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
