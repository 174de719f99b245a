"""The parts of a summary that compare codecs, and that repeat the comparison by data set."""

from collections import defaultdict
from collections.abc import Sequence

from .._report.results import Entry
from .cases import Case
from .curves import bd_rates, check_anchor, find_curves, mean_curves, name_codec
from .ranking import rank
from .score import Scored
from .sets import name_sets
from .settings import Settings


def check_breakdown(cases: Sequence[Case], settings: Settings) -> None:
    """Refuse a column or an anchor that the pairs do not have, before any is scored."""
    if settings.by is not None:
        name_sets([case.names | case.columns for case in cases], settings.by)
    if settings.anchor is not None:
        codecs = (name_codec(case.names["method"], case.columns, True) for case in cases)
        check_anchor(settings.anchor, codecs)


def break_down(scored: Sequence[Scored], cases: Sequence[Case], settings: Settings) -> Entry:
    """Return the curves, the BD-rates and the data sets of the `scored` pairs of `cases`."""
    rows = [each.row | {"bpp": each.rate} for each in scored]
    signs, anchor = {metric.name: metric.sign for metric in settings.metrics}, settings.anchor
    curves = mean_curves(find_curves(rows, anchor is not None), list(signs))

    def compare_codecs(own: Sequence[Entry]) -> Entry:
        return {
            "bd_rate": [] if anchor is None else bd_rates(find_curves(own, True), anchor, signs)
        }

    labels = (
        name_sets([case.names | case.columns for case in cases], settings.by) if cases else None
    )
    sets: dict[str, list[Entry]] = defaultdict(list)
    for label, row in zip(labels or (), rows, strict=False):
        sets[label].append(row)
    how = settings.metrics, settings.rank_by, settings.allow_gain_shift
    return {
        "curves": curves,
        # Among the settings of rival codecs, the one that spends most bits would simply win.
        "compares_codecs": settings.rank_by is None and (anchor is not None or len(curves) > 1),
        **compare_codecs(rows),
        "sets": [
            {"set": name} | rank(own, *how) | compare_codecs(own) for name, own in sets.items()
        ],
    }
