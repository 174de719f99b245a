"""A video's chroma, measured at its stored size, gives what its repeated samples would."""

import numpy as np
import pytest
from skimage import data

from skimage_mulfr import evaluate
from skimage_mulfr._evaluate.run import frame
from skimage_mulfr._files.video.planes import Subsampled

av = pytest.importorskip("av")


def write(path, pixels, layout, turn):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", rate=25)
        codec = stream.codec_context
        codec.height, codec.width, codec.pix_fmt = *pixels.shape[:2], layout
        stream.set_display_rotation(turn)
        for shift in range(2):
            picture = av.VideoFrame.from_ndarray(np.roll(pixels, shift, 1), format="rgb24")
            container.mux(stream.encode(picture.reformat(format=layout)))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize(
    ("layout", "size", "turn", "as_stored"),
    [
        ("yuv420p", (102, 140), 0, True),
        ("yuv420p10le", (102, 140), 0, True),
        ("yuv420p", (102, 140), 90, True),
        ("yuv444p", (101, 139), 0, True),
        ("yuv420p", (101, 140), 180, False),
        ("yuv422p", (102, 140), 0, False),
    ],
)
def test_stored_and_repeated_planes_agree(tmp_path, monkeypatch, layout, size, turn, as_stored):
    ref = data.astronaut()[40:, 160:][: size[0], : size[1]].copy()
    dist = ref // 24 * 24 + np.uint8([12, 6, 9])
    pair = (
        write(tmp_path / "a.mkv", ref, layout, turn),
        write(tmp_path / "b.mkv", dist, layout, turn),
    )
    repeated, repeat = [], Subsampled.__array__
    monkeypatch.setattr(
        Subsampled, "__array__", lambda *a, **k: repeated.append(1) or repeat(*a, **k)
    )
    (found,) = evaluate(*pair)
    assert (not repeated) == as_stored

    monkeypatch.setattr(frame, "details_of_planes", lambda *_: None)
    (expected,) = evaluate(*pair)
    assert 0.5 < expected["rp2"] < 0.99
    for name, value in expected.items():
        assert found[name] == (pytest.approx(value, abs=1e-6) if value else value), name
