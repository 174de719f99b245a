"""The tables of a run, worded once for the terminal and the page."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ..results import Entry, shown_parts
from ..text import MISSING, counted, interval, number, p_text, printable, some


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
    # The answer of the data set that the table is about.
    answer: str | None = None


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
    is_partial = any((row.get("scored_share") or 1) < 1 for row in rows)
    columns = [
        Field("output", "dist"),
        *[Field("reference", "ref"), Field("method", "method")] * wide,
        *[Field("score", "features")] * (len({row["features"] for row in rows}) > 1),
        metrics[0],
        Field("dB", "rp2_db", ".2f"),
        *metrics[1:],
        _channels("channel_rp2"),
        Field("local", "rp2_local", ".3f"),
        Field("tone", "tone_error", ".3f"),
        *[Field("scored", "scored_share", ".1%")] * is_partial,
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
        Field("5th percentile", "rp2_p5", ".5f"),
        Field("worst frames", "worst_frames"),
    ]
    return _table("Frames", columns, [row for row in rows if "frames" in row])


def methods_tables(summary: Entry, metrics: Sequence[Field]) -> list[Table]:
    """Return each method's means over all its own pairs; by data set if scores are mixed."""
    first, *others = _metric_fields(metrics, "mean_")
    has_copies = any(entry["identical"] for entry in summary["methods"])
    columns = [
        Field("method", "method"),
        Field("pairs", "pairs", ","),
        replace(first, title=f"mean {first.title}"),
        *others,
        _channels("mean_channel_rp2"),
        Field("bpp", "mean_bpp", ".3f"),
        *[Field("identical", "identical", ",")] * has_copies,
        Field("flagged", "flagged", ","),
    ]
    parts = summary["sets"] if len(summary["scores"]) > 1 else [summary]
    return [_table(_titled(part, "Methods"), columns, part["methods"]) for part in parts]


def _titled(part: Entry, title: str) -> str:
    return f"{printable(part['set'])}: {title}" if "set" in part else title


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
    for part in shown_parts(summary):
        own = [] if summary["compares_codecs"] else [_ranking_table(part, metrics)]
        own += [_bd_rate_table(part, metrics, run["settings"]["anchor"])]
        answer = part["answer"] if "set" in part and not summary["limited_to"] else None
        for table in (table for table in own if table.entries):
            tables.append(replace(table, title=_titled(part, table.title), answer=answer))
            answer = None
    return tables


def _ranking_table(part: Entry, metrics: Sequence[Field]) -> Table:
    """The whole run's is empty unless there is something to compare."""
    verdicts = {True: "yes", False: "no", None: MISSING}
    by = next(metric for metric in metrics if metric.key == part["ranked_by"])
    in_decibels = any(entry["lead_db"] is not None for entry in part["ranking"])
    lead, spec = ("lead_db", "+.2f") if in_decibels else ("lead", f"+{by.spec}")
    # A data set has no table of means but this.
    others = [metric for metric in metrics if metric is not by and "set" in part]
    columns = [
        Field("#", "rank", "d"),
        Field("method", "method"),
        Field(f"mean {by.title}", f"mean_{by.key}", by.spec),
        Field("mean dB", f"mean_{by.key}_db", ".2f"),
        Field("lead on next" + ", dB" * in_decibels, lead, spec),
        _interval(lead, spec),
        Field("p", "p_value", "f", lambda entry: p_text(entry["p_value"])),
        Field("won", "won", ","),
        Field("lost", "lost", ","),
        Field("clear", "lead_is_clear", show=lambda entry: verdicts[entry["lead_is_clear"]]),
        *[Field("missing", "missing", ",")] * (part["left_out_references"] > 0),
        *(replace(metric, key=f"mean_{metric.key}") for metric in others),
    ]
    title = f"Ranking on {counted(part['shared_references'], 'shared reference')}"
    if part["left_out_references"]:
        title += f" of {part['shared_references'] + part['left_out_references']:,}"
    if part["shared_groups"] != part["shared_references"]:
        title += f", in {counted(part['shared_groups'], 'group')}"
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


def explained(row: Entry, reasons: Sequence[str] = ()) -> list[str]:
    """Return a pair's `reasons` for failing, then its other findings, then their cause."""
    said = "\n".join(reasons)
    more = [text for text in [*row["findings"], row.get("cause")] if text and text not in said]
    return list(map(printable, [*reasons, *more]))


def findings(run: Entry) -> list[str]:
    """Return what was found in each pair, unless its failure says so."""
    reasons = {failure["row"]: failure["reasons"] for failure in run["summary"]["failures"]}
    lines = []
    for index, row in enumerate(run["results"]):
        told = reasons.get(index, ())
        if found := explained(row, told)[len(told) :]:
            lines.append(f"{printable(row['dist'])}: {'; '.join(found)}")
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
        checks = [check for check in run["settings"]["checks"].values() if check["decides"]]
        limits = limits | {check["column"]: check["limit"] for check in checks}
        ceilings = [
            *run["settings"]["lower_is_better"],
            *(c["column"] for c in checks if c["sign"] < 0),
        ]
        wanted = [
            f"{m} at {'most' if m in ceilings else 'least'} {at:g}" for m, at in limits.items()
        ]
        failed = f"{len(summary['failures']):,}" if summary["failures"] else "none"
        parts.append(f"{failed} failed (required: {some(wanted, len(wanted))})")
    return ", ".join(parts) + "."
