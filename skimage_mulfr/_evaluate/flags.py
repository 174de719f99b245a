"""Notice what a score of the whole frame forgives or averages away, and say what it is."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from .._definition.pair import Pair
from .._files.align import AlignedPair
from .._files.labels import MAX_LABEL
from .._metric.details_result import Rp2Details
from .._metric.regions import Floats, Region, Survey, Yardstick, survey_regions

# The flags that `allow_gain_shift` lets pass.
TONE_FLAGS = frozenset({"cast", "gain", "gamma", "shift"})

GAIN_LIMITS = (0.8, 1.25)
# Of a picture for viewing, and of a video's luma. Studio range mistaken for full is 0.86 or 1.16.
VIEWING_GAIN_LIMITS = (0.88, 1.14)
# A channel is erased or inverted under this gain, which is also where the fit's slope ends.
ERASED_GAIN = 0.25
# A region is destroyed under this score. benchmarks/thresholds.py shows what lies on either side.
DESTROYED = 0.5
# The share of the liveliest primary's contrast that coding may move into another.
LEAK = 0.04
# How much red, green, blue and alpha count in a region. Codecs rightly neglect blue in yellow.
VISIBILITY = (1.0, 1.65, 0.35, 1.0)

# As fractions of the data range.
SHIFT_LIMIT = 0.05
# Between red, green and blue. JPEG at quality 20 moves those of a flat colour up to 10/255 apart.
CAST_LIMIT = 0.04
LIVELY_STD = 0.01
TEXTURE = 10 / 255
# A video's frame with less contrast is part of a fade, in which a codec may lose a few levels.
FADED_STD, FADED_LOSS = 0.04, 3 / 255


class Finding(NamedTuple):
    """Why a flag is raised. Of a series, the frame with the greatest `severity` is reported."""

    severity: float
    text: str


class Inspection(NamedTuple):
    """`shift` and `gain` are of the channel that is worst in each. `is_lost`: no scene is left."""

    shift: float
    gain: float | None
    worst: Region
    findings: dict[str, Finding]
    is_lost: bool
    # By channel, in the input's units.
    squared_errors: Floats


def gain_severity(gain: float | None) -> float:
    """Return how far a gain is from 1, with halving as bad as doubling."""
    if gain is None:
        return 0.0
    return max(gain, 1 / gain) if gain > 0 else np.inf


def place(region: Region) -> str:
    """Return where a region is, with the last pixel of each span included."""
    spans = [f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in region.box]
    where = f"x {spans[1]}, y {spans[0]}" if len(spans) == 2 else f"index [{', '.join(spans)}]"
    return where if region.channel is None else f"{where} of channel {region.channel}"


def inspect(source: AlignedPair, details: Rp2Details, pixels: Callable[[], Pair]) -> Inspection:
    """Look at one frame's regions and channels."""
    scale = float(details.data_range)
    # The least step that the values have; floats count as having 16 bits.
    fine = source.ref.dtype.kind == "f" and scale != 255
    step = 1 / 255 if source.for_viewing else 1 / 65535 if fine else 1 / max(scale, 255)
    survey = survey_regions(details, pixels, _yardstick(source, details, step))

    names = _channel_names(source, len(survey.noise))
    gains, changed, erased = _gains(source, details, survey, step)
    findings = _shifts(source, details, names)
    gain = max((gains[c] for c in changed or gains), key=gain_severity, default=None)
    if changed:
        worst = max(changed, key=lambda channel: gain_severity(gains[channel]))
        where = f" in {names[worst]}" * (len(changed) < len(names))
        findings["gain"] = Finding(gain_severity(gain), f"contrast gain is {gain:z.3f}{where}")
    is_lost = bool(erased) and len(erased) == len(gains)
    if erased:
        what = "the scene" if is_lost else " and ".join(names[channel] for channel in erased)
        verb = "are" if len(erased) > 1 and not is_lost else "is"
        if source.planes and 0 not in erased:
            what, verb, is_lost = f"the colour ({what})", "is", False
        fate = "inverted or exchanged" if gains[erased[0]] < -ERASED_GAIN else "erased"
        findings["erased"] = Finding(float(survey.scene[0, erased].sum()), f"{what} {verb} {fate}")
    if survey.worst.score < DESTROYED:
        text = f"the region at {place(survey.worst)} is destroyed ({survey.worst.score:.2f})"
        findings["local"] = Finding(1 - survey.worst.score, text)
    if source.is_mislabelled:
        text = "the values were kept but the colour profile was dropped or changed"
        findings["profile"] = Finding(1, text)
    shift = max(map(float, details.brightness_shift), key=abs)
    return Inspection(shift, gain, survey.worst, findings, is_lost, survey.squared_error * scale**2)


def _channel_names(source: AlignedPair, channels: int) -> list[str]:
    if source.planes:
        return ["Y", "U", "V"]
    if source.for_viewing and channels > 1:
        return ["red", "green", "blue", "alpha"][:channels]
    return [f"channel {channel}" for channel in range(channels)]


def _yardstick(source: AlignedPair, details: Rp2Details, step: float) -> Yardstick:
    scale = details.data_range
    is_whole = source.ref.dtype.kind in "iu" and scale <= MAX_LABEL
    texture = np.full(len(details.pixel_mean[0]), TEXTURE)
    if not source.for_viewing:  # A dim channel of measurements matters as much as a bright one.
        texture = np.minimum(texture, np.maximum(details.pixel_std[0] / scale / 3, 4 * step))
        if is_whole:  # Where the range is a few labels, the next label is another thing altogether.
            texture = np.minimum(texture, 0.5 / scale)
    gain = 1 / np.nan_to_num(details.contrast_gain, nan=1).clip(ERASED_GAIN, 1 / ERASED_GAIN)
    before, after = details.pixel_mean / scale
    moved = np.abs(after - before) + np.abs(gain - 1) * details.pixel_std[0] / scale
    undo = (gain, before - gain * after) if (moved > texture / 8).any() else None
    shares = (1.0,) * len(texture) if source.planes or len(texture) == 1 else VISIBILITY
    return Yardstick(texture, shares[: len(texture)] if source.for_viewing else None, undo)


def _gains(
    source: AlignedPair, details: Rp2Details, survey: Survey, step: float
) -> tuple[dict[int, float], list[int], list[int]]:
    """Return the gain of each channel with contrast to lose, then the changed and erased ones."""
    scale, is_video = details.data_range, source.reels is not None
    means, stds = (details.pixel_mean / scale).tolist(), (details.pixel_std / scale).tolist()
    faded = is_video and stds[0][0] < FADED_STD
    # Codecs mix the primaries, so a lively one leaks into a quiet one.
    leak = LEAK * survey.scene[0].max() * (source.for_viewing and not source.planes)
    slack = FADED_LOSS if faded else max(step, leak)
    # A mean under 0 shows that black is not at 0, so the means do not tell how dark it is.
    brightness = max(means[0]) if min(means[0]) >= 0 else 1.0
    gains, changed, erased = {}, [], []
    for channel, (before, after) in enumerate(survey.scene.T.tolist()):
        mean, std = means[0][channel], stds[0][channel]
        # Rounding may cost a step, unless a step is much of all there is, as in a mask of 0 and 1.
        level = brightness if source.for_viewing else mean
        least = slack if is_video else min(slack, max(level, step / 8) / 4)
        is_scene = before > max(2 * survey.noise[channel], least)
        # Noise may rightly be smoothed away, but that leaves its mean.
        moved, is_blank = abs(means[1][channel] - mean), stds[1][channel] < std / 100
        is_wiped = is_blank and std > 4 * step and moved > std
        if is_blank and not is_video and before > max(2 * survey.noise[channel], leak, step / 8):
            is_wiped = is_wiped or moved > level / 2  # However dark it was, it was not black.
        # A few stars on black have a tiny spread too, but losing them is damage.
        spots, left = survey.unevenness[:, channel]
        if not (is_scene or faded) and spots > max(3 * std * std, (3 * step) ** 2, 100 * left):
            is_wiped = True
        if not (is_scene or is_wiped or std > LIVELY_STD) or not before:
            continue
        gain, ratio = float(details.contrast_gain[channel]), after / before
        # The slope between two unrelated noises can be anything.
        gains[channel] = gain = gain if is_scene and not np.isnan(gain) else ratio
        loss = abs(gain - 1) * before
        if is_wiped or (is_scene and gain < ERASED_GAIN and loss > least):
            erased.append(channel)
        # Coding may take much of a faint scene's contrast, and of a video's chroma.
        is_firm = source.for_viewing and is_scene and not (source.planes and channel)
        low, high = VIEWING_GAIN_LIMITS if is_firm and loss > 2 * slack else GAIN_LIMITS
        if channel in erased or (loss > least and not low <= gain <= high):
            changed.append(channel)
    return gains, changed, erased


def _shifts(source: AlignedPair, details: Rp2Details, names: list[str]) -> dict[str, Finding]:
    shifts, limit = details.brightness_shift.tolist(), SHIFT_LIMIT * details.data_range
    findings, cast = {}, 0.0
    if source.planes:  # A step of chroma moves two primaries about two steps apart.
        cast = 2 * max(map(abs, shifts[1:]))
    elif source.for_viewing:
        cast = max(shifts[:3]) - min(shifts[:3])
    if cast > (limit if source.planes else CAST_LIMIT * details.data_range):
        moves = ", ".join(
            f"{name} {shift:+z.3g}" for name, shift in zip(names, shifts, strict=True)
        )
        findings["cast"] = Finding(cast, f"there is a colour cast ({moves})")
    worst = max(range(len(shifts)), key=lambda channel: abs(shifts[channel]))
    if abs(shifts[worst]) > limit:
        alike = len(shifts) == 1 or (source.for_viewing and not findings and worst < 3)
        text = f"{'brightness' if alike else names[worst]} is shifted by {shifts[worst]:+.4g}"
        findings["shift"] = Finding(abs(shifts[worst]), text)
    return findings


# Causes come before their effects, and a failure gives its reasons in this order.
FLAGS = {
    "offset": "the video is early or late",
    "frozen": "the video stands still while its reference moves",
    "duration": "the video plays for another time than its reference",
    "profile": "the colour profile was dropped or changed, but the values were not converted",
    "mixup": "the output is flipped, has its channels in another order, or has lost its colour",
    "gamma": "a gamma curve was applied",
    "erased": "a channel, or the whole scene, is erased or inverted",
    "cast": "the output has a colour cast",
    "frame": "some frames are far worse than the others",
    "local": "a small region is destroyed",
    "gain": "the contrast changed",
    "shift": "the brightness of a channel changed",
}
# Flags that follow from another. Frames out of step differ in every way at each cut.
_EFFECTS = {
    "offset": {"mixup", "gamma", "erased", "cast", "frame", "local", "gain", "shift"},
    "mixup": {"erased", "cast", "local", "gain", "shift"},
    "gamma": {"erased", "local", "gain", "shift"},
    "frozen": {"frame", "local"},
    "erased": {"gain"},
    "cast": {"shift"},
}


def explain(findings: Mapping[str, str]) -> list[str]:
    """Return the sentences of some flags, without those that would only distract from a cause."""
    effects = {effect for flag in findings for effect in _EFFECTS.get(flag, ())}
    return [findings[flag] for flag in FLAGS if flag in findings and flag not in effects]
