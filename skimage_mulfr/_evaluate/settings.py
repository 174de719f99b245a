"""What holds for every pair of a run."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .._definition.axes import whole_number
from .._definition.errors import Keyword, OptionError
from .._definition.options import Options
from .._files.colour.common_space import background_colour
from .._files.picture import MAX_PIXELS
from .._files.video.sources import Sources
from .._version import __version__
from .checks.table import CHECKS, Check
from .metrics.table import METRICS, Metric
from .run import choice
from .run.prepare import Preparation
from .summary.intervals import CONFIDENCE_LEVEL

# Matching exposure lowers a noisy output's contrast, which is our doing and not the method's. This
# error of tone is a contrast of 0.07, which is hardly any scene at all.
_MATCHED_TONE = 0.5


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How pairs are read, scored and judged; `evaluate` documents most fields.

    They travel to workers. `options` holds features as objects, which matters there, since other
    processes do not know the names that were registered here.
    """

    options: Options
    metrics: Sequence[Metric]
    max_pixels: int = MAX_PIXELS
    limits: Mapping[str, float] = field(default_factory=dict)
    allow_gain_shift: bool = False
    rgb: bool = False
    reader: Callable[[Path], Any] | None = None
    # How the message of a pair that cannot be scored writes an option.
    spell: Callable[[Keyword], str] = str
    ignore_profiles: bool = False
    background: str | None = None
    # Whether each pair gets the features that suit it, in place of those in `options`.
    chooses_features: bool = False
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
        return frozenset({"tone"} if self.allow_gain_shift else ())

    def limit_of(self, check: Check) -> float:
        """Return the user's limit on a check's column, or else its own."""
        is_matched = check.name == "tone" and self.steps.match_exposure
        return self.limits.get(check.column, _MATCHED_TONE if is_matched else check.limit)

    def is_decided_by(self, check: Check) -> bool:
        """Return whether a pair that misses this check fails."""
        joins = any(name.startswith(check.joins) for name in self.limits)
        return check.column in self.limits or (joins and check.name not in self.waived)

    def describe(self, mask: str | None, scores: Collection[str]) -> dict[str, Any]:
        """Return the settings as plain values, given the names of the `scores` that pairs got."""
        options, why = self.options, "it was asked for"
        if self.chooses_features:
            why = choice.reason(scores, options)
            options = choice.chosen_for(choice.PRESET in scores, options, not self.allow_gain_shift)
        score = choice.MIXED if len(scores) > 1 else choice.score_name(options)
        names = [feature.name for feature in options.features]
        if score in (choice.PRESET, choice.MIXED):
            names = sorted(scores or [score])
        plain = ("data_range", "channel_axis", "batch_axis", "nan_policy", "symmetric")
        return {
            "version": __version__,
            "window": options.window,
            "features": names,
            "score": score,
            "score_reason": why,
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
            "checks": {
                check.name: {
                    "column": check.column,
                    "limit": self.limit_of(check),
                    "sign": check.sign,
                    "decides": self.is_decided_by(check),
                    "meaning": check.meaning,
                }
                for check in CHECKS
            },
            "allow_gain_shift": self.allow_gain_shift,
            "confidence_level": CONFIDENCE_LEVEL,
        }
