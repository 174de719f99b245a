"""The former entry points of `summary`."""

from collections.abc import Sequence

from .._report.results import Entry
from .cases import Case, Roster
from .score import Scored
from .settings import Settings
from .summary import check_breakdown, summarize_run

__all__ = ["break_down", "check_breakdown"]


def break_down(scored: Sequence[Scored], cases: Sequence[Case], settings: Settings) -> Entry:
    """Return the summary."""
    summary = summarize_run(scored, cases, Roster(), settings)
    del summary["renamed"]
    return summary
