"""Curves of quality against rate, and the Bjøntegaard delta rate between them."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

import numpy as np

from ..._definition.errors import Keyword, OptionError
from ..._report.results import Entry
from .data_sets import cell
from .intervals import student

# A codec's rows by reference.
Runs = dict[str, list[Entry]]

_NUMBER, _END = r"\d+(?:[.,p]\d+)?", r"(?:\.[a-z]\w{1,3}|\.26\d)?"
_KNOBS = "q|qp|cq|crf|quality|d|distance|bpp|rate"
# "epoch-20" and "model-v2" are no codecs, so unasked only a setting that is known makes a curve.
_KNOWN_SETTING = rf"(?:{_KNOBS})[-_= ]?{_NUMBER}|{_NUMBER}(?:k|m|[km]bps|bpp)"
_ANY_SETTING = rf"{_KNOWN_SETTING}|[a-z]*=?{_NUMBER}[a-z]*"


def codec_of(method: str, any_setting: bool = False) -> str | None:
    """Return the name of a method without its setting, or None if it ends in none.

    Examples
    --------
    >>> codec_of("jpeg-q20"), codec_of("x264_crf23.mp4"), codec_of("av1/500k"), codec_of("epoch-9")
    ('jpeg', 'x264', 'av1', None)
    """
    for setting in (_KNOWN_SETTING, _ANY_SETTING)[: 1 + any_setting]:
        if found := re.fullmatch(rf"(.+?)[-_ /.@]+(?:{setting}){_END}", method, re.I | re.S):
            return found[1]
    return None


def is_setting(name: str) -> bool:
    """Return whether a name is nothing but a codec's setting, such as "q20" or "crf23.mp4"."""
    return bool(re.fullmatch(rf"(?:{_KNOWN_SETTING}){_END}", name, re.I))


def given_rate(columns: Entry, pixels: int, own: float | None) -> float | None:
    """Return the bits per pixel that the user's columns state, or else the output's `own`."""
    for column, factor in (("bpp", 1.0), ("bytes", 8 / pixels)):
        if (stated := cell(columns, column)) is not None:
            try:
                rate = float(str(stated)) * factor
            except ValueError:
                return None
            return rate if 0 < rate < math.inf else None
    return own


def check_anchor(anchor: str, codecs: Iterable[str | None]) -> None:
    """Refuse an anchor that is none of the pairs' `codecs`, or the only one."""
    known = list(dict.fromkeys(filter(None, codecs)))
    if anchor not in known or len(known) < 2:
        raise OptionError(
            Keyword("anchor", anchor),
            f" must be one of two or more codecs, and there are: {', '.join(known) or 'none'}. "
            "Name outputs like jpeg-q20 and webp-q20, or give the table a column codec.",
        )


def name_codec(method: str, columns: Entry, any_setting: bool) -> str | None:
    """Return the codec of a pair: its cell in the column ``codec``, or else its method's."""
    given = cell(columns, "codec")
    return codec_of(method, any_setting) if given is None else str(given)


def find_curves(rows: Sequence[Entry], any_setting: bool) -> dict[str, Runs]:
    """Return the rows of each codec. Without `any_setting`, one needs two for some reference."""
    codecs: dict[str, Runs] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if (codec := name_codec(row["method"], row, any_setting)) is not None:
            codecs[codec][row["ref"]].append(row)
    return {
        codec: dict(runs)
        for codec, runs in codecs.items()
        if any_setting or any(len(own) > 1 and all(map(_rate, own)) for own in runs.values())
    }


def off_curves(rows: Sequence[Entry], codecs: Mapping[str, Runs]) -> dict[str, Runs]:
    """Return the rows of each method that is on no curve, if there are `codecs`."""
    placed = {id(row) for runs in codecs.values() for own in runs.values() for row in own}
    lone: dict[str, Runs] = {}
    for row in rows if codecs else ():
        if id(row) not in placed:
            name = row["method"] + " alone" * (row["method"] in codecs)
            lone.setdefault(name, {}).setdefault(row["ref"], []).append(row)
    return lone


def _rate(row: Entry) -> float | None:
    return row["bpp"] or None


def mean_curves(
    codecs: Mapping[str, Runs], lone: Mapping[str, Runs], metrics: Sequence[str]
) -> Entry:
    """Return the points of the `codecs` and of the `lone` methods.

    They are means over the references that have every codec's every point, if there are any.
    """
    every = {ref for runs in codecs.values() for ref in runs}
    whole = {name: _whole(runs) for name, runs in {**codecs, **lone}.items()}
    shared = every.intersection(*(whole[codec] for codec in codecs if whole[codec]))

    def describe(name: str, runs: Runs) -> Entry:
        used = [own for ref, own in whole[name].items() if ref in shared] or [*whole[name].values()]
        points = [_point(rows, metrics) for rows in zip(*used, strict=True)]
        sized = Counter[str]()
        for row in (row for own in runs.values() for row in own):
            sized[row["method"]] += bool(_rate(row))
        short = [method for method, count in sized.items() if count < len(every)] or [name]
        return {
            "codec": name,
            "methods": list(sized),
            "references": len(used),
            "left_out": len(every | runs.keys()) - len(used),
            "incomplete": short if every - whole[name].keys() else [],
            "points": sorted(points, key=lambda point: point["bpp"]),
        }

    found = {"curves": codecs, "off_curves": lone}
    return {key: [describe(*each) for each in own.items()] for key, own in found.items()}


def _whole(runs: Runs) -> Runs:
    """The references that have all the points, each with its rows in the same order."""
    sized = {ref: list(filter(_rate, own)) for ref, own in runs.items()}
    most, rates = max(map(len, sized.values())), defaultdict(list)
    for row in (row for own in sized.values() for row in own):
        rates[row["method"]].append(row["bpp"])
    # By its mean rate, a setting keeps its place even where one picture has them out of order.
    place = {method: (fmean(own), method) for method, own in rates.items()}
    return {
        ref: sorted(own, key=lambda row: (place[row["method"]], row["bpp"]))
        for ref, own in sized.items()
        if len(own) == most > 0
    }


def _point(rows: Sequence[Entry], metrics: Sequence[str]) -> Entry:
    values = {key: [row[key] for row in rows] for key in ("bpp", *metrics)}
    method, *others = {row["method"] for row in rows}
    means = {key: None if None in own else fmean(own) for key, own in values.items()}
    return {"method": None if others else method} | means


def bd_rates(codecs: Mapping[str, Runs], anchor: str, signs: Mapping[str, int]) -> list[Entry]:
    """Return how many more bits each codec needs than `anchor`, in percent, by each metric.

    `signs` has 1 for a metric of which more is better, and -1 for the others.
    """
    return [
        {"codec": codec, "metric": metric, **_mean_bd_rate(codecs.get(anchor, {}), runs, metric, s)}
        for codec, runs in codecs.items()
        if codec != anchor
        for metric, s in signs.items()
    ]


class _NoRate(Exception):
    """Why two curves have no BD-rate."""


def _mean_bd_rate(anchor: Runs, runs: Runs, metric: str, sign: int) -> Entry:
    percents, groups, faults = [], [], Counter[str]()
    shared = [ref for ref in runs if ref in anchor]
    for ref in shared:
        try:
            ours = _curve(anchor[ref], metric, sign, "the anchor's curve")
            percents.append(_bd_rate(ours, _curve(runs[ref], metric, sign, "the curve")))
            groups.append(runs[ref][0]["group"])
        except _NoRate as fault:
            faults[str(fault)] += 1
    count = len(anchor.keys() | runs.keys())
    if shared and count > len(shared):
        faults["it or the anchor has no score"] = count - len(shared)
    where = " for {} of " + f"{count} references" if count > 1 else ""
    reason = "; ".join(fault + where.format(own) for fault, own in faults.most_common())
    # The mean of a minority would describe the pictures that happened to suit both curves.
    if 2 * len(percents) <= len(shared):
        percents, reason = [], reason or "no reference was scored for both it and the anchor"
    test = student(percents, groups, least=-100.0)
    return {
        "percent": test.mean,
        "low": test.low,
        "high": test.high,
        "references": len(percents),
        "won": sum(percent < 0 for percent in percents),
        "reason": reason or None,
    }


def _curve(rows: Sequence[Entry], metric: str, sign: int, name: str) -> np.ndarray:
    """Quality and the logarithm of rate, in two rows that both rise."""
    if not all(map(_rate, rows)):
        raise _NoRate(f"{name} has an output of unknown size")
    # Two settings may give one file. A lossless one has an infinite PSNR, which is on no curve.
    known = (row for row in rows if row[metric] is not None and math.isfinite(row[metric]))
    points = sorted({(math.log(row["bpp"]), sign * row[metric]) for row in known})
    if len(points) < 2:
        raise _NoRate(f"{name} has fewer than 2 points")
    curve = np.array(points).T[::-1]
    if not (np.diff(curve) > 0).all():
        raise _NoRate(f"{name} does not rise")
    return curve


def _bd_rate(anchor: np.ndarray, other: np.ndarray) -> float:
    """The mean ratio of rates at equal quality (Bjøntegaard, VCEG-M33), as a change in percent."""
    from scipy.interpolate import PchipInterpolator  # Spares other runs the import.

    low, high = max(anchor[0, 0], other[0, 0]), min(anchor[0, -1], other[0, -1])
    if not low < high:
        raise _NoRate("the curves do not overlap")
    before, after = (PchipInterpolator(*curve).integrate(low, high) for curve in (anchor, other))
    return 100 * math.expm1((after - before) / (high - low))
