"""What the page says in plain words: how pairs were scored, and what its terms mean."""

from collections.abc import Mapping

from ..results import Entry
from ..text import counted, printable

# By the key of a column. One that is not here is shown without an explanation.
COLUMNS = {
    "rp2": "runs from 0 to 1, where 1 is no structural damage",
    "rp2_db": "is rp2 in decibels, −10 log10(1 − rp2), so 3 more is half the loss",
    "psnr": "is in decibels; higher is better, and inf means identical",
    "rp2_local": "is low if the worst region's error stands out from the picture's typical error",
    "tone_error": "is how far brightness, contrast or colour moved, as a share of the range",
    "scored_share": "is the share of the reference for which the output has a value",
    "channel_rp2": "is the score of each channel alone",
    "brightness_shift": "is how far the mean of the worst channel moved, in pixel values",
    "contrast_gain": "is the output's contrast over the reference's, in the worst channel",
    "data_range": "is the span of values from black to white",
    "bpp": "is bits per pixel: the size of the output's file or video stream, over its pixels",
}


def which_score(settings: Entry) -> str:
    """Return a sentence on which score was used, and why."""
    names = {"perceptual": "the perceptual preset", "default": "the default features"}
    names |= {"learned": "the learned features", "mixed": "the features that suit each pair"}
    basis = names.get(settings["score"], f"the features {plain(settings['features'])}")
    return f"The score is rp2 with {basis}, as {settings['score_reason']}."


def preparation(settings: Entry) -> list[str]:
    """Return a sentence on what was done to the pairs before they were scored, if anything."""
    frames = ":".join("" if end is None else str(end) for end in settings["frames"] or ())
    steps = {
        "both cut to their common top-left part": settings["fit"] == "crop",
        "outputs resized to their references": settings["fit"] == "resize",
        "outputs aligned": settings["align"],
        f"{plain(settings['undo'])} undone": settings["undo"],
        f"{counted(len(settings['ignore']), 'region')} ignored": settings["ignore"],
        f"only the frames {frames}": settings["frames"],
        f"an offset of {counted(settings['offset'], 'frame')}": settings["offset"],
        f"a border of {counted(settings['crop'], 'pixel')} dropped": settings["crop"],
        "exposure matched": settings["match_exposure"],
        "luma alone": settings["luma"],
    }
    done = [text for text, wanted in steps.items() if wanted]
    return [f"Before scoring: {', '.join(done)}."] if done else []


def how_scored(run: Entry) -> str:
    """Return a sentence or two on which score was used, and on what."""
    settings, rows = run["settings"], run["results"]
    said = [which_score(settings), *preparation(settings)]
    if not settings["luma"] and any("frames" not in row for row in rows):
        said.append("Pictures are scored in colour, or in all the channels that they have.")
    if any("frames" in row for row in rows):
        planes = "on luma alone, without colour" if settings["luma"] else "in colour"
        said.append(f"A series gets the mean of its frames; video files are scored {planes}.")
    if settings["mask"]:
        said.append(f"Only pixels inside the mask ({printable(settings['mask'])}) count.")
    return " ".join(said)


def settings_list(settings: Entry) -> dict[str, str]:
    """Return the settings that have a value, in words."""
    given = {key: value for key, value in settings.items() if value not in (None, {}, [])}
    del given["score_reason"], given["checks"], given["version"]
    for key in ("crop", "offset", "match_exposure", "per_channel", "ssim", "align"):
        if not settings[key]:
            del given[key]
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
