import tracemalloc

import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio

from skimage_mulfr import evaluate, structural_rp2


def write_y4m(path, frames):
    pytest.importorskip("av")
    height, width = frames[0].shape
    with open(path, "wb") as file:
        file.write(f"YUV4MPEG2 W{width} H{height} F25:1 Ip A1:1 C420jpeg\n".encode())
        for luma in frames:
            file.write(b"FRAME\n" + luma.tobytes() + bytes([128]) * (luma.size // 2))
    return path


@pytest.fixture
def clip(grey, noisy):
    """Two black frames, then five with picture; frame 4 is the worst."""
    ref = np.stack([np.full_like(grey, 16)] * 2 + [np.roll(grey, 5 * k, 1) for k in range(5)])
    sigmas = [1, 1, 3, 4, 12, 6, 0]
    return ref, np.stack([noisy(frame, s) for frame, s in zip(ref, sigmas, strict=True)])


@pytest.mark.parametrize("as_video", [False, True])
def test_frames_are_pooled(tmp_path, clip, as_video):
    ref, dist = clip
    if as_video:
        run = evaluate(
            write_y4m(tmp_path / "a.y4m", ref), write_y4m(tmp_path / "b.y4m", dist), luma=True
        )
    else:
        run = evaluate(ref, dist, batch_axis=0, features="perceptual")
    (row,), scores = run, structural_rp2(ref, dist, features="perceptual", batch_axis=0)
    assert row["frame_rp2"] == pytest.approx(scores)
    assert (row["rp2"], row["rp2_min"]) == pytest.approx((scores.mean(), scores.min()))
    assert row["rp2_low"] < row["rp2"] < row["rp2_high"]
    assert row["psnr"] == pytest.approx(peak_signal_noise_ratio(ref, dist))
    assert (row["frames"], row["flags"]) == (7, [])
    assert row["worst_frames"] == np.argsort(scores, kind="stable")[:5].tolist()
    run.write_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "rp2 by frame" in page
    assert '"frame":4' in page


def test_worst_frame_threshold(clip):
    (row,) = evaluate(*clip, batch_axis=0)
    between = (row["rp2"] + row["rp2_min"]) / 2
    assert evaluate(*clip, batch_axis=0, fail_under=between).passed
    assert not evaluate(*clip, batch_axis=0, fail_under={"rp2_min": between}).passed


def test_one_black_output_among_many_fails(grey):
    ref = np.stack([grey] * 30)
    dist = ref.copy()
    dist[17] = 0
    run = evaluate(ref, dist, batch_axis=0, fail_under=0.9)
    assert run[0]["rp2"] > 0.9
    assert (run.passed, run[0]["flagged_frames"], run[0]["worst_frames"][0]) == (False, 1, 17)


def test_black_clip_passes(clip):
    assert evaluate(clip[0][:2], clip[1][:2], batch_axis=0, fail_under={"rp2_min": 0.95}).passed


def test_one_range_serves_a_batch_with_its_masks(grey, noisy):
    scale = np.array([1, 16], np.uint16)
    ref, dist = grey[..., None] * scale, noisy(grey, 9)[..., None] * scale
    mask = np.ones(ref.shape, bool)
    ref[:9, :, 1], mask[:9, :, 1] = 60000, False
    (row,) = evaluate(ref, dist, batch_axis=-1, mask=mask)
    assert row["data_range"] == 4095
    expected = structural_rp2(ref, dist, batch_axis=-1, mask=mask, data_range="auto")
    assert row["frame_rp2"] == pytest.approx(expected)


@pytest.mark.parametrize(("batch", "channel"), [(0, 1), (0, 3), (3, 0), (2, 1), (1, 0)])
@pytest.mark.parametrize("own_masks", [False, True])
def test_batch_and_channels_lie_anywhere(noisy, batch, channel, own_masks):
    ref = noisy(np.full((2, 3, 16, 24), 128), 40)
    dist, mask = noisy(ref, 9, seed=1), ref[:, :1] > 90
    ref, dist, masks = (np.moveaxis(a, (0, 1), (batch, channel)) for a in (ref, dist, mask))
    mask = masks.squeeze(channel) if own_masks else mask[0, 0]
    options = {"batch_axis": batch, "channel_axis": channel, "mask": mask, "features": "perceptual"}
    (row,) = evaluate(ref, dist, **options)
    assert row["frame_rp2"] == pytest.approx(structural_rp2(ref, dist, **options))


def test_videos_of_different_length_have_no_row(tmp_path, clip):
    paths = write_y4m(tmp_path / "a.y4m", clip[0]), write_y4m(tmp_path / "b.y4m", clip[1][:-1])
    with pytest.warns(UserWarning, match="b.y4m"):
        assert len(evaluate(*paths)) == 0


def test_video_frames_are_not_kept(tmp_path, grey):
    peaks = []
    for length in (10, 10, 110):
        path = write_y4m(tmp_path / f"{length}.y4m", [grey] * length)
        tracemalloc.start()
        evaluate(path, path)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 20 * grey.nbytes
