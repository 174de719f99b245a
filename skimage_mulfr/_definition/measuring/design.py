"""The columns to measure for some features: those of the fit, then those that its rules read."""

import math
from typing import NamedTuple

from ..features import LEVEL, Feature, sees_grey
from .statistics import DETAIL, DETAIL_OF_DIFFERENCE, STATISTICS

# The standard deviation, in data ranges, of a texture too faint to count as a scene.
FAINT = 3 / 255
_MEAN, _VARIANCE, _DETAIL = Feature("mean"), Feature("variance"), Feature(DETAIL, weight=1)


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

    def single_channel(self, channels: int) -> tuple[int, float] | None:
        """Return a channel and a gain, if its plane is just their product and not extreme."""
        mix = self.mix(channels)
        if mix is None:
            return self.channel or 0, 1.0
        gain = max(mix)
        alone = mix.count(0) == channels - 1 and 1e-3 < gain < 1e3
        return (mix.index(gain), gain) if alone else None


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
    # Whether the score is multiplied by the factor `level`.
    level: bool


class Plain(NamedTuple):
    """Where a statistic of each channel's own pixels is, and the factor that it has there."""

    columns: tuple[int, ...]
    factors: tuple[float, ...]


class Design(NamedTuple):
    """All columns, of which the first `fitted` are the features', by channel and then feature."""

    columns: tuple[Column, ...]
    fitted: int
    fit: Fit
    # If asked for: the windows' means, variances and variances of the difference.
    plain: tuple[Plain, ...]
    # For each column of `detail`, the one that holds the detail of the difference.
    partners: dict[int, int]

    def part(self, chosen: list[int], channel: int | None = None) -> Fit:
        """Return the fit of some columns alone. That of a whole `channel` keeps any `level`."""
        pixels = self.fit.pixels if channel is None else self.fit.pixels[channel : channel + 1]
        level = self.fit.level and channel is not None
        return _fit(self.columns, chosen, self.partners, pixels, level)

    @property
    def mapped(self) -> int:
        """How many of the first columns a map needs."""
        means = [mean + 1 for mean, _ in self.fit.pixels if self.fit.level]
        return max([self.fitted + len(self.partners), *means])


def columns_of(features: tuple[Feature, ...], channels: int) -> list[Column]:
    """Return the features' columns by channel, then feature; those with a colour come last."""
    features = tuple([feature for feature in features if feature.func != LEVEL])
    plain = [(f, c) for c in range(channels) for f in features if f.color is None]
    planes = [*plain, *[(feature, None) for feature in features if feature.color is not None]]
    return [Column(f, channel, f.func if isinstance(f.func, str) else "") for f, channel in planes]


def design_for(features: tuple[Feature, ...], channels: int, with_plain: bool) -> Design:
    """Return the design, `with_plain` statistics if they are wanted."""
    columns = columns_of(features, channels)
    fitted, partners = len(columns), {}
    pixels: tuple[tuple[int, int], ...] = ()
    for index, column in enumerate(columns[:fitted]):
        if column.statistic == DETAIL:
            partners[index] = len(columns)
            columns.append(Column(column.feature, column.channel, DETAIL_OF_DIFFERENCE))
    # Standardised features have their own way with blank pictures. But some pass must read every
    # pixel at full size, to notice far values.
    standardised = [f.floor is not None for f in features]
    level = any(feature.func == LEVEL for feature in features)
    own_way = not level and (all(standardised) if with_plain else any(standardised))
    full_size = [c for c in columns if c.statistic and c.feature.scale == 1]
    mixes = [column.mix(channels) for column in full_size]
    if not (own_way and mixes and (None in mixes or all(map(any, zip(*mixes, strict=True))))):
        every = range(channels)
        both = _own(columns, [Column(f, c, f.name) for c in every for f in (_MEAN, _VARIANCE)])
        pixels = tuple(zip(both[::2], both[1::2], strict=True))
    wanted = [(_MEAN, "mean"), (_VARIANCE, "variance"), (_DETAIL, DETAIL_OF_DIFFERENCE)]
    plain = tuple([_plain(columns, channels, *each) for each in wanted if with_plain])
    fit = _fit(tuple(columns), list(range(fitted)), partners, pixels, level)
    return Design(tuple(columns), fitted, fit, plain, partners)


def _own(columns: list[Column], wanted: list[Column]) -> list[int]:
    """Return the numbers of columns that hold just what is wanted, adding those that lack."""
    found: dict[tuple[int | None, str], int] = {}
    for index, (feature, channel, statistic) in enumerate(columns):
        if feature.scale == 1 and feature.weight == 1 and not feature.emphasis:
            found.setdefault((channel, statistic), index)
    for column in wanted:
        if found.setdefault((column.channel, column.statistic), len(columns)) == len(columns):
            columns.append(column)
    return [found[column.channel, column.statistic] for column in wanted]


def _plain(columns: list[Column], channels: int, feature: Feature, statistic: str) -> Plain:
    """Find a statistic of each channel, at any weight and gain, or else add a column for it."""
    found: dict[int, tuple[int, float]] = {}
    for index, column in enumerate(columns):
        alike = STATISTICS.get(column.statistic) == STATISTICS[statistic]
        single, own = column.single_channel(channels), column.feature
        if alike and single and own.scale == 1 and not own.emphasis and 1e-3 < own.weight < 1e3:
            factor = own.weight * STATISTICS[statistic].terms[0].scaled(1.0, single[1])
            found.setdefault(single[0], (index, factor))
    lacking = [channel for channel in range(channels) if channel not in found]
    added = _own(columns, [Column(feature, channel, statistic) for channel in lacking])
    found.update({channel: (index, 1.0) for channel, index in zip(lacking, added, strict=True)})
    return Plain(*zip(*(found[channel] for channel in range(channels)), strict=True))


def _fit(
    columns: tuple[Column, ...],
    chosen: list[int],
    partners: dict[int, int],
    pixels: tuple[tuple[int, int], ...],
    level: bool,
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
    kinds = tuple(values), tuple(details), tuple(standardised), tuple(brightness)
    return Fit(*kinds, pixels, floor, level)
