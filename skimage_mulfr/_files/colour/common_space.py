"""Bring two pictures into one colour space, and linear light onto a perceptual scale."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._definition.errors import Keyword, OptionError
from ..alignment.depth import full_scale
from ..lazy import computable, per_pixel
from ..picture import FileError, Picture, Profile, StrPath
from . import profiles

# The share of a linear reference's lit samples that count as no brighter than white.
_BELOW_WHITE = 0.9
# About so many samples are looked at. Those that differ by under this share are flat.
_LATTICE, _FLAT = 2**18, 1e-3
_SUN_TO_SCENE = 1e5
# The slope of the sRGB curve at white.
_SLOPE = 1.055 / 2.4


def common_colour(
    ref: Picture, dist: Picture, ignore_profiles: bool
) -> tuple[Picture, Picture, float | None]:
    """Convert the pictures if they need it. If that put them on one scale, give its range."""
    declared = ref.profile or dist.profile or ref.linear or dist.linear
    if not (declared and _is_grey_or_rgb(ref) and _is_grey_or_rgb(dist)):
        return ref, dist, None
    if ref.linear and dist.pixels.dtype.kind == "u":
        return _exported(ref, dist), dist, None
    if dist.linear and ref.pixels.dtype.kind == "u":
        return ref, _exported(dist, ref), None
    if ignore_profiles:
        return ref, dist, None
    if ref.linear or dist.linear:
        return *_perceptual(ref, dist), 1
    first, second = _profile(ref), _profile(dist)
    if first is None or second is None or profiles.equivalent(first, second):
        return ref, dist, None
    refuse_hdr((ref.name, profiles.hdr_kind(first)), (dist.name, profiles.hdr_kind(second)))
    # The wider primaries, because the curve magnifies errors where a colour's part crosses zero.
    wider = max(map(profiles.gamut, (first, second)), key=lambda rows: abs(np.linalg.det(rows)))
    matrix = np.linalg.inv(wider)

    # No conversion can keep colours that the output's space lacks, so none is asked to.
    reach = profiles.gamut(second)
    is_narrower = not np.array_equal(reach, wider) and dist.pixels.dtype.kind == "u"

    def shown(picture: Picture, profile: Profile, clipped: bool) -> Picture:
        def convert(values: np.ndarray) -> np.ndarray:
            light = profiles.to_light(values, profile)
            if light.shape[-1] == 3:
                light = (light @ np.linalg.inv(reach)).clip(0, 1) @ reach if clipped else light
                light = light @ matrix
            return profiles.srgb_encode(light)

        note = "the colours are converted to the wider of the two colour spaces"
        return _recoloured(picture, note, convert, like=ref)

    return shown(ref, first, is_narrower), shown(dist, second, False), full_scale(ref)


def background_colour(name: str) -> np.ndarray:
    """The red, green and blue of a CSS colour, from 0 to 1."""
    from PIL import ImageColor

    try:
        return np.array(ImageColor.getrgb(name)[:3], np.float32) / 255
    except ValueError, TypeError:
        cause = " is no colour. Give a name such as white, or a code such as #808080."
        raise OptionError(Keyword("background", name), cause) from None


def laid_on(background: np.ndarray, picture: Picture) -> Picture:
    """Blend the stored values with the background, as browsers do, into an opaque RGB picture."""
    if not picture.alpha:
        return picture
    full, dtype = full_scale(picture), picture.pixels.dtype
    behind = profiles.to_light(background, profiles.SRGB) if picture.linear else background

    def blend(block: np.ndarray) -> np.ndarray:
        alpha = block[..., -1:] / np.float32(full)
        colour = block[..., :-1] * (alpha if picture.alpha == "straight" else 1)
        seen = colour + behind * full * (1 - alpha)
        return seen if dtype.kind == "f" else seen.round().clip(max=full)

    pixels = per_pixel(blend, computable(picture), 3, dtype)
    return picture.changed("transparency is laid on the background", pixels=pixels, alpha=None)


def _is_grey_or_rgb(picture: Picture) -> bool:
    last = picture.channel_axis in (None, picture.pixels.ndim - 1)
    return picture.colours in (1, 3) and last


def _profile(picture: Picture) -> Profile | None:
    """No profile means sRGB in a picture for viewing, and nothing in measurements."""
    if picture.profile and profiles.colour_space(picture.profile) in ("rgb", "gray"):
        return picture.profile
    return profiles.LINEAR if picture.linear else profiles.SRGB if picture.for_viewing else None


def refuse_hdr(*files: tuple[StrPath, str | None]) -> None:
    """Two files, each with its kind of high dynamic range or None, must be of one kind."""
    (name, kind), (other, own) = sorted(files, key=lambda file: not file[1])
    if kind != own:
        cause = f"has high dynamic range ({kind}), and {other} is in another colour space; convert "
        cause += "or tag one, or compare the stored values with "
        raise FileError(name, cause, Keyword("ignore_profiles", True))


def _exported(linear: Picture, other: Picture) -> Picture:
    """Show linear light as a file like `other` would hold it: 1 is white, and more is clipped."""
    source, target = _profile(linear) or profiles.LINEAR, _profile(other) or profiles.SRGB
    if kind := profiles.hdr_kind(target):
        cause = f"has high dynamic range ({kind}), and {linear.name} is linear; convert one of them"
        raise FileError(other.name, cause)

    def convert(values: np.ndarray) -> np.ndarray:
        if np.isnan(values).any():
            raise FileError(linear.name, f"holds NaN, which {other.name} cannot match")
        return profiles.from_light(profiles.to_light(values.clip(-1e4, 1e4), source), target)

    note = "linear light is shown as the other file would hold it, clipped at white"
    return _recoloured(linear, note, convert, like=other, dtype=other.pixels.dtype)


def _perceptual(ref: Picture, dist: Picture) -> tuple[Picture, Picture]:
    """Expose both as the reference needs, whatever its unit, and compress the highlights.

    Below white the curve is sRGB's. Above it, it goes on as a double logarithm, so that
    every highlight still counts but a sun of 100,000 times white lies only at 2.1.
    """
    samples = computable(ref)
    samples = samples[..., : ref.colours] if ref.alpha else samples
    white = _white(samples if ref.channel_axis is not None else samples[..., None])

    def shown(picture: Picture) -> Picture:
        def convert(values: np.ndarray) -> np.ndarray:
            light = profiles.to_light(values, _profile(picture) or profiles.LINEAR) / white
            excess = _SLOPE * np.log1p(np.log(np.maximum(np.abs(light), 1)))
            return profiles.srgb_encode(light.clip(-1, 1)) + np.copysign(excess, light)

        # Light may shine where alpha is 0, as a flame does, so it is seen against black.
        note = "linear light is exposed for the reference, and its highlights are compressed"
        return _recoloured(picture, note, convert, like=None, premultiplied=True)

    return shown(ref), shown(dist)


def _white(samples: Any) -> float:
    """A high quantile of the scene, in which an empty background has no say, at any level."""
    step = math.isqrt(samples.size // _LATTICE) + 1
    lattice = np.nan_to_num(np.asarray(samples[..., ::step, ::step, :], float), posinf=0).clip(0)
    if not lattice.any():
        return 1.0
    change = sum(np.abs(lattice - np.roll(lattice, 1, axis)) for axis in (-3, -2))
    floor = np.quantile(lattice, 0.999) / _SUN_TO_SCENE or lattice.max() / _SUN_TO_SCENE
    # Samples fade out where the picture is flat, and where it is darker than any lit scene.
    weights = (change / (_FLAT * np.maximum(lattice, floor))).clip(1e-9, 1)
    weights *= (lattice / floor).clip(max=1) ** 4
    return float(np.quantile(lattice, _BELOW_WHITE, weights=weights, method="inverted_cdf"))


def _recoloured(
    picture: Picture,
    note: str,
    convert: Callable[[np.ndarray], np.ndarray],
    like: Picture | None,
    dtype: np.dtype | None = None,
    premultiplied: bool = False,
) -> Picture:
    """Apply `convert` to colours from 0 to 1, and give the result the scale of `like`."""
    before, after = full_scale(picture), full_scale(like) if like else 1
    count, kind = picture.colours, picture.alpha

    def apply(block: np.ndarray) -> np.ndarray:
        values = block.astype(np.float32) / before
        colour, alpha = values[..., :count], values[..., count:].clip(0, 1)
        if kind == "straight" and premultiplied:
            colour = colour * alpha
        elif kind == "premultiplied" and not premultiplied:
            colour = colour / np.where(alpha > 0, alpha, 1)
        values = np.concatenate([convert(colour), alpha], axis=-1) * after
        return values if dtype is None else values.round()

    grey = picture.channel_axis is None
    samples = computable(picture)[..., None if grey else slice(None)]
    pixels = per_pixel(apply, samples, picture.channels, dtype or np.float32)
    return picture.changed(
        note,
        pixels=pixels[..., 0] if grey else pixels,
        alpha=kind and ("premultiplied" if premultiplied else "straight"),
        bit_depth=like.bit_depth if like else None,
        profile=None,
        linear=False,
    )
