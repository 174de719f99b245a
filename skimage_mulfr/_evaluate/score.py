"""One pair to one row."""

import math
import threading
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from pathlib import Path

from .._metric.details import psnr
from .alpha import ERROR_FACTOR
from .flags import check_frame
from .load import Frame, Reference, frames
from .plan import Pair
from .pool import FramePool
from .resample import CONFIDENCE_LEVEL
from .rows import Row
from .settings import Settings


def score_pair(
    pair: Pair,
    settings: Settings,
    reference: Reference,
    workers: int | None,
    stop: threading.Event | None,
) -> Row:
    """Return the row of `pair`. Setting `stop` abandons a video between two frames."""
    pool = FramePool()
    with closing(frames(pair, settings, reference)) as series:
        for frame in series:
            if stop is not None and stop.is_set():
                raise CancelledError
            try:
                measured = _measure(frame, settings, workers)
            except ValueError as error:
                if frame.index is None:
                    raise
                raise ValueError(f"frame {frame.index}: {error}") from error
            pool.add(measured)
    if not pool.curve:
        raise ValueError("there are no frames to compare")

    path = pair.dist.value
    size = path.stat().st_size if isinstance(path, Path) and path.is_file() else None
    values = measured if frame.index is None else pool.result()
    del values["mse"]
    return {
        "ref": pair.ref.name,
        "dist": pair.dist.name,
        "method": pair.method,
        "group": pair.group,
        **values,
        "bytes": size,
        "bpp": None if size is None else 8 * size / (math.prod(frame.extent) * len(pool.curve)),
        **pair.columns,
    }


def _measure(frame: Frame, settings: Settings, workers: int | None) -> Row:
    details = frame.details(workers=workers)
    row: Row = {"rp2": float(details.score), "rp2_low": None, "rp2_high": None}
    with suppress(ValueError):  # The image is too small for an interval.
        row["rp2_low"], row["rp2_high"] = map(float, details.confidence_interval(CONFIDENCE_LEVEL))
    factor = ERROR_FACTOR if frame.has_alpha else 1
    error = factor * float(details.mean_squared_error)
    row |= {"psnr": psnr(error, details.data_range), "mse": error}
    if settings.ssim:
        from .ssim import frame_ssim  # Spares other runs the import of scikit-image.

        ssim = frame_ssim(frame, details.data_range)
        row["ssim"] = None if ssim is None else ssim - (factor - 1) * (1 - ssim)
    if settings.perceptual:
        row["perceptual"] = float(frame.details(features="perceptual", workers=workers).score)
    return row | check_frame(frame, details) | {"data_range": float(details.data_range)}
