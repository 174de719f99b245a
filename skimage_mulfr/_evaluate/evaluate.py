"""`evaluate`: score many pairs, summarise them and check them against thresholds."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from .._definition.features import DEFAULT_FEATURES
from .._files.pairing import Accept, is_media
from .._files.picture import MAX_PIXELS
from .evaluation import Evaluation
from .plan import Plan
from .resample import CONFIDENCE_LEVEL
from .rows import error_entry
from .run import run_pairs
from .settings import Settings
from .summary import summarize
from .thresholds import check_limits, find_failures

# What lies beside scans without being one.
_NOTES = {".csv", ".db", ".html", ".ini", ".json", ".log", ".md", ".tsv", ".txt", ".xml", ".yaml"}


def evaluate(
    ref: Any = None,
    dist: Any = None,
    *,
    pairs: Any = None,
    window: int | Sequence[int] = 8,
    features: Any = DEFAULT_FEATURES,
    data_range: float | Literal["auto"] = "auto",
    channel_axis: int | None = None,
    batch_axis: int | None = None,
    mask: Any = None,
    nan_policy: Literal["raise", "omit"] = "raise",
    symmetric: bool = True,
    ssim: bool = False,
    rgb: bool = False,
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
        A picture, a video or a folder. Folders pair by relative path without extension.
    dist : like `ref`, or a dict or list of such
        The outputs. A dict maps each method's name to its outputs. A list holds one method per
        entry; but if `ref` is a list too, the two pair by position.
    pairs : path, data frame or iterable of dict, optional
        In place of `ref` and `dist`: a table with those two columns, and optionally ``method``,
        ``group``, ``mask`` and ``data_range``. Other columns pass through. Paths in a CSV file
        are relative to it.
    window, features, nan_policy, symmetric
        As for `structural_rp2`.
    data_range : float or "auto"
        By default, the depth that the files declare or a range found from each reference.
    channel_axis, batch_axis : int, optional
        For arrays; image files declare their own. A batch is pooled into one row, as a video is.
    mask : path or array, optional
        One mask for all pairs, or a folder of masks named like the references.
    ssim : bool
        Add scikit-image's SSIM, which takes several times as long as all the rest.
    rgb : bool
        Score video as RGB instead of luma.
    fail_under : float or dict, optional
        The least rp2 of any pair, or limits by name: ``rp2``, ``psnr``, ``ssim``, and
        ``rp2_min`` for the worst frame. See ``passed`` and ``summary["failures"]``.
    allow_gain_shift : bool
        Let a pair with changed contrast or brightness pass an rp2 threshold.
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
    settings = Settings(
        window=window,
        features=features,
        data_range=data_range,
        channel_axis=channel_axis,
        batch_axis=batch_axis,
        nan_policy=nan_policy,
        symmetric=symmetric,
        ssim=ssim,
        rgb=rgb,
        max_pixels=max_pixels,
        reader=reader,
    )
    if not isinstance(fail_under, Mapping):
        fail_under = {} if fail_under is None else {"rp2": fail_under}
    limits = check_limits(fail_under.items())
    plan = make_plan(ref, dist, pairs, mask, file_filter(pattern, reader is not None))
    evaluation = run_plan(
        plan, settings, limits, allow_gain_shift, workers=workers, executor=executor
    )
    warn_of_errors(evaluation.errors)
    return evaluation


def file_filter(pattern: str | None, has_reader: bool = False) -> Accept:
    """Return the test of which files in a folder take part."""
    if pattern is not None:
        return lambda path: path.match(pattern) and (has_reader or is_media(path))
    return (lambda path: path.suffix.lower() not in _NOTES) if has_reader else is_media


def make_plan(ref: Any, dist: Any, pairs: Any, mask: Any, accept: Accept) -> Plan:
    """Return the pairs of `ref` and `dist`, or those of the table `pairs`."""
    plan = Plan(mask, accept)
    if ref is not None and dist is not None and pairs is None:
        plan.add_methods(ref, dist)
    elif ref is None and dist is None and pairs is not None:
        plan.add_table(pairs)
    else:
        raise ValueError("Give either ref and dist, or pairs.")
    return plan


def run_plan(
    plan: Plan,
    settings: Settings,
    limits: Mapping[str, float],
    allow_gain_shift: bool = False,
    **how: Any,
) -> Evaluation:
    """Score the pairs of `plan`; `how` goes to `run_pairs`."""
    if not plan.pairs and not plan.errors:
        raise ValueError("There are no pairs to score.")
    settings = replace(settings, ssim=settings.ssim or "ssim" in limits)
    outcomes = run_pairs(plan.pairs, settings, **how)

    rows, scored, errors = [], [], list(plan.errors)
    for pair, outcome in zip(plan.pairs, outcomes, strict=True):
        if isinstance(outcome, str):
            errors.append(error_entry(outcome, pair.ref.name, pair.dist.name, pair.method))
        elif outcome is not None:
            rows.append(outcome)
            scored.append(pair)
    if left := outcomes.count(None):
        errors.append(error_entry(f"Interrupted with {left} of {len(outcomes)} pairs unscored."))

    failures = find_failures(rows, limits, allow_gain_shift=allow_gain_shift)
    summary = summarize(rows, plan.methods) | {
        "failures": failures,
        "interrupted": left > 0,
        "passed": not errors and not failures,
    }
    described = settings.describe() | {
        "mask": plan.mask_name,
        "fail_under": dict(limits),
        "allow_gain_shift": allow_gain_shift,
        "confidence_level": CONFIDENCE_LEVEL,
    }
    return Evaluation(rows, summary, errors, described, scored, settings, plan.inputs)


def warn_of_errors(errors: Sequence[Mapping[str, Any]]) -> None:
    """Warn the caller of a public function, whose table would silently lack rows."""
    if errors:
        more = f" (and {len(errors) - 1} more in .errors)" if len(errors) > 1 else ""
        warnings.warn(f"Not every pair was scored: {errors[-1]['message']}{more}", stacklevel=3)
