"""The command, in a process of its own, under Ctrl-C, SIGTERM and SIGHUP."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path

import pytest

from skimage_mulfr import evaluate
from skimage_mulfr._evaluate.run.parallel import PROGRESS_SECONDS, as_completed

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

# The command, which says on stdout when it reaches a step named in PAUSE. At the last of them it
# waits for a line on stdin, and at the others for ever. A step is "read NAME COUNT", for that
# reading of a file, or "replace NAME".
COMMAND = """
import collections, os, pathlib, signal, sys, threading
from skimage_mulfr._cli import main, signals

signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, getattr(signal, os.environ["HANGUP"]))
signals.GRACE_SECONDS = float(os.environ["GRACE"])
from skimage_mulfr._evaluate.run import load
counts, read, replace = collections.Counter(), load.read_image, pathlib.Path.replace

def reach(step):
    if step in os.environ["PAUSE"].split(","):
        os.write(1, f"{step}\\n".encode())
        os.read(0, 1) if os.environ["PAUSE"].endswith(step) else threading.Event().wait()

def reading(path, *args, **options):
    counts[path] += 1
    reach(f"read {path} {counts[path]}")
    return read(path, *args, **options)

load.read_image = reading
pathlib.Path.replace = lambda draft, path: reach(f"replace {path.name}") or replace(draft, path)
main()
"""
COMPARE = ["compare", "ref", "good"]
THIRD_PAIR = "read ref/c.png 1"


@contextmanager
def command(arguments, *pauses, stderr=subprocess.PIPE, hangup="SIG_DFL", grace=60):
    settings = {"PAUSE": ",".join(pauses), "HANGUP": hangup, "GRACE": str(grace)}
    line = [sys.executable, "-c", COMMAND, *arguments, "--workers", "1", "-o", "out.json"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr}
    with subprocess.Popen(line, env=os.environ | settings, text=True, **pipes) as child:
        try:
            assert child.stdout.readline().strip() == pauses[0]
            yield child
        finally:
            child.kill()


def go_on(child):
    child.stdin.write("\n")
    child.stdin.flush()


def written():
    assert not list(Path().glob(".*.tmp"))
    return "".join(Path(row["dist"]).stem for row in document()["results"])


def document():
    return json.loads(Path("out.json").read_text())


def test_sigterm_during_an_endless_decode_keeps_rows_and_report(folders):
    with command([*COMPARE, "--report", "out.html"], THIRD_PAIR) as child:
        child.terminate()
        assert child.wait(60) == 143
        assert "Interrupted with 2 of 4" in child.stderr.read()
    assert written() == "ab"
    assert not document()["summary"]["passed"]
    assert "good/b.png" in Path("out.html").read_text()


def test_a_closed_terminal(folders):
    ours, theirs = os.openpty()
    with command(COMPARE, THIRD_PAIR, stderr=theirs) as child:
        os.close(theirs)
        os.close(ours)
        child.send_signal(signal.SIGHUP)
        assert child.wait(60) == 129
    assert written() == "ab"


@pytest.mark.parametrize("arguments", [COMPARE, ["correlate", "rated.csv"]], ids=lambda a: a[0])
def test_more_signals_while_the_results_are_written(folders, arguments):
    lines = [f"ref/{name}.png,good/{name}.png,{score}" for score, name in enumerate("abcd")]
    Path("rated.csv").write_text("\n".join(["ref,dist,score", *lines]))
    with command(arguments, THIRD_PAIR, "replace out.json") as child:
        child.send_signal(signal.SIGINT)
        assert child.stdout.readline().strip() == "replace out.json"
        child.send_signal(signal.SIGINT)
        child.terminate()
        go_on(child)
        assert child.wait(60) == 130
    assert written() == "ab"


def test_a_signal_that_is_handled_late_does_not_stop_the_polling():
    pending, main = Future(), threading.get_ident()
    before = signal.signal(signal.SIGUSR1, lambda *_: time.sleep(2 * PROGRESS_SECONDS))
    knock = threading.Timer(PROGRESS_SECONDS / 5, signal.pthread_kill, [main, signal.SIGUSR1])
    rescue = threading.Timer(30, pending.set_result, [[]])
    knock.start(), rescue.start()
    try:
        assert next(as_completed([pending])) is None
    finally:
        rescue.cancel(), knock.join()
        signal.signal(signal.SIGUSR1, before)


def test_a_stuck_report_is_given_up(folders):
    with command([*COMPARE, "--report", "out.html"], "read ref/a.png 2", grace=0.2) as child:
        child.terminate()
        assert child.wait(60) == 143
        assert "before every other output" in child.stderr.read()
    assert written() == "abcd"
    assert not Path("out.html").exists()


def test_nohup_is_respected(folders):
    with command(COMPARE, THIRD_PAIR, hangup="SIG_IGN") as child:
        child.send_signal(signal.SIGHUP)
        go_on(child)
        assert child.wait(60) == 0
    assert written() == "abcd"


def test_the_library_leaves_the_handlers_alone(grey):
    def handlers():
        return [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)]

    before, during = handlers(), []
    evaluate(pairs=[{"ref": "a", "dist": "b"}], reader=lambda _: during.append(handlers()) or grey)
    assert during == [before, before]
    assert handlers() == before
