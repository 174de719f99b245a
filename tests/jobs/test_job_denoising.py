"""A denoiser's ranking, whatever the exposure."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from pages import commands, run_python
from scipy import ndimage
from skimage import data

from skimage_mulfr import evaluate, structural_rp2

METHODS = {
    "noisy": lambda image: image,
    "gaussian": lambda image: ndimage.gaussian_filter(image, (0, 1, 1)),
    "median": lambda image: ndimage.median_filter(image, (1, 9, 9)),
}


def write(name, pixels):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(name, pixels.round().clip(0).astype("u2"), ome=True, metadata={"axes": "CYX"})


@pytest.fixture
def fields(tmp_path, monkeypatch):
    """Two stains, one dim. Outputs have full exposure in full/, and otherwise a twentieth."""
    monkeypatch.chdir(tmp_path)
    rng, stains = np.random.default_rng(0), 255 - data.immunohistochemistry()
    for n in range(4):
        truth = np.moveaxis(stains[100 * n :, 60:][:96, :96, ::2], -1, 0) * [[[150.0]], [[12]]]
        write(f"truth/gt_{n:03}.tif", truth)
        noisy = truth + rng.normal(size=truth.shape) * [[[3000]], [[200]]]
        for method, denoise in METHODS.items():
            write(f"full/{method}/denoised_{n:03}.tif", denoise(noisy))
            write(f"{method}/denoised_{n:03}.tif", denoise(noisy) / 20 + 100)


def order(summary):
    return [entry["method"] for entry in summary["ranking"]]


def test_the_page_ranks_as_at_full_exposure(fields, cli):
    full = evaluate("truth", [f"full/{method}" for method in METHODS])
    (command,) = commands("denoising.md")
    run = json.loads(cli(*command, "--format", "json").stdout)
    assert order(run["summary"]) == order(full.summary) == run_python("denoising.md")["order"]
    assert order(run["summary"])[0] == "gaussian"
    assert "by channel" in cli(*command).stdout
    for row in run["results"]:
        ref, dist = (tifffile.imread(row[side]).astype(float) for side in ("ref", "dist"))
        lines = [np.polyfit(y.ravel(), x.ravel(), 1) for x, y in zip(ref, dist, strict=True)]
        np.testing.assert_allclose(
            np.transpose([row["exposure_gain"], row["exposure_offset"]]), lines
        )
        fitted = np.array([np.polyval(*each) for each in zip(lines, dist, strict=True)])
        error = np.mean((fitted - ref) ** 2)
        assert row["psnr"] == pytest.approx(10 * np.log10(row["data_range"] ** 2 / error), abs=1e-4)
        alone = [structural_rp2(*each, data_range="auto") for each in zip(ref, fitted, strict=True)]
        assert row["channel_rp2"] == pytest.approx(alone, abs=1e-5)
        assert "tone" not in row["flags"]


def test_a_pair_that_needs_the_option_names_it(fields, cli):
    failed = cli("compare", "truth", "gaussian", "--fail-under", "0.5")
    assert (failed.exit_code, failed.stderr.count("use --match-exposure")) == (1, 4)
    assert "use --match-exposure" in cli("compare", "truth", "gaussian").stdout
    assert (
        cli("compare", "truth", "gaussian", "--fail-under", 0.5, "--match-exposure").exit_code == 0
    )


def test_what_is_no_exposure_gets_no_advice_and_no_rescue(grey):
    for ruined in (np.zeros_like(grey), 255 - grey):
        assert "exposure" not in evaluate(grey, ruined)[0]["cause"]
        (row,) = evaluate(grey, ruined, match_exposure=True)
        assert (row["rp2"], "tone" in row["flags"]) == (0, True)


def test_floats_from_0_to_1_meet_integers_and_each_frame_has_its_own_fit(grey, noisy):
    ref, dist = np.stack([grey] * 2), np.stack([noisy(grey, 5), noisy(grey, 5, 1)])
    options = {"batch_axis": 0, "match_exposure": True}
    (plain,), (dim,) = (evaluate(ref, d, **options) for d in (dist, dist / [[[300]], [[900]]]))
    assert [dim["rp2"], dim["psnr"]] == pytest.approx([plain["rp2"], plain["psnr"]])
