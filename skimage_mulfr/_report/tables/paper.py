"""What the Markdown and LaTeX tables of a run hold."""

from collections.abc import Iterator, Sequence

from ..results import DECIBEL_CAP, Entry
from ..text import some
from .listings import Field
from .markup import Series, Sheet, write_sheet
from .wording import preparation, which_score


def render_paper(run: Entry, metrics: Sequence[Field], language: str) -> str:
    """Return the table of methods by data set; with an anchor, that of the codecs' BD-rates."""
    summary, settings = run["summary"], run["settings"]
    parts = summary["sets"] or [summary | {"set": ""}]
    caption = [*preparation(settings), which_score(settings)]
    if settings["anchor"] is not None:
        sheet = _bd_rates(parts, metrics)
        caption.insert(0, f"BD-rate against {settings['anchor']}, in percent.")
        caption += [
            f"{entry['codec']} by {entry['metric']}{part['set'] and ' in '}{part['set']}: "
            f"{entry['reason']}."
            for part in parts
            for entry in part["bd_rate"]
            if entry["reason"]
        ]
    else:
        sheet = _means(summary, parts, metrics, settings["lower_is_better"])
        caption += _omissions(parts, run["results"])
    return write_sheet(sheet, " ".join(caption), language)


def _omissions(parts: Sequence[Entry], rows: Sequence[Entry]) -> Iterator[str]:
    """A table travels alone, so its caption says what the means leave out."""
    for part in parts:
        if left_out := part["left_out_references"]:
            shared, where = part["shared_references"], part["set"] and f" of {part['set']}"
            lacking = some([entry["method"] for entry in part["ranking"] if entry["missing"]])
            cause = f", as {lacking} lacks the others" if lacking else ""
            yield f"The means{where} are over {shared} of {shared + left_out} references{cause}."
    if any(row["psnr"] > DECIBEL_CAP for row in rows):
        yield f"No PSNR counts for more than {DECIBEL_CAP:g} dB."


def _means(
    summary: Entry, parts: Sequence[Entry], metrics: Sequence[Field], lower: Sequence[str]
) -> Sheet:
    names = [entry["method"] for entry in summary["methods"]]
    by_rate, columns = summary["compares_codecs"], []
    for part in parts:
        means = {entry["method"]: entry for entry in part["ranking"]}
        for field in [*metrics, *[Field("bpp", "bpp", ".3f")] * bool(summary["curves"])]:
            sign = 0 if by_rate or field.key == "bpp" else -1 if field.key in lower else 1
            values = [means.get(name, {}).get(f"mean_{field.key}") for name in names]
            spec = (field.spec or "").replace("5", "4")  # As many digits as papers print.
            columns.append(Series(part["set"], field.title, spec, sign, values))
    return Sheet("method", names, columns)


def _bd_rates(parts: Sequence[Entry], metrics: Sequence[Field]) -> Sheet:
    names = list({entry["codec"]: None for part in parts for entry in part["bd_rate"]})
    columns = []
    for part in parts:
        found = {(entry["codec"], entry["metric"]): entry["percent"] for entry in part["bd_rate"]}
        for field in metrics:
            values = [found.get((name, field.key)) for name in names]
            columns.append(Series(part["set"], field.title, "+z.1f", -1, values))
    return Sheet("codec", names, columns)


def render_agreement(statistics: Sequence[Entry], language: str) -> str:
    """Return the table of metrics by kind, with how well each follows the ratings."""
    names = list(dict.fromkeys(entry["metric"] for entry in statistics))
    columns = []
    for kind in dict.fromkeys(entry["kind"] for entry in statistics):
        own = [entry for entry in statistics if entry["kind"] == kind]
        for title in ("Spearman", "Pearson"):
            found = [entry[title.lower()] for entry in own]
            values = [value and abs(value) for value in found]
            columns.append(Series(kind or "overall", title, ".3f", 1, values))
    caption = "Correlations with the ratings, without sign. Pearson's is after a logistic fit."
    return write_sheet(Sheet("metric", names, columns), caption, language)
