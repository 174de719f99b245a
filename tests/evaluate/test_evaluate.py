import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from skimage_mulfr import evaluate, rp2_details, structural_rp2


def test_row_matches_direct_calls(save, photo, noisy):
    damaged = noisy(photo, 8)
    (row,) = evaluate(save("a.png", photo), save("b.png", damaged), ssim=True)
    details = rp2_details(photo, damaged, features="perceptual", channel_axis=-1)
    shifts = (damaged.astype(float) - photo).mean(axis=(0, 1))
    assert (row["ref"], row["dist"], row["method"]) == ("a.png", "b.png", "b.png")
    assert row["rp2"] == pytest.approx(
        structural_rp2(photo, damaged, features="perceptual", channel_axis=-1)
    )
    assert (row["rp2_low"], row["rp2_high"]) == pytest.approx(details.confidence_interval())
    assert row["psnr"] == pytest.approx(peak_signal_noise_ratio(photo, damaged))
    assert row["ssim"] == pytest.approx(structural_similarity(photo, damaged, channel_axis=-1))
    assert row["brightness_shift"] == pytest.approx(shifts[abs(shifts).argmax()], abs=1e-4)
    assert row["bytes"] == Path("b.png").stat().st_size
    assert row["bpp"] == pytest.approx(8 * row["bytes"] / (128 * 160))
    assert (row["flags"], row["data_range"]) == ([], 255)


def test_small_image_has_no_interval(grey, noisy):
    (row,) = evaluate(grey[:8, :24], noisy(grey[:8, :24], 3))
    assert row["rp2_low"] is row["rp2_high"] is None


def test_rows_go_into_pandas(folders):
    frame = pd.DataFrame(evaluate("ref", {"mine": "good", "theirs": "bad"}))
    assert len(frame) == 8
    assert frame.groupby("method")["rp2"].mean().idxmax() == "mine"


def test_folders_of_one_name_stay_apart(save, grey):
    paths = [save(f"{run}/out/a.png", grey).parent for run in ("x", "y")]
    run = evaluate(save("ref/a.png", grey).parent, paths)
    assert [row["method"] for row in run] == ["x/out", "y/out"]


def test_lists_of_arrays_pair_by_position(grey, noisy):
    refs = [grey, grey.T]
    run = evaluate(refs, {f"σ={s}": [noisy(ref, s) for ref in refs] for s in (20, 2)})
    assert [row["ref"] for row in run] == ["ref[0]", "ref[1]"] * 2
    assert [entry["method"] for entry in run.summary["ranking"]] == ["σ=2", "σ=20"]
    with pytest.raises(ValueError, match="list of 2"):
        evaluate(refs, [grey])


def test_table_columns(save, grey, noisy):
    mask = np.zeros(grey.shape, bool)
    mask[:64] = True
    damaged = noisy(grey, 9)
    save("set/a.png", grey), save("set/b.png", damaged), save("set/m.png", mask)
    Path("set/pairs.csv").write_text(
        "ref,dist,method,group,mask,data_range,note,psnr\n"
        "a.png,b.png,x,p1,m.png,,007,1\n"
        "a.png,b.png,y,,,1023,,2\n"
    )
    run = evaluate(pairs="set/pairs.csv", features="default")
    assert run[0]["rp2"] == pytest.approx(structural_rp2(grey, damaged, mask=mask))
    assert run[1]["rp2"] == pytest.approx(structural_rp2(grey, damaged, data_range=1023))
    assert [row["group"] for row in run] == ["p1", "a.png"]
    assert (run[0]["note"], run[0]["input_psnr"]) == ("007", "1")
    assert run.summary["data_range_differs"]


def test_data_frame_with_empty_cells(folders):
    table = pd.DataFrame(
        {"ref": ["ref/a.png"] * 2, "dist": ["good/a.png", "bad/a.png"], "data_range": [None, 300]}
    )
    assert [row["data_range"] for row in evaluate(pairs=table)] == [255, 300]


def test_mask_folder(folders, save):
    mask = np.tri(96, dtype=bool)
    for name in "abc":
        save(f"masks/{name}.png", mask)
    with pytest.warns(UserWarning, match="no image named 'd'"):
        run = evaluate("ref", "bad", mask="masks", features="default")
    ref, dist = (np.asarray(Image.open(f"{folder}/a.png")) for folder in ("ref", "bad"))
    assert len(run) == 3
    assert run[0]["rp2"] == pytest.approx(structural_rp2(ref, dist, mask=mask))


def test_ssim_sees_only_valid_pixels(grey, noisy):
    ref, dist = grey / 255, noisy(grey, 9) / 255
    expected = structural_similarity(ref[:64], dist[:64], data_range=1)
    dist[64:] = np.nan
    (row,) = evaluate(ref, dist, nan_policy="omit", ssim=True)
    assert row["ssim"] == pytest.approx(expected)


@pytest.mark.parametrize("shape", [(45, 50), (20, 23, 26), (3, 45, 50)])
@pytest.mark.parametrize("lazy", [False, True])
def test_ssim_by_blocks_is_that_of_the_whole(monkeypatch, noisy, shape, lazy):
    monkeypatch.setattr("skimage_mulfr._evaluate.metrics.ssim.BLOCK_PIXELS", 19**2)
    ref = noisy(np.full(shape, 128), 30)
    dist = noisy(ref, 20, seed=1)
    axis = 0 if shape[0] == 3 else None
    expected = structural_similarity(ref, dist, channel_axis=axis)
    if lazy:
        ref = pytest.importorskip("dask.array").from_array(ref, 16)
    (row,) = evaluate(ref, dist, window=2, ssim=True)
    assert row["ssim"] == pytest.approx(expected, rel=1e-12)


def test_data_frame_headers_match_in_any_case(grey, noisy):
    dist, mask = noisy(grey, 9), np.indices(grey.shape)[0] < 64
    table = pd.DataFrame([{"Ref": grey, "DIST": dist, "Mask": mask, "Group": "p1", "Own": 5}])
    (row,) = evaluate(pairs=table)
    assert (row["group"], row["Own"]) == ("p1", 5)
    assert row["rp2"] == pytest.approx(structural_rp2(grey, dist, mask=mask))
    with pytest.raises(ValueError, match="no dictionary"):
        evaluate(pairs=[(grey, dist)])


def test_reader_takes_any_file_but_notes(save, grey, noisy):
    for folder, pixels in (("ref", grey), ("out", noisy(grey, 5))):
        Path(folder).mkdir()
        pixels.tofile(f"{folder}/scan.raw")
        Path(f"{folder}/scan.json").write_text("{}")
    run = evaluate("ref", "out", reader=lambda path: np.fromfile(path, np.uint8).reshape(128, -1))
    assert run.passed
    expected = structural_rp2(grey, noisy(grey, 5))
    assert [row["rp2"] for row in run] == pytest.approx([expected])


def test_bad_pairs_cost_no_others(folders, save, grey):
    Path("bad/a.png").write_bytes(b"")
    Path("bad/b.png").unlink()
    save("bad/c.png", grey)
    with pytest.warns(UserWarning, match="Not every pair was scored"):
        run = evaluate("ref", ["good", "bad", "absent"])
    assert (len(run), len(run.errors), run.passed) == (5, 4, False)
    assert run.summary["shared_references"] == 1
    assert [method["pairs"] for method in run.summary["methods"]] == [4, 1, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": "colour"}, "colour"),
        ({"window": 0}, "window"),
        ({"data_range": -1}, "data_range"),
        ({"nan_policy": "skip"}, "nan_policy"),
        ({"fail_under": 30}, "between 0 and 1"),
        ({"fail_under": {"vmaf": 0.5}}, "vmaf"),
        ({"fail_under": float("nan")}, "not a number"),
        ({"workers": 0}, "workers"),
        ({"pairs": "pairs.csv"}, "either"),
    ],
)
def test_bad_options_raise_at_once(grey, options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(grey, grey, **options)


def test_no_pairs_is_an_error():
    with pytest.raises(ValueError, match="no pairs"):
        evaluate([], [], fail_under=0.9)


def test_json_is_strict_for_identical_images(grey):
    run = evaluate(grey, grey, window=np.int64(8))
    document = json.loads(run.to_json(), parse_constant=pytest.fail)
    assert list(document) == ["results", "summary", "errors", "settings"]
    assert (run[0]["psnr"], document["results"][0]["psnr"]) == (np.inf, None)
    assert document["settings"]["window"] == 8
