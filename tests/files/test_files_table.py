"""The pairs table, as spreadsheets and people save it."""

import unicodedata

import pytest

from skimage_mulfr._files.pairing.table import read_pairs_table
from skimage_mulfr._files.picture import FileError

CLEAN = "ref,dist,data_range,Note\né.png,x/b.png,255,one\nc d.png,e.png,0.5,\n"


def read(tmp_path, text, encoding="utf-8", **options):
    (tmp_path / "pairs.csv").write_bytes(text.encode(encoding))
    return read_pairs_table(tmp_path / "pairs.csv", **options)


SAME = {
    "clean": CLEAN,
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";").replace("0.5", "0,5"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "header case": CLEAN.replace("ref,dist,data_range", " REF ,Dist,Data Range"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n"),
    "title": "Codec trial, March\n\n" + CLEAN,
    "spaces and quotes": CLEAN.replace(",e.png", ', "e.png"').replace("0.5", '"0,5"'),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "short row": CLEAN.replace("0.5,", "0.5"),
    "backslashes": CLEAN.replace("/", "\\"),
    "header again": CLEAN.replace("one\n", "one\nref,dist,data_range,Note\n"),
}


@pytest.mark.parametrize("name", SAME)
def test_same_rows_however_saved(tmp_path, name):
    rows = read(tmp_path, SAME[name])
    assert [
        (r.path("ref"), r.path("dist"), r.number("data_range"), r.cells["Note"]) for r in rows
    ] == [
        (tmp_path / "é.png", tmp_path / "x/b.png", 255, "one"),
        (tmp_path / "c d.png", tmp_path / "e.png", 0.5, ""),
    ]
    assert rows[0].path("mask") is rows[0].number("score") is None


def test_path_finds_a_name_with_decomposed_accents(tmp_path):
    (tmp_path / unicodedata.normalize("NFD", "é.png")).touch()
    assert read(tmp_path, CLEAN)[0].path("ref").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "the file is empty"),
        ("ref,dist\n", "no pairs"),
        ("a.png,b.png\n", "no column named ref or dist"),
        ("ref;output\na;b\n", "no column named dist;"),
        ("ref,dist,Dist\na,b,c\n", "more than one column named dist"),
        ('ref,dist,note\na,b,"oops\nc,d,\n', "quotation marks"),
    ],
)
def test_bad_table(tmp_path, text, cause):
    with pytest.raises(FileError, match=rf"pairs\.csv: .*{cause}"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ref,dist\na,b\n\nc,\n", "line 4: has no value for dist"),
        ("ref,dist\na,b\na,b,c\n", "line 3: has more cells than the header"),
    ],
)
def test_bad_row_is_its_own_error(tmp_path, text, cause):
    good, bad = read(tmp_path, text)
    good.check()
    with pytest.raises(FileError, match=rf"pairs\.csv: {cause}"):
        bad.check()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_are_named(tmp_path, encoding):
    with pytest.raises(FileError, match="save it as CSV UTF-8"):
        read(tmp_path, CLEAN, encoding)


def test_another_column_can_show_what_a_comma_means(tmp_path):
    (row,) = read(tmp_path, 'ref,dist,data_range,bytes\na,b,"1,023","2,280.94"\n')
    assert row.number("data_range") == 1023


def scores(tmp_path, delimiter, cells):
    lines = [("ref", "dist", "Score"), *(("a", "b", f'"{cell}"') for cell in cells)]
    text = "\n".join(map(delimiter.join, lines))
    return [row.number("score") for row in read(tmp_path, text, required=("ref", "dist", "score"))]


@pytest.mark.parametrize(
    ("delimiter", "cells", "expected"),
    [
        (",", ["1.234", "-1e-3", "+.5", "7"], [1.234, -0.001, 0.5, 7]),
        (",", ["4.095"], [4.095]),
        (";", ["1,234", "67,4358"], [1.234, 67.4358]),
        (";", ["1.234", "0.125"], [1.234, 0.125]),
        (",", ["2,280.94", "1,023", "1.023", "1,000,000"], [2280.94, 1023, 1.023, 1e6]),
        (";", ["2.280,94", "1,023", "1.023"], [2280.94, 1.023, 1023]),
        (";", ["2\u202f280,94", "-1'023.5", "65 535"], [2280.94, -1023.5, 65535]),
    ],
)
def test_numbers(tmp_path, delimiter, cells, expected):
    assert scores(tmp_path, delimiter, cells) == expected


@pytest.mark.parametrize(
    ("delimiter", "cells", "cause"),
    [
        (",", ["65,535"], "ambiguous"),
        (",", ["1,023"], "write 1023 if ',' separates thousands, or 1.023 if"),
        (";", ["4.095"], "ambiguous"),
        (";", ["4,095"], "ambiguous"),
        (",", ["4.095", "0,5"], "ambiguous"),
        *(
            (",", [cell], "plain number")
            for cell in ("1,23.5", "1,234,5", "nan", "#N/A", "1e999", "50%")
        ),
    ],
)
def test_numbers_are_not_guessed(tmp_path, delimiter, cells, cause):
    with pytest.raises(FileError, match=f"line 2: score is .*{cause}"):
        scores(tmp_path, delimiter, cells)
