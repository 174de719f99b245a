"""What holds for every pair of a run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._definition.errors import Keyword, OptionError
from .._definition.options import Options
from .._files.colour import background_colour
from .choice import PRESET, score_name
from .metrics import Metric, offered
from .resample import CONFIDENCE_LEVEL


@dataclass(frozen=True)
class Settings:
    """How pairs are read, scored and judged; `evaluate` documents most fields.

    They travel to workers. `options` holds features as objects, which matters there, since other
    processes do not know the names that were registered here.
    """

    options: Options
    metrics: Sequence[Metric]
    max_pixels: int
    limits: Mapping[str, float] = field(default_factory=dict)
    allow_gain_shift: bool = False
    rgb: bool = False
    reader: Callable[[Path], Any] | None = None
    # How the message of a pair that cannot be scored writes an option.
    spell: Callable[[Keyword], str] = str
    luma: bool = False
    ignore_profiles: bool = False
    background: str | None = None
    # Whether a pair for viewing gets the preset in place of the features in `options`.
    chooses_features: bool = False
    score_reason: str = "it was asked for"

    def __post_init__(self) -> None:
        if self.rgb and self.luma:
            raise OptionError(
                "Give ", Keyword("rgb", True), " or ", Keyword("luma", True), ", not both."
            )
        if self.background is not None:
            background_colour(self.background)

    def describe(self, mask: str | None) -> dict[str, Any]:
        """Return the settings as plain values, with names in place of functions."""
        options, names = self.options, [feature.name for feature in self.options.features]
        plain = ("data_range", "channel_axis", "batch_axis", "nan_policy", "symmetric")
        return {
            "window": options.window,
            "features": [PRESET] if score_name(options) == PRESET else names,
            "score": score_name(options),
            "score_reason": self.score_reason,
            **{name: getattr(options, name) for name in plain},
            **{m.name: m in self.metrics for m in offered() if m.use == "on request"},
            **{key: getattr(self, key) for key in ("rgb", "luma", "ignore_profiles", "background")},
            "max_pixels": self.max_pixels,
            "reader": getattr(self.reader, "__name__", repr(self.reader)) if self.reader else None,
            "mask": mask,
            "fail_under": dict(self.limits),
            "allow_gain_shift": self.allow_gain_shift,
            "confidence_level": CONFIDENCE_LEVEL,
        }
