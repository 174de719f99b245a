"""A call that is remembered must act as the first one did."""

import gc
import pickle
import threading
import weakref

import numpy as np
import plain
import pytest

from skimage_mulfr import rp2_details, structural_rp2
from skimage_mulfr._backends.simd.threads import share


def test_each_call_reads_its_own_arrays_and_mask():
    for seed in range(4):
        ref, dist = plain.noisy_pair((24, 40, 2), seed)
        mask = np.random.default_rng(seed).random((24, 40)) < 0.8
        options = {"data_range": 1, "channel_axis": -1, "mask": mask}
        expected = pytest.approx(plain.score(ref, dist, **options), abs=1e-12)
        assert structural_rp2(ref, dist, **options) == expected
        assert structural_rp2(ref, dist, full=True, **options)[0] == expected
        assert rp2_details(ref, dist, **options).score == expected


def test_a_remembered_call_still_refuses_bad_values():
    ref, dist = plain.noisy_pair((24, 40))
    mask = np.ones(ref.shape, bool)
    for _ in range(3):
        structural_rp2(ref, dist, data_range=1, mask=mask)
    with pytest.raises(ValueError, match="at least 3 windows"):
        structural_rp2(ref, dist, data_range=1, mask=np.indices(ref.shape).max(0) < 8)
    with pytest.raises(ValueError, match="NaN"):
        structural_rp2(ref, dist * np.nan, data_range=1, mask=mask)
    with pytest.raises(ValueError, match="window"):
        structural_rp2(ref, dist, 8.0, data_range=1, mask=mask)


def test_no_image_is_kept_alive():
    ref = np.zeros((1500, 1500), "u1")
    alive = weakref.ref(ref)
    for _ in range(3):
        structural_rp2(ref, ref)
        details = rp2_details(ref, ref)
    del ref
    gc.collect()
    assert (alive(), details.score) == (None, 1)


def test_details_that_are_read_late_are_those_of_the_call(cam):
    ref, dist = cam.copy(), cam // 2
    details, shift = rp2_details(ref, dist), dist.mean() - ref.mean()
    ref[:] = dist[:] = 0
    for each in (pickle.loads(pickle.dumps(details)), details):
        assert each.brightness_shift == pytest.approx([shift])
        assert each.pixel_std[0] == pytest.approx([cam.std()])
    with pytest.raises(AttributeError):
        details.slope = 1


def test_an_error_in_a_helper_thread_reaches_the_caller():
    caller, begun = threading.get_ident(), threading.Event()

    def work():
        if threading.get_ident() != caller:
            begun.set()
            raise MemoryError("in the helper")
        assert begun.wait(30)

    with pytest.raises(MemoryError, match="in the helper"):
        share(work, 2)
