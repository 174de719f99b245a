"""Print the median score of five photographs at typical levels of damage.

python benchmarks/typical_scores.py
"""

import io

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage import data

from skimage_mulfr import structural_rp2


def jpeg(image: np.ndarray, quality: int) -> np.ndarray:
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return gaussian_filter(1.0 * image, sigma, axes=(0, 1))


def noise(image: np.ndarray, sigma: float) -> np.ndarray:
    return image + np.random.default_rng(0).normal(0, sigma, image.shape)


DAMAGE = {
    "JPEG quality": (jpeg, (90, 75, 50, 20, 5)),
    "blur, σ in pixels": (blur, (0.5, 1, 2, 4)),
    "noise, σ of 255": (noise, (2, 5, 10, 20, 40)),
}

if __name__ == "__main__":
    photos = [data.astronaut(), data.chelsea(), data.coffee(), data.rocket(), data.camera()]
    print("| damage | level | default | perceptual |\n|---|---|---|---|")
    for name, (damage, levels) in DAMAGE.items():
        for level in levels:
            scores = []
            for photo in photos:
                copy = damage(photo, level).round().clip(0, 255).astype(np.uint8)
                pair = np.atleast_3d(photo), np.atleast_3d(copy)
                sets = ({}, {"features": "perceptual"})
                scores.append([structural_rp2(*pair, channel_axis=-1, **each) for each in sets])
            default, perceptual = np.median(scores, axis=0)
            print(f"| {name} | {level} | {default:.3f} | {perceptual:.3f} |")
