"""Where a video's bytes come from: a container, raw frames, or a pipe."""

import io
import os
import re
import shutil
import stat
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from ..._definition.errors import Keyword, OptionError
from ..formats.read import first_bytes
from ..picture import FileError, StrPath, blame, check_size

RAW_SUFFIX = ".yuv"
STDIN = "-"
_RAW_OPTIONS = Keyword("raw_size", "1920x1080"), " and ", Keyword("raw_format", "yuv420p")
# How Y4M, Matroska, NUT and IVF begin. Beside a raw file, a pipe may well hold one of these.
_CONTAINERS = b"YUV4MPEG2", b"\x1aE\xdf\xa3", b"nut/multimedia", b"DKIF"


def is_pipe(path: StrPath) -> bool:
    """Whether `path` is "-", a named pipe or a shell's ``<(...)``: what can be read only once."""
    with suppress(OSError, ValueError):
        return os.fspath(path) == STDIN or stat.S_ISFIFO(os.stat(path).st_mode)
    return False


def parse_size(size: str | tuple[int, int] | None) -> tuple[int, int] | None:
    """Return the width and height of "1920x1080" or (1920, 1080)."""
    if size is None:
        return None
    text = "x".join(map(str, size)) if isinstance(size, tuple | list) else str(size)
    if not (found := re.fullmatch(r"([1-9]\d*)[x×X]([1-9]\d*)", text)):
        raise OptionError(Keyword("raw_size"), f" must be like 1920x1080, not {size!r}.")
    return int(found[1]), int(found[2])


class Spool:
    """All that a pipe held, in a file without a name, which no way of ending can leave behind."""

    def __init__(self, path: Path) -> None:
        self.file, self.lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        with blame(path, "cannot be read"), _open_pipe(path) as pipe:
            shutil.copyfileobj(pipe, self.file)
        self.size = self.file.tell()


class _Cursor(io.RawIOBase):
    """One reader's place in a spool."""

    def __init__(self, spool: Spool) -> None:
        self._spool, self._place = spool, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._place = offset + (0, self._place, self._spool.size)[whence]
        return self._place

    def readinto(self, buffer: Any) -> int:
        with self._spool.lock:
            self._spool.file.seek(self._place)
            count = self._spool.file.readinto(buffer)
        self._place += count
        return count


def _open_pipe(path: Path) -> io.BufferedReader:
    if os.fspath(path) != STDIN:
        return path.open("rb")
    if sys.stdin is None or sys.stdin.isatty():
        raise FileError(path, "stands for a video on standard input, but nothing is piped in")
    return open(sys.stdin.fileno(), "rb", closefd=False)


@dataclass(frozen=True)
class Sources:
    """How to open videos: what raw frames are, and the pipes that were kept to be read again."""

    raw_size: tuple[int, int] | None = None
    raw_format: str | None = None
    spools: dict[Path, Spool] = field(default_factory=dict)
    _drained: set[Path] = field(default_factory=set)

    def __post_init__(self) -> None:
        if (self.raw_size is None) != (self.raw_format is None):
            raise OptionError("Raw video needs both ", *_RAW_OPTIONS, ".")

    @contextmanager
    def open(self, av: ModuleType, path: Path, max_pixels: int) -> Iterator[Any]:
        """Yield PyAV's container for `path`. What goes wrong inside is blamed on that file."""
        # Neither the name nor a playlist inside the file may lead FFmpeg to the network.
        options = {"protocol_whitelist": "file"}
        kind = None
        cause = "is not a video, or is truncated or damaged"
        with ExitStack() as stack:
            source: str | io.BufferedReader = f"file:{path}"
            is_raw = path.suffix.lower() == RAW_SUFFIX
            if path in self.spools or is_pipe(path):
                source = stack.enter_context(self._pipe(path))
                is_raw = bool(is_raw or self.raw_size) and not source.peek().startswith(_CONTAINERS)
                cause = "is not a video in a container that streams, such as Y4M, or ends early"
            else:
                first_bytes(path)
            if is_raw and not (self.raw_size and self.raw_format):
                raise FileError(path, "is raw video; say what it holds, as in ", *_RAW_OPTIONS)
            if is_raw and self.raw_size and self.raw_format:
                check_size(path, self.raw_size[0] * self.raw_size[1], max_pixels)
                size = "{}x{}".format(*self.raw_size)
                with blame(path, f"FFmpeg has no pixel format {self.raw_format!r}"):
                    av.VideoFormat(self.raw_format)
                options |= {"video_size": size, "pixel_format": self.raw_format}
                kind = "rawvideo"
                cause = f"is not a whole number of frames of {size} in {self.raw_format}"
            with (
                blame(path, cause),
                av.open(source, format=kind, container_options=options) as file,
            ):
                yield file

    def _pipe(self, path: Path) -> io.BufferedReader:
        if path in self.spools:
            return io.BufferedReader(_Cursor(self.spools[path]))
        if path in self._drained:  # Opening a named pipe again would wait for ever.
            raise FileError(path, "is a pipe, and cannot be read again")
        self._drained.add(path)
        with blame(path, "cannot be opened"):
            return _open_pipe(path)
