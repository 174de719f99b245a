"""Match names that differ only in what all of a folder's names share, such as "_x4_SwinIR"."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import product
from typing import NamedTuple

# A number, a scale such as the "x4" of "babyx4", a word of camelCase or capitals, or any other.
_WORD = re.compile(r"\d+|x(?=\d)|[A-Z]?(?:(?!x\d)[^\W\d_A-Z])+|[A-Z]+(?![a-z])|.", re.DOTALL)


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


def _only(refs: set[str], dists: set[str]) -> Renaming | None:
    """The one way to give every name of the smaller side a partner, if there is just one."""
    # Two lone names share all of themselves, so "cat_x4" would meet "dog_x4", unless one is whole.
    lone = len(refs) == len(dists) == 1
    # A reference is never cut inside a word, or "cat, car" would meet "bat, bar".
    cuts = product(_cuts(refs, in_words=False), _cuts(dists, min(len(refs), len(dists)) > 1))
    found = None
    for ours, theirs in cuts:
        if lone and any(ours) and any(theirs):
            continue
        if len(dists) <= len(refs):
            names = _partners(dists, theirs, refs, ours)
        else:
            names = {dist: ref for ref, dist in _partners(refs, ours, dists, theirs).items()}
        if names and found and names != found.names:
            return None
        if names and not found:  # The first drops least.
            found = Renaming(names, ours.around("*"), theirs.around("*"))
    return found


def _partners(few: set[str], cut: Affixes, many: set[str], other: Affixes) -> dict[str, str]:
    """Each name's partner among `many`, or nothing if one has none."""
    partners = {}
    for name in few:
        core = cut.core(name)
        if not any(map(str.isalnum, core)) or (partner := other.around(core)) not in many:
            return {}
        partners[name] = partner
    return dict(sorted(partners.items()))


def _cuts(names: Collection[str], in_words: bool) -> Iterator[Affixes]:
    """Everything that can be dropped from all `names`, shortest first. Numbers stay whole."""
    listed = list(names)
    head, tail = (os.path.commonprefix([n[::way] for n in listed]) for way in (1, -1))  # noqa: RUF071
    starts, ends = set(range(len(head) + 1)), set(range(len(tail) + 1))
    for name in listed:
        places = {0}
        for word in _WORD.finditer(name):
            whole = not in_words or word[0].isdigit()
            places.update([word.end()] if whole else range(word.start(), word.end() + 1))
        starts &= places
        ends &= {len(name) - place for place in places}
    shortest = min(map(len, listed))
    for start, end in sorted(product(starts, ends), key=lambda cut: (sum(cut), cut)):
        if start + end < shortest:
            yield Affixes(head[:start], tail[:end][::-1])
