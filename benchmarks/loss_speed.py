"""Time the three scores as losses, forward and backward, beside SSIM losses.

    python benchmarks/loss_speed.py [--compile]

It uses a GPU if there is one, and needs the extra `learned` and pytorch-msssim.
"""

import argparse
from collections.abc import Callable
from functools import partial

import pytorch_msssim
import torch
from skimage import data
from torch import Tensor
from torch.utils.benchmark import Timer

from skimage_mulfr import structural_rp2

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
Loss = Callable[[Tensor, Tensor], Tensor]
ours = partial(structural_rp2, data_range=1, batch_axis=0, channel_axis=1)
LOSSES: dict[str, Loss] = {
    "pytorch-msssim": partial(pytorch_msssim.ssim, data_range=1),
    "default": lambda target, output: ours(target, output),
    "perceptual": lambda target, output: ours(target, output, features="perceptual"),
    "learned": lambda target, output: ours(target, output, features="learned"),
}


def milliseconds(loss: Loss, targets: Tensor, outputs: Tensor) -> float:
    def step() -> None:
        torch.autograd.grad(loss(targets, outputs).mean(), outputs)

    step()
    timer = Timer("step()", globals={"step": step}, num_threads=torch.get_num_threads())
    return 1000 * timer.blocked_autorange(min_run_time=1).median


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--compile", action="store_true", help="also under torch.compile")
    parser.add_argument("--losses", nargs="+", choices=LOSSES, default=list(LOSSES))
    parser.add_argument("--batch", type=int, default=16)
    options = parser.parse_args()

    photo = torch.tensor(data.astronaut()[:256, 128:384], device=DEVICE).permute(2, 0, 1) / 255
    targets = torch.stack([photo.roll(8 * item, 2) for item in range(options.batch)])
    outputs = (targets + 0.05 * torch.randn_like(targets)).requires_grad_()
    for name in options.losses:
        forms = [LOSSES[name], torch.compile(LOSSES[name], fullgraph=True)][: 1 + options.compile]
        cells = [f"{milliseconds(form, targets, outputs):.2f} ms" for form in forms]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
