"""Train a small denoiser with several losses, and judge each by metrics that it did not see.

    python benchmarks/training_loss.py FOLDER [LOSS ...]

FOLDER holds photographs of at least 64×64, of which every fifth is kept for the test. It needs
PyTorch, pytorch-msssim, and libjxl's `butteraugli_main` command.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytorch_msssim
import torch
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from torch import Tensor, nn

from skimage_mulfr import structural_rp2

NOISE, PATCH, BATCH, STEPS, SEEDS = 25 / 255, 64, 4, 1000, 3
# With it, each second term is about as large as L1.
WEIGHT = 0.2
Loss = Callable[[Tensor, Tensor], Tensor]


def l1(target: Tensor, output: Tensor) -> Tensor:
    return (output - target).abs().mean()


def ssim(target: Tensor, output: Tensor) -> Tensor:
    return 1 - pytorch_msssim.ssim(output, target, data_range=1)


def ours(**options: str) -> Loss:
    axes = {"data_range": 1, "batch_axis": 0, "channel_axis": 1}
    return lambda target, output: 1 - structural_rp2(target, output, **axes, **options).mean()


def in_one_fit(**options: str) -> Loss:
    """The batch is one tall picture, so a nearly blank patch cannot outweigh the others."""

    def loss(target: Tensor, output: Tensor) -> Tensor:
        pair = (torch.cat(tuple(batch), dim=1) for batch in (target, output))
        return 1 - structural_rp2(*pair, data_range=1, channel_axis=0, **options)

    return loss


def with_l1(term: Loss) -> Loss:
    return lambda target, output: l1(target, output) + WEIGHT * term(target, output)


LOSSES = {
    "L1": l1,
    "L1 + SSIM": with_l1(ssim),
    "L1 + default": with_l1(ours()),
    "L1 + preset": with_l1(ours(features="perceptual")),
    "L1 + default, one fit": with_l1(in_one_fit()),
    "L1 + preset, one fit": with_l1(in_one_fit(features="perceptual")),
    "default alone": ours(),
    "preset alone": ours(features="perceptual"),
}


def train(pictures: list[Tensor], loss: Loss, seed: int) -> nn.Module:
    """Return a network that predicts the noise. One seed gives every loss the same batches."""
    torch.manual_seed(seed)
    rng, widths = np.random.default_rng(seed), [3, 24, 24, 24, 24, 3]
    layers = [
        layer
        for before, after in pairwise(widths)
        for layer in (nn.Conv2d(before, after, 3, padding=1), nn.ReLU())
    ]
    network = nn.Sequential(*layers[:-1]).to(memory_format=torch.channels_last)
    optimiser = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=STEPS)
    for _ in range(STEPS):
        patches = []
        for picture in (pictures[i] for i in rng.integers(len(pictures), size=BATCH)):
            top, left = (rng.integers(n - PATCH + 1) for n in picture.shape[1:])
            patches.append(picture[:, top : top + PATCH, left : left + PATCH])
        clean = torch.stack(patches)
        noisy = clean + NOISE * torch.randn_like(clean)
        optimiser.zero_grad()
        loss(clean, noisy - network(noisy - 0.5)).backward()
        optimiser.step()
        schedule.step()
    return network


def butteraugli(ref: np.ndarray, dist: np.ndarray) -> float:
    """Return the 3-norm of its map, of which less is better."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("ref.ppm", "dist.ppm")]
        for image, path in zip((ref, dist), paths, strict=True):
            Image.fromarray(image).save(path)
        command = ["butteraugli_main", *paths, "--pnorm", "3"]
        return float(subprocess.run(command, capture_output=True, check=True).stdout.split()[-1])


@torch.no_grad()
def judge(network: nn.Module, pictures: list[Tensor]) -> np.ndarray:
    torch.manual_seed(0)
    rows = []
    for clean in pictures:
        noisy = clean + NOISE * torch.randn_like(clean)
        ref, dist = (
            (255 * image.clamp(0, 1)).round().byte().permute(1, 2, 0).contiguous().numpy()
            for image in (clean, noisy - network(noisy - 0.5))
        )
        similarity = structural_similarity(ref, dist, channel_axis=-1)
        rows.append((peak_signal_noise_ratio(ref, dist), similarity, butteraugli(ref, dist)))
    return np.mean(rows, axis=0)


def main(folder: Path, names: list[str]) -> None:
    arrays = [np.array(Image.open(path).convert("RGB")) for path in sorted(folder.iterdir())]
    pictures = [torch.from_numpy(array).permute(2, 0, 1) / 255 for array in arrays]
    training = [picture for index, picture in enumerate(pictures) if index % 5]
    print("| loss | PSNR, dB | SSIM | Butteraugli |\n|---|---|---|---|")
    for name in names or LOSSES:
        loss = LOSSES[name]
        runs = np.array([judge(train(training, loss, s), pictures[::5]) for s in range(SEEDS)])
        both = zip(runs.mean(axis=0), runs.std(axis=0, ddof=1), (2, 4, 3), strict=True)
        cells = [f"{mean:.{digits}f} ± {spread:.{digits}f}" for mean, spread, digits in both]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
