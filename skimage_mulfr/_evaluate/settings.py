"""The options that hold for every pair of a run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

from .._definition.features import DEFAULT_FEATURES, PERCEPTUAL, resolve_features
from .._definition.options import Options
from .._files.picture import MAX_PIXELS


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How pairs are read and scored; `evaluate` documents the fields. They travel to workers."""

    window: int | Sequence[int] = 8
    features: Any = DEFAULT_FEATURES
    data_range: float | Literal["auto"] = "auto"
    channel_axis: int | None = None
    batch_axis: int | None = None
    nan_policy: Literal["raise", "omit"] = "raise"
    symmetric: bool = True
    ssim: bool = False
    rgb: bool = False
    max_pixels: int = MAX_PIXELS
    reader: Callable[[Path], Any] | None = None
    # Adds the preset as a second score, so that `correlate` decodes each file once.
    perceptual: bool = False

    def __post_init__(self) -> None:
        # Objects, since other processes do not know the names that were registered here.
        object.__setattr__(self, "features", resolve_features(self.features))
        Options(self.window, self.features, self.data_range, nan_policy=self.nan_policy)

    def describe(self) -> dict[str, Any]:
        """Return the settings as plain values, with names in place of functions."""
        plain = {field.name: getattr(self, field.name) for field in fields(self)}
        del plain["perceptual"]
        names = [feature.name for feature in self.features]
        return plain | {
            "features": ["perceptual"] if self.features == tuple(PERCEPTUAL) else names,
            "reader": getattr(self.reader, "__name__", repr(self.reader)) if self.reader else None,
        }
