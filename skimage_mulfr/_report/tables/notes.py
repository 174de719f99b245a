"""What a reader must know to take the tables rightly, above all what they leave out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from ..results import DECIBEL_CAP, Entry, shown_parts
from ..text import counted, printable, some

# So many skipped files are named in a note. JSON has them all.
NAMED_FILES = 10


def notes(summary: Entry, rows: Sequence[Entry]) -> list[str]:
    """Return the notes of a run."""
    found = [*_on_pairing(summary), *_on_reading(rows)]
    if summary["flagged"]:
        found.append(flagged_note(rows))
    if len(kinds := list(summary["scores"])) > 1:
        found.append(
            f"The {some(kinds)} scores cannot be averaged, so each has its own means and ranking."
        )
    if len(rows) > 1 and any(row["psnr"] > DECIBEL_CAP for row in rows):
        found.append(f"A ranking counts an exact copy as {DECIBEL_CAP:g} dB, and nothing as more.")
    if any(0 < m["identical"] < m["pairs"] for m in summary["methods"]):
        found.append("Among the methods' own means, PSNR leaves out identical pairs.")
    if summary["data_range_differs"]:
        found.append(
            f"The data range differed between pairs, from {summary['data_range_min']:g} to "
            f"{summary['data_range_max']:g}. Set one if the images share a scale."
        )
    for part in shown_parts(summary):
        own = [] if summary["compares_codecs"] else [*_on_ranking(part, summary)]
        own += curve_notes(part) if part is summary or summary["limited_to"] else ()
        found += [f"{part['set']}: {note}" if "set" in part else note for note in own]
    if summary["compares_codecs"] and not summary["bd_rate"]:
        found.append("To rank the codecs' settings whatever their rates, name a metric to rank by.")
    return list(map(printable, found))


def flagged_note(rows: Sequence[Entry]) -> str:
    """Return the note that names the flagged pairs."""
    flagged = [row["dist"] for row in rows if row["flags"]]
    return printable(f"{counted(len(flagged), 'pair')} flagged: {some(flagged)}.")


def _on_pairing(summary: Entry) -> Iterator[str]:
    methods: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for entry in summary["renamed"]:
        dist, ref = (entry[side].replace("*", "NAME") for side in ("dist", "ref"))
        methods[dist, ref][entry["method"]] = None
    for (dist, ref), own in methods.items():
        yield f"In {', '.join(own)}, each {dist} was paired with the reference {ref}."
    if skipped := summary["skipped"]:
        names = some(skipped, NAMED_FILES)
        yield f"{counted(len(skipped), 'file')} of other formats skipped: {names}."


def _on_reading(rows: Sequence[Entry]) -> Iterator[str]:
    """What was converted, dropped or corrected. A sentence that pairs share stands once."""
    outputs = defaultdict(list)
    for row in rows:
        for note in [*row.get("notes", ()), *row.get("corrections", ())]:
            outputs[note].append(row["dist"])
    for note, own in outputs.items():
        yield f"{f'All {len(own):,} pairs' if len(own) == len(rows) > 1 else some(own)}: {note}"


def _on_ranking(part: Entry, summary: Entry) -> Iterator[str]:
    by, ranking = part["ranked_by"], part["ranking"]
    for entry, next_one in pairwise(ranking):
        ours, theirs = entry["method"], next_one["method"]
        if entry["lead_rests_on_flags"]:
            yield f"The lead of {ours} rests on its flagged pairs."
        if others := " and ".join(entry["lead_disputed_by"]):
            yield (
                f"The metrics disagree: {ours} clearly leads {theirs} by {by}, "
                f"but is clearly behind by {others}."
            )
    if any(entry["rank"] is None for entry in ranking[1:]):
        yield "A method that scores 0 has no rank: its outputs do not match at all."
    if len(ranking) > 1 and part["left_out_references"]:
        used, left_out = part["shared_references"], part["left_out_references"]
        lacking = some([f"{e['method']} lacks {e['missing']:,}" for e in ranking if e["missing"]])
        cause = lacking or f"the others have no {by}"
        yield f"The ranking uses {used:,} of {used + left_out:,} references: {cause}."
    ranked = {entry["method"] for entry in ranking}
    unranked = [entry["method"] for entry in summary["methods"] if entry["method"] not in ranked]
    if ranked and unranked:
        yield f"Not ranked, for want of any {by}: {some(unranked)}."


def curve_notes(part: Entry) -> Iterator[str]:
    """Yield what the curves of the run, or of one data set, leave out."""
    drawn = [curve for curve in part["curves"] if curve["points"]]
    if short := [curve for curve in drawn if curve["left_out"]]:
        used, left_out = min((curve["references"], curve["left_out"]) for curve in short)
        lacking = some([name for curve in drawn for name in curve["incomplete"]])
        total = used + left_out
        yield f"The curves use {used:,} of {total:,} references. Points are missing for {lacking}."
    if unsized := [curve["codec"] for curve in part["curves"] if not curve["points"]]:
        yield f"No curve is drawn for {some(unsized)}, as no output's size is known."
    if lone := [curve["methods"][0] for curve in part["off_curves"]]:
        yield f"On no curve, for want of two settings of known size: {some(lone)}."
