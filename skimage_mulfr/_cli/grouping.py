"""Plain help, with the options grouped by purpose."""

from collections import defaultdict
from typing import Any

from typer.core import TyperCommand

# The headings, in their order.
INPUTS = "Which files"
PREPARING = "Before scoring"
SCORING = "Scores"
COMPARING = "Comparing methods"
FAILING = "Failing a CI job"
VIDEO = "Video"
ARRAYS = "Arrays and measurements"
OUTPUT = "Output"
RESOURCES = "Resources"

_ORDER = INPUTS, PREPARING, SCORING, COMPARING, FAILING, VIDEO, ARRAYS, OUTPUT, RESOURCES


class GroupedCommand(TyperCommand):
    """Typer groups options only when Rich draws the help, which is slow to start."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        from .._evaluate.metrics.table import OPTIONAL

        groups = defaultdict(list)
        for parameter in self.get_params(ctx):
            other = "Arguments" if parameter.param_type_name == "argument" else "Other"
            heading = getattr(parameter, "rich_help_panel", None) or other
            names, text = parameter.get_help_record(ctx) or ("", "")
            groups[heading].append((names, text.replace("{metrics}", ", ".join(OPTIONAL))))
        for heading in filter(groups.get, ("Arguments", *_ORDER, "Other")):
            with formatter.section(heading):
                formatter.write_dl(groups[heading])
