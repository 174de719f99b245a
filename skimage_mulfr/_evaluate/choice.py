"""Which of the two scores a run uses, if the user names no features."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._definition.errors import OptionError
from .._definition.features import DEFAULT_FEATURES, PERCEPTUAL, resolve_features
from .._definition.options import Options
from .._files.align import AlignedPair

PRESET, DEFAULT, CUSTOM = "perceptual", "default", "custom"

# Resampling and sharpening take a picture's floats past black and white by this share of the range.
OVERSHOOT = 0.1
# Black and white in the other customary forms of RGB, by the kind of dtype.
_SCALES = {"f": ((-1, 1), (0, 255)), "u": ((0, 65535),)}


def parse_features(features: Any) -> tuple[Any, bool]:
    """Return `features` as `Options` takes them, and whether they are left to the run."""
    name = features[0] if isinstance(features, list | tuple) and len(features) == 1 else features
    if isinstance(name, str) and name in ("auto", DEFAULT):
        return DEFAULT_FEATURES, name == "auto"
    return features, False


def score_name(options: Options) -> str:
    """Return what outputs call the score from these features."""
    if options.features == PERCEPTUAL:
        return PRESET
    return DEFAULT if options.features == resolve_features(DEFAULT_FEATURES) else CUSTOM


def with_preset(options: Options) -> Options | None:
    """Return the options with the preset, or None if their window does not suit it."""
    try:
        return replace(options, features=PERCEPTUAL)
    except OptionError:
        return None


def with_purpose(pair: AlignedPair, options: Options) -> AlignedPair:
    """Return `pair`, knowing whether it was made to be looked at. Asking for the preset says so."""
    ref, axes = pair.ref, pair.axes
    channels = 1 if axes.channel is None else ref.shape[axes.channel]
    if channels - pair.has_alpha not in (1, 3):
        return pair
    pair = replace(pair, for_viewing=pair.for_viewing or options.features == PERCEPTUAL)
    if pair.declared or len(axes.without(tuple(ref.shape), *axes[:2])) != 2:
        return pair
    # An array says nothing of itself, so it counts only in the forms that pictures usually have.
    if ref.dtype == np.uint8:
        return replace(pair, for_viewing=True)
    if not (isinstance(ref, np.ndarray) and ref.size and channels == 3 and ref.dtype.kind in "fu"):
        return pair
    low, high = float(ref.min()), float(ref.max())
    if ref.dtype.kind == "f" and -OVERSHOOT * high <= low <= high <= 1 + OVERSHOOT:
        # As with data_range="auto", a very dark one has the range of its values.
        usual = 1.0 if high >= 0.25 else None
        return replace(pair, for_viewing=True, data_range=pair.data_range or usual)
    for black, white in _SCALES.get(ref.dtype.kind, ()) if axes.channel == ref.ndim - 1 else ():
        span = white - black
        if black - OVERSHOOT * span <= low and high <= white + OVERSHOOT * span:
            # Measurements seldom fill such a scale in every channel.
            fills = all(np.ptp(ref[..., channel]) > span / 4 for channel in range(3))
            return replace(pair, for_viewing=True) if fills else pair
    return pair


def reason(kinds: set[bool], options: Options) -> str:
    """Return why the run chose as it did, given whether its references were for viewing."""
    if kinds == {True, False}:
        return "the run mixes pictures for viewing with measurements"
    if kinds == {False}:
        return "the references are measurements, labels, volumes or many channels"
    if with_preset(options) is None:
        return "the perceptual preset needs a window that is a multiple of 8"
    return "the references are made for viewing" if kinds else "no pair was scored"
