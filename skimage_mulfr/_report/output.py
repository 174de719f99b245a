"""Output files, which appear whole or not at all and never replace an input."""

import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

# How the page of a folder names its pictures' subfolder, near its top.
_PICTURES = re.compile(rb'<meta name="pictures" content="(pictures-[0-9a-f]{8})">')


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raise ValueError unless each of `outputs` can be written without harming an input."""
    # Files are told apart by identity, as links and case-blind disks give one file many names.
    protected = {_identity(path) for path in set(inputs)}
    # /dev/stdout leads to the log that the shell redirected it to.
    streams = {_identity(Path("/dev", name)) for name in ("stdout", "stderr")}
    targets: set[Path] = set()
    folders: set[Path] = set()
    for path in outputs:
        target = Path(os.path.realpath(path))
        # An input can be a folder too: a Zarr store.
        if any(_identity(place) in protected for place in (target, *target.parents)):
            raise ValueError(f"{path}: this is an input, and is never overwritten.")
        if _identity(path) in streams:
            raise ValueError(f"{path}: this is stdout or stderr; name another file.")
        if target in targets or target in folders or not targets.isdisjoint(target.parents):
            raise ValueError(f"{path}: two outputs have this name.")
        if target.exists() and not target.is_file():
            raise ValueError(f"{path}: this is a folder or a device; name a file.")
        folder = next(parent for parent in target.parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise ValueError(f"{path}: cannot write into {folder}.")
        targets.add(target)
        folders.update(target.parents)


def _identity(path: Path) -> object:
    try:
        status = path.stat()
    except OSError, ValueError:
        return os.path.abspath(path)
    return status.st_dev, status.st_ino


def report_place(path: str | Path, inputs: Iterable[Path]) -> tuple[Path, bool]:
    """Return the page to write for the report `path`, and whether `path` is a folder."""
    place, has_slash = Path(path), os.fspath(path).endswith(("/", os.sep))
    if not (has_slash or place.is_dir() or not (place.suffix or place.exists())):
        return place, False
    homes = {Path(os.path.realpath(home)) for home in {file.parent for file in inputs}}
    if _identity(place) in {_identity(up) for home in homes for up in (home, *home.parents)}:
        raise ValueError(f"{path}: this folder holds inputs; give the report one of its own.")
    page = place / "index.html"
    if page.exists() and pictures_of(page) is None:
        raise ValueError(f"{page}: this is not a report's page, and is never overwritten.")
    return page, True


def pictures_of(page: Path) -> Path | None:
    """Return the subfolder of pictures that belongs to `page`, if that is a folder's report."""
    if not page.is_file():
        return None
    with page.open("rb") as file:
        found = _PICTURES.search(file.read(1024))
    return page.with_name(found[1].decode()) if found else None


@contextmanager
def new_pictures_folder(page: Path) -> Iterator[Path]:
    """Give a new subfolder beside `page`, so an earlier report is whole until it is replaced."""
    earlier = pictures_of(page)
    folder = page.with_name(f"pictures-{uuid.uuid4().hex[:8]}")
    folder.mkdir(parents=True)
    try:
        yield folder
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    if earlier is not None:
        shutil.rmtree(earlier, ignore_errors=True)


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Give a place beside `path` to write to, then move that file into place in one step."""
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield draft
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    """Write `content` so that `path` never holds a part of it."""
    with drafting(path) as draft:
        draft.write_bytes(content)
