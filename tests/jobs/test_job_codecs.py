"""A codec's curves, for pictures and for video from files and pipes."""

import json
import os
import subprocess
import sys
import threading
from fractions import Fraction
from pathlib import Path

import av
import bjontegaard
import numpy as np
import pytest
from pages import commands
from PIL import Image
from skimage import data

from skimage_mulfr import evaluate

QUALITIES = 20, 45, 70, 90
NAMES = "astronaut", "chelsea", "coffee"
WIDTH, HEIGHT, FRAMES = 176, 144, 12


@pytest.fixture
def coded(save):
    for name in NAMES:
        picture = Image.open(save(f"originals/{name}.png", getattr(data, name)()[60:188, 150:310]))
        for folder in (f"{codec}-q{q}" for codec in ("jpeg", "webp") for q in QUALITIES):
            Path(folder).mkdir(exist_ok=True)
            picture.save(f"{folder}/{name}.{folder[:4]}", quality=int(folder[6:]))


def expected_rate(rows, anchor, codec, metric):
    def curve(name, ref):
        own = [row for row in rows if row["ref"] == ref and row["method"].startswith(name)]
        return np.transpose(sorted((row["bpp"], row[metric]) for row in own))

    both = ((*curve(anchor, ref), *curve(codec, ref)) for ref in {row["ref"] for row in rows})
    return np.mean([bjontegaard.bd_rate(*each, "pchip", min_overlap=0) for each in both])


def test_the_pages_command_for_pictures(coded, cli):
    command = commands("codecs.md")[0]
    result = cli(*command)
    run = json.loads(cli(*command[:-2], "--format", "json").stdout)
    page = Path("curves.html").read_text(encoding="utf-8")
    assert [entry["metric"] for entry in run["summary"]["bd_rate"]] == ["rp2", "psnr", "ssim"]
    for entry in run["summary"]["bd_rate"]:
        expected = expected_rate(run["results"], "jpeg", "webp", entry["metric"])
        assert entry["percent"] == pytest.approx(expected, abs=1e-6)
        assert entry["low"] < expected < entry["high"]
        assert all(f"{expected:+.2f}%" in text for text in (result.stdout, page))
    assert page.count(" against rate</h2>") == 3
    assert not any("Ranking on" in text for text in (result.stdout, page))


def test_curves_without_an_anchor_and_anchors_that_are_none(coded, cli):
    folders = sorted(Path().glob("*-q*"))
    unasked = cli("compare", "originals", *folders).stdout
    assert ("Ranking on" in unasked, "Name an anchor" in unasked) == (False, True)
    assert "Ranking on" in cli("compare", "originals", *folders, "--rank-by", "psnr").stdout
    result = cli("compare", "originals", *folders, "--anchor", "jpg")
    assert (result.exit_code, "there are: jpeg, webp." in result.stderr) == (2, True)


def test_a_codecs_folder_of_settings(coded):
    for old, new in {"jpeg-q20": "jpeg/q20", "webp-q45": "webp/q45"}.items():
        os.renames(old, new)
    run = evaluate("originals", ["jpeg/q20", "webp/q45"], anchor="jpeg")
    assert "fewer than 2 points" in run.summary["bd_rate"][0]["reason"]
    assert "fewer than 2 points" in run.to_markdown()


@pytest.mark.parametrize("column", ["bytes", "bpp"])
def test_decoded_copies_with_the_size_of_their_streams(grey, noisy, column):
    pairs = [
        {"ref": grey, "dist": noisy(grey, sigma), "codec": codec, column: size / sigma}
        for codec, size in (("old", 1000), ("new", 600))
        for sigma in (2, 4, 8)
    ]
    rates = evaluate(pairs=pairs, anchor="old").summary["bd_rate"]
    assert [entry["percent"] for entry in rates] == pytest.approx([-40, -40])


def source_frames(count=FRAMES):
    scene = data.astronaut()
    views = (scene[20 + 3 * n :, 120 + 5 * n :][:HEIGHT, :WIDTH].copy() for n in range(count))
    return [av.VideoFrame.from_ndarray(view).reformat(format="yuv420p") for view in views]


def encode(name, frames, codec="libx264", size=(WIDTH, HEIGHT), **options):
    with av.open(name, "w") as file:
        stream = file.add_stream(codec, 30, options, width=size[0], height=size[1])
        stream.codec_context.pix_fmt = "yuv420p"
        for index, frame in enumerate(frames):
            frame.pts, frame.time_base = index, Fraction(1, 30)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())


def decode(name):
    with av.open(name) as file:
        return list(file.decode(video=0))


def plain_psnr(refs, dists):
    """FFmpeg's `y` and `average`: each stored sample of each frame counts once."""
    errors = np.array([a.to_ndarray() - b.to_ndarray().astype(float) for a, b in zip(refs, dists)])  # noqa: B905
    return [10 * np.log10(255**2 / np.mean(part**2)) for part in (errors[:, :HEIGHT], errors)]


@pytest.fixture
def clip(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frames = source_frames()
    Path("source.yuv").write_bytes(b"".join(frame.to_ndarray().tobytes() for frame in frames))
    encode("source.y4m", frames, "rawvideo")
    encode("out.mkv", frames, crf="30")
    return frames


def piped(arguments, name):
    command = [sys.executable, "-m", "skimage_mulfr", *arguments, "--format", "json"]
    done = subprocess.run(command, input=Path(name).read_bytes(), capture_output=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["results"]


def test_the_pages_command_for_video(clip, cli):
    for crf, q in ((24, 3), (30, 6), (36, 12)):
        encode(f"x264-crf{crf}.mp4", clip, crf=str(crf))
        encode(f"mpeg4-q{q}.mp4", clip, "mpeg4", qmin=str(q), qmax=str(q))
    run = json.loads(cli(*commands("codecs.md")[1], "--format", "json").stdout)
    for row in run["results"]:
        assert row["psnr"] == pytest.approx(plain_psnr(clip, decode(row["dist"]))[1], abs=1e-4)
        assert row["flags"] == []
    for entry in run["summary"]["bd_rate"]:
        expected = expected_rate(run["results"], "mpeg4", "x264", entry["metric"])
        assert entry["percent"] == pytest.approx(expected, abs=1e-6)
    (row,) = evaluate("source.y4m", "out.mkv", luma=True)
    assert row["psnr"] == pytest.approx(plain_psnr(clip, decode("out.mkv"))[0], abs=1e-4)


def test_the_pages_pipe_with_an_offset(clip, cli):
    decoded = decode("out.mkv")
    encode("late.y4m", decoded[:1] * 2 + decoded, "rawvideo")
    assert "2 frames late; use --offset 2" in cli("compare", "source.y4m", "late.y4m").stderr
    (row,) = piped(commands("codecs.md")[2], "late.y4m")
    assert row["psnr"] == pytest.approx(plain_psnr(clip, decoded)[1], abs=1e-4)
    assert (row["frames"], row["bpp"], row["flags"]) == (FRAMES, 12, [])
    assert evaluate("late.y4m", "source.y4m", offset=-2)[0]["psnr"] == row["psnr"]


def test_an_offset_excuses_no_more_missing_frames_than_itself(clip, cli):
    encode("early.y4m", clip[1:], "rawvideo")
    encode("short.y4m", clip[1:-1], "rawvideo")
    assert evaluate("source.y4m", "early.y4m", offset=-1)[0]["psnr"] == np.inf
    assert "has 10 frames" in cli("compare", "source.y4m", "short.y4m", "--offset", "-1").stderr


def test_a_piped_reference_serves_several_outputs_and_the_report(clip):
    raw = "--raw-size", f"{WIDTH}x{HEIGHT}", "--raw-format", "yuv420p"
    rows = piped(
        ["compare", "-", "out.mkv", "source.y4m", *raw, "--report", "r.html"], "source.yuv"
    )
    assert rows[0]["psnr"] == pytest.approx(plain_psnr(clip, decode("out.mkv"))[1], abs=1e-4)
    assert rows[1]["rp2"] == 1
    assert "data:image/png" in Path("r.html").read_text(encoding="utf-8")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
def test_a_named_pipe_is_streamed_and_never_opened_twice(clip):
    os.mkfifo("pipe")
    content = Path("out.mkv").read_bytes()
    threading.Thread(target=Path("pipe").write_bytes, args=[content], daemon=True).start()
    run = evaluate("source.yuv", "pipe", raw_size=(WIDTH, HEIGHT), raw_format="yuv420p")
    (from_file,) = evaluate("source.y4m", "out.mkv")
    assert (run[0]["psnr"], run[0]["bpp"]) == (from_file["psnr"], from_file["bpp"])
    run.write_report("r.html")
    assert "cannot be read again" in Path("r.html").read_text(encoding="utf-8")


def test_video_of_another_size(clip):
    encode("half.mkv", clip, size=(WIDTH // 2, HEIGHT // 2), crf="20")
    scaled = [f.reformat(WIDTH, HEIGHT, interpolation="BICUBIC") for f in decode("half.mkv")]
    (row,), (own,) = evaluate("source.y4m", "half.mkv", fit="resize"), evaluate(*["half.mkv"] * 2)
    assert row["psnr"] == pytest.approx(plain_psnr(clip, scaled)[1], abs=0.01)
    assert row["bpp"] == pytest.approx(own["bpp"] / 4)
    (cut,) = evaluate("source.y4m", "half.mkv", fit="crop", crop=4, luma=True)
    x, y = (np.array([f.to_ndarray()[4:68, 4:84] for f in v]) for v in (clip, decode("half.mkv")))
    assert cut["psnr"] == pytest.approx(10 * np.log10(255**2 / np.mean((x - 1.0 * y) ** 2)))
    assert cut["bpp"] == own["bpp"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "source.yuv: is raw video; say what it holds, as in --raw-size"),
        ("--raw-size 176x144", "Raw video needs both"),
        ("--raw-size 176 --raw-format yuv420p", "must be like 1920x1080"),
        ("--raw-size 176x140 --raw-format yuv420p", "not a whole number of frames of 176x140"),
        ("--raw-size 176x144 --raw-format 420", "no pixel format '420'"),
    ],
)
def test_raw_video_that_is_not_described_rightly(clip, cli, options, message):
    result = cli("compare", "source.yuv", "source.yuv", *options.split())
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_what_the_curves_leave_out_is_said(coded, cli):
    os.rename("webp-q90", "mystery")
    Path("jpeg-q90/coffee.jpeg").unlink()
    folders = [*sorted(Path().glob("*-q*")), "mystery"]
    command = "compare", "originals", *folders, "--anchor", "jpeg"
    text, run = cli(*command).stdout, json.loads(cli(*command, "--format", "json").stdout)
    percent = run["summary"]["bd_rate"][0]["percent"]
    assert f"webp needs {abs(percent):.1f}% " in text.splitlines()[0]
    assert "no BD-rate against jpeg for mystery" in text.splitlines()[0]
    assert "The curves use 2 of 3 references. Points are missing for jpeg-q90." in text
    assert "On no curve, for want of two settings of known size: mystery." in text
    (point,) = run["summary"]["off_curves"][0]["points"]
    own = [row["psnr"] for row in run["results"] if row["method"] == "mystery"]
    assert point["psnr"] == pytest.approx(np.mean(own[:2]))
