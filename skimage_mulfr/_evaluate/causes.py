"""Try the common mistakes on a flagged picture, so that its message names the real one."""

import itertools

import numpy as np

from .._definition.pair import Pair
from .._files.align import AlignedPair
from .flags import Finding

_SAMPLES_PER_AXIS = 64
# A mistake fits if it leaves at most this share of the squared error.
_LEFT = 1 / 8
# The mean squared distance from grey, in data ranges, of a picture that has colour to lose.
_COLOURFUL = (2 / 255) ** 2
_FLIPS = {(1,): "upside down", (2,): "mirrored", (1, 2): "turned by 180°"}
_GAMMAS = np.geomspace(1 / 3, 3, 45)


def with_cause(findings: dict[str, Finding], source: AlignedPair, pair: Pair) -> dict[str, Finding]:
    """Return `findings` with the mistake that explains them, if one does."""
    in_memory = isinstance(pair.ref, np.ndarray) and isinstance(pair.dist, np.ndarray)
    if not (in_memory and pair.ref.ndim == 4):
        return findings
    lattice = (slice(None), *(slice(None, None, n // _SAMPLES_PER_AXIS | 1) for n in pair.stop))
    valid = pair.valid(np)
    counted = np.ones((1, *pair.ref.shape[2:]), bool) if valid is None else valid[0]

    def samples(flip: tuple[int, ...] = ()) -> tuple[np.ndarray, np.ndarray]:
        kept = (counted[lattice] & np.flip(counted, flip)[lattice])[0]
        ref, dist = np.flip(pair.ref[0], flip)[lattice], pair.dist[0][lattice]
        return ref[:, kept] / float(pair.data_range), dist[:, kept] / float(pair.data_range)

    ref, dist = samples()
    if not ref.size:
        return findings
    bar = _LEFT * _error(ref, dist)
    errors = {name: _error(*samples(flip)) for flip, name in _FLIPS.items()}
    is_rgb = source.for_viewing and not source.planes and len(ref) >= 3
    for order in itertools.permutations(range(3)) if is_rgb else ():
        name = "".join("RGB"[channel] for channel in order)
        errors[f"in the order {name}, not RGB"] = _error(ref[list(order)], dist[:3])
    best = min(errors, key=errors.__getitem__)
    if errors[best] < bar:
        return findings | {"mixup": Finding(bar, f"the output is {best}")}
    if is_rgb and dist.std() > ref.std() / 4:
        before, after = (image[:3].var(axis=0).mean() for image in (ref, dist))
        if before > max(_COLOURFUL, 100 * after):
            return findings | {"mixup": Finding(bar, "the output is grey: its colour was removed")}
    if not source.for_viewing or source.planes:
        return findings
    return _with_tone(findings, ref[:3], dist[:3], bar)


def _with_tone(
    findings: dict[str, Finding], ref: np.ndarray, dist: np.ndarray, bar: float
) -> dict[str, Finding]:
    """One curve for all channels moves their means apart, but it is no colour cast."""
    if ref.std() < 0.02:  # Any curve fits a flat picture.
        return findings
    straight = np.polyval(np.polyfit(ref.ravel(), dist.ravel(), 1), ref)
    line = _error(straight, dist)
    curve, gamma = min((_error(ref.clip(0) ** gamma, dist), gamma) for gamma in _GAMMAS)
    # A cast that is real leaves the channels' means apart about the best curve too.
    fitted = ref.clip(0) ** gamma if curve < line else straight
    apart, left = (np.ptp((dist - image).mean(axis=1)) for image in (ref, fitted))
    # These changes are milder than a mixup, so coding leaves more of their error.
    if min(line, curve) >= 3 * bar or left > max(apart / 4, 1 / 255):
        return findings
    kept = {flag: finding for flag, finding in findings.items() if flag != "cast"}
    if curve < min(line, bar):
        return kept | {"gamma": Finding(bar, f"a gamma of about {gamma:.2g} was applied")}
    return kept if kept.keys() & {"gain", "shift"} else findings


def _error(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.mean((first - second) ** 2)) if first.size else np.inf
