"""The page on guarding rendered pictures."""

from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from pages import commands, run_python
from PIL import Image


def render(path, clock="12:00", colour="C0", title="Sales: 1,280"):
    figure = Figure((4, 3), 100)
    figure.text(0.99, 0.99, clock, ha="right", va="top")
    axes = figure.add_subplot()
    axes.plot(np.sin(np.arange(40) / 4), colour)
    axes.set_title(title)
    Path(path).parent.mkdir(exist_ok=True)
    figure.savefig(path)


@pytest.fixture(autouse=True)
def golden(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    render("golden/sales.png")


@pytest.mark.parametrize(
    ("change", "status"), [({}, 0), ({"colour": "C2"}, 1), ({"title": "Sales: 1,780"}, 1)]
)
def test_a_change_fails_and_the_clock_does_not(cli, change, status):
    render("rendered/sales.png", "17:45", **change)
    (command,) = commands("rendering.md")
    assert cli(*command).exit_code == status
    assert Path("changes.html").exists()
    check = run_python("rendering.md")["assert_looks_like"]
    if status:
        with pytest.raises(AssertionError, match=r" is (under|over) "):
            check("golden/sales.png", "rendered/sales.png")
    else:
        check("golden/sales.png", "rendered/sales.png")


def test_a_shifted_layout_is_named_and_can_be_allowed(cli):
    Path("rendered").mkdir()
    picture = np.roll(Image.open("golden/sales.png"), 3, axis=0)
    Image.fromarray(picture).save("rendered/sales.png")
    command = commands("rendering.md")[0][:-2]
    assert "moved by x +0.0, y +3.0; use --align" in cli(*command).stderr
    assert cli(*command, "--align").exit_code == 0
