"""From a checked pair of tensors to the layers that describe each picture, and to their score."""

import threading
from collections.abc import Mapping
from contextlib import nullcontext
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch

# By name, since torch.compile cannot follow the look-up.
from array_api_compat import torch as xp
from torch import Tensor

from .._definition.learned import Learned
from .._definition.pair import Pair
from .._definition.scoring.layers import Layer, LayerSums, fit_layers, layer_sums
from .network import network_on
from .pixels import filled, fine_layers, shrunk
from .windows import Lattice, window_areas

# A stage of the network counts in proportion to its depth. The plain pixels are a layer too.
WEIGHTS = {"layer1": 0.5, "layer2": 1.0, "layer3": 1.5, "pixels": 2.0}
# A flat picture's pixels are lent this variance, summed over both pictures and RGB.
PIXEL_FLOOR = 0.03
# These set the scale, on which JPEG 75 scores over 0.95 and JPEG 5 under it.
GAIN, MOST_GAIN = 0.35, 2.0


class Described(NamedTuple):
    """The layers of both pictures, and each window's share of the valid pixels as (B, n)."""

    refs: list[Layer]
    dists: list[Layer]
    weights: Tensor
    lattice: Lattice
    gain: float

    def sums(self) -> LayerSums:
        return layer_sums(self.refs, self.dists, self.weights, self.gain, xp)

    def fit(self, symmetric: bool) -> tuple[Tensor, Tensor]:
        """Return each item's score, and whether the images were exchanged."""
        return fit_layers(self.sums(), symmetric, xp)

    def map(self, score: Tensor, shape: tuple[int, ...]) -> Tensor:
        """Share what each score lacks among the pixels, as (B, 1, *shape)."""
        local = self.sums().local
        cost = (1 - score) / (self.weights * local).sum(1).clamp(min=1e-30)
        down, across = self.lattice.tents(shape[0], shape[1], local)
        losses = (cost[:, None] * local).reshape(-1, 1, *self.lattice)
        return 1 - down.T @ losses @ across

    def settled(self) -> Described:
        """Return it without derivatives and in float64, where scores near 1 keep their order."""

        def wide(layer: Layer) -> Layer:
            mean, std = layer.mean.detach().double(), layer.std.detach().double()
            return layer._replace(mean=mean, std=std)

        refs, dists = (list(map(wide, layers)) for layers in self[:2])
        return self._replace(refs=refs, dists=dists, weights=self.weights.double())


def describe(pair: Pair, valid: Tensor | None, source: Learned, remember: bool) -> Described:
    """Measure a pair of tensors. With `remember`, a recent `ref` skips the built-in network."""
    height, width = pair.stop
    factor = min(source.side / min(height, width), 1)
    size = round(factor * height), round(factor * width)
    lattice, device = Lattice.over(*size), pair.dist.device.type
    # Half precision would change the score, and lose the variances altogether.
    with nullcontext() if device == "meta" else torch.autocast(device, enabled=False):
        share = None if valid is None else shrunk(valid, None, 1, size)
        both = []
        for image, may_recall in ((pair.ref, remember), (pair.dist, False)):
            picture = shrunk(image, valid, pair.data_range, size)
            picture = picture if share is None else filled(picture, share).contiguous()
            if source.extractor is not None:
                both.append(_own_layers(picture, share, source))
                continue
            deep = (_recalled_layers if may_recall else _deep_layers)(picture, share, source)
            both.append(deep + fine_layers(image, valid, pair.data_range, size))
        areas = window_areas(*lattice.tents(height, width, picture), valid)
    # Shrinking averages errors away, so they count in proportion to it, up to a limit.
    gain = min(GAIN / factor, MOST_GAIN)
    return Described(both[0], both[1], areas / areas.sum(1, keepdim=True), lattice, gain)


def _deep_layers(picture: Tensor, share: Tensor | None, source: Learned) -> list[Layer]:
    lattice, picture = Lattice.over(*picture.shape[2:]), picture.expand(-1, 3, -1, -1)
    # As the eye adapts to a picture's brightness. So black may lie at 0, -1 or anywhere else.
    level = picture.mean((1, 2, 3), keepdim=True)
    adapted = picture - level
    stages = network_on(picture.device, source.weights)(adapted)
    *layers, pixels = [
        lattice.layer(name, each, share)._replace(weight=WEIGHTS[name])
        for name, each in {**stages, "pixels": adapted}.items()
    ]
    # The eye adapts only in part, so half of a change of brightness counts.
    return [*layers, pixels._replace(mean=pixels.mean + level[:, 0] / 2, floor=PIXEL_FLOOR)]


def _own_layers(picture: Tensor, share: Tensor | None, source: Learned) -> list[Layer]:
    assert source.extractor is not None
    # A copy, since the extractor may work in place.
    found = source.extractor(picture.expand(-1, 3, -1, -1).clone())
    if not isinstance(found, Mapping):
        listed = found if isinstance(found, (list, tuple)) else [found]
        found = {f"layer{number}": each for number, each in enumerate(listed, 1)}
    shapes = [each.shape if isinstance(each, Tensor) else type(each) for each in found.values()]
    if not found or not all([_is_layer(each, len(picture)) for each in found.values()]):  # noqa: C419
        raise ValueError(
            f"The extractor must return tensors of shape ({len(picture)}, C, h, w), not {shapes}. "
            "Drop a classifier's head, and lay out a transformer's tokens as a grid."
        )
    lattice = Lattice.over(*picture.shape[2:])
    # Together they count as much as the built-in network's three stages.
    return [
        lattice.layer(str(name), each.float(), share)._replace(weight=3 / len(found))
        for name, each in found.items()
    ]


def _is_layer(value: object, items: int) -> bool:
    return isinstance(value, Tensor) and value.ndim == 4 and len(value) == items


_RECALLING = threading.Lock()


def _recalled_layers(picture: Tensor, share: Tensor | None, source: Learned) -> list[Layer]:
    """The key is what the network would see, so arrays that have changed are never mistaken."""
    arrays = [each.numpy() for each in (picture, share) if each is not None]
    # Threads that share a reference wait for the first.
    with _RECALLING:
        return _layers_of_bytes(source, *((each.shape, each.tobytes()) for each in arrays))


@lru_cache(maxsize=8)
def _layers_of_bytes(source: Learned, *arrays: tuple[tuple[int, ...], bytes]) -> list[Layer]:
    tensors = [torch.from_numpy(np.frombuffer(b, "f4").reshape(s).copy()) for s, b in arrays]
    return _deep_layers(tensors[0], tensors[1] if tensors[1:] else None, source)
