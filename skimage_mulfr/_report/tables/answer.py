"""Which is better? The answer, in the sentences that open the terminal's output and the page."""

from collections.abc import Mapping

import scipy

from ..results import DECIBEL_CAP, Entry
from ..text import counted, p_text, printable, some

# A lead that so many pictures would not show is too small to look for.
MOST_PICTURES = 1000

_NO_ANCHOR = "Settings are not ranked, since they differ in rate. Name an anchor for BD-rates."


def answer(
    part: Entry, summary: Entry, titles: Mapping[str, str], anchor: str | None
) -> str | None:
    """Return the answer for the run's `summary`, or for a `part` of it. One method has none."""
    if len(summary["methods"]) < 2 and anchor is None:
        return None
    if part.get("limited_to"):
        return " ".join(each["answer"] for each in summary["sets"])
    said = []
    if anchor is not None:
        own = [entry for entry in part["bd_rate"] if entry["metric"] == part["ranked_by"]]
        said.append(_by_rate(own, titles[part["ranked_by"]], anchor))
    if not summary["compares_codecs"]:
        said.append(_by_ranking(part, titles))
    text = " ".join(said) or _NO_ANCHOR
    return printable(f"{part['set']}: {text}" if "set" in part else text)


def _by_ranking(part: Entry, titles: Mapping[str, str]) -> str:
    title, ranking = titles[part["ranked_by"]], part["ranking"]
    if len(ranking) < 2:
        who = f"only {ranking[0]['method']} has {title}" if ranking else None
        return f"There is no ranking, as {who or f'no reference has {title} for every method'}."
    best, second = ranking[:2]
    ours, theirs, pictures = best["method"], second["method"], part["shared_references"]
    if best["rank"] is None:
        said = ["No method wins: they score 0, and a method that scores 0 has no rank."]
    elif best["tied"] == pictures:
        said = [f"{ours} and {theirs} are level by {title} on {counted(pictures, 'picture')}."]
    else:
        verb = "wins" if best["lead_is_clear"] else "is ahead"
        count = f"{best['won']:,} of {counted(pictures, 'picture')}"
        if rest := [f"{key} {best[key]:,}" for key in ("lost", "tied") if best[key]]:
            count += f" ({', '.join(rest)})"
        said = [f"{ours} {verb} by {title}: it beats {theirs} on {count}, {_margin(best)}."]
        said.append(_certainty(best, part))
    if disputes := best["lead_disputed_by"]:
        said.append(f"But {theirs} clearly wins by {some([titles[key] for key in disputes])}.")
    if left_out := part["left_out_references"]:
        lacking = [entry["method"] for entry in ranking if entry["missing"]] or ["every method"]
        said.append(f"Left out: {counted(left_out, 'picture')} missing for {some(lacking)}.")
    return " ".join(said)


def _margin(best: Entry) -> str:
    key, spec, unit = ("lead", ".3g", "") if best["lead_db"] is None else ("lead_db", ".2f", " dB")
    lead, low, high = (best[key + end] for end in ("", "_low", "_high"))
    text = f"by {lead:{spec}}{unit} on average"
    if low is None:
        return text
    return f"{text} (95% interval {low:{spec}} to {high:{spec}}, {_p(best['p_value'])})"


def _p(p_value: float) -> str:
    return f"p = {p_text(p_value)}".replace("= <", "<")


def _certainty(best: Entry, part: Entry) -> str:
    noun = "picture" if part["shared_groups"] == part["shared_references"] else "group"
    if best["lead_is_clear"]:
        return "The lead is clear, so no more pictures are needed."
    if best["lead_is_clear"] is None:
        return f"One {noun} cannot show whether the lead holds: more are needed."
    if best["lead_rests_on_flags"]:
        return "The lead is not clear, since it rests on pairs where only the leader is flagged."
    # One huge lead, such as an exact copy's, widens Student's interval, but not the sign test.
    chance = 2 * scipy.special.bdtr(best["lost"], best["won"] + best["lost"], 0.5)
    if noun == "picture" and chance < 0.05:
        return f"The lead is not clear, but so many wins are no luck (sign test, {_p(chance)})."
    needed = best["groups_needed"]
    if needed is None:
        return f"The lead is not clear, as no value counts for more than {DECIBEL_CAP:g} dB."
    if needed > MOST_PICTURES:
        return f"They are as good as level: over {MOST_PICTURES:,} {noun}s would be needed to tell."
    return f"The lead is not clear: about {counted(needed, noun)} are needed to tell."


def _by_rate(entries: list[Entry], title: str, anchor: str) -> str:
    known = [entry for entry in entries if entry["percent"] is not None]
    others = [entry["codec"] for entry in entries if entry["percent"] is None]
    said = [f"There is no BD-rate against {anchor} for {some(others)}."] if others else []
    if not known:
        return said[0] if said else f"There is no codec to compare with {anchor}."
    best = min(known, key=lambda entry: entry["percent"])
    codec, percent, low, high = (best[key] for key in ("codec", "percent", "low", "high"))
    is_clear, saves = low is not None and low * high > 0, percent < 0
    text = (
        f"{codec if saves else anchor} {'wins' if is_clear else 'is ahead'}: at equal {title}, "
        f"{codec} needs {abs(percent):.1f}% {'fewer' if saves else 'more'} bits than {anchor}, "
        f"and saves bits on {best['won']:,} of {counted(best['references'], 'picture')}"
    )
    text += "." if low is None else f" (95% interval {low:+.1f}% to {high:+.1f}%)."
    certainty = "clear, so no more" if is_clear else "not clear, so more"
    text += f" The difference from {anchor} is {certainty} pictures are needed."
    if best["reason"]:
        text += f" Left out: {best['reason']}."
    return " ".join([text, *said])
