"""A small pool of threads for code that releases the GIL.

Unlike Numba's `parallel=True`, it survives `fork` and calls from several threads at once.
"""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

# The compiled pass is bound by memory bandwidth well before this.
_MOST_THREADS = 16
_pool: ThreadPoolExecutor
_cores: int


def usable_cores() -> int:
    """Return how many cores this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _start() -> None:
    global _pool, _cores
    _cores = min(usable_cores(), _MOST_THREADS)
    _pool = ThreadPoolExecutor(max(_cores - 1, 1), thread_name_prefix="skimage_mulfr")


_start()
if hasattr(os, "register_at_fork"):
    # A child inherits the pool but not its threads.
    os.register_at_fork(after_in_child=_start)


def thread_count(workers: int | None, most: int) -> int:
    """Return how many threads to use for work that can occupy `most`."""
    return max(min(workers or _cores, _cores, most), 1)


def share(work: Callable[[], None], threads: int) -> None:
    """Run `work` here and in idle threads, so many in all. Any one run must finish the job."""
    if threads == 1:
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
