"""Group table columns into passes, so that each plane is made and read once."""

import math
from typing import Any, NamedTuple

from .features import Column
from .formulas import pixel_softness

_TRANSPOSED = {"slope_down": "slope_across", "slope_across": "slope_down"}


class Pass(NamedTuple):
    """One plane, and the table columns measured on it, by statistic."""

    scale: int
    channel: int
    mix: tuple[float, ...] | None
    columns: dict[str, int]

    def softness(self, columns: tuple[Column, ...], data_range: float) -> dict[str, float]:
        """Return each statistic's softness as the formulas take it; 0 if it has none."""
        return {
            name: pixel_softness(name, columns[index].feature.softness or 0.0, data_range)
            for name, index in self.columns.items()
        }


def group_columns(
    columns: tuple[Column, ...], channels: int, transposed: bool = False
) -> list[Pass]:
    """Return passes for the built-in statistics. The first is at full scale: it gives weights."""
    planes: dict[Any, list[Pass]] = {}
    for index, column in enumerate(columns):
        statistic = column.feature.func
        if isinstance(statistic, str):
            statistic = _TRANSPOSED.get(statistic, statistic) if transposed else statistic
            plane = (column.feature.scale, column.channel or 0, column.mix(channels))
            existing = planes.setdefault(plane, [])
            free = [each for each in existing if statistic not in each.columns]
            if free:
                free[0].columns[statistic] = index
            else:
                existing.append(Pass(*plane, {statistic: index}))
    passes = sorted([each for group in planes.values() for each in group], key=lambda p: p.scale)
    if not passes or passes[0].scale > 1:
        passes.insert(0, Pass(1, 0, None, {}))
    return passes


def pixel_unit(data_range: float) -> float:
    """Return a power of two that brings the range near 1: exact, and safe from overflow."""
    return 2.0 ** -max(math.floor(math.log2(data_range)) + 1, -1000)
