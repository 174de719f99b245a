"""Score pairs in parallel, keeping every finished row whatever happens to the others."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._backends.simd.threads import usable_cores
from .._files.picture import NO_MEMORY, FileError
from .load import Reference
from .plan import Pair
from .rows import Row
from .score import score_pair
from .settings import Settings

# A row, or the line that says why there is none.
Outcome = Row | str

# Another process cannot share our decoded reference, so its pairs travel together; but no more
# than this many, or one reference with many outputs would occupy a single worker.
PAIRS_PER_REMOTE_TASK = 32


def run_pairs(
    pairs: Sequence[Pair],
    settings: Settings,
    *,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: Callable[[int], Any] | None = None,
) -> list[Outcome | None]:
    """Return each pair's outcome, in order. After Ctrl-C, unfinished pairs have None."""
    if workers is not None and workers < 1:
        raise ValueError(f"workers must be at least 1, not {workers}.")
    if executor is None:
        cores = workers or usable_cores()
        pool: Executor = ThreadPoolExecutor(cores, "skimage-mulfr-pair")
        # Threads that have no pair of their own help within the pairs.
        size, threads, stop = 1, max(1, cores // max(1, len(pairs))), threading.Event()
    else:
        pool, size, threads, stop = executor, PAIRS_PER_REMOTE_TASK, workers or 1, None

    outcomes: list[Outcome | None] = [None] * len(pairs)
    futures: dict[Future[list[Outcome]], list[int]] = {}

    def collect(future: Future[list[Outcome]]) -> None:
        indices = futures[future]
        try:
            finished = future.result()
        except Exception as error:  # A worker died, or the task could not be pickled.
            finished = [_explain(pairs[index], error) for index in indices]
        for index, outcome in zip(indices, finished, strict=True):
            outcomes[index] = outcome

    try:
        for reference, indices in _tasks(pairs, settings, size):
            task = [pairs[index] for index in indices], settings, reference, threads, stop
            futures[pool.submit(_score_task, *task)] = indices
        for future in as_completed(futures):
            collect(future)
            if progress is not None:
                progress(len(futures[future]))
    except KeyboardInterrupt:
        for future in futures:
            if future.done() and not future.cancelled():
                with suppress(KeyboardInterrupt):  # Worker processes get the signal too.
                    collect(future)
    finally:
        for future in futures:
            future.cancel()
        if stop is not None:
            stop.set()
            pool.shutdown(wait=False, cancel_futures=True)
    return outcomes


def _tasks(
    pairs: Sequence[Pair], settings: Settings, size: int
) -> Iterator[tuple[Reference, list[int]]]:
    """Tasks in order of reference. Only they hold it, so it is freed when its last one ends."""
    by_reference = defaultdict(list)
    for index, pair in enumerate(pairs):
        value = pair.ref.value
        by_reference[value if isinstance(value, Path) else id(value)].append(index)
    for indices in by_reference.values():
        reference = Reference(pairs[indices[0]].ref, settings)
        for start in range(0, len(indices), size):
            yield reference, indices[start : start + size]


def _score_task(pairs: list[Pair], *arguments: Any) -> list[Outcome]:
    outcomes: list[Outcome] = []
    for pair in pairs:
        try:
            outcomes.append(score_pair(pair, *arguments))
        except Exception as error:  # Whatever one pair raises, the others go on.
            outcomes.append(_explain(pair, error))
    return outcomes


def _explain(pair: Pair, error: Exception) -> str:
    if isinstance(error, FileError):
        return str(error)
    if isinstance(error, MemoryError):
        return str(FileError(pair.dist.name, NO_MEMORY))
    cause = str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
    return str(FileError(pair.dist.name, cause))
