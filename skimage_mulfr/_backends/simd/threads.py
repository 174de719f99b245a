"""A small pool of threads for code that releases the GIL.

Unlike Numba's `parallel=True`, it survives `fork` and calls from several threads at once.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

# The compiled pass is bound by memory bandwidth well before this.
_MOST_THREADS = 16
_pool: ThreadPoolExecutor | None = None
_cores = 0
_starting = threading.Lock()


def _allowed_cores() -> int:
    """Count the cores that affinity and a container's quota leave us, and start the pool."""
    global _pool, _cores
    with _starting:
        if not _cores:
            # Imported late, so that a call too small for threads does not pay for it.
            try:
                from loky import cpu_count
            except RuntimeError:  # The interpreter is shutting down, and starts no threads.
                return 1
            _cores = cpu_count()
            _pool = ThreadPoolExecutor(max(min(_cores, _MOST_THREADS) - 1, 1), "skimage_mulfr")
        return _cores


def _forget_pool() -> None:
    global _pool, _cores
    _pool, _cores = None, 0
    _starting.release()


if hasattr(os, "register_at_fork"):
    # A child inherits the pool but not its threads, nor one that is halfway through the import.
    os.register_at_fork(
        before=_starting.acquire, after_in_parent=_starting.release, after_in_child=_forget_pool
    )


def usable_cores() -> int:
    """Return how many cores to use unasked: those allowed, up to ``OMP_NUM_THREADS``."""
    # The variable may list a number for each level of nesting.
    outermost = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    limit = int(outermost) if outermost.isdecimal() else 0
    return 1 if limit == 1 else min(_allowed_cores(), limit or sys.maxsize)


def thread_count(workers: int | None, most: int) -> int:
    """Return how many threads to use for work that can occupy `most`."""
    if most <= 1 or workers == 1:
        return 1
    return min(min(workers, _allowed_cores()) if workers else usable_cores(), most, _MOST_THREADS)


def share(work: Callable[[], None], threads: int) -> None:
    """Run `work` here and in idle threads, so many in all. Any one run must finish the job."""
    if threads == 1 or _pool is None:
        return work()
    helpers = []
    # The pool takes no work once the interpreter is shutting down.
    with suppress(RuntimeError):
        for _ in range(threads - 1):
            helpers.append(_pool.submit(work))
    try:
        work()
    finally:
        # A helper that has not started is not needed, so busy or nested callers never wait.
        for helper in [each for each in helpers if not each.cancel()]:
            helper.result()


def map_tasks(
    func: Callable[[Task], Result], tasks: Iterable[Task], workers: int | None
) -> list[Result]:
    """Return `func` of each task, in order. An error stops the tasks that have not begun."""
    waiting = list(enumerate(tasks))[::-1]
    results: dict[int, Result] = {}
    lock = threading.Lock()

    def work() -> None:
        try:
            while True:
                with lock:
                    if not waiting:
                        return
                    number, task = waiting.pop()
                results[number] = func(task)
        finally:
            with lock:
                waiting.clear()

    share(work, thread_count(workers, len(waiting)))
    return [results[number] for number in range(len(results))]
