"""Remember calls that passed their checks, since those take longer than scoring a small image."""

from collections.abc import Hashable

import numpy as np

from .._backends.protocol import Request, Shortcut
from .._definition.features import Feature
from .comparison import Comparison

_MOST = 128
_REMEMBERED: dict[Hashable, Shortcut | None] = {}


def _key(ref: np.ndarray, dist: np.ndarray, call: tuple[object, ...]) -> Hashable:
    # 1, 1.0 and True are equal, but only the first is a window or an axis.
    window = call[0]
    types = (*map(type, call), *map(type, window if isinstance(window, tuple) else ()))
    return ref.shape, ref.strides, ref.dtype, dist.shape, dist.strides, dist.dtype, call, types


def recall(ref: np.ndarray, dist: np.ndarray, call: tuple[object, ...]) -> Shortcut | None:
    """Return the shortcut for arrays laid out like these, with the options in `call`."""
    try:
        return _REMEMBERED.get(_key(ref, dist, call))
    except TypeError:  # An option cannot be hashed.
        return None


def remember(
    ref: np.ndarray, dist: np.ndarray, call: tuple[object, ...], job: Comparison, request: Request
) -> None:
    """Keep a shortcut for `call`, unless its checks had to read the pixels or could change."""
    fixed = isinstance(call[2], int | float | np.number) or ref.dtype.char in "B?"
    if fixed and ref.dtype == dist.dtype and all(map(_is_frozen, call)):
        if len(_REMEMBERED) >= _MOST:
            _REMEMBERED.clear()
        _REMEMBERED[_key(ref, dist, call)] = job.backend.shortcut(job.pair, request)


def _is_frozen(option: object) -> bool:
    if isinstance(option, tuple):
        return all(map(_is_frozen, option))
    return isinstance(option, int | float | str | Feature | np.generic | None)
