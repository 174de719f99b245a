"""One pair to one row."""

import math
import threading
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from pathlib import Path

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

    path, channel_axis = pair.dist.value, frame.options["channel_axis"]
    size = path.stat().st_size if isinstance(path, Path) and path.is_file() else None
    extent = [n for axis, n in enumerate(frame.ref.shape) if axis != channel_axis]
    values = measured if frame.index is None else pool.result()
    del values["mse"]
    return {
        "ref": pair.ref.name,
        "dist": pair.dist.name,
        "method": pair.method,
        "group": pair.group,
        **values,
        "bytes": size,
        "bpp": None if size is None else 8 * size / (math.prod(extent) * len(pool.curve)),
        **pair.columns,
    }


def _measure(frame: Frame, settings: Settings, workers: int | None) -> Row:
    details = frame.details(workers=workers)
    row: Row = {"rp2": float(details.score), "rp2_low": None, "rp2_high": None}
    with suppress(ValueError):  # The image is too small for an interval.
        row["rp2_low"], row["rp2_high"] = map(float, details.confidence_interval(CONFIDENCE_LEVEL))
    row |= {"psnr": float(details.psnr), "mse": float(details.mean_squared_error)}
    if settings.ssim:
        from .ssim import frame_ssim  # Spares other runs the import of scikit-image.

        row["ssim"] = frame_ssim(frame, details)
    if settings.perceptual:
        row["perceptual"] = float(frame.details(features="perceptual", workers=workers).score)
    return row | check_frame(frame, details) | {"data_range": float(details.data_range)}
