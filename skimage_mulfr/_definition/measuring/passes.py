"""Group table columns into passes, so that each plane is made and read once."""

import math
from typing import NamedTuple

from .design import Column
from .statistics import DETAIL_OF_DIFFERENCE, terms_of

# More sums at once would not fit a processor's registers.
MOST_TERMS = 8


class Output(NamedTuple):
    """A table column: a statistic of `gain` times a pass's plane, with its feature's settings."""

    column: int
    statistic: str
    weight: float
    softness: float
    emphasis: bool
    gain: float


class Pass(NamedTuple):
    """One plane, and what is measured on it."""

    scale: int
    channel: int
    mix: tuple[float, ...] | None
    outputs: list[Output]

    @property
    def statistics(self) -> tuple[str, ...]:
        return tuple([output.statistic for output in self.outputs])

    @property
    def is_joint(self) -> bool:
        """Whether it reads both images' pixels together."""
        return DETAIL_OF_DIFFERENCE in self.statistics

    @property
    def is_derived(self) -> bool:
        """Whether making the plane takes arithmetic, which rounds."""
        return self.mix is not None or self.scale > 1


def group_columns(columns: tuple[Column, ...], channels: int, gains: bool = False) -> list[Pass]:
    """Return passes for the built-in statistics. The first is at full scale: it gives weights.

    With `gains`, a colour that is a multiple of one channel joins that channel's pass.
    """
    planes: dict[tuple[object, ...], list[Pass]] = {}
    for index, column in enumerate(columns):
        feature, channel, name = column
        if not name:
            continue
        mix, gain = column.mix(channels), 1.0
        if gains and (single := column.single_channel(channels)):
            (channel, gain), mix = single, None
        plane = (feature.scale, channel or 0, mix)
        existing = planes.setdefault(plane, [])
        if not existing or len(terms_of((*existing[-1].statistics, name))) > MOST_TERMS:
            existing.append(Pass(*plane, []))
        settings = (feature.weight, feature.softness or 0.0, feature.emphasis, gain)
        existing[-1].outputs.append(Output(index, name, *settings))
    passes = sorted([each for group in planes.values() for each in group], key=lambda p: p.scale)
    if not passes or passes[0].scale > 1:
        passes.insert(0, Pass(1, 0, None, []))
    return passes


def pixel_unit(data_range: float) -> float:
    """Return a power of two that brings the range near 1: exact, and safe from overflow."""
    return 2.0 ** -max(math.floor(math.log2(data_range)) + 1, -1000)
