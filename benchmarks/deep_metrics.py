"""DISTS and LPIPS from their authors' packages, on timm's copy of torchvision's VGG16.

    pip install --no-deps DISTS-pytorch lpips

They ask torchvision for VGG16 and nothing else, so it need not be installed.
"""

import sys
from functools import cache
from importlib.resources import files
from types import SimpleNamespace

import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from torch import Tensor, nn

USUAL_SIDE = 256
VGG_REVISION = "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"


def _vgg16(**_: bool) -> SimpleNamespace:
    layers: list[nn.Module] = []
    path = hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors", revision=VGG_REVISION)
    with safe_open(path, "pt") as file:
        for index in range(31):
            if f"features.{index}.weight" in file.keys():  # noqa: SIM118 (it is no dict)
                state = {k: file.get_tensor(f"features.{index}.{k}") for k in ("weight", "bias")}
                layers.append(nn.Conv2d(*state["weight"].shape[1::-1], 3, padding=1))
                layers[-1].load_state_dict(state)
            else:
                after_convolution = isinstance(layers[-1], nn.Conv2d)
                layers.append(nn.ReLU(inplace=True) if after_convolution else nn.MaxPool2d(2))
    return SimpleNamespace(features=nn.Sequential(*layers))


@cache
def _network(package: str, device: torch.device) -> nn.Module:
    models = SimpleNamespace(vgg16=_vgg16)
    sys.modules["torchvision"] = SimpleNamespace(models=models, transforms=None)
    if package == "lpips":
        from lpips import LPIPS

        network = LPIPS(pretrained=False, net="vgg", verbose=False)
        weights = "weights/v0.1/vgg.pth"
    else:
        from DISTS_pytorch import DISTS

        network, weights = DISTS(load_weights=False), "weights.pt"
    # The packages' own files are in a format too old for `weights_only`.
    state = torch.load(files(package) / weights, "cpu", weights_only=False)
    assert not network.load_state_dict(state, strict=False).unexpected_keys
    return network.requires_grad_(False).eval().to(device)


def dists(ref: Tensor, dist: Tensor) -> Tensor:
    """Return DISTS of (B, 3, H, W) pictures in [0, 1]. Less is better. One `ref` may serve all."""
    return _network("DISTS_pytorch", dist.device)(ref, dist).reshape(-1)


def lpips(ref: Tensor, dist: Tensor) -> Tensor:
    """Return LPIPS with VGG16, as for `dists`."""
    return _network("lpips", dist.device)(ref, dist, normalize=True).reshape(-1)


def at_usual_size(picture: Tensor) -> Tensor:
    """Return a (H, W, 3) uint8 picture as DISTS's own script prepares it."""
    batch, factor = picture.permute(2, 0, 1)[None], USUAL_SIDE / min(picture.shape[:2])
    if factor < 1:
        size = [int(factor * length + 1e-9) for length in picture.shape[:2]]
        batch = nn.functional.interpolate(batch, size, mode="bilinear", antialias=True)
    return batch / 255
