"""Dask and Zarr arrays give what arrays in memory do."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import numpy as np
import plain
import pytest
import zarr
from distributed import Client, LocalCluster

from skimage_mulfr import evaluate, rp2_details, rp2_difference, structural_rp2, window_features


@pytest.fixture(autouse=True)
def keep_small_chunks(monkeypatch):
    monkeypatch.setattr("skimage_mulfr._backends.dask_tiles.CHUNK_BYTES", 20_000)


def block_peak(blocks):
    return np.nanmax(blocks, axis=(1, 2))


@pytest.mark.parametrize("features", [plain.DEFAULT, "perceptual", ["mean", block_peak]])
@pytest.mark.parametrize("sizes", [(128, 256, 3), (101, 149, 1), (13, 451, 2), -1])
def test_any_chunks_give_the_same_score_and_a_lazy_map(cat, sizes, features):
    dist = plain.posterize(cat)
    options = {"features": features, "channel_axis": -1, "mask": cat[..., 0] % 9 > 0, "full": True}
    expected, expected_map = structural_rp2(cat, dist, **options)
    score, damage = structural_rp2(da.from_array(cat, 200), da.from_array(dist, sizes), **options)
    # The preset's planes are float32, and a seam changes the order of their sums.
    slack = 10 if features == "perceptual" else 1
    assert score == pytest.approx(expected, abs=slack * 1e-9)
    assert isinstance(damage, da.Array)
    np.testing.assert_allclose(damage.compute(), expected_map, atol=slack * 1e-6)


@pytest.mark.parametrize("window", [1, (2, 3)])
def test_small_windows_get_small_tables(monkeypatch, cam, window):
    monkeypatch.setattr("skimage_mulfr._backends.dask_tiles.TABLE_BYTES", 100_000)
    pair, mask = (cam[:101, :150], plain.posterize(cam)[:101, :150]), cam[:101, :150] % 7 > 0
    expected = rp2_details(*pair, window, mask=mask)
    found = rp2_details(*(da.from_array(image, (90, 150)) for image in pair), window, mask=mask)
    assert np.prod(found.window_map.chunksize) * 104 <= 100_000
    np.testing.assert_allclose(found.window_map, expected.window_map, atol=1e-9)
    assert found.confidence_interval() == pytest.approx(expected.confidence_interval())


def test_batches_of_volumes_with_nan_and_an_automatic_range():
    ref, dist = plain.noisy_pair((20, 30, 41))
    dists = np.stack([np.where(dist > 0.9, np.nan, dist), ref, 0 * ref], axis=1) * 9
    options = {"window": (3, 1, 7), "batch_axis": 1, "nan_policy": "omit", "data_range": "auto"}
    scores = structural_rp2(9 * ref, da.from_array(dists, (11, 2, 30, 17)), **options)
    np.testing.assert_allclose(scores, structural_rp2(9 * ref, dists, **options), atol=1e-9)


@pytest.mark.parametrize("masked", [False, True])
def test_details_of_zarr_arrays(tmp_path, cam, masked):
    arrays = cam, plain.posterize(cam), cam // 2
    stored = [
        zarr.create_array(tmp_path / str(i), data=a, chunks=(150, 210))
        for i, a in enumerate(arrays)
    ]
    options = {"mask": cam > 100 if masked else None}
    found, expected = rp2_details(*stored[:2], **options), rp2_details(*arrays[:2], **options)
    for name in ("score", "psnr", "contrast_gain", "feature_scores"):
        assert getattr(found, name) == pytest.approx(getattr(expected, name), abs=1e-9)
    assert found.confidence_interval() == pytest.approx(expected.confidence_interval(), abs=1e-9)
    np.testing.assert_allclose(found.map.compute(), expected.map, atol=1e-9)
    np.testing.assert_allclose(window_features(stored[0])[0], window_features(cam)[0])
    paired = [rp2_difference(*each, **options).confidence_interval() for each in (stored, arrays)]
    assert paired[0] == pytest.approx(paired[1], abs=1e-9)


def test_masked_blocks_are_left_out(cam):
    dist, expected = plain.posterize(cam), structural_rp2(cam, plain.posterize(cam), mask=cam >= 50)
    lazy = da.from_array(cam, 200)
    undeclared = lazy.map_blocks(np.ma.masked_less, 50, meta=np.empty((0, 0), np.uint8))
    for ref in (da.ma.masked_less(lazy, 50), undeclared):
        assert structural_rp2(ref, dist) == pytest.approx(expected, abs=1e-9)


def test_each_chunk_is_computed_once(cam):
    calls = []
    lazy = da.from_array(cam, 171).map_blocks(lambda b: calls.append(1) or b, meta=cam[:0, :0])
    with dask.config.set(scheduler="synchronous"):
        structural_rp2(lazy, lazy // 2)
    assert len(calls) == 9


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("skimage_mulfr._metric.regions.survey.BLOCK_SAMPLES", 20_000)
    # The cause of a flag is sought in an excerpt, which is read apart.
    monkeypatch.setattr("skimage_mulfr._evaluate.run.row.diagnose", lambda *_: None)


def counting(array, chunks, calls):
    lazy = da.from_array(array, chunks)
    return lazy.map_blocks(lambda block: calls.append(1) or block, meta=lazy._meta)


CHECKED = "rp2", "rp2_low", "rp2_high", "psnr", "rp2_local", "local_box", "tone_error"


@pytest.mark.parametrize(
    ("shape", "chunks", "options"),
    [
        ((257, 401), (150, 171), {}),
        ((257, 401), (128, 200), {}),
        ((257, 401), (128, 200), {"window": 5}),
        ((200, 300, 3), (90, 160, 2), {"channel_axis": -1}),
        ((40, 64, 50), (21, 30, 50), {}),
    ],
)
@pytest.mark.parametrize("can_wait", [True, False])
def test_a_row_takes_one_reading(monkeypatch, small_blocks, cat, shape, chunks, options, can_wait):
    if not can_wait:
        monkeypatch.setattr("skimage_mulfr._backends.dask_review.WAITING_BYTES", 20_000)
    ref, calls = np.resize(cat, shape), []
    dist = plain.posterize(ref)
    dist[30:36, 40:50] = 0
    lazy = counting(ref, chunks, calls), counting(dist, chunks, calls)
    (found,), (expected,) = evaluate(*lazy, **options), evaluate(ref, dist, **options)
    for key in CHECKED:
        assert found[key] == pytest.approx(expected[key], abs=1e-6)
    assert (len(calls) == 2 * lazy[0].npartitions) == can_wait


def test_a_row_under_a_mask_and_of_values_that_cannot_be_scored(small_blocks, cam):
    cam = cam[:250, :310]
    ref, dist, mask = cam / 255, plain.posterize(cam) / 255, cam % 3 == 0
    ref[100:120, 200:300] = dist[100:120, 200:300] = -3e38
    lazy = [da.from_array(image, 200) for image in (ref, dist)]
    options = {"mask": mask, "data_range": 1}
    (found,), (expected,) = evaluate(*lazy, **options), evaluate(ref, dist, **options)
    for key in CHECKED:
        assert found[key] == pytest.approx(expected[key], abs=1e-6)
    with pytest.warns(UserWarning, match="dist holds infinity"):
        evaluate(lazy[0], lazy[1] + np.inf)


def test_the_cause_of_a_flag_is_sought_under_a_lazy_mask(cam):
    ref, mask = cam[:200, :200], cam[:200, :200] > 20
    found = evaluate(da.from_array(ref, 120), 255 - ref, mask=da.from_array(mask, 120))[0]
    assert found["cause"] == evaluate(ref, 255 - ref, mask=mask)[0]["cause"] is not None


def test_an_automatic_range_takes_one_more_reading(cam):
    ref, calls = cam.astype(np.uint16) * 16, []
    ref[:171, :171] //= 16
    lazy = counting(ref, 171, calls)
    assert rp2_details(lazy, lazy // 2, data_range="auto").data_range == 4095
    assert len(calls) == 2 * 9


def test_errors_and_flat_images(cam):
    zeros = da.zeros((300, 300), chunks=140)
    assert structural_rp2(zeros, zeros, data_range=1) == 1
    expected = structural_rp2(np.zeros((300, 300)), np.full((300, 300), 0.5), data_range=1)
    assert structural_rp2(zeros, zeros + 0.5, data_range=1) == pytest.approx(expected)
    with pytest.raises(ValueError, match="dist holds NaN"):
        structural_rp2(zeros, zeros + np.nan, data_range=1)
    with pytest.raises(ValueError, match="load them first"):
        structural_rp2(zeros, zeros, data_range=1, gradient=True)


def test_a_cluster_that_loses_a_worker(tmp_path, cam):
    def stall_once(block, block_id=None):
        # The worker that gets here first waits to be stopped.
        if block_id == (1, 1) and not (tmp_path / "stalled").exists():
            (tmp_path / "pid").write_text(str(os.getpid()))
            (tmp_path / "pid").rename(tmp_path / "stalled")
            time.sleep(60)
        return block

    ref = da.from_array(cam, 150)
    dist = plain.posterize(ref).map_blocks(stall_once, meta=cam[:0, :0])
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(host="127.0.0.1", **options) as cluster,
        Client(cluster),
        ThreadPoolExecutor(1) as pool,
    ):
        score = pool.submit(structural_rp2, ref, dist)
        while not (tmp_path / "stalled").exists() and not score.done():
            time.sleep(0.02)
        os.kill(int((tmp_path / "stalled").read_text()), signal.SIGTERM)
        assert score.result(50) == pytest.approx(
            structural_rp2(cam, plain.posterize(cam)), abs=1e-9
        )


def test_flat_items_that_share_chunks_keep_their_own_scores():
    ref = np.zeros((3, 100, 200), np.uint8)
    dist = ref.copy()
    dist[0, :, 150:] = 90
    lazy = (da.from_array(image, (2, 100, 110)) for image in (ref, dist))
    assert structural_rp2(*lazy, batch_axis=0).tolist() == [0, 1, 1]


def test_a_difference_between_a_loaded_and_a_lazy_copy(cam):
    a, b, mask = plain.posterize(cam), cam // 2, cam > 100
    expected = rp2_difference(cam, a, b, mask=mask).confidence_interval()
    found = rp2_difference(cam, a, da.from_array(b, 200), mask=mask).confidence_interval()
    assert found == pytest.approx(expected)
