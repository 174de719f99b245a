"""Score pairs in parallel, keeping every finished row whatever happens to the others."""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from queue import Empty, Queue

from ..._backends.simd.threads import usable_cores
from ..._definition.errors import OptionError
from ..._files.picture import NO_MEMORY, FileError
from ..settings import Settings
from .cases import Case
from .load import Reference
from .row import Scored, score_case

# A row, or the line that says why there is none.
Outcome = Scored | str
Pending = Future[list[Outcome]]

# Is told how many more pairs are done, if only 0, at least this often. It may end the run by
# raising KeyboardInterrupt.
Progress = Callable[[int], object]
PROGRESS_SECONDS = 0.1

# Another process cannot share our decoded reference, so its pairs travel together; but no more
# than this many, or one reference with many outputs would occupy a single worker.
PAIRS_PER_REMOTE_TASK = 32


def run_cases(
    cases: Sequence[Case], settings: Settings, executor: Executor | None, progress: Progress
) -> list[Outcome | None]:
    """Return each pair's outcome, in order. After Ctrl-C, unfinished pairs have None."""
    workers = settings.options.workers
    if executor is None:
        cores = workers or usable_cores()
        pool: Executor = ThreadPoolExecutor(cores, "skimage-mulfr-pair")
        # Threads that have no pair of their own help within the pairs.
        size, threads, stop = 1, max(1, cores // max(1, len(cases))), threading.Event()
    else:
        pool, size, threads, stop = executor, PAIRS_PER_REMOTE_TASK, workers or 1, None
    settings = replace(settings, options=replace(settings.options, workers=threads))

    outcomes: list[Outcome | None] = [None] * len(cases)
    futures: dict[Pending, list[int]] = {}

    def collect(future: Pending) -> None:
        indices = futures[future]
        try:
            finished = future.result()
        except Exception as error:  # A worker died, or the task could not be pickled.
            finished = [_explain(cases[index], error, settings) for index in indices]
        for index, outcome in zip(indices, finished, strict=True):
            outcomes[index] = outcome

    try:
        for reference, indices in _tasks(cases, size):
            task = [cases[index] for index in indices], settings, reference, stop
            futures[pool.submit(_score_task, *task)] = indices
        for ended in as_completed(futures):
            if ended is not None:
                collect(ended)
            progress(0 if ended is None else len(futures[ended]))
    except KeyboardInterrupt:
        for future in [each for each in futures if each.done() and not each.cancelled()]:
            with suppress(KeyboardInterrupt):  # Worker processes get the signal too.
                collect(future)
    finally:
        for future in futures:
            future.cancel()
        if stop is not None:
            stop.set()
            pool.shutdown(wait=False, cancel_futures=True)
    return outcomes


def as_completed(futures: Collection[Pending]) -> Iterator[Pending | None]:
    """Yield each future as it ends, and None whenever none has for `PROGRESS_SECONDS`."""
    # A SimpleQueue would wait for ever if a signal's handler returned after the timeout was due.
    ended: Queue[Pending] = Queue()
    for future in futures:
        future.add_done_callback(ended.put)
    left = len(futures)
    while left:
        try:
            yield ended.get(timeout=PROGRESS_SECONDS)
            left -= 1
        except Empty:
            yield None


def _tasks(cases: Sequence[Case], size: int) -> Iterator[tuple[Reference, list[int]]]:
    """Tasks in order of reference. Only they hold it, so it is freed when its last one ends."""
    by_reference = defaultdict(list)
    for index, case in enumerate(cases):
        by_reference[case.ref if isinstance(case.ref, Path) else id(case.ref)].append(index)
    for indices in by_reference.values():
        reference = Reference()
        for start in range(0, len(indices), size):
            yield reference, indices[start : start + size]


def _score_task(
    cases: list[Case], settings: Settings, reference: Reference, stop: threading.Event | None
) -> list[Outcome]:
    outcomes: list[Outcome] = []
    for case in cases:
        try:
            outcomes.append(score_case(case, settings, reference, stop))
        except Exception as error:  # Whatever one pair raises, the others go on.
            outcomes.append(_explain(case, error, settings))
    return outcomes


def _explain(case: Case, error: Exception, settings: Settings) -> str:
    """One line that names the file. Unlike some exceptions, text is sure to pickle."""
    cause = error.spelled(settings.spell) if isinstance(error, OptionError) else str(error)
    if not isinstance(error, ValueError):
        cause = NO_MEMORY if isinstance(error, MemoryError) else f"{type(error).__name__}: {cause}"
    return cause if isinstance(error, FileError) else str(FileError(case.names["dist"], cause))
