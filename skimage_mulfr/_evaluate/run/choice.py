"""Which score a pair gets if the user names no features. Its pixels' values play no part."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from ..._definition.errors import OptionError
from ..._definition.features import DEFAULT_FEATURES, LEVEL, PERCEPTUAL, PRESETS, resolve_features
from ..._definition.learned import Learned
from ..._definition.options import Options
from ..._files.alignment.align import AlignedPair
from ..._metric.layered import require

PRESET, DEFAULT, CUSTOM, MIXED = "perceptual", "default", "custom", "mixed"
# The default for those who allow brightness and contrast to change.
_WITHOUT_LEVEL = tuple(name for name in DEFAULT_FEATURES if name != LEVEL)


def parse_features(features: Any) -> tuple[Any, bool]:
    """Return `features` as `Options` takes them, and whether they are left to each pair."""
    name = features[0] if isinstance(features, list | tuple) and len(features) == 1 else features
    if isinstance(name, Learned) or (isinstance(name, str) and name == "learned"):
        # Without PyTorch or the weights, the run then fails once and not for each pair.
        require(resolve_features(name)[0])
    if isinstance(name, str) and name in ("auto", DEFAULT):
        return DEFAULT_FEATURES, name == "auto"
    return features, False


def score_name(options: Options) -> str:
    """Return what outputs call the score from these features."""
    if options.source is not None:
        return options.source.name if options.source.name in PRESETS else CUSTOM
    named = PRESETS | {DEFAULT: resolve_features(DEFAULT_FEATURES)}
    return next((name for name, own in named.items() if own == options.features), CUSTOM)


def chosen_for(is_for_viewing: bool, options: Options, counts_level: bool) -> Options:
    """Return the options with the features that suit a pair."""
    preset = _with_preset(options) if is_for_viewing else None
    return preset or (options if counts_level else replace(options, features=_WITHOUT_LEVEL))


def _with_preset(options: Options) -> Options | None:
    try:
        return replace(options, features=PERCEPTUAL)
    except OptionError:  # The window does not suit it.
        return None


def with_purpose(pair: AlignedPair, options: Options) -> AlignedPair:
    """Return `pair`, knowing whether it was made to be looked at.

    A file says so by its format. An array is if it has two spatial axes and three channels, and
    any grey or colour pair is if the user asks for the preset or the learned score.
    """
    shape, axes = tuple(pair.ref.shape), pair.axes
    colours = (1 if axes.channel is None else shape[axes.channel]) - pair.has_alpha
    is_rgb = not pair.declared and colours == 3 and len(axes.without(shape, *axes[:2])) == 2
    is_asked = (options.features == PERCEPTUAL or options.source is not None) and colours in (1, 3)
    return replace(pair, for_viewing=pair.for_viewing or is_rgb or is_asked)


def reason(names: Collection[str], options: Options) -> str:
    """Return why the pairs of a run got the scores that have these `names`."""
    if _with_preset(options) is None:
        return "the perceptual preset needs a window that is a multiple of 8"
    if len(names) > 1:
        return "the run mixes pictures for viewing with measurements"
    if PRESET in names:
        return "the references are made for viewing"
    if names:
        return "the references are neither files for viewing nor colour arrays"
    return "no pair was scored"
