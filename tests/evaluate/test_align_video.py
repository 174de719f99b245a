"""Late, frozen and retimed video: what is said, what `align` does, and `frames`."""

import os
import threading
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from skimage import data

from skimage_mulfr import evaluate

av = pytest.importorskip("av")


def write(path, frames, rate=50, ticks=None, through=None):
    """Write grey frames without loss, at `ticks` of the rate, or `through` FFmpeg's fps filter."""
    pictures = [av.VideoFrame.from_ndarray(np.ascontiguousarray(a), "gray") for a in frames]
    for picture, tick in zip(pictures, ticks or range(len(frames)), strict=True):
        picture.pts, picture.time_base = tick, Fraction(1, rate)
    height, width = frames[0].shape
    if through:
        graph = av.filter.Graph()
        source = graph.add_buffer(None, width, height, "gray", time_base=Fraction(1, rate))
        graph.link_nodes(source, graph.add("fps", through), graph.add("buffersink")).configure()
        for picture in [*pictures, None]:
            graph.push(picture)
        pictures, rate = [*pulled(graph)], int(through.split(":")[0])
    with av.open(path, "w") as container:
        stream = container.add_stream("ffv1", rate, width=width, height=height, pix_fmt="gray")
        for picture in [*pictures, None]:
            container.mux(stream.encode(picture))
    return path


def pulled(graph):
    try:
        while True:
            yield graph.pull()
    except av.EOFError:
        return


@pytest.fixture(scope="module")
def film():
    """A pan with a cut, and something that moves across it."""
    scenes, face = (data.camera()[::2, ::2], data.coins()), data.astronaut()[80:160:4, 180:260:4, 0]
    frames = [scenes[k >= 35][40:112, 60 + k : 156 + k].copy() for k in range(60)]
    for k, frame in enumerate(frames):
        frame[k % 50 : k % 50 + 20, 70 - k : 90 - k] = face
    return frames


@pytest.fixture(scope="module")
def coded(film, noisy):
    return [noisy(frame, 3, seed) for seed, frame in enumerate(film)]


@pytest.fixture
def ref(film, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write("ref.mkv", film)


def row_of(ref, dist, **options):
    (row,) = evaluate(ref, dist, fail_under=0.9, **options)
    return row


@pytest.mark.parametrize(
    ("retimed", "message"),
    [
        (lambda f: f[:1] * 3 + f[:-3], "the output is 3 frames late; use offset=3"),
        (lambda f: f[1:] + f[-1:], "the output is 1 frame early; use offset=-1"),
        (lambda f: f[:20] + f[22:] + f[-2:], "the output is 2 frames early from about frame 20"),
        (lambda f: f[:20] + f[19:20] * 10 + f[30:], "the output is frozen in frames 20-29"),
    ],
)
def test_wrong_timing_is_named(ref, coded, retimed, message):
    assert row_of(ref, write("out.mkv", retimed(coded)))["cause"] == message


def test_a_move_in_a_pan_is_no_lag(ref, coded):
    dist = write("out.mkv", [np.roll(frame, 3, axis=1) for frame in coded])
    assert row_of(ref, dist)["cause"].startswith("the output is moved by x +3.0, y +0.0 in frame")
    row = row_of(ref, dist, align=True)
    assert (row["align_shift"], row["align_offset"], row["flags"]) == ([0, 3], 0, [])


def test_another_length_says_why(ref, coded):
    write("out.mkv", coded[5:])
    with pytest.warns(UserWarning, match="has 55 frames, .* 3 frames early; use offset=-5$"):
        evaluate(ref, "out.mkv", offset=-2)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
@pytest.mark.parametrize("align", [False, True])
def test_a_late_pipe(ref, coded, align):
    content = Path(write("out.mkv", coded[:1] * 2 + coded[:-2])).read_bytes()
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_bytes, args=[content], daemon=True).start()
    row = row_of(ref, "pipe", align=align)
    assert (row["corrections"][0] if align else row["cause"]).startswith("the output is 2 frames l")


@pytest.mark.parametrize("fps", ["25", "60", "30:round=down"])
def test_another_rate_scores_as_against_ffmpeg_s_resampling(ref, film, coded, fps):
    dist = write("out.mkv", coded, through=fps)
    with pytest.warns(
        UserWarning, match=r"has (25|30|60|59\.9)[.\d]* frames a second, .* has 50; "
    ):
        evaluate(ref, dist)
    true, found = row_of(write("true.mkv", film, through=fps), dist), row_of(ref, dist, align=True)
    for column in ("rp2", "psnr", "rp2_min", "frames"):
        assert found[column] == pytest.approx(true[column])
    assert found["notes"] == ["Frames are matched by time."]
    assert found["scored_share"] > 0.95


def test_a_variable_rate_made_constant(ref, film, coded):
    ticks = [k for k in range(60) if k < 20 or k > 40 or k % 3 == 0]
    source = write("vfr.mkv", [film[k] for k in ticks], ticks=ticks)
    true = write("true.mkv", [film[k] for k in ticks], ticks=ticks, through="50")
    dist = write("out.mkv", [coded[k] for k in ticks], ticks=ticks, through="50")
    assert row_of(source, dist, align=True)["psnr"] == pytest.approx(row_of(true, dist)["psnr"])


def test_all_the_frames_under_a_wrong_rate_pair_by_number(ref, coded):
    with pytest.warns(UserWarning, match="has 25 frames a second, but ref.mkv has 50"):
        evaluate(ref, write("out.mkv", coded, rate=25))
    row = row_of(ref, "out.mkv", align=True)
    assert row["psnr"] == pytest.approx(row_of(ref, write("true.mkv", coded))["psnr"])


def test_matching_by_time_hides_no_lost_frames(ref, coded):
    ticks = [*range(20), *range(23, 60)]
    row = row_of(ref, write("gap.mkv", [coded[k] for k in ticks], ticks=ticks), align=True)
    assert row["cause"] == "the output is frozen in frames 20-22"
    row = row_of(ref, write("half.mkv", coded[:30]), align=True)
    assert (row["scored_share"], row["flags"]) == (0.5, ["share"])


def test_a_letterboxed_source_against_a_trimmed_and_retimed_encode(ref, film, coded):
    boxed = write("boxed.mkv", [np.pad(frame, [(10, 14), (0, 0)]) for frame in film])
    row = row_of(boxed, write("out.mkv", coded[8::2], rate=25), align=True)
    assert (row["align_shift"], row["align_offset"]) == ([-10, 0], -4)
    assert row["frame_numbers"] == [*range(8, 60, 2)]
    assert row["scored_share"] == pytest.approx(52 / 60)
    assert row["psnr"] == pytest.approx(20 * np.log10(255 / 3), abs=0.2)


@pytest.mark.parametrize("frames", ["10:40:3", slice(10, 40, 3), range(10, 40, 3)])
def test_frames_are_chosen_and_named_by_the_reference_s_numbers(ref, film, coded, frames):
    coded = [*coded[:22], coded[22] // 2, *coded[23:]]
    dist = write("out.mkv", coded[4:])
    whole, part = (row_of(ref, dist, offset=-4, frames=each) for each in (None, frames))
    assert part["frame_numbers"] == [*range(10, 40, 3)]
    assert part["frame_rp2"] == whole["frame_rp2"][6:36:3]
    assert part["worst_frames"][0] == whole["worst_frames"][0] == 22
    assert (part["bpp"], part["rp2_p5"]) == (None, np.percentile(part["frame_rp2"], 5))
    batch = row_of(np.array(film), np.array(coded), batch_axis=0, frames=frames)
    assert (batch["frame_numbers"], batch["worst_frames"][0]) == (part["frame_numbers"], 22)


def test_frames_beyond_the_end_and_of_a_still_are_refused(ref, grey):
    with pytest.warns(UserWarning, match="no frames to compare"):
        evaluate(ref, ref, frames="60:")
    with pytest.warns(UserWarning, match="frames is for video and batches"):
        evaluate(grey, grey, frames="::2")


def test_a_fade_that_lags_is_no_late_stream(ref, film):
    def faded(lag):
        levels = np.clip((np.arange(12) + 2 - lag) / 14, 0, 1)
        return [
            (255 + a * (y - 255.0)).round().astype("u1")
            for a, y in zip(levels, film[:12], strict=True)
        ]

    (row,) = evaluate(write("a.mkv", faded(0)), write("b.mkv", faded(1)), fail_under=1)
    assert "late" not in (row["cause"] or "")
