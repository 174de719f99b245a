"""The columns to measure for some features: those of the fit, then those that its rules read."""

import math
from typing import NamedTuple

from .features import Feature, sees_grey
from .statistics import DETAIL, DETAIL_OF_DIFFERENCE, STATISTICS

# The standard deviation, in data ranges, of a texture too faint to count as a scene.
FAINT = 3 / 255
_PLAIN = [Feature("mean"), Feature("variance")]


class Column(NamedTuple):
    """A column of the feature table: a feature on one channel, or on its colour (None)."""

    feature: Feature
    channel: int | None
    # The name of the built-in statistic that it holds, or "" for a Python function.
    statistic: str

    def mix(self, channels: int) -> tuple[float, ...] | None:
        """Return each channel's weight in this column's plane, if it has a colour."""
        color = self.feature.color
        if color is None:
            return None
        return (math.fsum(color),) if channels == 1 else tuple(color)


class Fit(NamedTuple):
    """Columns that enter one fit, by their numbers, sorted by what the rules do with them."""

    # With one value for each window, and an intercept.
    values: tuple[int, ...]
    # Of `detail`, with its weight and the column that holds the detail of the difference.
    details: tuple[tuple[int, float, int], ...]
    # Features with a `floor`: the column, its feature, and for `detail` that other column.
    standardised: tuple[tuple[int, Feature, int | None], ...]
    # Means that a negative inverts.
    brightness: tuple[int, ...]
    # Each channel's plain mean and variance.
    pixels: tuple[tuple[int, int], ...]
    # The spread that a `FAINT` texture would give the columns of one channel.
    floor: float


class Design(NamedTuple):
    """All columns, of which the first `fitted` are the features', by channel and then feature."""

    columns: tuple[Column, ...]
    fitted: int
    fit: Fit

    def part(self, chosen: list[int], channel: int | None = None) -> Fit:
        """Return the fit of some columns alone, which may all belong to one channel."""
        pixels = self.fit.pixels if channel is None else self.fit.pixels[channel : channel + 1]
        return _fit(self.columns, chosen, self.partners, pixels)

    @property
    def mapped(self) -> int:
        """How many of the first columns a map needs."""
        return self.fitted + len(self.partners)

    @property
    def partners(self) -> dict[int, int]:
        """For each column of `detail`, the one that holds the detail of the difference."""
        every = [*self.fit.details, *self.fit.standardised]
        return {index: partner for index, _, partner in every if partner is not None}


def columns_of(features: tuple[Feature, ...], channels: int) -> list[Column]:
    """Return the features' columns by channel, then feature; those with a colour come last."""
    plain = [(f, c) for c in range(channels) for f in features if f.color is None]
    planes = [*plain, *[(feature, None) for feature in features if feature.color is not None]]
    return [Column(f, channel, f.func if isinstance(f.func, str) else "") for f, channel in planes]


def design_for(features: tuple[Feature, ...], channels: int, with_pixels: bool) -> Design:
    """Return the design. `with_pixels`, it has `pixels` even if the fit can do without."""
    columns = columns_of(features, channels)
    fitted, partners, pixels = len(columns), {}, []
    for index, column in enumerate(columns[:fitted]):
        if column.statistic == DETAIL:
            partners[index] = len(columns)
            columns.append(Column(column.feature, column.channel, DETAIL_OF_DIFFERENCE))
    # A fit with standardised features has its own way with blank pictures. But some pass must
    # read every pixel at full size, to notice far values.
    standardised = any(f.floor is not None for f in features)
    if with_pixels or not (standardised and any(f.scale == 1 for f in features)):
        plain = {(c.statistic, c.channel): i for i, c in enumerate(columns) if _is_plain(c.feature)}
        for channel in range(channels):
            for feature in _PLAIN:
                if (feature.name, channel) not in plain:
                    plain[feature.name, channel] = len(columns)
                    columns.append(Column(feature, channel, feature.name))
            pixels.append((plain["mean", channel], plain["variance", channel]))
    every = tuple(columns)
    return Design(every, fitted, _fit(every, list(range(fitted)), partners, tuple(pixels)))


def _is_plain(feature: Feature) -> bool:
    return feature.scale == 1 and feature.weight == 1 and not feature.emphasis


def _fit(
    columns: tuple[Column, ...],
    chosen: list[int],
    partners: dict[int, int],
    pixels: tuple[tuple[int, int], ...],
) -> Fit:
    values, details, standardised, brightness, floor = [], [], [], [], 0.0
    for index in chosen:
        feature, channel, statistic = columns[index]
        if feature.floor is not None:
            standardised.append((index, feature, partners.get(index)))
        elif index in partners:
            details.append((index, feature.weight, partners[index]))
        else:
            values.append(index)
        if statistic == "mean" and sees_grey(feature.color) and not feature.emphasis:
            brightness.append(index)
        degree = STATISTICS[statistic].degree if statistic and index not in partners else 1
        size = feature.weight * FAINT ** (degree * (2 if feature.emphasis else 1))
        floor += size * size / (1 if channel is None else max(len(pixels), 1))
    return Fit(tuple(values), tuple(details), tuple(standardised), tuple(brightness), pixels, floor)
