"""From the arguments of `evaluate`, `correlate` or a command to the settings of a run."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from .._definition.options import Options, options_among
from .._files.video.sources import Sources, parse_size
from .checks.thresholds import check_limits
from .metrics.table import choose_metrics
from .run.choice import parse_features
from .run.prepare import Preparation
from .settings import Settings


def settings_from(arguments: Mapping[str, Any], correlating: bool = False) -> Settings:
    """Give each argument to the field of its name, in `Options`, `Preparation` or `Settings`.

    The names are those of `evaluate`, and any may be absent. `fail_under` may also be a list of
    (column, limit), in which a column can repeat.
    """

    def fields_of(kind: Any) -> dict[str, Any]:
        return {each.name: arguments[each.name] for each in fields(kind) if each.name in arguments}

    get = arguments.get
    features, chooses = parse_features(get("features", "default"))
    options = Options(**options_among(arguments) | {"features": features})
    limits = get("fail_under")
    if isinstance(limits, Mapping):
        limits = list(limits.items())
    elif not isinstance(limits, list):
        limits = [] if limits is None else [("rp2", limits)]
    implied = [*dict(limits), get("rank_by"), "ssim" if get("ssim") else None]
    metrics = choose_metrics(get("metrics", ()), implied, correlating)
    parts: dict[str, Any] = {
        "options": options,
        "metrics": metrics,
        "limits": check_limits(limits, metrics),
        "chooses_features": chooses,
        "steps": Preparation(**fields_of(Preparation)),
        "sources": Sources(parse_size(get("raw_size")), get("raw_format")),
    }
    return Settings(**fields_of(Settings) | parts)
