"""Compiled routines work on raw addresses, and must stay inside their buffers."""

import ctypes
import mmap
import multiprocessing
import sys

import addresses
import numpy as np
import plain
import pytest

from skimage_mulfr import rp2_details, structural_rp2
from skimage_mulfr._backends.simd import features as rows
from skimage_mulfr._backends.simd import jit, kernel
from skimage_mulfr._backends.simd.rowwise import add_rows
from skimage_mulfr._backends.simd.vectors import Code, Vector
from skimage_mulfr._definition.measuring.cells import cell_terms

RGB, PLANAR = {"channel_axis": -1}, {"channel_axis": 0}
# Each fills whole pages. The grey heights end a band of rows on the last row, or just before it.
IMAGES = {
    "grey": ((48, 256), "u1", {}),
    "grey, one row more": ((17, 4096), "u1", {}),
    "grey, narrow": ((1024, 12), "u1", {}),
    "grey, odd width": ((4096, 67), "u1", {}),
    "interleaved": ((16, 256, 3), "u1", RGB),
    "planar": ((3, 64, 128), "u1", PLANAR),
    "masked": ((48, 256), "u1", {"mask": True}),
    "masked colour": ((16, 256, 3), "u1", RGB | {"mask": True}),
    "float": ((48, 128), "f4", {}),
    "float, read in place": ((33, 2048), "f4", {}),
    "volume, read in place": ((8, 34, 2048), "u1", {}),
    "16 bits": ((32, 64, 3), "u2", RGB),
    "volume": ((16, 24, 64), "u1", {}),
    "slices": ((4, 48, 64), "u1", {"window": (1, 8, 8)}),
}
VIEWS = {"as stored": np.s_[...], "flipped": np.s_[::-1, ::-1], "mirrored": np.s_[..., ::-1]}
CASES = [
    pytest.param(shape, dtype, options | {"features": features}, id=f"{name}, {label}")
    for name, (shape, dtype, options) in IMAGES.items()
    for label, features in (("default", plain.DEFAULT), ("preset", "perceptual"))
    if label == "default" or not name.startswith(("volume", "slices"))
]


def guarded(shape, dtype):
    """Return random values that fill the pages between two which cannot be read."""
    size, page = int(np.prod(shape)) * np.dtype(dtype).itemsize, mmap.PAGESIZE
    if size % page:
        pytest.skip("needs pages of 4 KiB")
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * page), np.uint8)
    for guard in (memory[:page], memory[-page:]):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(guard.ctypes.data), page, 0) == 0
    image = memory[page:-page].view(dtype).reshape(shape)
    image[...] = np.random.default_rng(0).integers(0, 16 if dtype == "?" else 256, shape)
    return image


def score_every_view(shape, dtype, options):
    image = guarded(shape, dtype)
    mask = guarded(shape[:2], "?") if options.get("mask") else None
    colour = options.get("channel_axis") == -1
    for view in [*VIEWS.values(), *[np.s_[..., 2:]] * colour]:
        own = options | {"mask": mask, "data_range": 255}
        assert structural_rp2(image[view], image[view], **own) == 1
    assert not structural_rp2(image, image, gradient=True, **own)[1].any()


@pytest.mark.skipif(sys.platform != "linux", reason="needs mprotect")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(("shape", "dtype", "options"), CASES)
def test_nothing_outside_the_image_is_read(shape, dtype, options):
    guarded(shape, dtype)
    # In a process of its own, so that a segmentation fault fails this test alone.
    child = multiprocessing.get_context("fork").Process(
        target=score_every_view, args=(shape, dtype, options)
    )
    child.start()
    child.join()
    assert child.exitcode == 0


@pytest.mark.parametrize("features", [plain.DEFAULT, "perceptual"])
@pytest.mark.parametrize("masked", [False, True])
def test_every_address_lies_in_its_buffer(cat, features, masked):
    ref = np.ascontiguousarray(cat[:67, :131, 1])
    pair, options = (ref, plain.posterize(ref)), {"mask": ref > 60 if masked else None}
    expected = structural_rp2(*pair, 8, features, **options)
    with addresses.checking():
        assert structural_rp2(*pair, 8, features, gradient=True, **options)[0] == expected
        assert rp2_details(*pair, 8, features, **options).confidence_interval()[0] < expected


@pytest.mark.skipif(sys.platform != "linux", reason="needs mprotect")
def test_a_formula_of_rows_reads_only_its_rows():
    tables = [np.add(each := guarded((512,), "f8"), n, out=each)[3:] for n in range(6)]
    out = np.zeros(509, "f4")
    add_rows(cell_terms, tables, [1, 1, 1, 0, 0, 0, 0, 1], [out])
    x, y, _, _, apart, weight = tables
    np.testing.assert_allclose(out, ((y - x) ** 2 + apart / 8) * weight, rtol=1e-6)


def test_a_stray_address_is_noticed():
    x, too_long = np.ones((1, 8)), np.array([[0, 0, 9]])
    with pytest.raises(AssertionError, match="left its buffer"), addresses.checking():
        kernel.moments_of_runs(x, x, np.ones(8), too_long)


def test_a_routine_refuses_the_wrong_number_of_arguments():
    target, source = np.zeros(3), np.ones(3)
    arguments = (target.ctypes.data, source.ctypes.data, 0, 1, 3)
    for wrong in (arguments[:2], (*arguments, 0)):
        with pytest.raises(TypeError, match=f"does not take {len(wrong)} integers"):
            jit.run(rows.copy_bands(), *wrong)

    @jit.routine
    def passing_on(code: Code, address: Vector):
        code.call(address, 0, 0)

    with pytest.raises(TypeError, match="one that it calls"):
        jit.run(passing_on(), rows.copy_bands())
    assert not target.any()
    jit.run(rows.copy_bands(), *arguments)
    assert target.all()
