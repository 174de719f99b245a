"""Folders pair by name, and say what does not pair."""

import unicodedata

import pytest

from skimage_mulfr._files.pairing.folders import Folder, pair_paths
from skimage_mulfr._files.picture import FileError


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def names(pairing):
    return [(pair.ref.name, pair.dist.name) for pair in pairing.pairs]


def test_pairs_by_relative_path_not_by_order(tmp_path):
    ref = make(tmp_path / "r", "a.png", "b.PNG", "x/b.png", "v1.2 c.tif", "d.ome.tif", "m.y4m")
    dist = make(tmp_path / "d", "b.jpg", "x/b.webp", "v1.2 c.avif", "d.npy", "m.mp4", "v1.3 c.png")
    pairing = pair_paths(ref, dist)
    assert [pair.name for pair in pairing.pairs] == ["b", "d", "m", "v1.2 c", "x/b"]
    assert (pairing.pairs[-1].ref, pairing.pairs[-1].dist) == (ref / "x/b.png", dist / "x/b.webp")
    assert list(map(str, pairing.unmatched)) == [
        f"{ref / 'a.png'}: has no match in {dist}",
        f"{dist / 'v1.3 c.png'}: has no match in {ref}",
    ]


def test_hidden_and_other_files_are_skipped(tmp_path):
    litter = "._a.png", ".DS_Store", "Thumbs.db", "a.json", ".cache/b.png", "__MACOSX/._a.png"
    pairing = pair_paths(make(tmp_path / "r", "a.png", *litter), make(tmp_path / "d", "a.jpg"))
    assert (names(pairing), pairing.unmatched, pairing.ambiguous) == ([("a.png", "a.jpg")], [], [])


def test_ambiguous_name_is_reported_and_not_paired(tmp_path):
    ref, dist = (
        make(tmp_path / "r", "a.png", "b.png"),
        make(tmp_path / "d", "a.jpg", "a.png", "b.jpg"),
    )
    pairing = pair_paths(ref, dist)
    assert names(pairing) == [("b.png", "b.jpg")]
    (error,) = pairing.ambiguous
    assert error.path == str(dist / "a.jpg")
    assert "a.png" in str(error)


def test_accents_match_however_they_are_composed(tmp_path):
    ref = make(tmp_path / "r", unicodedata.normalize("NFD", "été/café.png"))
    assert len(pair_paths(ref, make(tmp_path / "d", "été/café.jpg")).pairs) == 1


def test_zarr_store_is_one_image(tmp_path):
    ref = make(tmp_path / "r", "a.zarr/zarr.json", "a.zarr/c/0.png")
    dist = make(tmp_path / "d", "a.zarr/.zarray")
    pairing = pair_paths(ref, dist)
    assert (names(pairing), pairing.unmatched) == ([("a.zarr", "a.zarr")], [])
    assert names(pair_paths(ref / "a.zarr", dist / "a.zarr")) == [("a.zarr", "a.zarr")]


def test_outputs_inside_the_originals_and_circular_links(tmp_path):
    make(tmp_path, "a.png", "out/a.jpg")
    (tmp_path / "again").symlink_to(tmp_path)
    pairing = pair_paths(tmp_path, tmp_path / "out")
    assert (names(pairing), pairing.unmatched) == ([("a.png", "a.jpg")], [])


def test_folder_of_links_to_the_reference(tmp_path):
    make(tmp_path, "a.png", "out/b.png")
    (tmp_path / "out/lossless.png").symlink_to(tmp_path / "a.png")
    assert len(pair_paths(tmp_path / "a.png", tmp_path / "out").pairs) == 2


def test_file_against_folder(tmp_path):
    make(tmp_path, "r/a.png", "r/b.png", "d/a.jpg", "d/b.jpg", "q/a.png", "q/q1.jpg", "q/q2.jpg")
    assert names(pair_paths(tmp_path / "r/a.png", tmp_path / "d")) == [("a.png", "a.jpg")]
    assert names(pair_paths(tmp_path / "r", tmp_path / "d/b.jpg")) == [("b.png", "b.jpg")]
    sweep = pair_paths(tmp_path / "q/a.png", tmp_path / "q")
    assert names(sweep) == [("a.png", "q1.jpg"), ("a.png", "q2.jpg")]


def test_hdr_is_a_picture_only_if_it_is_radiance(tmp_path):
    folder = make(tmp_path / "r", "a.tif", "c.nii.gz")
    (folder / "a.hdr").write_text("ENVI\nsamples = 64\n")
    (folder / "b.hdr").write_text("#?RADIANCE\n")
    assert [pair.ref.name for pair in pair_paths(folder, folder).pairs] == [
        "a.tif",
        "b.hdr",
        "c.nii.gz",
    ]


def test_own_choice_of_files(tmp_path):
    ref, dist = make(tmp_path / "r", "a.mrc.gz"), make(tmp_path / "d", "a.mrc")
    assert names(pair_paths(ref, dist, accept=lambda path: True)) == [("a.mrc.gz", "a.mrc")]
    with pytest.raises(FileError, match="holds no images"):
        pair_paths(ref, dist)
    with pytest.raises(FileError, match="nowhere: no such file"):
        pair_paths(ref, tmp_path / "nowhere")


def test_mask_folder(tmp_path):
    masks = Folder(make(tmp_path, "x/a.png", "b.png", "b.tif"))
    assert masks.find("x/a") == tmp_path / "x/a.png"
    with pytest.raises(FileError, match="ambiguous"):
        masks.find("b")
    with pytest.raises(FileError, match="no image named 'a'"):
        masks.find("a")
