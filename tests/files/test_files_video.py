"""Videos are decoded side by side, as stored."""

import gc
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from saving import GREY, RGB

from skimage_mulfr._files.picture import FileError
from skimage_mulfr._files.video.frames import is_video, paired_frames

av = pytest.importorskip("av")

# A width that decoders pad, and values outside the limited range.
LUMA = np.stack([np.roll(GREY[:, :50], 3 * k, axis=1) for k in range(6)])


def write(path, luma, layout="yuv420p", codec="ffv1", chroma=128, turn=None, **tags):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=25, options={"qp": "0"} if "264" in codec else {})
        context = stream.codec_context
        context.height, context.width, context.pix_fmt = *luma.shape[1:], layout
        if turn:
            stream.set_display_rotation(*turn)
        for name, value in tags.items():
            setattr(context, name, value)
        for pixels in luma:
            frame = av.VideoFrame(context.width, context.height, layout)
            for name, value in tags.items():
                setattr(frame, name, value)
            planes = [np.frombuffer(p, luma.dtype).reshape(p.height, -1) for p in frame.planes]
            for plane in planes:
                plane[...] = chroma
            step = 2 if layout == "yuyv422" else 1
            planes[0][:, : step * context.width : step] = pixels
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def decoded(ref, dist, luma=True, **options):
    pairs = list(paired_frames(ref, dist, luma=luma, **options))
    return np.stack([p.ref for p in pairs]), np.stack([p.dist for p in pairs]), pairs[0]


@pytest.mark.parametrize(
    ("name", "layout", "codec"),
    [
        ("b.mp4", "yuv420p", "libx264"),
        ("b: 50%d é.mkv", "yuv444p", "ffv1"),
        ("b.y4m", "yuv420p", "wrapped_avframe"),
        ("b.avi", "yuyv422", "rawvideo"),
        ("b.avi", "nv12", "rawvideo"),
        ("b.nut", "yuv420p", "ffv1"),
        ("b.3gp", "yuv420p", "libx264"),
        ("b.264", "yuv420p", "libx264"),
    ],
)
def test_luma_is_the_stored_plane(tmp_path, name, layout, codec):
    ref = write(tmp_path / "a.mkv", LUMA)
    first, second, pair = decoded(ref, write(tmp_path / name, 255 - LUMA, layout, codec))
    assert_array_equal(first, LUMA, strict=True)
    assert_array_equal(second, 255 - LUMA, strict=True)
    assert (pair.data_range, pair.channel_axis) == (255, None)


@pytest.mark.parametrize(
    "layout", ["yuv420p", "yuv422p", "yuv444p", "yuv410p", "nv12", "yuv420p10le"]
)
def test_chroma_is_the_stored_planes_repeated(tmp_path, layout):
    deep, rng = layout.endswith("le"), np.random.default_rng(0)
    frame = av.VideoFrame(50, 31 + (layout == "nv12"), layout)
    planes = [np.frombuffer(p, "u2" if deep else "u1").reshape(p.height, -1) for p in frame.planes]
    for plane in planes:
        plane[...] = rng.integers(0, 1024 if deep else 256, plane.shape)
    with av.open(str(tmp_path / "a.nut"), "w") as container:
        stream = container.add_stream("rawvideo", width=50, height=frame.height, pix_fmt=layout)
        container.mux(stream.encode(frame) + stream.encode())
    if layout == "nv12":
        planes[1:] = planes[1][:, ::2], planes[1][:, 1::2]
    down, across = {"422": (1, 2), "444": (1, 1), "410": (4, 4)}.get(layout[3:6], (2, 2))
    planes[1:] = (plane.repeat(down, 0).repeat(across, 1) for plane in planes[1:])
    (first,), _, pair = decoded(tmp_path / "a.nut", tmp_path / "a.nut", luma=False)
    assert_array_equal(first, [plane[: frame.height, :50] for plane in planes])
    assert pair.planes.samples[1] == -(-frame.height // down) * -(-50 // across)


def test_planes_meet_across_depths_ranges_and_grey(tmp_path):
    ref = write(tmp_path / "a.mkv", LUMA, chroma=184)
    deep = write(tmp_path / "b.mkv", LUMA.astype("u2") * 4, "yuv420p10le", chroma=736)
    assert_array_equal(*decoded(ref, deep, luma=False)[:2])
    full = write(tmp_path / "c.mkv", LUMA, chroma=192, color_range=2)
    assert_allclose(decoded(ref, full, luma=False)[1][:, 1:], 184, atol=0.5)
    grey = write(tmp_path / "d.mkv", LUMA, "gray")
    assert_array_equal(decoded(ref, grey, luma=False)[1][:, 1:], 128)
    assert_array_equal(decoded(grey, grey, luma=False)[0], LUMA)


def test_ten_bits_are_kept(tmp_path):
    luma = LUMA.astype(np.uint16) * 4 + LUMA[::-1] % 4
    path = write(tmp_path / "a.mkv", luma, "yuv420p10le")
    first, _, pair = decoded(path, path)
    assert_array_equal(first, luma, strict=True)
    assert pair.data_range == 1023


def test_ten_bit_copy_of_eight_bit_video_is_equal(tmp_path):
    eight = write(tmp_path / "a.mkv", LUMA)
    ten = write(tmp_path / "b.mkv", LUMA.astype(np.uint16) * 4, "yuv420p10le")
    for ref, dist, data_range in ((eight, ten, 255), (ten, eight, 1023)):
        first, second, pair = decoded(ref, dist)
        assert_array_equal(first, second)
        assert pair.data_range == data_range


@pytest.mark.parametrize(("matrix", "red", "blue"), [(1, 0.2126, 0.0722), (6, 0.299, 0.114)])
def test_rgb_follows_the_matrix_of_either_file(tmp_path, matrix, red, blue):
    ref = write(tmp_path / "a.mkv", LUMA, "yuv444p", chroma=160)
    dist = write(tmp_path / "b.mkv", LUMA, "yuv444p", chroma=160, colorspace=matrix)
    first, second, pair = decoded(ref, dist, rgb=True)
    y, c = (LUMA - 16.0) / 219, (160 - 128) / 224
    r, b = y + 2 * (1 - red) * c, y + 2 * (1 - blue) * c
    expected = np.stack([r, (y - red * r - blue * b) / (1 - red - blue), b], axis=-1)
    assert_allclose(second, 255 * expected.clip(0, 1), atol=1)
    assert_array_equal(first, second)
    assert (pair.data_range, pair.channel_axis) == (255, 2)


@pytest.mark.parametrize("deep_reference", [False, True])
def test_rgb_of_a_deeper_copy_is_equal_in_the_references_units(tmp_path, deep_reference):
    paths = [
        write(tmp_path / "a.mkv", LUMA, chroma=160),
        write(tmp_path / "b.mkv", LUMA.astype("<u2") * 4, "yuv420p10le", chroma=640),
    ]
    first, second, pair = decoded(*paths[:: -1 if deep_reference else 1], rgb=True)
    assert_array_equal(first, second)
    assert pair.data_range == (1023 if deep_reference else 255)
    assert_allclose(first * 255 / pair.data_range, decoded(paths[0], paths[0], rgb=True)[0], atol=4)


def test_rgb_of_subsampled_colour_is_not_darkened(tmp_path):
    luma = LUMA.clip(60, 200)
    planar = write(tmp_path / "a.mkv", luma, chroma=140)
    interleaved = write(tmp_path / "b.nut", luma, "nv12", "rawvideo", chroma=140)
    first, second, _ = decoded(planar, interleaved, rgb=True)
    assert_array_equal(first, second)
    expected = 255 * ((luma[..., None] - 16) / 219 + 12 / 224 * np.array([1.402, -1.0583, 1.772]))
    assert_allclose(first, expected, atol=0.6)


@pytest.mark.parametrize("rgb", [False, True])
@pytest.mark.parametrize("full_reference", [False, True])
def test_full_range_against_limited(tmp_path, full_reference, rgb):
    paths = [
        write(tmp_path / "a.mkv", np.round(16 + LUMA * (219 / 255)).astype(np.uint8)),
        write(tmp_path / "b.mkv", LUMA, color_range=2),
    ]
    first, second, pair = decoded(*paths[:: -1 if full_reference else 1], rgb=rgb)
    assert_allclose(first, second, atol=1 if rgb else 0.6)
    assert pair.data_range == 255


def test_joined_transport_streams(tmp_path):
    parts = [
        write(tmp_path / "a.ts", luma, codec="libx264").read_bytes() for luma in (LUMA, LUMA[:4])
    ]
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    assert_array_equal(decoded(tmp_path / "a.ts", tmp_path / "a.ts")[0], [*LUMA, *LUMA[:4]])


@pytest.mark.parametrize("name", ["a.265", "a.H265"])
def test_bare_hevc(tmp_path, name):
    path = write(tmp_path / "a.hevc", LUMA, codec="libx265").rename(tmp_path / name)
    assert is_video(path)
    assert np.abs(decoded(path, path)[0] - LUMA.astype(float)).mean() < 8


def test_video_coded_as_rgb(tmp_path):
    path = tmp_path / "a.mov"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("png", rate=25, width=64, height=48, pix_fmt="rgb24")
        container.mux(stream.encode(av.VideoFrame.from_ndarray(np.array(RGB))))
        container.mux(stream.encode())
    assert_array_equal(decoded(path, path, rgb=True)[0], [RGB])
    assert_array_equal(decoded(path, path, luma=False)[0], [RGB])
    with pytest.raises(FileError, match="no luma plane"):
        decoded(path, path)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", [1, 2, 3, 4])
def test_phone_video_is_turned_upright(tmp_path, turns, mirrored):
    path = write(tmp_path / "a.mp4", LUMA, codec="libx264", turn=(90 * turns, mirrored))
    expected = np.rot90(LUMA, turns, axes=(1, 2))
    assert_array_equal(decoded(path, path)[0], expected[..., ::-1] if mirrored else expected)


@pytest.mark.parametrize(
    ("luma", "tags", "cause"),
    [
        (LUMA[:4], {}, r"has 4 frames, but .*a\.mkv has 6"),
        (np.concatenate([LUMA, LUMA]), {}, r"has 12 frames, but .*a\.mkv has 6"),
        (LUMA[:, :40], {}, "size mismatch: 50×40 pixels"),
    ],
)
def test_unlike_videos(tmp_path, luma, tags, cause):
    with pytest.raises(FileError, match=rf"b\.mkv: {cause}"):
        decoded(write(tmp_path / "a.mkv", LUMA), write(tmp_path / "b.mkv", luma, **tags))


@pytest.mark.parametrize("kept", [0, 0.01, 0.6])
@pytest.mark.parametrize(
    ("name", "codec"),
    [("b.mp4", "libx264"), ("b.mkv", "ffv1"), ("b.avi", "ffv1"), ("b.y4m", "wrapped_avframe")],
)
def test_truncated_video(tmp_path, name, codec, kept):
    data = write(tmp_path / name, LUMA, codec=codec).read_bytes()
    (tmp_path / name).write_bytes(data[: int(kept * len(data))])
    with pytest.raises(FileError, match=r"empty|truncated|frames") as caught:
        decoded(write(tmp_path / "a.mkv", LUMA), tmp_path / name)
    assert caught.value.path == str(tmp_path / name)


def test_only_local_files_are_opened(tmp_path):
    requests = []

    class Recorder(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)

    with HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url, playlist = f"http://127.0.0.1:{server.server_port}/a.ts", tmp_path / "a.m3u8"
        playlist.write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST")
        for source, cause in ((url, "no such file"), (playlist, "is not a video")):
            with pytest.raises(FileError, match=cause):
                decoded(source, source)
        server.shutdown()
    assert requests == []


def test_pixel_limit(tmp_path):
    path = write(tmp_path / "a.mkv", LUMA)
    with pytest.raises(FileError, match="declares 2,400 pixels"):
        decoded(path, path, max_pixels=2399)


def test_frames_are_freed_without_the_collector(tmp_path):
    path = write(tmp_path / "a.mkv", np.concatenate([LUMA] * 10))
    gc.collect()
    gc.disable()
    try:
        for index, _ in enumerate(paired_frames(path, path)):
            if index == 50:
                alive = sum(type(item) is av.VideoFrame for item in gc.get_objects())
    finally:
        gc.enable()
    assert 2 <= alive <= 10


def test_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(FileError, match=r"skimage-mulfr\[video\]"):
        decoded(tmp_path / "a.mp4", tmp_path / "b.mp4")


def test_tags_that_are_not_utf8(tmp_path):
    path = write(tmp_path / "a.mkv", LUMA)
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"L\xe9vf"))
    assert len(list(paired_frames(path, path))) == len(LUMA)


@pytest.mark.parametrize("rgb", [False, True])
def test_a_pair_knows_its_frame_and_what_cropping_kept(tmp_path, rgb):
    paths = write(tmp_path / "a.mkv", LUMA), write(tmp_path / "b.mkv", LUMA[2:, :24])
    pairs = paired_frames(*paths, fit="crop", offset=-2, rgb=rgb)
    assert [(pair.frame_number, pair.kept) for pair in pairs] == [(n, 0.5) for n in range(2, 6)]
