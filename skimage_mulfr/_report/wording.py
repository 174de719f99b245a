"""What the page says in plain words: how pairs were scored, and what its terms mean."""

from collections.abc import Mapping

from .results import Entry
from .text import printable

# By the key of a column. One that is not here is shown without an explanation.
COLUMNS = {
    "rp2": "runs from 0 to 1, where 1 is no structural damage",
    "psnr": "is in decibels; higher is better, and inf means identical",
    "brightness_shift": "is how far the mean of the worst channel moved, in pixel values",
    "contrast_gain": "is the output's contrast over the reference's, in the worst channel",
    "data_range": "is the span of values from black to white",
    "bpp": "is bits per pixel: the size of the output file over its number of pixels",
}

FLAGS = {
    "gain": "the contrast changed, which rp2 largely forgives",
    "shift": "the brightness or colour changed, which rp2 largely forgives",
    "flat": "both pictures are nearly blank, so the pair is not judged",
}


def how_scored(run: Entry) -> str:
    """Return a sentence or two on which score was used, and on what."""
    settings, rows = run["settings"], run["results"]
    features = plain(settings["features"])
    basis = "the perceptual preset" if features == "perceptual" else f"the features {features}"
    said = [f"The score is rp2 with {basis}. It {COLUMNS['rp2']}."]
    if any("frames" not in row for row in rows):
        said.append("Pictures are scored in colour, or in all the channels that they have.")
    if any("frames" in row for row in rows):
        planes = "in colour" if settings.get("rgb", True) else "on luma alone, without colour"
        said.append(f"A series gets the mean of its frames; video files are scored {planes}.")
    if settings["mask"]:
        said.append(f"Only pixels inside the mask ({printable(settings['mask'])}) count.")
    return " ".join(said)


def settings_list(settings: Entry) -> dict[str, str]:
    """Return the settings that have a value, in words."""
    given = {key: value for key, value in settings.items() if value not in (None, {}, [])}
    return {key.replace("_", " "): plain(value) for key, value in given.items()}


def plain(value: object) -> str:
    """Return a setting as a person would write it.

    Examples
    --------
    >>> plain({"rp2": 0.95, "psnr": 30.0}), plain((1, 8, 8)), plain(False)
    ('rp2 0.95, psnr 30', '1, 8, 8', 'no')
    """
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Mapping):
        return ", ".join(f"{plain(key)} {plain(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(plain, value))
    return f"{value:,.10g}" if isinstance(value, int | float) else printable(value)
