"""Broken video fails the README's threshold and says why; ordinary coding passes."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage import data

from skimage_mulfr import evaluate, structural_rp2

av = pytest.importorskip("av")

WIDTH, HEIGHT = 160, 96


def write(path, frames, codec="ffv1", rate=25, sound=False):
    """Write frames of (Y, U, V) planes as 4:2:0."""
    with av.open(str(path), "w") as container:
        options = {"crf": "23"} if "264" in codec else {}
        stream = container.add_stream(codec, rate=rate, options=options, width=WIDTH, height=HEIGHT)
        audio = container.add_stream("pcm_s16le", rate=48000, layout="mono") if sound else None
        for planes in frames:
            packed = np.concatenate([plane.ravel() for plane in planes]).reshape(-1, WIDTH)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(packed, "yuv420p")))
        container.mux(stream.encode())
        if audio:
            hiss = av.AudioFrame.from_ndarray(np.ones((1, 192000), "i2"), "s16", "mono")
            hiss.sample_rate = 48000
            container.mux(audio.encode(hiss))
    return path


def planes_of(rgb):
    y, u, v = np.moveaxis(np.asarray(Image.fromarray(rgb).convert("YCbCr"), float), -1, 0)
    chroma = (c.reshape(HEIGHT // 2, 2, -1, 2).mean(axis=(1, 3)) for c in (u, v))
    limited = 16 + y * 219 / 255, *(128 + (c - 128) * 224 / 255 for c in chroma)
    return tuple(plane.round().astype(np.uint8) for plane in limited)


@pytest.fixture(scope="module")
def film():
    """Two pans with a cut between them, then a fade to black."""
    scenes = [data.astronaut()[::2, ::2], data.coffee()[::2, ::2]]
    pictures = [scene[30:, k:][:HEIGHT, :WIDTH] for scene in scenes for k in range(50)]
    levels = np.clip((95 - np.arange(100)) / 20, 0, 1)
    return [planes_of((p * a).astype(np.uint8)) for p, a in zip(pictures, levels, strict=True)]


@pytest.fixture
def judge(tmp_path, film):
    def against_the_film(frames, codec="ffv1", rate=25, **options):
        paths = write(tmp_path / "a.mkv", film), write(tmp_path / "b.mkv", frames, codec, rate)
        run = evaluate(*paths, fail_under=0.95, **options)
        return run[0], "; ".join(why for f in run.summary["failures"] for why in f["reasons"])

    return against_the_film


def test_x264_with_a_cut_and_a_fade_passes(judge, film):
    row, why = judge(film, "libx264")
    assert (why, row["flags"], row["features"]) == ("", [], "perceptual")


@pytest.mark.parametrize(
    "recolour",
    [
        lambda u, v: (0 * u + 128, 0 * v + 128),
        lambda u, v: (0 * u, 0 * v),
        lambda u, v: (u - 12, v - 12),
        lambda u, v: (v, u),
    ],
)
def test_wrong_colour_fails_unless_only_luma_is_asked_for(judge, film, recolour):
    frames = [(y, *recolour(u, v)) for y, u, v in film]
    row, why = judge(frames)
    assert "the colour is off" in why
    assert row["psnr"] < 35
    row, why = judge(frames, luma=True)
    assert (row["rp2"], row["psnr"], why) == (1, np.inf, "")


def test_a_few_wrong_frames_fail_and_are_shown(judge, film):
    row, why = judge([*film[:20], *film[60:64], *film[24:]])
    assert row["rp2"] > 0.95
    assert "the worst of 4 such frames" in why
    assert sorted(row["worst_frames"][:4]) == [20, 21, 22, 23]
    assert 20 <= row["local_frame"] < 24


@pytest.mark.parametrize("codec", ["ffv1", "libx264"])
def test_a_freeze_fails(judge, film, codec):
    row, why = judge([*film[:20], *[film[19]] * 10, *film[30:]], codec)
    assert "is damaged" in why
    assert 20 <= row["local_frame"] < 30


@pytest.mark.parametrize("codec", ["ffv1", "libx264"])
def test_a_stream_that_is_out_of_step_fails(judge, film, codec):
    late, early = [film[0]] * 3 + film[:-3], film[1:] + film[-1:]
    for frames in (late, early, film[:30] + film[32:] + film[-2:]):
        assert "local" in judge(frames, codec)[0]["flags"]


@pytest.mark.parametrize(
    "spoil", [lambda y: ndimage.gaussian_filter(y, 3), lambda y: y + 12], ids=["blur", "flash"]
)
def test_a_frame_is_a_region_in_time(judge, film, spoil):
    row, why = judge([*film[:20], (spoil(film[20][0]), *film[20][1:]), *film[21:]])
    assert (row["flags"], row["local_frame"], row["flagged_frames"]) == (["local"], 20, 1)
    assert row["rp2_p5"] == pytest.approx(np.percentile(row["frame_rp2"], 5))
    assert "in frame 20" in why


def test_psnr_counts_each_stored_sample_once_and_bpp_no_sound(tmp_path, film, noisy):
    film = film[:5]
    frames = [(noisy(y, 2), noisy(u, 7), noisy(v, 4)) for y, u, v in film]
    outputs = [write(tmp_path / f"{sound}.mkv", frames, sound=sound) for sound in (False, True)]
    silent, loud = evaluate(write(tmp_path / "a.mkv", film), outputs)
    x, y = (np.concatenate([p.ravel() for f in clip for p in f]) / 255 for clip in (film, frames))
    assert silent["psnr"] == pytest.approx(-10 * np.log10(np.mean((x - y) ** 2)), abs=1e-6)
    assert loud["bytes"] > 2 * silent["bytes"]
    assert loud["bpp"] == silent["bpp"]
    assert silent["bpp"] == pytest.approx(8 * silent["bytes"] / (5 * WIDTH * HEIGHT), rel=0.05)


def test_planes_score_and_show_as_their_rgb(tmp_path, film, noisy):
    def rgb(planes):
        y, u, v = planes[0] - 16.0, *(c.repeat(2, 0).repeat(2, 1) - 128.0 for c in planes[1:])
        y, u, v = y / 219, u / 224, v / 224
        return 255 * np.dstack([y + 1.402 * v, y - 0.344136 * u - 0.714136 * v, y + 1.772 * u])

    dist = tuple(noisy(plane, 5) for plane in film[0])
    run = evaluate(write(tmp_path / "a.mkv", film[:1]), write(tmp_path / "b.mkv", [dist]))
    options = {"features": "perceptual", "channel_axis": -1, "data_range": 255}
    expected = structural_rp2(rgb(film[0]), rgb(dist), **options)
    assert run[0]["rp2"] == pytest.approx(expected, abs=1e-5)
    shown = np.moveaxis(run._pair_reader().shown_pair(0, 0).dist, 0, -1)
    assert np.abs(shown - rgb(dist).clip(0, 255)).max() < 0.51


def test_b_frames_in_avi_play_for_as_long(tmp_path, film):
    paths = write(tmp_path / "a.mkv", film[:40]), write(tmp_path / "b.avi", film[:40], "libx264")
    assert evaluate(*paths)[0]["flags"] == []
