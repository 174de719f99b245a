"""An output replaces only its own kind, and a picture only if we drew it."""

import os
import subprocess
import sys
from itertools import permutations
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from skimage_mulfr import evaluate
from skimage_mulfr._cli import expanded

OPTIONS = ["--output", "--report", "--map"]


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("option", OPTIONS)
def test_no_order_of_arguments_harms_a_picture(cli, save, grey, option):
    names = [save(name, grey) for name in ("ref.png", "a.jpg", "b.tif")]
    before = contents()
    for arguments in permutations([option, *names]):
        assert (cli("compare", *arguments).exit_code, contents()) == (2, before)


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("text.pgm", b"P2 1 1 255 7"),
        ("misnamed.txt", b"P2 1 1 255 7"),
        ("misnamed.csv", b"\x89PNG\r\n\x1a\n"),
        ("drawing.txt", b"<svg/>"),
        ("bright.yuv", b"z" * 96),
        ("clip", b"YUV4MPEG2 W8 H8\nFRAME\n" + b"z" * 96),
        ("Makefile", b"all: test"),
        ("home.html", b"<!doctype html><title>Mine</title>"),
        ("train.py", b"print(row['rp2'])"),
        ("store/zarr.json", b"{}"),
    ],
)
def test_other_kinds_are_kept(cli, folders, option, name, content):
    os.mkdir("store")
    Path(name).write_bytes(content)
    result = cli("compare", "ref", "good/a.png", option, name)
    assert (result.exit_code, Path(name).read_bytes()) == (2, content)


@pytest.mark.parametrize(
    ("option", "name"),
    [("--map", f"map.{suffix}") for suffix in ("png", "jpg", "tif", "webp", "bmp")]
    + [("--report", "page.html"), ("-o", "out.csv"), ("-o", "out"), ("-o", "out.q20")],
)
def test_our_own_is_replaced_and_keeps_its_mode(cli, folders, option, name):
    assert cli("compare", "ref", "good/a.png", option, name).exit_code == 0
    os.chmod(name, 0o600)
    before, mode = Path(name).read_bytes(), os.stat(name).st_mode
    assert cli("compare", "ref", "bad/a.png", option, name).exit_code == 0
    assert (Path(name).read_bytes() != before, os.stat(name).st_mode) == (True, mode)
    if option == "--map":  # Once the user has worked on it, it is theirs.
        Image.open(name).rotate(90).save(name)
        assert "never overwritten" in cli("compare", "ref", "bad/a.png", option, name).stderr


@pytest.mark.parametrize("kind", ["table", "csv", "json", "markdown", "latex"])
def test_results_are_known_again_under_any_name(cli, folders, kind):
    arguments = "compare", "ref", "good", "bad", "--format", kind, "-o", "out"
    assert [cli(*arguments).exit_code for _ in "12"] == [0, 0]


@pytest.mark.parametrize("name", ["plot.png", "plot.svg", "plot.pdf"])
def test_a_plot_replaces_only_a_plot(cli, folders, name):
    rows = [f"ref/{n}.png,{way}/{n}.png,{len(way)}" for n in "abcd" for way in ("good", "bad")]
    Path("p.csv").write_text("\n".join(["ref,dist,score", *rows]))
    assert [cli("correlate", "p.csv", "--plot", name).exit_code for _ in "12"] == [0, 0]
    if name.endswith("svg"):
        ElementTree.parse(name)
    Path(name).write_bytes(Path("ref/a.png").read_bytes())
    assert "never overwritten" in cli("correlate", "p.csv", "--plot", name).stderr


def test_a_new_report_keeps_what_was_put_among_the_old_pictures(folders):
    run = evaluate("ref", "bad")
    run.write_report("site/")
    (old,) = Path("site").glob("pictures-*")
    mine = {old / "notes.txt", old / "0" / "crop.png", next(old.glob("1/*.png"))}
    for path in mine:
        path.write_text("mine")
    run.write_report("site/")
    assert set(old.rglob("*")) == {*mine, old / "0", old / "1"}


def test_wildcards_on_windows_spare_the_pattern(folders):
    arguments = ["ref/[ab].png", "none*", "--pattern", "*/a.png", "--pattern=*"]
    assert list(map(Path, expanded(arguments))) == list(
        map(Path, ["ref/a.png", "ref/b.png", *arguments[1:]])
    )


def test_redirected_results_are_utf8(save, grey):
    command = [sys.executable, "-m", "skimage_mulfr", "compare", "--format", "csv"]
    command += [save("é.png", grey), save("猫.png", grey)]
    done = subprocess.run(
        command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
    assert "é.png,猫.png" in done.stdout.decode("utf-8")


def test_a_generator_may_reuse_its_buffer(save, grey, noisy):
    outputs = [noisy(grey, sigma) for sigma in (2, 10, 30)]

    def reusing(keep):
        for output in outputs:
            yield {"ref": grey, "dist": keep(output)}

    buffer = np.empty_like(grey)
    rows = evaluate(pairs=reusing(lambda output: np.positive(output, out=buffer)))
    assert [row["psnr"] for row in rows] == [row["psnr"] for row in evaluate(grey, outputs)]
    with pytest.raises(ValueError, match="rewritten between two pairs"):
        evaluate(pairs=reusing(lambda output: save("out.png", output)))


@pytest.mark.parametrize(
    ("column", "text", "number"),
    [
        ("bytes", "1.650", "1650"),
        ("Bytes", "12 345", "12345"),
        ("bpp", "1,650", "1.65"),
        ("bpp", "n/a", "n/a"),
    ],
)
def test_sizes_in_a_table_are_numbers(folders, column, text, number):
    Path("p.csv").write_text(f"ref;dist;{column}\nref/a.png;bad/a.png;{text}\n")
    (row,) = evaluate(pairs="p.csv")
    assert row.get(f"input_{column}", row.get(column)) == number
