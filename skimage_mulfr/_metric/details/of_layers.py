"""The details of a learned score. What they say of the pixels comes from the usual pass."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..._backends.protocol import Boxes
from ..layered import as_map
from .jackknife import FEWEST_BLOCKS, WINDOWS_PER_BLOCK
from .result import Floats, Rp2Details


@dataclass(frozen=True, eq=False, repr=False)
class LayerDetails(Rp2Details):
    """Each layer is one column, drawn by its length in each window, as `detail` is."""

    _described: Any = field(kw_only=True)

    @cached_property
    def _fit(self) -> tuple[Any, Any]:
        return self._described.fit(self._job.options.symmetric)

    @property
    def score(self) -> float:
        return float(self._fit[0])

    @property
    def swapped(self) -> bool:
        return bool(self._fit[1])

    @property
    def columns(self) -> tuple[tuple[str, int | None], ...]:
        return tuple((layer.name, None) for layer in self._described.refs)

    @cached_property
    def _fitted(self) -> Floats:
        sums = self._fields[0, 0] * np.concatenate(self._described.sums()[:3])
        return np.concatenate([np.zeros_like(sums[:2]), sums])

    @cached_property
    def feature_shifts(self) -> dict[str, float]:
        x, y, weights = self.tables()
        return dict(zip(self._by_feature(), (weights @ (y - x)).tolist(), strict=True))

    @cached_property
    def channel_scores(self) -> Floats:
        channels = self._job.pair.channels
        return np.full(channels, self.score if channels == 1 else math.nan)

    def _score_of(self, columns: list[int], channel: int | None = None) -> float:
        refs, dists = ([layers[index] for index in columns] for layers in self._described[:2])
        alone = self._described._replace(refs=refs, dists=dists)
        return float(alone.fit(self._job.options.symmetric)[0])

    @cached_property
    def map(self) -> Any:
        return as_map(self._job, self._described.map(self._fit[0], self._job.pair.stop).numpy())

    @cached_property
    def window_map(self) -> Any:
        planes = self._described.map(self._fit[0], self._job.pair.grid).numpy()
        if (valid := self._job.pair.valid()) is not None:
            for axis, size in enumerate(self.window, 2):
                valid = np.logical_or.reduceat(valid, range(0, valid.shape[axis], size), axis)
        coarse = self._job.pair._replace(mask=valid, hidden=(), omit_nan=False)
        return as_map(self._job._replace(pair=coarse), planes)

    def tables(self) -> tuple[Floats, Floats, Floats]:
        x, y = (
            np.stack([layer.std[0].square().mean(1).sqrt() for layer in layers], axis=1)
            for layers in self._described[:2]
        )
        return x, y, self._described.weights[0].numpy().copy()

    def _without_each(self, boxes: Boxes) -> Floats:
        """A window belongs to the block that holds its centre."""
        weights, least = self._described.weights, FEWEST_BLOCKS * WINDOWS_PER_BLOCK
        if (count := int(weights.count_nonzero())) < least:
            raise ValueError(
                f"Too few windows for an interval: it needs {least}, and the learned score has "
                f"{count} here. Use an image or mask of 160 pixels a side or more."
            )
        spans = zip(self._job.pair.grid, self._described.lattice, strict=True)
        down, across = (np.linspace(0, length - 1, n).round() for length, n in spans)
        kept = ~np.array([np.outer(np.isin(down, a), np.isin(across, b)).ravel() for a, b in boxes])
        rest = weights * weights.new_tensor(kept)
        without = self._described._replace(weights=rest / rest.sum(1, keepdim=True))
        return without.fit(self._job.options.symmetric)[0].numpy()
