"""Each check is a column against a limit that the user can see and set."""

import json

import numpy as np
import pytest

import skimage_mulfr
from skimage_mulfr import evaluate, rp2_details


def check(ref, dist, **options):
    axis = -1 if ref.ndim == 3 else None
    run = evaluate(ref, dist, channel_axis=axis, fail_under=0.9, **options)
    return run[0]["flags"], run.passed


@pytest.mark.parametrize(
    ("gain", "shift", "flags"),
    [
        (0.89, 0, []),
        (0.87, 0, ["tone"]),
        (1.13, 0, []),
        (1.15, 0, ["tone"]),
        (1, 10, []),
        (1, 11, ["tone"]),
        (1, -13, ["tone"]),
        (0.5, 20, ["tone"]),
    ],
)
def test_one_channel_is_enough(photo, gain, shift, flags):
    dist = photo.astype(float)
    blue = dist[..., 2]
    dist[..., 2] = blue.mean() + gain * (blue - blue.mean()) + shift
    run = evaluate(photo, dist, channel_axis=-1, fail_under=0.9)
    assert (run[0]["flags"], run.passed) == (flags, not flags)
    assert run[0]["contrast_gain"] == pytest.approx(gain, abs=1e-4)
    assert run[0]["brightness_shift"] == pytest.approx(shift, abs=1e-3)
    assert check(photo, dist, allow_gain_shift=True) == (flags, True)


def test_flags_do_not_fail_a_psnr_threshold(grey):
    assert evaluate(grey, grey + 20.0, fail_under={"psnr": 20}).passed


@pytest.mark.parametrize("level", [0, 255])
def test_constant_channel_has_no_gain(photo, noisy, level):
    ref = np.dstack([photo, noisy(np.full(photo.shape[:2], level), 0.4)])
    assert check(ref, noisy(ref, 3, seed=1)) == ([], True)


def test_dim_picture_still_has_a_gain(grey):
    ref = grey / 40
    ref[0, 0] = 255
    assert check(ref, ref / 2, data_range=255) == (["tone"], False)


@pytest.mark.parametrize("ruin", [np.zeros_like, np.invert, lambda a: np.full_like(a, a.mean())])
def test_ruined_output_fails_even_when_allowed(photo, ruin):
    flags, passed = check(photo, ruin(photo), allow_gain_shift=True)
    assert "tone" in flags
    assert not passed


def test_blank_pair_passes_and_counts(grey, noisy):
    black = np.full_like(grey, 16)
    run = evaluate([grey, noisy(black, 1)], [noisy(grey, 2), noisy(black, 1, 1)], fail_under=0.9)
    assert (run.passed, run.summary["flagged"]) == (True, 0)
    assert run.summary["methods"][0]["mean_rp2"] == pytest.approx(
        (run[0]["rp2"] + run[1]["rp2"]) / 2
    )


def test_black_against_grey_fails(grey):
    assert check(np.zeros_like(grey), np.full_like(grey, 40)) == (["local", "tone"], False)


def test_lost_stars_fail():
    sky = np.zeros((256, 256), np.uint8)
    sky[50, 60] = sky[200, 100] = 255
    assert check(sky, np.zeros_like(sky)) == (["local"], False)


def test_flags_are_judged_within_the_mask(grey, noisy):
    ref, mask = grey.copy(), np.zeros(grey.shape, bool)
    ref[:64], mask[:64] = 16, True
    assert check(ref, noisy(ref, 1) * mask, mask=mask) == ([], True)


@pytest.mark.parametrize(("dtype", "unit"), [("u2", 1), ("f4", 1 / 16383)])
def test_a_faint_scene_must_be_kept_but_faint_noise_need_not(photo, dtype, unit):
    scene = ((8000 + photo[..., 1] / 2) * unit).astype(dtype)
    noise = (np.random.default_rng(0).normal(8000, 30, (2, *scene.shape)) * unit).astype(dtype)
    flags, passed = check(scene, noise[0])
    assert "tone" in flags
    assert not passed
    assert check(*noise) == ([], True)


def test_limits_are_shown_and_can_be_set(cli, save, grey):
    paths = save("a.png", grey), save("b.png", 16 + grey // 5 * 4)

    def compare(*limits):
        result = cli("compare", *paths, "--format", "json", *[f"--fail-under={x}" for x in limits])
        return result.exit_code, json.loads(result.stdout)["settings"]

    status, settings = compare(0.5)
    assert (status, settings["version"]) == (1, skimage_mulfr.__version__)
    shown = {c["column"]: (c["limit"], c["decides"]) for c in settings["checks"].values()}
    assert shown == {
        "rp2_local": (0.5, True),
        "tone_error": (0.04, True),
        "scored_share": (0.8, True),
    }
    status, settings = compare(0.5, "tone_error=0.2", "tone_error=0.1")
    assert (status, settings["checks"]["tone"]["limit"]) == (0, 0.1)
    assert compare("tone_error=0.05")[0] == 1
    assert [c["decides"] for c in compare("psnr=9")[1]["checks"].values()] == [False, False, True]


@pytest.mark.parametrize("colour", [False, True])
def test_a_row_has_the_function_s_numbers(photo, grey, noisy, colour):
    ref, options = (photo, {"channel_axis": -1}) if colour else (grey, {})
    dist = noisy(ref * 0.9, 4)
    (row,) = evaluate(ref, dist, **options)
    details = rp2_details(ref, dist, **options, **{"features": "perceptual"} if colour else {})
    expected = details.score, details.worst_region.score, details.tone_error
    assert (row["rp2"], row["rp2_local"], row["tone_error"]) == expected


def test_allowing_gain_and_shift_leaves_level_out_of_the_chosen_score(grey):
    assert check(grey, grey / 2 + 9, data_range=255) == (["tone"], False)
    assert check(grey, grey / 2 + 9, data_range=255, allow_gain_shift=True) == (["tone"], True)


@pytest.mark.parametrize("limit", [0.95, {"psnr": 30}])
@pytest.mark.parametrize("columns", [32, 126, 130, 160])
@pytest.mark.parametrize("how", ["crop", "omit", "masked"])
def test_an_output_must_cover_most_of_its_reference(grey, how, columns, limit):
    ref, lacking = 1.0 * grey, np.broadcast_to(np.arange(160) >= columns, grey.shape)
    dist, options = {
        "crop": (ref[:, :columns], {"fit": "crop"}),
        "omit": (np.where(lacking, np.nan, ref), {"nan_policy": "omit"}),
        "masked": (np.ma.array(ref, mask=lacking), {}),
    }[how]
    run = evaluate(ref, dist, fail_under=limit, **options)
    assert (run[0]["rp2"], run[0]["scored_share"]) == (1, pytest.approx(columns / 160))
    assert run.passed == (columns > 128)


def test_what_the_reference_or_the_mask_lacks_is_no_loss(grey):
    ref = np.where(np.arange(160) >= 32, np.nan, grey)
    for dist in (ref, 1.0 * grey):
        run = evaluate(ref, dist, nan_policy="omit", mask=grey > 30, fail_under=0.95)
        assert (run.passed, run[0]["scored_share"]) == (True, 1)
