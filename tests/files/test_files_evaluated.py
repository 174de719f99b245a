"""What `evaluate` and `correlate` make of bad rows, masks from a reader and named dimensions."""

import numpy as np
import pandas as pd
import pytest
import xarray
from saving import GREY, damaged, save

from skimage_mulfr import correlate, evaluate


@pytest.mark.parametrize("as_frame", [False, True])
def test_bad_rating_costs_its_row(tmp_path, monkeypatch, as_frame):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "a.png", GREY), save(tmp_path / "b.png", damaged(GREY))
    table = tmp_path / "pairs.csv"
    table.write_text("ref,dist,score\na.png,b.png,\na.png,b.png,3\na.png,b.png,n/a\na.png,,4\n")
    with pytest.warns(UserWarning, match="and 2 more"):
        result = correlate(pd.read_csv(table) if as_frame else table)
    assert [row["score"] for row in result.results] == [3]
    causes = (
        "line 2: has no value for score",
        "line 4: score is 'n/a'",
        "line 5: has no value for dist",
    )
    if as_frame:
        causes = (
            "Row 0 of pairs has no 'score'",
            "Row 2 of pairs has no 'score'",
            "Row 3 of pairs has no 'dist'",
        )
    messages = sorted(error["message"] for error in result.errors)
    assert all(cause in message for message, cause in zip(messages, causes, strict=True))
    assert {error["ref"] for error in result.errors} == {"a.png"}


def test_labels_from_a_reader_are_no_mask(tmp_path):
    image, labels = save(tmp_path / "a.npy", GREY, np.save), tmp_path / "m.npy"
    np.save(labels, GREY // 64)
    with pytest.warns(UserWarning, match=r"m\.npy: the mask has several values"):
        assert not evaluate(image, image, mask=labels, reader=np.load).results


def test_xarray_dimensions_are_matched_by_name():
    ref, mask = GREY[:, :48], np.tri(48, dtype=bool)
    expected = evaluate(ref, damaged(ref), mask=mask)[0]["rp2"]
    dist, turned = (xarray.DataArray(a.T, dims=("x", "y")) for a in (damaged(ref), mask))
    found = evaluate(xarray.DataArray(ref, dims=("y", "x")), dist, mask=turned)[0]["rp2"]
    assert found == pytest.approx(expected, abs=1e-9)
