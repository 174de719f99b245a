"""What holds for every pair of a run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .._definition.axes import whole_number
from .._definition.errors import Keyword, OptionError
from .._definition.options import Options
from .._files.colour import background_colour
from .._files.sources import Sources
from .._version import __version__
from .choice import PRESET, score_name
from .flags import FLAGS, TONE_FLAGS
from .metrics import METRICS, Metric
from .prepare import Preparation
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
    ignore_profiles: bool = False
    background: str | None = None
    # Whether a pair for viewing gets the preset in place of the features in `options`.
    chooses_features: bool = False
    score_reason: str = "it was asked for"
    steps: Preparation = field(default_factory=Preparation)
    sources: Sources = field(default_factory=Sources)
    offset: int = 0
    per_channel: bool = False
    rank_by: str | None = None
    by: str | None = None
    anchor: str | None = None

    def __post_init__(self) -> None:
        if self.rgb and self.steps.luma:
            raise OptionError(
                "Give ", Keyword("rgb", True), " or ", Keyword("luma", True), ", not both."
            )
        if self.background is not None:
            background_colour(self.background)
        if whole_number(self.offset) is None:
            raise OptionError(Keyword("offset"), f" must be an integer, not {self.offset!r}.")
        if self.rank_by not in (None, *(metric.name for metric in self.metrics)):
            known = ", ".join(dict.fromkeys(metric.name for metric in [*METRICS, *self.metrics]))
            raise OptionError(Keyword("rank_by"), f" must be one of {known}, not {self.rank_by!r}.")

    @property
    def waived(self) -> frozenset[str]:
        """The names of the checks that a pair may miss and still pass."""
        return TONE_FLAGS if self.allow_gain_shift else frozenset()

    def describe(self, mask: str | None) -> dict[str, Any]:
        """Return the settings as plain values, with names in place of functions."""
        options, names = self.options, [feature.name for feature in self.options.features]
        plain = ("data_range", "channel_axis", "batch_axis", "nan_policy", "symmetric")
        return {
            "version": __version__,
            "window": options.window,
            "features": [PRESET] if score_name(options) == PRESET else names,
            "score": score_name(options),
            "score_reason": self.score_reason,
            **{name: getattr(options, name) for name in plain},
            "ssim": any(metric.name == "ssim" for metric in self.metrics),
            "metrics": [metric.name for metric in self.metrics],
            "lower_is_better": [metric.name for metric in self.metrics if metric.sign < 0],
            **asdict(self.steps),
            **{
                key: getattr(self, key)
                for key in ("offset", "per_channel", "rank_by", "by", "anchor")
            },
            **{key: getattr(self.sources, key) for key in ("raw_size", "raw_format")},
            **{key: getattr(self, key) for key in ("rgb", "ignore_profiles", "background")},
            "max_pixels": self.max_pixels,
            "reader": getattr(self.reader, "__name__", repr(self.reader)) if self.reader else None,
            "mask": mask,
            "fail_under": dict(self.limits),
            "checks": {name: {"meaning": text} for name, text in FLAGS.items()},
            "allow_gain_shift": self.allow_gain_shift,
            "confidence_level": CONFIDENCE_LEVEL,
        }
