"""The tables and notes of a run, worded once for the terminal and the page."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

from .results import Entry
from .text import MISSING, counted, interval, number, printable

# So many skipped files are named in a note. JSON has them all.
NAMED_FILES = 10


@dataclass(frozen=True)
class Field:
    """A column that shows `key` of each entry, as text unless there is a number format."""

    title: str
    key: str
    spec: str | None = None
    show: Callable[[Entry], str] | None = None

    def text(self, entry: Entry) -> str:
        """Return the cell of `entry`."""
        if self.show is not None:
            return self.show(entry)
        value = entry.get(self.key)
        if self.spec is not None:
            return number(value, self.spec)
        return printable(" ".join(map(str, value)) if isinstance(value, list) else value or "")


@dataclass(frozen=True)
class Table:
    """Entries and the columns to show of them."""

    title: str
    columns: Sequence[Field]
    entries: Sequence[Entry]


def _table(title: str, columns: Sequence[Field], entries: Sequence[Entry]) -> Table:
    """Leave out the columns that are empty throughout."""
    used = [c for c in columns if any(e.get(c.key) not in (None, []) for e in entries)]
    return Table(title, used, entries)


def _interval(key: str, spec: str = ".5f") -> Field:
    return Field("95% interval", f"{key}_low", spec, lambda entry: interval(entry, key, spec))


def _metric_fields(metrics: Sequence[Field], prefix: str = "") -> list[Field]:
    """Each metric, then its interval. `_table` drops the intervals that the entries lack."""
    if len(metrics) > 2:  # There is no room for them side by side.
        return [replace(m, key=prefix + m.key, show=partial(_stacked, prefix, m)) for m in metrics]
    own = [(replace(m, key=prefix + m.key), _interval(m.key, m.spec or "")) for m in metrics]
    return [field for both in own for field in both]


def _stacked(prefix: str, metric: Field, entry: Entry) -> str:
    lines = [number(entry.get(prefix + metric.key), metric.spec or "")]
    if entry.get(f"{metric.key}_low") is not None:
        lines.append(interval(entry, metric.key, metric.spec or ""))
    return "\n".join(lines)


def _channels(key: str) -> Field:
    return Field("by channel", key, ".3f", lambda e: " ".join(f"{s:.3f}" for s in e.get(key, ())))


def pairs_table(rows: Sequence[Entry], metrics: Sequence[Field], *, wide: bool) -> Table:
    """Return one line for each pair. A terminal has no room for the `wide` columns."""
    ranges_differ = len({row["data_range"] for row in rows}) > 1
    columns = [
        Field("output", "dist"),
        *[Field("reference", "ref"), Field("method", "method")] * wide,
        *metrics,
        _channels("channel_rp2"),
        Field("local", "rp2_local", ".3f"),
        Field("shift", "brightness_shift", "+.2f", _shift),
        Field("gain", "contrast_gain", ".3f"),
        *[Field("range", "data_range", "g")] * (wide or ranges_differ),
        *[Field("bytes", "bytes", ",")] * wide,
        Field("bpp", "bpp", ".3f"),
        Field("flags", "flags"),
    ]
    return _table("Pairs", columns, rows)


def _shift(row: Entry) -> str:
    return number(row["brightness_shift"], "+z.2f" if row["data_range"] >= 100 else "+z.2g")


def frames_table(rows: Sequence[Entry]) -> Table:
    """Return the frame counts and worst frames of the videos and batches."""
    columns = [
        Field("output", "dist"),
        Field("frames", "frames", ","),
        Field("flagged", "flagged_frames", ","),
        Field("lowest rp2", "rp2_min", ".5f"),
        Field("worst frames", "worst_frames"),
    ]
    return _table("Frames", columns, [row for row in rows if "frames" in row])


def methods_table(summary: Entry, metrics: Sequence[Field]) -> Table:
    """Return each method's means over all its own pairs."""
    first, *others = _metric_fields(metrics, "mean_")
    columns = [
        Field("method", "method"),
        Field("pairs", "pairs", ","),
        replace(first, title=f"mean {first.title}"),
        *others,
        _channels("mean_channel_rp2"),
        Field("bpp", "mean_bpp", ".3f"),
        Field("flagged", "flagged", ","),
    ]
    return _table("Methods", columns, summary["methods"])


def worst_table(summary: Entry) -> Table:
    """Return the worst cases of each method that has other pairs too."""
    entries = [
        case | {"method": method["method"]}
        for method in summary["methods"]
        for case in method["worst"]
        if method["pairs"] > len(method["worst"])
    ]
    columns = [Field("method", "method"), Field("output", "dist"), Field("rp2", "rp2", ".5f")]
    return _table("Worst cases", columns, entries)


def comparison_tables(run: Entry, metrics: Sequence[Field]) -> list[Table]:
    """Return the ranking and the BD-rates of the whole run, then those of each data set."""
    summary, tables = run["summary"], []
    for part in [summary, *summary["sets"]]:
        name = f"{printable(part['set'])}: " if "set" in part else ""
        own = [_bd_rate_table(part, metrics, run["settings"]["anchor"])]
        own += [] if summary["compares_codecs"] else [_ranking_table(part, metrics)]
        tables += [replace(table, title=name + table.title) for table in own if table.entries]
    return tables


def _ranking_table(part: Entry, metrics: Sequence[Field]) -> Table:
    """The whole run's is empty unless there is something to compare."""
    verdicts = {True: "yes", False: "no", None: MISSING}
    by = next(metric for metric in metrics if metric.key == part["ranked_by"])
    # A data set has no table of means but this.
    others = [metric for metric in metrics if metric is not by and "set" in part]
    columns = [
        Field("#", "rank", "d"),
        Field("method", "method"),
        Field(f"mean {by.title}", f"mean_{by.key}", by.spec),
        Field("lead on next", "lead", f"+{by.spec}"),
        _interval("lead", f"+{by.spec}"),
        Field("clear", "lead_is_clear", show=lambda entry: verdicts[entry["lead_is_clear"]]),
        *(replace(metric, key=f"mean_{metric.key}") for metric in others),
    ]
    title = f"Ranking on {counted(part['shared_references'], 'shared reference')}"
    if part["shared_groups"] != part["shared_references"]:
        title += f" in {counted(part['shared_groups'], 'group')}"
    is_shown = len(part["ranking"]) > 1 or "set" in part
    return _table(title, columns, part["ranking"] if is_shown else [])


def _bd_rate_table(part: Entry, metrics: Sequence[Field], anchor: str | None) -> Table:
    titles = {metric.key: metric.title for metric in metrics}

    def ends(entry: Entry) -> str:
        return MISSING if entry["low"] is None else "[{low:+z.1f}%, {high:+z.1f}%]".format(**entry)

    def percent(entry: Entry) -> str:
        return MISSING if entry["percent"] is None else f"{entry['percent']:+z.2f}%"

    columns = [
        Field("codec", "codec"),
        Field("metric", "metric", show=lambda entry: titles[entry["metric"]]),
        Field("BD-rate", "percent", "f", percent),
        Field("95% interval", "low", "f", ends),
        Field("references", "references", ","),
        Field("left out, because", "reason"),
    ]
    return _table(f"BD-rate against {printable(anchor)}", columns, part["bd_rate"])


def comparison_notes(summary: Entry) -> list[str]:
    """Return what casts doubt on a ranking, or why there is none."""
    if summary["compares_codecs"]:
        advice = "Settings are not ranked, since they differ in rate. Name an anchor for BD-rates."
        return [] if summary["bd_rate"] else [advice]
    found = []
    for part in [summary, *summary["sets"]]:
        where = f" in {printable(part['set'])}" if "set" in part else ""
        for entry, next_one in pairwise(part["ranking"]):
            ours, theirs = printable(entry["method"]), printable(next_one["method"])
            if entry["lead_rests_on_flags"]:
                found.append(f"The lead of {ours}{where} rests on its flagged pairs.")
            if others := printable(" and ".join(entry["lead_disputed_by"])):
                found.append(
                    f"The metrics disagree{where}: {ours} clearly leads {theirs} by "
                    f"{printable(part['ranked_by'])}, but is clearly behind by {others}."
                )
    if any(entry["rank"] is None for entry in summary["ranking"][1:]):
        found.append("A method that scores 0 has no rank: its outputs do not match at all.")
    if len(summary["methods"]) > 1 and len(summary["ranking"]) < 2:
        cause = "no reference was scored for every method"
        if summary["shared_references"] and sum(m["pairs"] > 0 for m in summary["methods"]) > 1:
            cause = f"{printable(summary['ranked_by'])} could not be computed for every pair"
        found.append(f"There is no ranking, as {cause}.")
    return found


def _renaming_notes(renamed: Sequence[Entry]) -> list[str]:
    methods: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for entry in renamed:
        dist, ref = (entry[side].replace("*", "NAME") for side in ("dist", "ref"))
        methods[dist, ref][entry["method"]] = None
    return [
        printable(f"In {', '.join(own)}, each {dist} was paired with the reference {ref}.")
        for (dist, ref), own in methods.items()
    ]


def correlation_table(entries: Sequence[Entry], kind: str | None) -> Table:
    """Return the agreement of each metric with the scores, for one kind or overall."""
    own = [entry for entry in entries if entry["kind"] == kind]
    columns = [Field("metric", "metric")]
    for title in ("Spearman", "Kendall", "Pearson", "RMSE"):
        columns.append(Field(title, title.lower(), ".5f", partial(_over_interval, title.lower())))
    size = f"{counted(own[0]['pairs'], 'pair')}, {counted(own[0]['groups'], 'scene')}"
    return _table(f"{'Overall' if kind is None else printable(kind)} ({size})", columns, own)


def _over_interval(key: str, entry: Entry) -> str:
    if entry[f"{key}_low"] is None:
        return number(entry[key])
    return f"{number(entry[key])}\n{interval(entry, key, '#.4g' if key == 'rmse' else '.3f')}"


def notes(summary: Entry) -> list[str]:
    """Return what a reader must know to take the tables rightly."""
    found = _renaming_notes(summary["renamed"])
    if summary["flagged"]:
        flagged = counted(summary["flagged"], "pair")
        found.append(f"{flagged} flagged for damage that rp2 forgives or averages away.")
    if skipped := summary["skipped"]:
        names = ", ".join(map(printable, skipped[:NAMED_FILES]))
        more = f" and {len(skipped) - NAMED_FILES:,} more" * (len(skipped) > NAMED_FILES)
        found.append(f"{counted(len(skipped), 'file')} of other formats skipped: {names}{more}.")
    if any(0 < m["identical"] < m["pairs"] for m in summary["methods"]):
        found.append("Mean PSNR leaves out identical pairs, whose PSNR is infinite.")
    if summary["data_range_differs"]:
        found.append(
            f"The data range differed between pairs, from {summary['data_range_min']:g} to "
            f"{summary['data_range_max']:g}. Set one if the images share a scale."
        )
    return found + comparison_notes(summary)


def findings(run: Entry) -> list[str]:
    """Return why each flagged pair is flagged, unless its failure says so."""
    failed, lines = {failure["row"] for failure in run["summary"]["failures"]}, []
    for index, row in enumerate(run["results"]):
        if row["flags"] and index not in failed:
            lines.append(printable(f"{row['dist']}: {'; '.join(row['findings'])}"))
    return lines


def verdict(run: Entry) -> str:
    """Return one sentence on how the run went."""
    summary, errors, limits = run["summary"], run["errors"], run["settings"]["fail_under"]
    parts = [f"{counted(summary['pairs'], 'pair')} scored"]
    if errors:
        parts.append(counted(len(errors), "error"))
    if summary["skipped"]:
        parts.append(f"{counted(len(summary['skipped']), 'file')} skipped")
    if limits and summary["pairs"]:
        sides = dict.fromkeys(run["settings"]["lower_is_better"], "most")
        wanted = " and ".join(f"{m} at {sides.get(m, 'least')} {at:g}" for m, at in limits.items())
        failed = f"{len(summary['failures']):,}" if summary["failures"] else "none"
        parts.append(f"{failed} failed (required: {wanted})")
    return ", ".join(parts) + "."
