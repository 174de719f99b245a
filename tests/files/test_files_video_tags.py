"""What a video declares besides its planes, in files that FFmpeg's own command writes."""

import re
import shutil
import struct
import subprocess

import numpy as np
import pytest
from saving import SAMPLES

from skimage_mulfr import evaluate
from skimage_mulfr._files.picture import FileError
from skimage_mulfr._files.video.frames import paired_frames

pytest.importorskip("av")
pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs FFmpeg")

BT709 = "-colorspace bt709 -color_primaries bt709 -color_trc bt709"


def ffmpeg(source, options, target):
    command = ["ffmpeg", "-y", "-i", source, *options.split(), target]
    return subprocess.run(command, capture_output=True, text=True, check=True).stderr


@pytest.fixture(scope="module")
def ref(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "ref.mkv"
    scale = "loop=2:1,scale=256:128:out_color_matrix=bt709,setsar=1,format=yuv420p"
    ffmpeg(SAMPLES / "cat.png", f"-vf {scale} {BT709} -c:v ffv1", path)
    return path


def coded(source, options, name):
    ffmpeg(source, options if "-c:v" in options else f"{options} -c:v ffv1", source.parent / name)
    return source.parent / name


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.webm", "-c:v libvpx"),
        ("a.ivf", "-c:v libvpx"),
        ("a.avi", "-c:v mjpeg"),
        ("a.mjpeg", "-c:v mjpeg"),
        ("b.avi", "-c:v speedhq"),
        ("a.vob", "-c:v mpeg2video"),
        ("a.mov", "-c:v mjpeg"),
        ("b.mov", "-c:v dnxhd -profile:v dnxhr_lb"),
    ],
)
def test_codecs_with_a_fixed_label_are_scored_as_ffmpeg_does(ref, name, options):
    if "dnxhd" in options:
        ref = coded(ref, "-colorspace smpte170m -pix_fmt yuv422p", "601.mkv")
    dist = coded(ref, options, name)
    layout = "yuv422p" if "dnxhd" in options else "yuv420p"
    log = ffmpeg(dist, f"-i {ref} -lavfi [0]format={layout}[a];[a][1]psnr -f null", "-")
    expected = float(re.search(r"average:([\d.]+)", log)[1])
    # FFmpeg rounds when it narrows JPEG's full range, and we do not.
    assert evaluate(ref, dist)[0]["psnr"] == pytest.approx(
        expected, abs=0.4 if "mjpeg" in options else 1e-3
    )


def test_another_matrix_is_converted_to_the_references_planes(ref):
    options = "-vf colorspace=all=bt709:space=smpte170m:fast=1 -colorspace smpte170m"
    *_, pair = paired_frames(ref, coded(ref, options, "converted.mkv"))
    assert pair.planes.matrix == 1
    assert np.abs(pair.ref - pair.dist).mean() < 0.4
    assert pair.notes == ("The output's colour matrix is converted to the reference's.",)


@pytest.mark.parametrize(
    ("name", "layout", "codec"),
    [
        ("b.mkv", "yuva420p", "ffv1"),
        ("b.mkv", "bgra", "ffv1"),
        ("b.mov", "yuva444p10le", "prores_ks"),
        ("b.webm", "yuva420p", "libvpx -auto-alt-ref 0"),
        ("b.webm", "yuva420p", "libvpx-vp9 -deadline realtime"),
    ],
)
def test_alpha_counts(ref, name, layout, codec):
    options = f"-pix_fmt {layout} -c:v {codec}"
    *_, opaque = paired_frames(ref, coded(ref, options, name))
    assert not opaque.has_alpha
    assert (opaque.planes is None) == (layout == "bgra")
    half = coded(ref, "-vf format=yuva420p,lutyuv=a=128", "half.mkv")
    clear = coded(ref, f"-vf format=yuva420p,lutyuv=a=0 {options}", name)
    *_, pair = paired_frames(half, clear)
    assert pair.has_alpha
    np.testing.assert_allclose([pair.ref[..., 3].mean(), pair.dist.max()], [128, 0], atol=1.5)
    *_, pair = paired_frames(ref, clear, background="white")
    assert pair.dist.min() > 253
    for luma in (False, True):
        with pytest.raises(FileError, match=rf"{name}: has transparency"):
            next(paired_frames(ref, clear, luma=luma))


def test_a_clip_that_fades_out(ref, tmp_path):
    fading = coded(ref, "-vf format=yuva420p,fade=out:1:2:alpha=1", "fading.mkv")
    run = evaluate(fading, fading, per_channel=True)
    run.write_report(tmp_path / "page.html")
    assert (run[0]["rp2"], run[0]["frames"]) == (1, 3)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("-color_trc linear", "transfer is linear in the reference but standard"),
        ("-color_primaries bt2020", "gamut is BT.2020 in the reference"),
        ("-vf setsar=4/3", "aspect ratio is 4:3 in the reference but 1:1"),
        ("-vf setfield=bff", "field order is bottom field first in the reference but progressive"),
        ("-pix_fmt yuv420p10le", "scaled from 8-bit limited range to the reference's 10-bit"),
        ("-map 0 -map 0", "several video streams"),
    ],
)
def test_a_tag_that_was_lost_is_named(ref, options, words):
    (note,) = evaluate(coded(ref, options, "tagged.mkv"), ref)[0]["notes"]
    assert words in note


@pytest.mark.parametrize(("tag", "kind"), [("smpte2084", "PQ"), ("arib-std-b67", "HLG")])
def test_a_lost_tag_of_high_dynamic_range_is_refused(ref, tag, kind):
    hdr = coded(ref, f"-color_trc {tag}", "hdr.mkv")
    for paths in ((hdr, ref), (ref, hdr)):
        with pytest.raises(FileError, match=rf"hdr.mkv: has high dynamic range \({kind}\)"):
            next(paired_frames(*paths))
    assert not next(paired_frames(hdr, hdr)).notes
    (note,) = next(paired_frames(hdr, ref, ignore_profiles=True)).notes
    assert f"transfer is {kind} in the reference" in note
    # Y4M cannot hold the tag.
    assert next(paired_frames(hdr, coded(hdr, "-c:v wrapped_avframe", "a.y4m"))).notes == (note,)


def test_a_slant_is_named(ref, tmp_path):
    path = tmp_path / "slanted.mp4"
    data = coded(ref, "-c:v mpeg4", "level.mp4").read_bytes()
    start = data.index(b"tkhd") + 44  # Its matrix, in 65536ths.
    path.write_bytes(
        data[:start] + struct.pack(">5i", 56756, 32768, 0, -32768, 56756) + data[start + 20 :]
    )
    assert "rotation by no right angle" in next(paired_frames(ref, path)).notes[0]
