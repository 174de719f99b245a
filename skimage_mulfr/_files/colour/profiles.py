"""What a colour profile means, by Little CMS, as light in sRGB's primaries.

That light is never clipped: a colour outside sRGB has a negative part.
"""

import re
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np

from ..picture import Cicp, Profile

SRGB, LINEAR = Cicp(1, 13), Cicp(1, 8)

# The x and y of red, green, blue and white, by code point (ITU-T H.273, table 2).
_D65 = 0.3127, 0.329
PRIMARIES = {
    1: (0.64, 0.33, 0.3, 0.6, 0.15, 0.06, *_D65),
    4: (0.67, 0.33, 0.21, 0.71, 0.14, 0.08, 0.31, 0.316),
    5: (0.64, 0.33, 0.29, 0.6, 0.15, 0.06, *_D65),
    **dict.fromkeys((6, 7), (0.63, 0.34, 0.31, 0.595, 0.155, 0.07, *_D65)),
    9: (0.708, 0.292, 0.17, 0.797, 0.131, 0.046, *_D65),
    11: (0.68, 0.32, 0.265, 0.69, 0.15, 0.06, 0.314, 0.351),
    12: (0.68, 0.32, 0.265, 0.69, 0.15, 0.06, *_D65),
}
# As in browsers, the other transfers of standard range, such as BT.709's, are shown as sRGB's.
_GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6}
HDR_TRANSFERS = {16: "PQ", 18: "HLG"}
RELATIVE_COLORIMETRIC = 1
# These bytes hold the time at which a profile was made.
_ICC_HEADER = 128

_GREYS = np.linspace(0, 1, 52, dtype=np.float32)[:, None].repeat(3, axis=1)
_COLOURS = np.array(list(product((0, 0.5, 1), repeat=3)), np.float32)


def srgb_encode(light: np.ndarray) -> np.ndarray:
    """The curve of IEC 61966-2-1, mirrored for negative light."""
    size = np.abs(light)
    curve = np.where(size <= 0.0031308, 12.92 * size, 1.055 * size ** (1 / 2.4) - 0.055)
    return np.copysign(curve, light)


def _srgb_decode(values: np.ndarray) -> np.ndarray:
    size = np.abs(values)
    light = np.where(size <= 0.04045, size / 12.92, ((size + 0.055) / 1.055) ** 2.4)
    return np.copysign(light, values)


@lru_cache(maxsize=64)
def colour_space(profile: Profile | None) -> str | None:
    """Such as "rgb", "gray" or "cmyk". None for a faulty profile, which viewers pass over."""
    import imagecodecs

    if not isinstance(profile, bytes):
        return "rgb" if profile else None
    space = profile[16:20].decode("latin-1").strip().lower()
    probe = np.zeros((1, 1, {"gray": 1, "cmyk": 4}.get(space, 3)), np.uint8)
    try:
        srgb = imagecodecs.cms_profile("srgb")
        imagecodecs.cms_transform(probe, profile, srgb, colorspace=space, outcolorspace="rgb")
    except imagecodecs.CmsError, ValueError:
        return None
    return space


def hdr_kind(profile: Profile) -> str | None:
    """Name a space of high dynamic range, whose light ICC cannot express; None for others."""
    if isinstance(profile, bytes):
        tag = re.search(rb"cicp\0\0\0\0(..)", profile, re.DOTALL)
        profile = Cicp(tag[1][0], tag[1][1]) if tag else SRGB
    name = HDR_TRANSFERS.get(profile.transfer)
    return name and f"{name}, primaries {profile.primaries}"


def to_light(values: np.ndarray, profile: Profile) -> np.ndarray:
    """Convert float32 grey or RGB, on the last axis and with white at 1."""
    if isinstance(profile, bytes):
        return _transform(values, profile, _primaries(SRGB))
    gamma = profile.gamma or _GAMMAS.get(profile.transfer)
    light = _srgb_decode(values) if gamma is None else np.copysign(np.abs(values) ** gamma, values)
    if profile.is_absolute and profile.xy and light.shape[-1] == 3:
        return light @ (_to_xyz(profile.xy) @ np.linalg.inv(_to_xyz(PRIMARIES[1]))).astype("f4")
    return _transform(light, _primaries(profile), _primaries(SRGB))


def _to_xyz(xy: tuple[float, ...]) -> np.ndarray:
    """The CIE XYZ of full red, green and blue, as rows, where white has a Y of 1."""
    x, y = np.reshape(xy, (4, 2)).T
    *colours, white = np.c_[x, y, 1 - x - y]
    return colours * np.linalg.solve(np.transpose(colours), white / white[1])[:, None]


def from_light(light: np.ndarray, profile: Profile) -> np.ndarray:
    """Undo `to_light`, and clip to what a file in that space can hold."""
    if isinstance(profile, bytes):
        return _transform(light, _primaries(SRGB), profile).clip(0, 1)
    light = _transform(light, _primaries(SRGB), _primaries(profile)).clip(0, 1)
    gamma = profile.gamma or _GAMMAS.get(profile.transfer)
    return srgb_encode(light) if gamma is None else light ** (1 / gamma)


def gamut(profile: Profile) -> np.ndarray:
    """The light of full red, green and blue, as rows."""
    corners = np.eye(3, dtype=np.float32)
    return to_light(corners, profile) if colour_space(profile) == "rgb" else corners


def is_linear(profile: Profile) -> bool:
    return np.allclose(to_light(_GREYS, profile), _GREYS, atol=0.002)


@lru_cache(maxsize=64)
def equivalent(first: Profile, second: Profile) -> bool:
    """Whether two profiles agree to about one level in 255, as the many for sRGB do."""
    if first == second or hdr_kind(first) or hdr_kind(second):
        return first == second or hdr_kind(first) == hdr_kind(second)
    greys = [srgb_encode(to_light(_GREYS, profile)) for profile in (first, second)]
    if not np.allclose(greys[0], greys[1], atol=1 / 255):
        return False
    if "gray" in (colour_space(first), colour_space(second)):
        return np.allclose(gamut(first), gamut(second), atol=0.005)
    return np.allclose(to_light(_COLOURS, first), to_light(_COLOURS, second), atol=0.005)


@lru_cache(maxsize=64)
def _primaries(profile: Cicp) -> bytes:
    """The ICC profile of linear light in the primaries of `profile`."""
    import imagecodecs

    xy = profile.xy or PRIMARIES.get(profile.primaries, PRIMARIES[1])
    red, green, blue, white = ((*xy[i : i + 2], 1.0) for i in (0, 2, 4, 6))
    primaries = (*red, *green, *blue)
    return imagecodecs.cms_profile("rgb", whitepoint=white, primaries=primaries, gamma=1.0)


def _transform(values: np.ndarray, source: bytes, target: bytes) -> np.ndarray:
    """Grey stays grey, and RGB stays RGB, whichever of the two the profiles describe."""
    import imagecodecs

    if source[_ICC_HEADER:] == target[_ICC_HEADER:]:
        return values
    spaces = colour_space(source), colour_space(target)
    pixels = values.reshape(1, -1, values.shape[-1])
    if spaces[0] == "gray":
        pixels = pixels.mean(axis=-1)
    elif values.shape[-1] == 1:
        pixels = pixels.repeat(3, axis=-1)
    options: Any = {"colorspace": spaces[0], "outcolorspace": spaces[1], "outdtype": np.float32}
    result = imagecodecs.cms_transform(
        np.ascontiguousarray(pixels), source, target, intent=RELATIVE_COLORIMETRIC, **options
    ).reshape(*values.shape[:-1], -1)
    return np.broadcast_to(result[..., : values.shape[-1]], values.shape)
