"""Match names that differ only in what all of a folder's names share, such as "_x4_SwinIR"."""

import os
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate, product
from typing import NamedTuple

# A number, a scale such as the "x4" of "babyx4", a word of camelCase or capitals, or any other.
_WORD = re.compile(r"\d+|x(?=\d)|[A-Z]?(?:(?!x\d)[^\W\d_A-Z])+|[A-Z]+(?![a-z])|.", re.DOTALL)
_CHARACTER = re.compile(r"\d+|.", re.DOTALL)


class Affixes(NamedTuple):
    """What stands before and after the part by which names match."""

    prefix: str
    suffix: str

    def core(self, name: str) -> str:
        return name[len(self.prefix) : len(name) - len(self.suffix)]

    def around(self, core: str) -> str:
        return f"{self.prefix}{core}{self.suffix}"


class Renaming(NamedTuple):
    """The reference's name for each output's, and both sides as patterns, such as "*_x4"."""

    names: dict[str, str]
    ref: str
    dist: str


def match_affixed(refs: Iterable[str], dists: Iterable[str]) -> list[Renaming]:
    """Return a renaming for each subfolder whose names can be matched in exactly one way.

    Names are relative paths without extension. A subfolder in which any two are equal is left
    alone: it pairs by name, and the rest are missing.

    Examples
    --------
    >>> match_affixed(["baby", "bird"], ["baby_x4", "bird_x4"])
    [Renaming(names={'baby_x4': 'baby', 'bird_x4': 'bird'}, ref='*', dist='*_x4')]
    >>> match_affixed(["0801", "0802"], ["0901", "0902"])
    []
    """
    left, right = _by_folder(refs), _by_folder(dists)
    found = []
    for folder in sorted(left.keys() & right.keys()):
        if left[folder].isdisjoint(right[folder]) and (one := _only(left[folder], right[folder])):
            names = {folder + dist: folder + ref for dist, ref in one.names.items()}
            found.append(Renaming(names, one.ref, one.dist))
    return found


def _by_folder(names: Iterable[str]) -> dict[str, set[str]]:
    folders = defaultdict(set)
    for name in names:
        folder, slash, own = name.rpartition("/")
        folders[folder + slash].add(own)
    return folders


class _Side(NamedTuple):
    """A folder's names, and how many characters can be dropped from the start and end of all."""

    names: set[str]
    starts: list[int]
    ends: list[int]


def _side(names: set[str], part: re.Pattern[str]) -> _Side:
    """Names are cut between parts, so numbers stay whole."""
    lengths, cuts = [list(map(len, part.findall(name))) for name in names], []
    for way in (1, -1):
        shared = os.path.commonprefix([name[::way] for name in names])  # noqa: RUF071
        places = set(range(len(shared) + 1))
        cuts.append([0, *sorted(places.intersection(*(accumulate(n[::way]) for n in lengths)))])
    return _Side(names, *cuts)


def _only(refs: set[str], dists: set[str]) -> Renaming | None:
    """The one way to give every name of the smaller side a partner, if there is just one."""
    # A reference is never cut inside a word, or "cat, car" would meet "bat, bar".
    in_words = min(len(refs), len(dists)) > 1
    sides = [_side(dists, _CHARACTER if in_words else _WORD), _side(refs, _WORD)]
    # The side with fewer names comes first; of two lone names, the longer.
    way = 1 if (len(dists), len(min(refs))) <= (len(refs), len(min(dists))) else -1
    few, many = sides[::way]
    if len(many.names) == 1:
        # A lone name shares all of itself, so "cat_x4" would meet "dog_x4", unless one is whole.
        many = _Side(many.names, [0], [0])
    found: dict[str, str] = {}
    cuts = []
    for cut, other in _alignments(few, many):
        if partners := _partners(few.names, cut, many.names, other):
            if found and partners != found:
                return None
            found = partners
            cuts.append((other, cut)[::way])
    if not found:
        return None
    ours, theirs = min(cuts, key=lambda both: [(len(a + b), len(a)) for a, b in both])
    names = found if way == 1 else {dist: ref for ref, dist in found.items()}
    return Renaming(names, ours.around("*"), theirs.around("*"))


def _partners(few: set[str], cut: Affixes, many: set[str], other: Affixes) -> dict[str, str]:
    """Each name's partner among `many`, or nothing if one has none."""
    partners = {}
    for name in few:
        core = cut.core(name)
        if not any(map(str.isalnum, core)) or (partner := other.around(core)) not in many:
            return {}
        partners[name] = partner
    return dict(sorted(partners.items()))


def _alignments(few: _Side, many: _Side) -> Iterator[tuple[Affixes, Affixes]]:
    """Yield the least that both sides must drop, for each way to lay one name over a partner.

    Whatever is left of the partner after the deepest cut must occur in the name.
    """
    name, shortest = min(few.names, key=len), min(map(len, many.names))
    starts, ends = set(few.starts), set(few.ends)
    # There is just one, unless what all begin with overlaps what all end with.
    deepest = {
        many.ends[bisect_left(many.ends, shortest - start) - 1]: start
        for start in many.starts
        if start < shortest
    }
    for partner, (end, start) in product(many.names, deepest.items()):
        core, at = partner[start : len(partner) - end], -1
        while (at := name.find(core, at + 1)) >= 0:
            after = len(name) - at - len(core)
            left = _widen(name, at, starts, partner, start, many.starts)
            right = left and _widen(name[::-1], after, ends, partner[::-1], end, many.ends)
            if left and right:
                yield Affixes(left[0], right[0][::-1]), Affixes(left[1], right[1][::-1])


def _widen(
    name: str, at: int, places: set[int], partner: str, start: int, cuts: list[int]
) -> tuple[str, str] | None:
    """The shortest prefixes after which the two agree, up to `at` and `start`."""
    for cut in cuts:
        own = at - start + cut
        if cut <= start and own in places and name[own:at] == partner[cut:start]:
            return name[:own], partner[:cut]
    return None
