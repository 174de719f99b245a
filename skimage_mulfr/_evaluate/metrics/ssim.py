"""scikit-image's SSIM over the pixels that the score used."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from ..run.frame import Frame


# scikit-image's default, and the form of Wang, Bovik, Sheikh and Simoncelli (2004).
UNIFORM = {"win_size": 7}
GAUSSIAN = {"win_size": 11, "gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}

# scikit-image needs over 100 bytes a pixel, so it gets one block at a time.
BLOCK_PIXELS = 2**22


def frame_ssim(frame: Frame, form: Mapping[str, float] = UNIFORM) -> float | None:
    """Return the mean SSIM of the windows with no invalid pixel, or None if there is none."""
    # Runs without this metric are spared these imports.
    from scipy import ndimage
    from skimage.metrics import structural_similarity

    pair, window = frame.comparison.pair, int(form["win_size"])
    valid = pair.valid(frame.comparison.backend.xp)
    total, count = 0.0, 0
    for block, channel in product(_blocks(pair.dist.shape[2:], window), range(pair.channels)):
        ref, dist = (np.asarray(image[0, channel, *block], float) for image in pair[:2])
        counted = np.ones(ref.shape, bool) if valid is None else np.asarray(valid[0, 0, *block])
        if not counted.all():  # The filters would carry a NaN along its whole row.
            ref, dist = np.where(counted, ref, 0), np.where(counted, dist, 0)
        _, local = structural_similarity(ref, dist, data_range=pair.data_range, full=True, **form)
        whole = ndimage.minimum_filter(counted, window, mode="constant")
        total += float(local.sum(where=whole, dtype=float))
        count += int(np.count_nonzero(whole))
    if not count:
        return None
    return total / count - (frame.error_factor - 1) * (1 - total / count)


def _blocks(shape: Sequence[int], window: int) -> Iterator[tuple[int | slice, ...]]:
    """Blocks that hold each window once. Axes too short for one are taken plane by plane."""
    if long := sum(n >= window for n in shape):
        side = round(BLOCK_PIXELS ** (1 / long))
        along: list[Sequence[int | slice]] = [
            [slice(start, start + side + window - 1) for start in range(0, n - window + 1, side)]
            or range(n)
            for n in shape
        ]
        yield from product(*along)
