"""Run what a page of the docs says."""

import re
import shlex
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    """Return the page's code blocks in one language."""
    text = (DOCS / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def commands(page):
    """Return the arguments of each command of the page, with its wildcards expanded."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    own = [shlex.split(line.split("skimage-mulfr")[1]) for line in lines if "skimage-mulfr" in line]
    return [[name for word in words for name in _expanded(word)] for words in own]


def _expanded(word):
    return sorted(map(str, Path().glob(word))) if "*" in word else [word]


def run_python(page, **given):
    """Run the page's Python, and return its names."""
    exec("\n".join(blocks(page, "python")), given)
    return given
