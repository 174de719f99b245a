"""Train a small ×4 upscaler with several losses, and judge each by PSNR and DISTS.

    python benchmarks/training_loss.py FOLDER [--steps N] [--losses NAME ...] [--sheet FILE.png]

FOLDER holds photographs of at least 128×128, of which every fifth is kept for the test. It needs
the extra `learned`, pytorch-msssim, and the packages that deep_metrics.py names.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import deep_metrics
import numpy as np
import pytorch_msssim
import torch
from PIL import Image
from torch import Tensor, nn

from skimage_mulfr import structural_rp2

FACTOR, WIDTH, DEPTH, SEEDS = 4, 32, 3, 3
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
Loss = Callable[[Tensor, Tensor], Tensor]


def ours(**options: str) -> Loss:
    axes = {"data_range": 1, "batch_axis": 0, "channel_axis": 1}
    return lambda target, output: 1 - structural_rp2(target, output, **axes, **options).mean()


# Each term that is added to L1, and its weight.
TERMS: dict[str, tuple[Loss | None, float]] = {
    "L1": (None, 0),
    "SSIM": (lambda target, output: 1 - pytorch_msssim.ssim(output, target, data_range=1), 0.2),
    "LPIPS": (lambda target, output: deep_metrics.lpips(target, output).mean(), 0.2),
    "learned": (ours(features="learned"), 0.2),
    "default": (ours(), 0.2),
    "preset": (ours(features="perceptual"), 0.2),
}


def resized(images: Tensor, factor: float) -> Tensor:
    return nn.functional.interpolate(images, None, factor, "bicubic", antialias=factor < 1)


def restored(network: nn.Module, targets: Tensor) -> Tensor:
    """The network adds to a bicubic enlargement of the shrunk targets."""
    small = resized(targets, 1 / FACTOR)
    detail = small - nn.functional.avg_pool2d(small, 3, 1, 1, count_include_pad=False)
    return resized(small, FACTOR) + network(4 * detail) / 16


def train(
    pictures: list[Tensor], name: str, seed: int, options: argparse.Namespace
) -> tuple[nn.Module, float]:
    """Return the network and a step's median seconds. A seed gives all losses the same batches."""
    torch.manual_seed(seed)
    rng, (term, weight), side, times = np.random.default_rng(seed), TERMS[name], options.patch, []
    layers: list[nn.Module] = []
    for before in [3] + [WIDTH] * (DEPTH - 2):
        layers += [nn.Conv2d(before, WIDTH, 3, padding=1), nn.PReLU()]
    layers += [nn.Conv2d(WIDTH, 3 * FACTOR**2, 3, padding=1), nn.PixelShuffle(FACTOR)]
    for parameter in layers[-2].parameters():  # It starts as the bicubic enlargement.
        nn.init.zeros_(parameter)
    network = nn.Sequential(*layers).to(DEVICE)
    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, total_steps=options.steps)
    for _ in range(options.steps):
        patches = []
        for picture in (pictures[i] for i in rng.integers(len(pictures), size=options.batch)):
            top, left = (rng.integers(n - side + 1) for n in picture.shape[2:])
            patches.append(picture[:, :, top : top + side, left : left + side])
        targets, start = torch.cat(patches), time.perf_counter()
        outputs = restored(network, targets)
        loss = (outputs - targets).abs().mean()
        optimiser.zero_grad()
        (loss if term is None else loss + weight * term(targets, outputs)).backward()
        optimiser.step()
        schedule.step()
        loss.item()  # It waits for the device.
        times.append(time.perf_counter() - start)
    return network, float(np.median(times))


def judge(targets: list[Tensor], outputs: list[Tensor]) -> np.ndarray:
    """Return the mean PSNR and DISTS, both at full size."""
    rows = [
        (-10 * (target - output).square().mean().log10(), deep_metrics.dists(target, output)[0])
        for target, output in zip(targets, outputs, strict=True)
    ]
    return torch.tensor(rows).mean(0).numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--losses", nargs="+", choices=TERMS, default=list(TERMS))
    parser.add_argument("--sheet", type=Path, help="for test pictures, with a row for each loss")
    for name, default in (("steps", 2000), ("batch", 16), ("patch", 128), ("judged", 384)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()

    paths = sorted(options.folder.iterdir())
    arrays = [torch.tensor(np.asarray(Image.open(path).convert("RGB"))) for path in paths]
    pictures = [array.permute(2, 0, 1)[None].to(DEVICE) / 255 for array in arrays]
    training = [picture for index, picture in enumerate(pictures) if index % 5]
    side = min(options.judged, *(min(each.shape[2:]) for each in pictures)) // FACTOR * FACTOR
    targets = [picture[..., :side, :side] for picture in pictures[::5]]
    shown = [targets]
    print("| loss | PSNR, dB | DISTS | ms a step |\n|---|---|---|---|")
    plain = [resized(resized(target, 1 / FACTOR), FACTOR).clamp(0, 1) for target in targets]
    print("| none: bicubic | {:.2f} | {:.4f} | |".format(*judge(targets, plain)))
    for name in options.losses:
        runs = []
        for seed in range(SEEDS):
            network, seconds = train(training, name, seed, options)
            with torch.no_grad():
                outputs = [restored(network, target).clamp(0, 1) for target in targets]
                runs.append([*judge(targets, outputs), 1000 * seconds])
        shown.append(outputs)
        (psnr, dists, step), spreads = np.mean(runs, axis=0), np.std(runs, axis=0, ddof=1)
        cells = f"{psnr:.2f} ± {spreads[0]:.2f} | {dists:.4f} ± {spreads[1]:.4f} | {step:.1f}"
        print(f"| {name if name == 'L1' else f'L1 + {name}'} | {cells} |", flush=True)
    if options.sheet:
        rows = [torch.cat([each[0, :, -192:, -192:] for each in row[::3]], 2) for row in shown]
        sheet = (255 * torch.cat(rows, 1)).round().byte().permute(1, 2, 0)
        Image.fromarray(sheet.cpu().numpy()).save(options.sheet)


if __name__ == "__main__":
    main()
