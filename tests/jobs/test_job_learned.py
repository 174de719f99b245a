"""The learned score through `evaluate`, `correlate` and the command."""

import importlib
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from skimage import data

from skimage_mulfr import Learned, correlate, evaluate, structural_rp2

(importlib.import_module if os.environ.get("CI") else pytest.importorskip)("torch")
PHOTO = data.astronaut()[20:180, 140:300]
QUALITIES = (5, 15, 40, 90)


@pytest.fixture
def files(tmp_path):
    """The reference, its JPEGs, and their scores."""
    paths = [tmp_path / "ref.png", *(tmp_path / f"q{quality}.jpg" for quality in QUALITIES)]
    for path, quality in zip(paths, (0, *QUALITIES), strict=True):
        Image.fromarray(PHOTO).save(path, quality=quality)
    outputs = np.stack([Image.open(path) for path in paths[1:]])
    scores = structural_rp2(PHOTO, outputs, features="learned", batch_axis=0, channel_axis=-1)
    return paths[0], paths[1:], pytest.approx(scores, abs=1e-3)


def test_as_the_score_and_as_a_column(files):
    ref, outputs, scores = files
    rows = evaluate([ref] * 4, outputs, features="learned").results
    assert [row["rp2"] for row in rows] == scores
    assert all(row["rp2_low"] < row["rp2"] < row["rp2_high"] for row in rows)
    assert rows[0]["features"] == "learned"
    rows = evaluate([ref] * 4, outputs, metrics="learned", window=16).results
    assert [row["learned"] for row in rows] == scores
    assert rows[0]["features"] == "perceptual"
    assert evaluate(ref, outputs[0], features=Learned(abs)).results[0]["features"] == "custom"


def test_correlate(files, tmp_path):
    lines = [f"ref.png,q{quality}.jpg,{quality}" for quality in QUALITIES]
    (table := tmp_path / "rated.csv").write_text("\n".join(["ref,dist,score", *lines]))
    rows = correlate(table, metrics="learned").statistics
    assert next(row for row in rows if row["metric"] == "learned")["spearman"] == pytest.approx(1)


def test_the_command_and_its_report(files, tmp_path):
    ref, outputs, scores = files
    options = ["--features", "learned", "--format", "json", "--report", tmp_path / "report.html"]
    command = [sys.executable, "-m", "skimage_mulfr", "compare", ref, *outputs, *options]
    run = subprocess.run(command, capture_output=True, check=True)
    assert [row["rp2"] for row in json.loads(run.stdout)["results"]] == scores
    assert "the learned features" in (tmp_path / "report.html").read_text()


def test_a_change_of_alpha_under_black_counts(tmp_path):
    picture = np.zeros((64, 64, 4), np.uint8)
    picture[..., 3] = PHOTO[:64, :64, 0]
    Image.fromarray(picture).save(tmp_path / "ref.png")
    Image.fromarray(picture[::-1]).save(tmp_path / "dist.png")
    outputs = [tmp_path / "dist.png", tmp_path / "ref.png"]
    changed, same = evaluate([outputs[1]] * 2, outputs, features="learned").results
    assert changed["rp2"] < 0.9
    assert same["rp2"] == 1


def test_a_video_is_seen_in_rgb(tmp_path):
    av = pytest.importorskip("av")
    paths, shown = [tmp_path / "ref.mkv", tmp_path / "dist.mkv"], []
    for path, picture in zip(paths, (PHOTO, PHOTO // 64 * 64), strict=True):
        with av.open(path, "w") as file:
            stream = file.add_stream("ffv1", 25, width=160, height=160, pix_fmt="yuv444p")
            for frame in [av.VideoFrame.from_ndarray(picture.copy(), "rgb24")] * 2 + [None]:
                file.mux(stream.encode(frame))
        with av.open(path) as file:
            shown.append(next(file.decode()).to_ndarray(format="rgb24"))
    expected = structural_rp2(*shown, features="learned", channel_axis=-1)
    found = evaluate(*paths, features="learned").results[0]["rp2"]
    assert found == pytest.approx(expected, abs=0.02)
