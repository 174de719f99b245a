"""Remember calls that passed their checks, since those take longer than scoring a small image."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._backends.protocol import Shortcut
from .._definition.features import Feature
from .._definition.options import Options, translate_ssim
from .._definition.pair import Pair
from .._definition.types import Array
from .comparison import Comparison, check_pair

# The arguments of `Options`, by name.
Call = dict[str, Any]


@dataclass
class Known:
    """A checked call without its arrays, and the quick way to its plain score once there is one."""

    job: Comparison
    has_own_refs: bool
    has_own_masks: bool
    shortcut: Shortcut | None = None

    def of(self, ref: np.ndarray, dist: np.ndarray, mask: np.ndarray | None) -> Comparison:
        """Return the comparison of other arrays that are laid out alike."""
        pair, axes, options, backend, narrow, _ = self.job
        if mask is not None:
            mask = axes.arrange(mask, np, batch=self.has_own_masks, channel=False)
        ref, dist = axes.arrange(ref, np, batch=self.has_own_refs), axes.arrange(dist, np)
        # Twice as quick as `_replace`.
        pair = Pair._make((ref, dist, *pair[2:6], mask, *pair[7:]))
        return Comparison(pair, axes, options, backend, narrow)


_MOST = 128
_REMEMBERED: dict[Hashable, Known] = {}


def _key(ref: Array, dist: Array, mask: Array, call: Call) -> Hashable:
    """Return all that the checks depend on, or None for other arrays than NumPy's own."""
    if not type(ref) is type(dist) is np.ndarray or not (mask is None or type(mask) is np.ndarray):
        return None
    # 1, 1.0 and True are equal, but only the first is a window or an axis.
    values, window = tuple(call.values()), call["window"]
    types = (*map(type, values), *map(type, window if type(window) is tuple else ()))
    masking = mask if mask is None else (mask.shape, mask.strides, mask.dtype)
    images = ref.shape, ref.strides, ref.dtype, dist.shape, dist.strides, dist.dtype
    return images, masking, tuple(call), values, types


def recall(ref: Array, dist: Array, mask: Array, call: Call) -> Known | None:
    """Return what is known of arrays laid out like these, with the options in `call`."""
    try:
        return _REMEMBERED.get(_key(ref, dist, mask, call))
    except TypeError:  # An option cannot be hashed.
        return None


def checked(
    function: str,
    ref: Array,
    dist: Array,
    mask: Array,
    call: Call,
    win_size: object,
    unknown: dict[str, object],
    on_host: bool = False,
) -> Comparison:
    """Return the comparison that a call of a public `function` asks for."""
    call = call | {"window": translate_ssim(function, call["window"], win_size, unknown)}
    if known := recall(ref, dist, mask, call):
        return known.of(ref, dist, mask)
    job = check_pair(ref, dist, mask, Options(**call), on_host)
    if (key := _key(ref, dist, mask, call)) and _is_settled(ref, dist, mask, call):
        if len(_REMEMBERED) >= _MOST:
            _REMEMBERED.clear()
        bare = job._replace(pair=job.pair._replace(ref=None, dist=None, mask=None))
        own_masks = mask is not None and mask.shape == job.axes.mask_shapes(dist.shape)[1]
        _REMEMBERED[key] = Known(bare, ref.shape == dist.shape, own_masks)
    return job


def _is_settled(ref: np.ndarray, dist: np.ndarray, mask: np.ndarray | None, call: Call) -> bool:
    """Return whether the checks read no pixel, and the options cannot change."""
    data_range = call["data_range"]
    fixed = isinstance(data_range, int | float | np.number) or (
        data_range is None and ref.dtype.char in "B?"
    )
    plain = ref.dtype == dist.dtype and (mask is None or mask.dtype == bool)
    return fixed and plain and all(map(_is_frozen, call.values()))


def _is_frozen(option: object) -> bool:
    if type(option) is tuple:
        return all(map(_is_frozen, option))
    return isinstance(option, int | float | str | Feature | np.generic | None)
