"""A small pool of threads for code that releases the GIL.

Unlike Numba's `parallel=True`, it survives `fork` and calls from several threads at once. A
`ThreadPoolExecutor` would too, but its futures cost a tenth of a small picture's time.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterable
from queue import SimpleQueue
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

# The compiled pass is bound by memory bandwidth well before this.
_MOST_THREADS = 16
_cores = _helpers = 0
_starting = threading.Lock()


class _Offer:
    """Work that a helper may join in, until its owner withdraws it."""

    def __init__(self, work: Callable[[], None]) -> None:
        self._work: Callable[[], None] | None = work
        self._running, self._error = threading.Lock(), list[BaseException]()

    def take(self) -> None:
        with self._running:
            try:
                if (work := self._work) is not None:
                    work()
            except BaseException as error:
                self._error.append(error)
            work = None

    def withdraw(self) -> list[BaseException]:
        """Wait only for a helper that has begun, so busy or nested callers never block."""
        self._work = None
        with self._running:
            return self._error


_offers: SimpleQueue[_Offer] = SimpleQueue()


def _help(offers: SimpleQueue[_Offer]) -> None:
    while True:
        offers.get().take()


def _start_helpers(wanted: int) -> None:
    global _helpers
    with _starting:
        try:
            while _helpers < wanted:
                threading.Thread(None, _help, "skimage_mulfr", [_offers], daemon=True).start()
                _helpers += 1
        except RuntimeError:  # The interpreter is shutting down, or may have no more threads.
            pass


def _allowed_cores() -> int:
    """Count the cores that affinity and a container's quota leave us."""
    global _cores
    with _starting:
        if not _cores:
            # Imported late, so that a call too small for threads does not pay for it.
            try:
                from loky import cpu_count
            except RuntimeError:  # The interpreter is shutting down, and starts no threads.
                return 1
            _cores = cpu_count()
        return _cores


def _forget_pool() -> None:
    global _offers, _cores, _helpers
    _offers, _cores, _helpers = SimpleQueue(), 0, 0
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
    if threads == 1:
        return work()
    if _helpers < threads - 1:
        _start_helpers(threads - 1)
    offers = [_Offer(work) for _ in range(min(threads - 1, _helpers))]
    for offer in offers:
        _offers.put(offer)
    try:
        work()
    finally:
        errors = [error for offer in offers for error in offer.withdraw()]
    if errors:
        raise errors[0]


def map_tasks[Task, Result](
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
