"""How often the cause of a failure is named rightly, and how closely `align` finds a shift.

    python benchmarks/naming.py [--rounds N] [PICTURE ...]

Each picture gets each mistake at a random size, then JPEG at quality 85. Every pair is made to
fail, so that mild mistakes count too. Without pictures, scikit-image's samples are used.
"""

import argparse
from collections import Counter

import imagecodecs
import numpy as np
from damages import LUMA, jpeg, pillow, rounded
from PIL import Image
from scipy import ndimage
from skimage import data

from skimage_mulfr import evaluate


def either_way(rng, low, high, size=None):
    """Return sizes from `low` to `high`, even on a log scale, with either sign."""
    return np.exp(rng.uniform(np.log(low), np.log(high), size)) * rng.choice([-1, 1], size)


def moved(picture, shift, order):
    """Move by a spline of this order, with black coming in at the edge."""
    planes = np.moveaxis(picture, -1, 0).astype(np.float32)
    return np.dstack([ndimage.shift(a, shift, order=order, mode="grid-constant") for a in planes])


def bordered(picture, rng):
    out, width = picture.copy(), rng.integers(1, 9)
    for turns in rng.permutation(4)[: rng.choice([2, 4])]:
        np.rot90(out, turns)[:width] = 0
    return out


def blotted(picture, rng):
    out, (top, left) = picture.copy(), rng.integers(0, np.subtract(picture.shape[:2], 48))
    out[top : top + 48, left : left + 48] = rng.integers(256)
    return out


def coarse(picture, rng):
    codec = rng.choice(["JPEG", "WEBP", "JPEG 2000"])
    if codec != "JPEG 2000":
        return pillow(picture, codec, int(rng.integers(3, 31)))
    return imagecodecs.jpeg2k_decode(imagecodecs.jpeg2k_encode(picture, rng.uniform(26, 34)))


# What is done to a picture, and a word of the right message. None has no right message.
MISTAKES = {
    "moved": (lambda a, r: moved(a, either_way(r, 0.5, 20, 2), r.choice([1, 3])), "moved"),
    "gain": (lambda a, r: a * np.exp(either_way(r, 0.12, 0.5)), "exposure"),
    "brightness": (lambda a, r: a + either_way(r, 10, 40), "exposure"),
    "studio range": (lambda a, r: 16 + a * (219 / 255), "exposure"),
    "gamma": (lambda a, r: 255 * (a / 255) ** np.exp(either_way(r, 0.2, 0.8)), "gamma"),
    "cast": (lambda a, r: a + np.eye(3)[r.integers(3)] * either_way(r, 12, 40), "cast"),
    "white balance": (lambda a, r: a * (1 + either_way(r, 0.1, 0.3) * np.r_[1, 0, -1]), "cast"),
    "upside down": (lambda a, r: a[::-1], "upside down"),
    "mirrored": (lambda a, r: a[:, ::-1], "mirrored"),
    "channel order": (lambda a, r: a[..., [[2, 1, 0], [1, 2, 0]][r.integers(2)]], "order"),
    "grey": (lambda a, r: (a @ LUMA)[..., None].repeat(3, 2), "grey"),
    "negative": (lambda a, r: 255 - a, "negative"),
    "lost channel": (lambda a, r: a * (1 - np.eye(3)[r.integers(3)]), "erased"),
    "border": (bordered, "border"),
    "blur": (lambda a, r: ndimage.gaussian_filter(a * 1.0, r.uniform(1, 4), axes=(0, 1)), "blur"),
    "noise": (lambda a, r: a + r.normal(0, abs(either_way(r, 6, 60)), a.shape), "nois"),
    "coarse coding": (coarse, None),
    "a blot": (blotted, None),
    "rotation": (lambda a, r: ndimage.rotate(a, either_way(r, 1, 5), reshape=False, order=1), None),
    "nothing": (lambda a, r: a, None),
}


def named(ref, dist):
    return evaluate(ref, dist, channel_axis=-1, fail_under=1)[0]["cause"]


def naming_rates(pictures, rounds, verbose):
    print(f"{'mistake':15} pairs  right  wrong  silent")
    for seed, (name, (mistake, word)) in enumerate(MISTAKES.items()):
        rng, counts = np.random.default_rng(seed), Counter()
        for index, picture in [*enumerate(pictures)] * rounds:
            said = named(picture, jpeg(rounded(mistake(picture, rng)), 85))
            outcome = "silent" if said is None else "right" if word and word in said else "wrong"
            counts[outcome] += 1
            if verbose and outcome != ("right" if word else "silent"):
                print(f"    picture {index}: {said}")
        shares = (f"{counts[key] / counts.total():7.0%}" for key in ("right", "wrong", "silent"))
        print(f"{name:15} {counts.total():5}{''.join(shares)}", flush=True)


def shift_errors(pictures, rounds):
    rng, errors = np.random.default_rng(0), []
    for picture in pictures * rounds:
        shift = either_way(rng, 0.3, 20, 2)
        dist = jpeg(rounded(moved(picture, shift, rng.choice([1, 3]))), 85)
        (row,) = evaluate(picture, dist, channel_axis=-1, align=True)
        errors.append(np.abs(row["align_shift"] - shift).max())
    print(f"shifts: median error {np.median(errors):.3f} pixels, greatest {max(errors):.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pictures", nargs="*")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--verbose", action="store_true", help="list the pairs that go wrong")
    args = parser.parse_args()
    pictures = [np.asarray(Image.open(path).convert("RGB")) for path in args.pictures]
    pictures = pictures or [data.astronaut(), data.chelsea(), data.coffee()]
    naming_rates(pictures, args.rounds, args.verbose)
    shift_errors(pictures, args.rounds)


if __name__ == "__main__":
    main()
