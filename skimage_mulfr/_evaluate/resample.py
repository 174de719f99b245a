"""The former name of `intervals`."""

from .intervals import CONFIDENCE_LEVEL, group_numbers

__all__ = ["CONFIDENCE_LEVEL", "group_numbers"]
