"""Deblur a photograph with R_p² as a loss, with and without an L1 term. Needs PyTorch.

The score alone sharpens the picture, and the L1 term then pins its pixels down more closely.
"""

import torch
from skimage import data
from torch.nn.functional import avg_pool2d, l1_loss, mse_loss

from skimage_mulfr import structural_rp2


def blur(image: torch.Tensor) -> torch.Tensor:
    for _ in range(2):
        image = avg_pool2d(image, 3, stride=1, padding=1, count_include_pad=False)
    return image


def restore(observed: torch.Tensor, l1_weight: float) -> torch.Tensor:
    """Search for the picture whose blurred copy matches the observation."""
    # Like an untrained network's output, the first guess has the wrong brightness and contrast.
    estimate = (0.3 + 0.5 * observed).requires_grad_()
    optimiser = torch.optim.Adam([estimate], lr=0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 200)
    for _ in range(200):
        predicted = blur(estimate)
        score = structural_rp2(observed, predicted, data_range=1, batch_axis=0, channel_axis=1)
        loss = 1 - score.mean() + l1_weight * l1_loss(predicted, observed)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return estimate.detach()


truth = torch.tensor(data.chelsea()[60:188, 120:248] / 255).float().permute(2, 0, 1)[None]
observed = blur(truth)
pictures = {
    "blurred": observed,
    "R_p² alone": restore(observed, l1_weight=0),
    "R_p² and L1": restore(observed, l1_weight=10),
}
psnr = {name: -10 * mse_loss(each, truth).log10().item() for name, each in pictures.items()}
for name, each in pictures.items():
    score = structural_rp2(truth[0], each[0], data_range=1, channel_axis=0)
    print(f"{name:12} R_p² {score:.3f}   PSNR {psnr[name]:.1f} dB")
