"""How a pair is to be scored: every option, checked as far as it can be without the images."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

import numpy as np

from .axes import whole_number
from .errors import Keyword, OptionError
from .features import DEFAULT_FEATURES, resolve_features
from .learned import Learned

_NO_CONSTANTS = "R_p² has no stabilising constants, so remove it."
_NO_GAUSSIAN = "R_p² uses disjoint, evenly weighted windows. Remove it, and size them with window=."
_SSIM_KEYWORDS = {
    "multichannel": "Pass channel_axis=-1 for colour images, and nothing for grey ones.",
    **dict.fromkeys(("gaussian_weights", "sigma", "truncate"), _NO_GAUSSIAN),
    **dict.fromkeys(("K1", "K2"), _NO_CONSTANTS),
    "dynamic_range": "Pass data_range= instead.",
    "im1": "The first image is called ref.",
    "im2": "The second image is called dist.",
}

# SSIM's defaults, which wrappers often pass along. They ask for nothing that R_p² lacks.
_SSIM_NEUTRAL: dict[str, tuple[object, ...]] = {
    "multichannel": (False, None),
    "gaussian_weights": (False,),
    # It scales every window's variances alike.
    "use_sample_covariance": (True, False),
    "K1": (0.01,),
    "K2": (0.03,),
    "sigma": (1.5,),
    "truncate": (3.5,),
}


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of `structural_rp2`, which documents them. A bad one raises `OptionError`.

    Once made, `window` is an int or a tuple of them, `features` a tuple of `Feature` or of one
    `Learned`, and `data_range` a float, a pair of them, "auto" or None.
    """

    window: Any = 8
    features: Any = DEFAULT_FEATURES
    data_range: Any = None
    channel_axis: int | None = None
    nan_policy: str = "raise"
    workers: int | None = None
    symmetric: bool = True
    batch_axis: int | None = None

    def __post_init__(self) -> None:
        if self.nan_policy not in ("raise", "omit"):
            raise _bad("nan_policy", '"raise" or "omit"', self.nan_policy)
        if self.workers is not None and (whole_number(self.workers) or 0) < 1:
            raise _bad("workers", "an integer >= 1, or None for all cores", self.workers)
        window = _window(self.window)
        object.__setattr__(self, "window", window)
        object.__setattr__(self, "features", resolve_features(self.features, window))
        object.__setattr__(self, "data_range", _data_range(self.data_range))
        object.__setattr__(self, "symmetric", bool(self.symmetric))

    @property
    def source(self) -> Learned | None:
        """The source of layers that the score is fitted to, in place of features of windows."""
        return self.features[0] if isinstance(self.features[0], Learned) else None


_NAMES = tuple(field.name for field in fields(Options))


def options_among(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of a function's arguments that are named like a field of `Options`."""
    return {name: arguments[name] for name in _NAMES if name in arguments}


def translate_ssim(function: str, window: Any, win_size: Any, unknown: dict[str, Any]) -> Any:
    """Return the window that a call of `function` means, and refuse keywords that it lacks."""
    for name, value in unknown.items():
        if name in _SSIM_NEUTRAL and value in _SSIM_NEUTRAL[name]:
            continue
        message = f"{function}() got an unexpected keyword argument {name!r}."
        raise TypeError(f"{message} {_SSIM_KEYWORDS.get(name, '')}".strip())
    if win_size is not None and whole_number(window) != 8:
        raise ValueError("win_size is another name for window. Give only one of them.")
    return window if win_size is None else win_size


def _bad(name: str, wanted: str, value: Any) -> OptionError:
    return OptionError(Keyword(name), f" must be {wanted}, not {value!r}.")


def _window(window: Any) -> int | tuple[int, ...]:
    if type(window) is int and window > 0:
        return window
    several = np.iterable(window)
    sizes = tuple([whole_number(size) or 0 for size in (window if several else [window])])
    if not sizes or min(sizes) < 1:
        raise _bad("window", "an integer >= 1, or one for each spatial axis", window)
    return sizes if several else sizes[0]


def _data_range(value: Any) -> float | tuple[float, float] | str | None:
    if value is None or (isinstance(value, str) and value == "auto"):
        return value
    is_pair = isinstance(value, (tuple, list)) and len(value) == 2
    low, high = [_real(each) for each in (value if is_pair else (0, value))]
    if not 0 < high - low < math.inf:
        raise _bad("data_range", 'a positive, finite number, (low, high) or "auto"', value)
    return (low, high) if is_pair else high


def _real(value: Any) -> float:
    """Return a number or a tensor without axes as a float, and NaN for anything else."""
    if not isinstance(value, (int, float)) and getattr(value, "shape", None) == ():
        try:
            value = value.item()
        except TypeError as error:
            raise ValueError("Pass data_range as a number, not as a traced tensor.") from error
    return float(value) if isinstance(value, (int, float, Real)) else math.nan
