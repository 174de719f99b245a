"""Which of the two scores a run uses, if the user names no features."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._definition.errors import OptionError
from .._definition.features import DEFAULT_FEATURES, PERCEPTUAL, resolve_features
from .._definition.options import Options
from .._files.align import AlignedPair

PRESET, DEFAULT, CUSTOM = "perceptual", "default", "custom"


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


def is_for_viewing(pair: AlignedPair) -> bool:
    """Return whether the reference is a picture that was made to be looked at."""
    ref, axes = pair.ref, pair.axes
    channels = 1 if axes.channel is None else ref.shape[axes.channel]
    if pair.declared:
        return pair.for_viewing
    if len(axes.without(tuple(ref.shape), *axes[:2])) != 2 or channels not in (1, 3):
        return False
    # An array says nothing of itself, so it counts only in the forms that pictures usually have.
    if ref.dtype == np.uint8:
        return True
    in_memory = isinstance(ref, np.ndarray) and ref.size > 0
    return (
        in_memory and channels == 3 and ref.dtype.kind == "f" and 0 <= ref.min() <= ref.max() <= 1
    )


def reason(kinds: set[bool], options: Options) -> str:
    """Return why the run chose as it did, given whether its references were for viewing."""
    if kinds == {True, False}:
        return "the run mixes pictures for viewing with measurements"
    if kinds == {False}:
        return "the references are measurements, volumes or many channels"
    if with_preset(options) is None:
        return "the perceptual preset needs a window that is a multiple of 8"
    return "the references are made for viewing" if kinds else "no pair was scored"
