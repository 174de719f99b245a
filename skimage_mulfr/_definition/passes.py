"""Group table columns into passes, so that each plane is made and read once."""

import math
from typing import NamedTuple

from .design import Column
from .statistics import DETAIL_OF_DIFFERENCE


class Pass(NamedTuple):
    """One plane, and by statistic: the table column measured on it, and its feature's settings."""

    scale: int
    channel: int
    mix: tuple[float, ...] | None
    columns: dict[str, int]
    weights: dict[str, float]
    softness: dict[str, float]
    emphasis: dict[str, bool]

    @property
    def is_joint(self) -> bool:
        """Whether it reads both images' pixels together."""
        return DETAIL_OF_DIFFERENCE in self.columns

    @property
    def is_derived(self) -> bool:
        """Whether making the plane takes arithmetic, which rounds."""
        return self.mix is not None or self.scale > 1


def group_columns(columns: tuple[Column, ...], channels: int) -> list[Pass]:
    """Return passes for the built-in statistics. The first is at full scale: it gives weights."""
    planes: dict[tuple[object, ...], list[Pass]] = {}
    for index, column in enumerate(columns):
        feature, _, name = column
        if name:
            plane = (feature.scale, column.channel or 0, column.mix(channels))
            existing = planes.setdefault(plane, [])
            if all(name in each.columns for each in existing):
                existing.append(Pass(*plane, {}, {}, {}, {}))
            free = next(each for each in existing if name not in each.columns)
            free.columns[name], free.weights[name] = index, feature.weight
            free.softness[name], free.emphasis[name] = feature.softness or 0.0, feature.emphasis
    passes = sorted([each for group in planes.values() for each in group], key=lambda p: p.scale)
    if not passes or passes[0].scale > 1:
        passes.insert(0, Pass(1, 0, None, {}, {}, {}, {}))
    return passes


def pixel_unit(data_range: float) -> float:
    """Return a power of two that brings the range near 1: exact, and safe from overflow."""
    return 2.0 ** -max(math.floor(math.log2(data_range)) + 1, -1000)
