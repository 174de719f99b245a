"""What a row of results holds."""

from typing import Any

Row = dict[str, Any]

# Columns that scoring writes. A column of the user's with such a name gets the prefix "input_".
MEASURED = (
    "rp2",
    "rp2_low",
    "rp2_high",
    "psnr",
    "ssim",
    "perceptual",
    "brightness_shift",
    "contrast_gain",
    "flags",
    "data_range",
    "bytes",
    "bpp",
    "frames",
    "flat_frames",
    "flagged_frames",
    "rp2_min",
    "worst_frames",
    "frame_rp2",
)


def is_flat(row: Row) -> bool:
    """Return whether both images are nearly flat and nearly equal, so the score means nothing."""
    return "flat" in row["flags"]


def is_flagged(row: Row) -> bool:
    """Return whether the output's contrast or brightness is off."""
    return bool(row["flags"]) and not is_flat(row)


def error_entry(
    message: str, ref: str | None = None, dist: str | None = None, method: str | None = None
) -> dict[str, Any]:
    """Return what stands in for a row that could not be scored. `message` names the file."""
    return {"ref": ref, "dist": dist, "method": method, "message": message}
