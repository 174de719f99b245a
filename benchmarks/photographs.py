"""Photographs, crops and lossy copies for the benchmarks of coverage."""

import io
from pathlib import Path

import numpy as np
from PIL import Image


def read_folder(folder: Path, least_side: int) -> list[np.ndarray]:
    """Return the folder's pictures that are large enough, as 8-bit RGB."""
    paths = [p for p in sorted(folder.iterdir()) if p.suffix.lower() in (".png", ".jpg", ".jpeg")]
    photos = [np.asarray(Image.open(path).convert("RGB")) for path in paths]
    if not (photos := [photo for photo in photos if min(photo.shape[:2]) >= least_side]):
        raise SystemExit(f"{folder} has no PNG or JPEG of at least {least_side} pixels a side.")
    return photos


def crop(photo: np.ndarray, side: int, rng: np.random.Generator) -> np.ndarray:
    """Return a square from a random place."""
    top, left = rng.integers(0, np.subtract(photo.shape[:2], side), endpoint=True)
    return np.ascontiguousarray(photo[top : top + side, left : left + side])


def encode(picture: np.ndarray, codec: str, quality: int) -> np.ndarray:
    """Return `picture` after a round trip through one of Pillow's formats."""
    Image.fromarray(picture).save(file := io.BytesIO(), codec, quality=quality)
    return np.asarray(Image.open(file))
