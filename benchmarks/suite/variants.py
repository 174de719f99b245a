"""The same pair in other layouts and with other options, to show any cliff in speed."""

from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from skimage_mulfr import rp2_details, rp2_difference, structural_rp2, window_features

from .cases import Call, Case


def variants(case: Case) -> dict[str, Call]:
    """Return calls by name. "plain" is what the others are measured against."""
    ref, dist = case.pair()
    rows, columns = np.ogrid[: case.shape[0], : case.shape[1]]
    disc = np.hypot(rows / len(ref) - 0.5, columns / ref.shape[1] - 0.5) < 0.55
    speckles = np.random.default_rng(0).random(case.shape[:2]) < 0.9
    holed = dist.copy()
    if holed.dtype.kind == "f":
        holed[::50, ::70] = np.nan

    def score(x: Any = ref, y: Any = dist, **options: Any) -> Call:
        return partial(structural_rp2, x, y, **case.options | options)

    calls = {"plain": score()}
    calls |= {f"window={size}": score(window=size) for size in (4, 5, 7, 11, 16, 17, 33, 64)}
    calls |= {
        "odd size": score(ref[:-3, :-5].copy(), dist[:-3, :-5].copy()),
        "crop": score(ref[3:, 5:], dist[3:, 5:]),
        "Fortran order": score(np.asfortranarray(ref), np.asfortranarray(dist)),
        "disc mask": score(mask=disc),
        "speckled mask": score(mask=speckles),
        'nan_policy="omit"': score(y=holed, nan_policy="omit"),
        "rp2_details": partial(rp2_details, ref, dist, **case.options),
    }
    if case.channel_axis is not None:
        planes = (np.moveaxis(image, -1, 0).copy() for image in (ref, dist))
        calls["channels first"] = score(*planes, channel_axis=0)
    return calls


def uses(case: Case) -> dict[str, Call]:
    """Return a call for each thing that can be asked of a pair, beside the plain score."""
    ref, dist = case.pair()
    score = partial(structural_rp2, ref, dist, **case.options)
    details = partial(rp2_details, ref, dist, **case.options)
    return {
        "plain": score,
        "perceptual": partial(score, features="perceptual"),
        "a mask": partial(score, mask=np.random.default_rng(0).random(case.shape[:2]) < 0.9),
        "rp2_details": details,
        "with its interval": lambda: details().confidence_interval(),
        "paired interval": lambda: rp2_difference(
            ref, dist, ref, **case.options
        ).confidence_interval(),
        "full=True": partial(score, full=True),
        "gradient=True": partial(score, gradient=True),
        "perceptual gradient": partial(score, features="perceptual", gradient=True),
        "window_features": partial(window_features, ref, **case.options),
        "a Python feature": partial(score, features=lambda blocks: blocks[:, 0, 0]),
    }


def libraries(case: Case) -> dict[str, Call]:
    """Return the plain score for each other kind of array that is installed."""
    pair, calls = case.pair(), {}
    for name, module in (("Dask", "dask.array"), ("PyTorch", "torch"), ("JAX", "jax.numpy")):
        if find_spec(module.partition(".")[0]):
            arrays = [import_module(module).asarray(image) for image in pair]
            # Reading the number waits for a library that works in the background.
            calls[name] = lambda arrays=arrays: float(structural_rp2(*arrays, **case.options))
    return calls
