"""Features: their declaration, the registry, and the table columns that they make."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

from .errors import Keyword, OptionError
from .learned import Learned
from .measuring.statistics import DETAIL, DETAIL_OF_DIFFERENCE, STATISTICS

SCALES = (1, 2, 4, 8, 16)
# The compiled code for a colour grows with its channels times its scale.
MAX_MIXED = 256
WINDOW_FEATURES = ("mean", "variance", "gradient", "edge_density")
# It has no column: it is a factor on the score.
LEVEL = "level"
DEFAULT_FEATURES = (*WINDOW_FEATURES, DETAIL, LEVEL)
# The weight of `detail` where it is given by name.
DETAIL_WEIGHT = 4.0


@dataclass(frozen=True)
class Feature:
    """One number measured in each window.

    Parameters
    ----------
    name : str
        Its name in results and messages.
    func : str or callable, optional
        A built-in statistic, a registered name, or a function as for `register_feature`.
        By default, the one called `name`. The statistics are ``"mean"``, ``"variance"``,
        ``"gradient"``, ``"edge_density"``, ``"detail"`` and ``"soft_variance"``, and for 2-D
        images ``"edge_orientation"``, ``"edge_slant"``, ``"slope_down"``, ``"slope_across"``,
        ``"diagonal"`` and ``"curvature"``.
    weight : float, optional
        A positive factor on its values: 1 by default, but 4 for ``"detail"``.
    scale : {1, 2, 4, 8, 16}
        Measure it on the image reduced by this factor, each pixel the mean of a square.
        For 2-D images, and windows that it divides.
    color : sequence of float, optional
        Measure it once, on this weighted sum of the channels, not on each channel.
        A grey image counts as having equal channels.
    softness : float, optional
        For statistics that saturate: the difference between pixels, as a share of the data
        range, at which they do.
    emphasis : bool
        Multiply both images' values in each window by the size of their difference, so that a
        few large errors count for more than many small ones. For built-in statistics.
    floor : float, optional
        Standardise it: divide its sums by its own spread in both images plus this, and count a
        shift of its mean as error. The perceptual preset's features have one. This changes the
        formula for all features, so the first must have a floor too, unless the preset is named.

    Raises
    ------
    ValueError
        If a parameter is out of its range, or `func` is an unknown name.

    Examples
    --------
    >>> luma_edges = Feature("luma_edges", "edge_density", scale=2, color=(0.3, 0.6, 0.1))
    >>> features = ["mean", Feature("variance", weight=4), luma_edges]
    """

    name: str
    func: str | Callable[[Any], Any] | None = None
    _: KW_ONLY
    weight: float = None  # type: ignore[assignment]
    scale: int = 1
    color: Sequence[float] | None = None
    softness: float | None = None
    emphasis: bool = False
    floor: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise ValueError(f"A feature's name must be a non-empty string, not {self.name!r}.")
        func = self.name if self.func is None else self.func
        if func == LEVEL:
            given = (self.weight or 1, self.scale, self.color, self.softness, self.floor)
            if given != (1, 1, None, None, None) or self.emphasis:
                raise ValueError(f"{LEVEL!r} is a factor on the score, and takes no settings.")
            self.__dict__.update(func=LEVEL, weight=1.0)
            return
        if isinstance(func, str) and (func not in STATISTICS or func == DETAIL_OF_DIFFERENCE):
            func = _registered(func).func  # type: ignore[assignment]
        if not isinstance(func, str) and not callable(func):
            raise ValueError(f"func must be a statistic's name or a function, not {func!r}.")
        if self.scale not in SCALES:
            raise ValueError(f"scale must be one of {SCALES}, not {self.scale!r}.")
        softness = STATISTICS[func].softness if isinstance(func, str) else None
        if self.softness is not None:
            if softness is None:
                raise ValueError(f"Feature {self.name!r} does not saturate: omit softness.")
            softness = _positive("softness", self.softness)
        color = None if self.color is None else _color(self.color, self.scale)
        if self.emphasis and (func == DETAIL or not isinstance(func, str)):
            raise ValueError(f"emphasis is for built-in statistics other than {DETAIL!r}.")
        usual = DETAIL_WEIGHT if func == DETAIL else 1.0
        weight = usual if self.weight is None else _positive("weight", self.weight)
        floor = None if self.floor is None else _positive("floor", self.floor)
        self.__dict__.update(func=func, weight=weight, scale=int(self.scale), color=color)
        self.__dict__.update(softness=softness, emphasis=bool(self.emphasis), floor=floor)

    def __hash__(self) -> int:
        # Cheap, and it admits functions that cannot be hashed.
        return hash(self.name)


_Entry = str | Feature | Learned | Callable[[Any], Any]
FeaturesLike = _Entry | Iterable[_Entry]


def _color(weights: Any, scale: int) -> tuple[float, ...]:
    color = tuple(map(float, weights)) if isinstance(weights, Iterable) else ()
    if not (any(color) and all(map(math.isfinite, color))):
        raise ValueError(f"color must be a finite weight for each channel, not all 0: {weights!r}.")
    if len(color) * scale > MAX_MIXED:
        raise ValueError(
            f"A color's channels times its scale may be at most {MAX_MIXED}, not "
            f"{len(color) * scale}. Mix the channels beforehand."
        )
    return color


def _positive(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise ValueError(f"{name} must be a positive, finite number, not {value!r}.")
    return float(value)


_REGISTRY = {
    name: Feature(name)
    for name in (*DEFAULT_FEATURES, *STATISTICS)
    if name == LEVEL or not (STATISTICS[name].planar or STATISTICS[name].joint)
}
_DEFAULT = tuple(_REGISTRY[name] for name in DEFAULT_FEATURES)

# Luma and chroma as in JPEG. benchmarks/tune_perceptual.py fits the weights and floors.
YCBCR = {
    "luma": (0.299, 0.587, 0.114),
    "blue": (-0.168736, -0.331264, 0.5),
    "red": (0.5, -0.418688, -0.081312),
}
_LUMA, _CHROMA = ["luma"], ["blue", "red"]
PERCEPTUAL = tuple(
    Feature(
        name.format(plane),
        statistic,
        weight=weight,
        scale=scale,
        color=YCBCR[plane],
        softness=softness,
        emphasis=emphasis,
        floor=floor,
    )
    for name, statistic, planes, scale, softness, emphasis, weight, floor in [
        ("{}", "mean", _LUMA, 1, None, False, 0.29, 0.014),
        ("{}", "mean", _CHROMA, 1, None, False, 0.33, 0.0062),
        ("{}_detail", "detail", _LUMA, 1, None, False, 1.8, 0.5),
        ("{}_detail", "detail", _CHROMA, 1, None, False, 1.3, 0.5),
        ("luma_fine_orientation", "edge_orientation", _LUMA, 1, 0.15, False, 0.17, 0.00016),
        ("luma_orientation", "edge_orientation", _LUMA, 2, 0.15, False, 0.58, 0.00034),
        ("luma_texture", "soft_variance", _LUMA, 2, 0.01, False, 0.41, 0.5),
        ("luma_slant", "edge_slant", _LUMA, 2, None, True, 0.2, 1e-06),
        ("luma_faint_edges", "edge_density", _LUMA, 4, 0.03, True, 0.91, 0.081),
        ("luma_strong_edges", "edge_density", _LUMA, 4, 0.2, True, 0.28, 0.0091),
        ("{}_edges", "edge_density", _CHROMA, 8, 0.03, True, 0.15, 0.0081),
    ]
    for plane in planes
)
# Names for whole sets of features. "mulfr" is R_p² as its authors define it.
PRESETS: dict[str, tuple[Any, ...]] = {
    "mulfr": _DEFAULT[: len(WINDOW_FEATURES)],
    "perceptual": PERCEPTUAL,
    "learned": (Learned(),),
}


def _registered(name: str) -> Feature:
    if name in STATISTICS and STATISTICS[name].planar:
        raise ValueError(f"{name!r} is a statistic of 2-D images. Pass Feature({name!r}) for it.")
    if name not in _REGISTRY:
        raise ValueError(
            f"Unknown feature {name!r}. Choose from {', '.join(_REGISTRY)}, use one of the sets "
            f"{', '.join(PRESETS)}, or add your own with register_feature."
        )
    return _REGISTRY[name]


def register_feature(name: str, func: Callable[[Any], Any]) -> Feature:
    """Add a feature that ``features=`` then knows by name.

    Parameters
    ----------
    name : str
        A name that is not taken.
    func : callable
        Takes many windows of one channel, of shape ``(n, *window)``, and returns ``(n,)``.
        The pixels are divided by the data range, with NaN where they are absent or invalid.
        It may be called from several threads at once.

    Returns
    -------
    Feature
        The new feature, which ``features=`` takes as well.

    Raises
    ------
    ValueError
        If the name is taken or `func` cannot be called.

    Examples
    --------
    >>> import numpy as np
    >>> brightest = register_feature("brightest", lambda blocks: np.nanmax(blocks, axis=(1, 2)))
    >>> "brightest" in available_features()
    True
    """
    if not callable(func):
        raise ValueError(f"func must be a function of an (n, *window) array, not {func!r}.")
    feature = Feature(name, func)
    if name in (*STATISTICS, *PRESETS) or _REGISTRY.setdefault(name, feature) is not feature:
        raise ValueError(f"The feature name {name!r} is taken. Choose another.")
    return feature


def available_features() -> tuple[str, ...]:
    """Return the names of the built-in and registered features.

    Returns
    -------
    tuple of str
        The built-in names first.

    Examples
    --------
    >>> available_features()[:6]
    ('mean', 'variance', 'gradient', 'edge_density', 'detail', 'level')
    """
    return tuple(_REGISTRY)


def resolve_features(features: FeaturesLike, window: Any = None) -> tuple[Any, ...]:
    """Return the features that a ``features=`` argument stands for, if they suit any `window`."""
    if features is DEFAULT_FEATURES:
        return _DEFAULT
    found = _listed(features)
    if any(isinstance(each, Learned) for each in found):
        if len(found) > 1:
            raise ValueError("The learned score is a whole score, and takes no other features.")
        return (found[0],)
    names = [feature.name for feature in found]
    if all(feature.func == LEVEL for feature in found):
        cause = f"has only the factor {LEVEL!r}" if found else "is empty"
        raise ValueError(f"features {cause}. Name one to fit, or leave it at its default.")
    if repeated := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"Feature {min(repeated)!r} is repeated. Give it once, with a weight.")
    _refuse_unasked_floor(found)
    sizes = () if window is None else window if isinstance(window, tuple) else (window,)
    for feature, size in itertools.product(found, sizes):
        if size % feature.scale or (size < 2 and _is_planar(feature)):
            need = f"that is a multiple of its scale, {feature.scale}"
            need = f" {need if feature.scale > 1 else 'of 2 or more'}, not {window}."
            raise OptionError(_owner(feature), " needs a ", Keyword("window"), need)
    return tuple(found)


def _refuse_unasked_floor(features: list[Feature]) -> None:
    """One floor changes the formula for all features, so the first or the preset must ask that."""
    floored = [feature for feature in features if feature.floor is not None]
    if floored and features[0].floor is None and not any([each in PERCEPTUAL for each in floored]):  # noqa: C419
        raise ValueError(
            f"Feature {floored[0].name!r} has a floor, which changes the formula for all the "
            "features. To ask for that formula, list it first. Or else drop its floor."
        )


def _listed(features: Any) -> list[Any]:
    """Return a `Feature` or `Learned` for each name, preset, object and function."""
    if isinstance(features, str) or not isinstance(features, Iterable):
        features = (features,)
    found: list[Any] = []
    for entry in features:
        if isinstance(entry, (Feature, Learned)):
            found.append(entry)
        elif isinstance(entry, str):
            found.extend(PRESETS.get(entry) or [_registered(entry)])
        elif callable(entry):
            name = getattr(entry, "__name__", type(entry).__name__)
            # Distinct functions may share a name, as all lambdas do.
            if any(other.name == name and other.func is not entry for other in found):
                name = f"{name}_{len(found)}"
            found.append(Feature(name, entry))
        else:
            raise ValueError(f"features takes names, Feature objects and functions, not {entry!r}.")
    return found


def check_suits(features: tuple[Feature, ...], axes: int, channels: int) -> None:
    """Refuse features that are not for images with so many spatial axes and channels."""
    for feature in features:
        if axes != 2 and (feature.scale > 1 or _is_planar(feature)):
            raise OptionError(
                f"{_owner(feature)} is for 2-D grey or colour images, and these have {axes} ",
                *("spatial axes. Pass ", Keyword("channel_axis"), " for colour or "),
                *(Keyword("batch_axis"), " for a stack, or use the default features."),
            )
        if feature.color is not None and channels not in (1, len(feature.color)):
            raise ValueError(
                f"{_owner(feature)} is for grey images or those of {len(feature.color)} channels "
                f"(RGB, for the perceptual preset), and these have {channels}. Drop any alpha, "
                "or use the default features."
            )


def _is_planar(feature: Feature) -> bool:
    func = feature.func
    return isinstance(func, str) and func != LEVEL and STATISTICS[func].planar


def _owner(feature: Feature) -> str:
    return "The perceptual preset" if feature in PERCEPTUAL else f"Feature {feature.name!r}"


def sees_grey(color: Sequence[float] | None) -> bool:
    """Return whether a plane is one that a negative inverts and a change of hue does not."""
    return color is None or abs(sum(color)) > 0.01 * max(map(abs, color))
