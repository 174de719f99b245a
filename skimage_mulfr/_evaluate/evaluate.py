"""`evaluate`: score many pairs, summarise them and check them against thresholds."""

import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from .._definition.errors import Keyword
from .._files.pairing.folders import NOTES, is_media
from .._files.picture import MAX_PIXELS
from .._files.video.sources import Spool, is_pipe
from .._report.results import Entry
from .arguments import settings_from
from .checks.thresholds import find_failures
from .evaluation import Evaluation
from .metrics.custom import UserMeasure
from .metrics.table import Metric, Requested
from .run.cases import Case, Roster, error_entry
from .run.load import Reference, frames
from .run.parallel import Progress, run_cases
from .run.row import Scored
from .settings import Settings
from .summary.summarize import check_breakdown, summarize_run


def evaluate(
    ref: Any = None,
    dist: Any = None,
    *,
    pairs: Any = None,
    window: int | Sequence[int] = 8,
    features: Any = "auto",
    data_range: float | tuple[float, float] | Literal["auto"] = "auto",
    channel_axis: int | None = None,
    batch_axis: int | None = None,
    mask: Any = None,
    nan_policy: Literal["raise", "omit"] = "raise",
    symmetric: bool = True,
    metrics: Requested = (),
    ssim: bool = False,
    per_channel: bool = False,
    rank_by: str | None = None,
    by: str | None = None,
    anchor: str | None = None,
    align: bool = False,
    fit: Literal["crop", "resize"] | None = None,
    crop: int = 0,
    ignore: Sequence[int] | Sequence[Sequence[int]] = (),
    undo: str | Sequence[str] = (),
    match_exposure: bool = False,
    luma: bool = False,
    rgb: bool = False,
    frames: slice | range | str | None = None,
    offset: int = 0,
    raw_size: str | tuple[int, int] | None = None,
    raw_format: str | None = None,
    ignore_profiles: bool = False,
    background: str | None = None,
    fail_under: float | Mapping[str, float] | None = None,
    allow_gain_shift: bool = False,
    reader: Callable[[Path], Any] | None = None,
    pattern: str | None = None,
    max_pixels: int = MAX_PIXELS,
    workers: int | None = None,
    executor: Executor | None = None,
) -> Evaluation:
    """Score the outputs of one or more methods against their references.

    Parameters
    ----------
    ref : path, array, or list of them
        A picture, a video or a folder. Folders pair by relative path without extension, or
        else without what all of a folder's names share. ``"-"`` is a video on standard input.
    dist : like `ref`, or a dict or list of such
        The outputs. A dict maps each method's name to its outputs. A list holds one method per
        entry; but if `ref` is a list too, the two pair by position.
    pairs : path, data frame or iterable of dict, optional
        In place of `ref` and `dist`: a table with those two columns, and optionally ``method``,
        ``group``, ``mask`` and ``data_range``. Other columns pass through. Paths in a CSV file
        are relative to it.
    window : int or sequence of int
        As for `structural_rp2`.
    features : str or sequence
        By default, the perceptual preset for each reference that is a file made for viewing or a
        colour array, and otherwise ``"default"``, the features of `structural_rp2`. Or any
        features that it takes.
    data_range : float, (float, float) or "auto"
        As for `structural_rp2`. By default, the depth that the files declare or a range found
        from each reference.
    channel_axis, batch_axis : int, optional
        For arrays; image files declare their own. A batch is pooled into one row, as a video is.
    mask : path or array, optional
        One mask for all pairs, or a folder of masks named like the references.
    nan_policy : {"raise", "omit"}
        As for `structural_rp2`.
    symmetric : bool
        As for `structural_rp2`.
    metrics : str, dict, or list of them
        More columns: ``"ssim"``, ``"ssim_gaussian"``, ``"perceptual"``, ``"learned"``,
        ``"default"``, or ``{name: function}``, where ``function(ref, dist)`` takes NumPy arrays.
    ssim : bool
        Short for ``metrics="ssim"``.
    per_channel : bool
        Add ``channel_rp2``, the score of each channel alone.
    rank_by : str, optional
        The metric that ranks the methods, in place of rp2.
    by : str, optional
        A column of `pairs`, or ``"folder"`` for the first subfolder, that names data sets.
    anchor : str, optional
        The codec against which ``summary["bd_rate"]`` measures the others.
    align : bool
        Undo a translation, find the smaller picture inside the larger, and score the overlap.
        For video, also find the offset and match frames by time.
    fit : {"crop", "resize"}, optional
        For unequal sizes: cut both to their common top-left part, or scale the output.
    crop : int
        The width of a border to leave out.
    ignore : (x, y, width, height), or a list of them
        Rectangles of the reference to leave out, in every frame or slice.
    undo : str or list of str
        Mistakes to fit and undo first: ``"flip"``, ``"order"`` of channels, and ``"gamma"``.
    match_exposure : bool
        First fit a gain and an offset from each channel of an output to the reference's.
    luma : bool
        Score luma alone: a video's own, or a picture's by BT.601, from 16 to 235.
    rgb : bool
        Score video as RGB, instead of on its own three planes.
    frames : slice, range or str, optional
        The frames of a video or batch to score, by the reference's numbers, such as ``"0:100:5"``.
    offset : int
        Skip so many frames of each output video or, if negative, of its reference.
    raw_size : str or (int, int), optional
        The width and height of raw video, such as ``"1920x1080"``.
    raw_format : str, optional
        Its pixel format, as FFmpeg names it, such as ``"yuv420p"``.
    ignore_profiles : bool
        Compare the stored values, even if the two files' colour profiles differ.
    background : str, optional
        A CSS colour to lay transparent pictures on. Needed if only one of a pair is transparent.
    fail_under : float or dict, optional
        The least rp2 of any pair, or limits by column: any metric, ``rp2_min`` and ``rp2_p5`` of
        the frames, and the checks ``rp2_local``, ``tone_error`` and ``scored_share``. With a limit
        on rp2, the checks have limits of their own. See ``passed`` and ``summary["failures"]``.
    allow_gain_shift : bool
        Let brightness, contrast and colour balance change: waive the check of tone, and leave
        ``level`` out of a score that is chosen unasked.
    reader : callable, optional
        ``reader(path)`` returns the array of a file, masks included.
    pattern : str, optional
        Only files in folders that match it take part, such as ``"*.nii.gz"``.
    max_pixels : int
        A file that declares more pixels is refused.
    workers : int, optional
        The number of threads; by default, one per core. With `executor`, those of each task.
    executor : concurrent.futures.Executor, optional
        Runs the pairs, and is left open. For processes, `reader` and `features` must pickle.

    Returns
    -------
    Evaluation
        The rows, with ``summary``, ``errors``, ``settings`` and ``passed``.

    Raises
    ------
    ValueError
        If an option or the table is invalid. A pair that cannot be scored raises nothing.

    Warns
    -----
    UserWarning
        If some pairs have no row: they could not be scored, or Ctrl-C ended the run early.

    Examples
    --------
    >>> run = evaluate("data/original", ["data/jpeg-q20", "data/jpeg-q75"], fail_under=0.9)
    >>> len(run), run.passed
    (6, True)
    >>> [entry["method"] for entry in run.summary["ranking"]]
    ['jpeg-q75', 'jpeg-q20']
    """
    settings = settings_from(locals())
    roster = make_roster(ref, dist, pairs, mask, pattern, has_reader=reader is not None)
    evaluation = run_roster(roster, keep_pipes(roster, settings), executor)
    warn_of_errors(evaluation.errors)
    return evaluation


def make_roster(
    ref: Any,
    dist: Any,
    pairs: Any,
    mask: Any,
    pattern: str | None,
    has_reader: bool = False,
    spell: Callable[[Keyword], str] = str,
) -> Roster:
    """Return the pairs of `ref` and `dist`, or those of the table `pairs`."""

    def takes_part(path: Path) -> bool | None:
        if pattern is not None:
            return (has_reader or is_media(path)) if path.match(pattern) else None
        return path.suffix.lower() not in NOTES if has_reader else is_media(path)

    # A reader or a pattern is meant for files, so it gets a DICOM series slice by slice.
    roster = Roster(mask, takes_part, series=pattern is None and not has_reader, spell=spell)
    if ref is not None and dist is not None and pairs is None:
        roster.add_methods(ref, dist)
    elif ref is None and dist is None and pairs is not None:
        roster.add_table(pairs)
    else:
        raise ValueError("Give either ref and dist, or pairs.")
    return roster


def keep_pipes(roster: Roster, settings: Settings, for_pictures: bool = False) -> Settings:
    """Copy to disk each pipe that will be read more than once. The others are streamed."""
    inputs = [source for case in roster.cases for source in (case.ref, case.dist)]
    uses = Counter(source for source in inputs if isinstance(source, Path) and is_pipe(source))
    # A run that must learn which way a metric runs reads a pair again.
    again = for_pictures or settings.steps.align
    again = again or not all(metric.sign for metric in settings.metrics)
    spools = {path: Spool(path) for path, count in uses.items() if again or count > 1}
    return replace(settings, sources=replace(settings.sources, spools=spools))


def run_roster(
    roster: Roster,
    settings: Settings,
    executor: Executor | None,
    progress: Progress = lambda pairs: None,
) -> Evaluation:
    """Score, summarise and judge the cases of `roster`."""
    if not roster.cases and not roster.errors:
        raise ValueError("There are no pairs to score.")
    if roster.cases:
        check_breakdown(roster.cases, settings)
    outcomes = run_cases(roster.cases, settings, executor, progress)

    rows, scored, errors = [], [], list(roster.errors)
    for case, outcome in zip(roster.cases, outcomes, strict=True):
        if isinstance(outcome, str):
            errors.append(error_entry(outcome, **case.names))
        elif outcome is not None:
            rows.append(outcome.row)
            scored.append(case)
    if left := outcomes.count(None):
        errors.append(error_entry(f"Interrupted with {left} of {len(outcomes)} pairs unscored."))

    settings = _settle_signs(rows, scored, settings)
    finished = [each for each in outcomes if isinstance(each, Scored)]
    failures = find_failures(rows, settings)
    verdict = {"failures": failures, "interrupted": left > 0, "passed": not errors and not failures}
    summary = summarize_run(finished, scored, roster, settings) | verdict
    described = settings.describe(roster.mask_name, {row["features"] for row in rows})
    return Evaluation(rows, summary, errors, described, scored, settings, roster.inputs)


def _settle_signs(rows: Sequence[Entry], cases: Sequence[Case], settings: Settings) -> Settings:
    """Find out whether more or less is better for each of the user's metrics that does not say."""

    def settled(metric: Metric) -> Metric:
        if not (rows and isinstance(metric.measure, UserMeasure)):
            return replace(metric, sign=1)
        worst = min(range(len(rows)), key=lambda i: (rows[i][metric.name] is None, rows[i]["rp2"]))
        start = rows[worst].get("worst_frames", [0])[0]
        with closing(frames(cases[worst], settings, Reference(), start)) as series:
            return replace(metric, sign=metric.measure.observed_sign(next(series)))

    return replace(settings, metrics=[m if m.sign else settled(m) for m in settings.metrics])


def warn_of_errors(errors: Sequence[Entry]) -> None:
    """Warn the caller of a public function, whose table would silently lack rows."""
    if errors:
        more = f" (and {len(errors) - 1} more in .errors)" if len(errors) > 1 else ""
        warnings.warn(f"Not every pair was scored: {errors[-1]['message']}{more}", stacklevel=3)
