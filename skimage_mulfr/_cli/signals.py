"""End on Ctrl-C, SIGTERM or SIGHUP without losing a finished row.

Once scoring has begun a signal is only noted, and the command acts on it where that is safe. An
exception raised by the handler could land anywhere, such as halfway through the results.
"""

import os
import signal
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

# What the report may take once the command has been told to end. `docker stop` kills after 10.
GRACE_SECONDS = 5

received: list[int] = []
_holding = False


@contextmanager
def handled() -> Iterator[None]:
    """Handle the signals for the rest of this process, and end it if one has come."""
    global _holding
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        # Windows has no SIGHUP, and `nohup` asks that it stay ignored.
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _note)
    try:
        yield
    except SystemExit:
        if received:
            _leave()
        raise
    finally:
        _holding = False


def hold() -> None:
    """From now on there are rows to lose, so let no signal end the process by itself."""
    global _holding
    _holding = True


def check() -> None:
    """Raise KeyboardInterrupt if a signal has come."""
    if received:
        raise KeyboardInterrupt


def within_grace(work: Callable[[], None]) -> bool:
    """Run `work`, and return whether it ended in time. Only a single Ctrl-C sets no limit."""
    # On a thread of its own, as nothing interrupts a decoder.
    pool = ThreadPoolExecutor(1)
    task = pool.submit(work)
    pool.shutdown(wait=False)
    last_unhurried = time.monotonic()
    while not wait([task], timeout=0.1).done:
        if received in ([], [signal.SIGINT]):
            last_unhurried = time.monotonic()
        elif time.monotonic() - last_unhurried > GRACE_SECONDS:
            return False
    task.result()
    return True


def _note(number: int, frame: object) -> None:
    received.append(number)
    if not _holding:
        _leave()


def _leave() -> None:
    # An ordinary exit would wait for every thread that is still decoding.
    os._exit(128 + received[0])
