"""The former name of `reread`."""

from .._report.results import Evidence

__all__ = ["Evidence"]
