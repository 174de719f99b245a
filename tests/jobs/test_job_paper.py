"""A paper's table, against a plain version of the super-resolution protocol."""

import json
from pathlib import Path

import numpy as np
import pytest
from pages import blocks, commands, run_python
from PIL import Image
from scipy.signal import convolve2d
from skimage import data

from skimage_mulfr import evaluate

SETS = {"Nature": ("chelsea", "coffee"), "People": ("astronaut", "camera")}
FILTERS = {"bicubic": Image.Resampling.BICUBIC, "lanczos": Image.Resampling.LANCZOS}


@pytest.fixture
def upscaled(save):
    for folder, names in SETS.items():
        for name in names:
            original = getattr(data, name)()[60:191, 150:311]
            small = Image.fromarray(original[:128, :160]).resize((40, 32), FILTERS["bicubic"])
            save(f"HR/{folder}/{name}.png", original)
            save(f"LR/{folder}/{name}x4.png", np.asarray(small))
            for method, kind in FILTERS.items():
                large = np.asarray(small.resize((160, 128), kind))
                save(f"{method}/{folder}/{name}_x4_{method}.png", large)


def protocol(ref, dist):
    """PSNR, and SSIM by Eq. 13 of Wang et al. (2004), on luma without a border of 4."""
    x, y = (np.asarray(Image.open(path).convert("RGB"), float) for path in (ref, dist))
    x = x[: y.shape[0], : y.shape[1]]
    x, y = (16 + image[4:-4, 4:-4] @ [65.481, 128.553, 24.966] / 255 for image in (x, y))
    bell = np.exp(-(np.arange(-5, 6) ** 2) / (2 * 1.5**2))
    window = np.outer(bell, bell) / bell.sum() ** 2
    mx, my, xx, yy, xy = (convolve2d(a, window, "valid") for a in (x, y, x * x, y * y, x * y))
    c1, c2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
    ssim = (2 * mx * my + c1) * (2 * (xy - mx * my) + c2)
    ssim /= (mx**2 + my**2 + c1) * (xx - mx**2 + yy - my**2 + c2)
    return 10 * np.log10(255**2 / np.mean((x - y) ** 2)), ssim.mean()


def test_the_pages_command(upscaled, cli):
    (command,) = commands("paper.md")
    result = cli(*command)
    assert (result.exit_code, result.stdout) == (0, blocks("paper.md", "markdown")[0])
    assert "In bicubic, each NAME_x4_bicubic was paired with the reference NAME." in result.stderr

    run = json.loads(cli(*command, "--format", "json").stdout)
    expected = {row["dist"]: protocol(row["ref"], row["dist"]) for row in run["results"]}
    assert len(expected) == 8
    for row in run["results"]:
        assert row["psnr"] == pytest.approx(expected[row["dist"]][0], abs=1e-4)
        assert row["ssim_gaussian"] == pytest.approx(expected[row["dist"]][1], abs=1e-6)
        assert row["bpp"] == 8 * row["bytes"] / (128 * 160)
    for part in run["summary"]["sets"]:
        for entry in part["ranking"]:
            folder = Path(entry["method"], part["set"])
            mean = np.mean(
                [own for name, own in expected.items() if Path(name).parent == folder], 0
            )
            assert [entry["mean_psnr"], entry["mean_ssim_gaussian"]] == pytest.approx(mean)
            assert f"{mean[0]:.2f}" in result.stdout


def test_the_pages_python(upscaled):
    page = run_python("paper.md")
    assert page["run"].settings["lower_is_better"] == ["mae"]
    *_, bicubic, lanczos, _, _ = page["table"].splitlines()
    assert (bicubic.count("textbf"), lanczos.count("textbf")) == (0, 8)


def test_a_size_mismatch_names_the_options(upscaled, cli):
    result = cli("compare", "HR", "bicubic")
    assert (result.exit_code, result.stderr.count("--fit crop or --fit resize")) == (2, 4)


def test_resizing_counts_bits_over_the_references_pixels(upscaled, save):
    name = "Nature/coffee"
    ref = save("whole.png", np.asarray(Image.open(f"HR/{name}.png"))[:128, :160])
    (ours,) = evaluate(ref, f"LR/{name}x4.png", fit="resize")
    (pillows,) = evaluate(ref, f"bicubic/{name}_x4_bicubic.png")
    assert ours["psnr"] == pytest.approx(pillows["psnr"], abs=0.02)
    assert ours["bpp"] == 8 * Path(f"LR/{name}x4.png").stat().st_size / (128 * 160)


def test_a_mask_of_the_reference_is_cropped_with_it(grey, noisy):
    ref, dist = np.stack([grey, grey[::-1]]), noisy(grey, 5)
    dist, mask = np.stack([dist, dist])[:, :120, :150], grey > 50
    (row,) = evaluate(ref, dist, mask=mask, batch_axis=0, fit="crop", crop=3)
    inside = np.s_[..., 3:117, 3:147]
    (cut,) = evaluate(ref[inside], dist[inside], mask=mask[inside], batch_axis=0)
    assert (row["rp2"], row["psnr"]) == (cut["rp2"], cut["psnr"])


def test_transparent_pictures_and_bare_arrays_take_the_options(photo, noisy, save):
    options = {"fit": "crop", "luma": True, "match_exposure": True, "per_channel": True}
    dist = noisy(photo, 5)[:120]
    (plain,) = evaluate(save("r.png", photo), save("d.npy", dist), **options)
    veiled = (np.dstack([image, np.full_like(image[..., 0], 254)]) for image in (photo, dist))
    (row,) = evaluate(*map(save, ("r.png", "d.png"), veiled), **options)
    assert row["psnr"] == pytest.approx(plain["psnr"] + 20 * np.log10(255 / 254), abs=1e-3)


def test_by_a_column_counts_only_shared_references(folders, cli):
    lines = [f"ref/{n}.png,good/{n}.png,g_1,{s}" for n, s in zip("abcd", "xxyy", strict=True)]
    lines += ["ref/a.png,bad/a.png,b&w,x"]
    Path("p.csv").write_text("\n".join(["ref,dist,method,Data", *lines]))
    psnr = [row["psnr"] for row in evaluate(pairs="p.csv")]
    assert cli("compare", "--pairs", "p.csv", "--by", "data", "-o", "t.tex").exit_code == 0
    good, bad = (line.split(" & ") for line in Path("t.tex").read_text().splitlines()[6:8])
    assert good[::2] == [r"g\_1", rf"\textbf{{{psnr[0]:.2f}}}", rf"{np.mean(psnr[2:4]):.2f} \\"]
    assert bad[::2] == [r"b\&w", f"{psnr[4]:.2f}", r"-- \\"]
    assert "means of x are over 1 of 2 references, as b&w lacks" in Path("t.tex").read_text()
    assert "y: Ranking on 2 shared" in cli("compare", "--pairs", "p.csv", "--by", "Data").stdout
    assert "--by must be one of" in cli("compare", "--pairs", "p.csv", "--by", "set").stderr


def test_help_is_grouped(cli):
    text = cli("compare", "--help").stdout
    assert "--anchor" in text.split("Comparing methods:")[1].split("\n\n")[0]
    assert text.split("Other:")[1].count("--") == 1


def test_the_caption_names_every_step_before_scoring(grey, noisy):
    ref = np.stack([grey] * 4)
    steps = {"align": True, "undo": "gamma", "ignore": (0, 0, 9, 9), "frames": "1::2"}
    caption = evaluate(ref, noisy(ref, 3), batch_axis=0, **steps).to_markdown()
    assert "outputs aligned, gamma undone, 1 region ignored, only the frames 1::2." in caption
