"""Names that match once what a folder's names share is dropped."""

import pytest

from skimage_mulfr._files.pairing.affixes import match_affixed

SET5 = "baby", "bird", "butterfly", "head", "woman"


def matched(refs, dists):
    return {d: r for found in match_affixed(refs, dists) for d, r in found.names.items()}


@pytest.mark.parametrize(
    ("cores", "ref", "dist"),
    [
        (SET5, "*", "*_x4_SwinIR"),
        (SET5, "*_GT", "*x4"),
        (SET5, "*", "srcnn*out"),
        (("0801", "0802", "0811"), "*", "*x4"),
        (("001", "002"), "clean_*", "denoised_*"),
        (("001", "002"), "gt_*", "out_*"),
        (("001", "002"), "img_*_SRF_4_HR", "img*x4"),
        (("1", "11", "111"), "*", "*_1"),
        (("été", "猫"), "*", "*-débruité"),
        (("baby",), "*", "*x4"),
        (("0801",), "*", "sr_*_x4"),
    ],
)
def test_matches(cores, ref, dist):
    refs, dists = ([form.replace("*", core) for core in cores] for form in (ref, dist))
    assert matched(refs, dists) == dict(zip(dists, refs, strict=True))


def test_the_patterns_drop_no_more_than_needed():
    (found,) = match_affixed(["img_01_HR", "img_02_HR"], ["img_01_SR", "img_02_SR"])
    assert (found.ref, found.dist) == ("*HR", "*SR")


@pytest.mark.parametrize("count", [1, 3])
def test_names_of_hundreds_of_words(count):
    words = "".join(f"{n}a_" for n in range(200))
    refs = [f"{words}{n}_{words}ref" for n in range(count)]
    dists = [f"sr_{name}_x4" for name in refs]
    assert matched(refs, dists) == dict(zip(dists, refs, strict=True))


def test_missing_and_extra_outputs_do_not_shift_the_others():
    refs = [f"{n:04}" for n in range(801, 901)]
    assert matched(refs, ["0811x4", "0812x4"]) == {"0811x4": "0811", "0812x4": "0812"}
    assert matched(SET5, ["bird_x4"]) == {"bird_x4": "bird"}
    assert matched(["a", "b"], ["a_x", "b_x", "c_x"]) == {"a_x": "a", "b_x": "b"}


def test_each_subfolder_has_its_own_affixes():
    refs, dists = ["p/a", "p/b", "q/a", "q/b", "r/a"], ["p/a_x2", "p/b_x2", "q/sr_a", "q/sr_b", "a"]
    assert matched(refs, dists) == dict(zip(dists[:4], refs[:4], strict=True))


@pytest.mark.parametrize(
    ("refs", "dists"),
    [
        ("001 002", "011 012"),  # A number is never cut.
        ("1 2", "10 20"),
        ("1 2", "01 02"),
        ("0 1 2", "out_1 out_2 out_3"),  # Counted from 0, and from 1.
        ("cat car", "bat bar"),
        ("cat_x4", "dog_x4"),
        ("img_1", "img_2"),
        ("cat", "cats"),
        ("2 4", "img_x4_2"),  # Either would do.
        ("a b", "a_x2 a_x4 b_x2 b_x4"),
        ("a b", "a_x b_x grid"),
        ("a b", "a a_x"),
    ],
)
def test_nothing_is_guessed(refs, dists):
    assert matched(refs.split(), dists.split()) == {}
