"""ResNet-18 as far as its third stage, with a blur before each step down in size.

Without the blurs, the strides alias, and a shift of one pixel changes the layers' statistics
(Zhang, "Making convolutional networks shift-invariant again", 2019).
"""

import os
import threading

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .weights import read_weights

# ImageNet's means and standard deviations, which the weights expect.
_MEANS, _SPREADS = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_STAGES = {"layer1": 1, "layer2": 2, "layer3": 2}


class Network:
    """The convolutions on one device, with their batch normalisation folded in."""

    def __init__(self, state: dict[str, Tensor], device: torch.device) -> None:
        def placed(values: object) -> Tensor:
            return torch.as_tensor(values, dtype=torch.float32, device=device)

        self._convolutions = {}
        for name in [key.removesuffix(".weight") for key, each in state.items() if each.ndim == 4]:
            if name.startswith(("conv1", *_STAGES)):
                norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
                gain = state[f"{norm}.weight"] / (state[f"{norm}.running_var"] + 1e-5).sqrt()
                kernel = placed(state[f"{name}.weight"] * gain[:, None, None, None])
                bias = placed(state[f"{norm}.bias"] - gain * state[f"{norm}.running_mean"])
                self._convolutions[name] = kernel.to(memory_format=torch.channels_last), bias
        self._tint = placed(np.mean(_MEANS) - np.array(_MEANS))[:, None, None]
        self._spreads = placed(_SPREADS)[:, None, None]
        self._binomial = placed(np.outer([1, 2, 1], [1, 2, 1]) / 16)

    def __call__(self, pictures: Tensor) -> dict[str, Tensor]:
        """Return each stage's activations for (B, 3, H, W) pictures whose mean is 0."""
        x = (pictures + self._tint) / self._spreads
        x = self._convolve("conv1", x.contiguous(memory_format=torch.channels_last), 2).relu_()
        x, found = self._blur(functional.max_pool2d(x, 3, 1, 1), 2), {}
        for stage, stride in _STAGES.items():
            x = self._block(f"{stage}.0", x if stride == 1 else self._blur(x, 1), stride)
            x = found[stage] = self._block(f"{stage}.1", x, 1)
        return found

    def _block(self, name: str, x: Tensor, stride: int) -> Tensor:
        inner = self._convolve(f"{name}.conv1", x, stride).relu_()
        shortcut = x if stride == 1 else self._convolve(f"{name}.downsample.0", x, stride)
        return self._convolve(f"{name}.conv2", inner, 1).add_(shortcut).relu_()

    def _convolve(self, name: str, x: Tensor, stride: int) -> Tensor:
        kernel, bias = self._convolutions[name]
        return functional.conv2d(x, kernel, bias, stride, kernel.shape[-1] // 2)

    def _blur(self, x: Tensor, stride: int) -> Tensor:
        kernel = self._binomial.expand(x.shape[1], 1, 3, 3)
        padded = functional.pad(x, (1, 1, 1, 1), "replicate")
        return functional.conv2d(padded, kernel, stride=stride, groups=x.shape[1])


# A dict, since torch.compile would trace through a cached function into the file.
_LOADED: dict[tuple[object, torch.device], Network] = {}
_LOADING = threading.Lock()


def network_on(device: torch.device, folder: str | os.PathLike[str] | None) -> Network:
    """Return the network, which is loaded once for each device."""
    if (folder, device) not in _LOADED:
        _load(device, folder)
    return _LOADED[folder, device]


def _load(device: torch.device, folder: str | os.PathLike[str] | None) -> None:
    # Tensors made in inference mode could not take part in a later gradient.
    with _LOADING, torch.inference_mode(False):
        if (folder, device) not in _LOADED:
            _LOADED[folder, device] = Network(read_weights(folder), device)
