"""Output files, which appear whole or not at all, and replace only their own kind."""

import mimetypes
import os
import re
import shutil
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_RESULTS = (".csv", ".json", ".latex", ".log", ".markdown", ".md", ".tex", ".tsv", ".txt")
_PAGE = re.compile(rb"\s*<!doctype html>.*<title>Image quality report", re.DOTALL)
# It stands at the very end of our pictures, where an editor that saves one again does not keep it.
_SEAL = b"Drawn by skimage-mulfr"
_PNG_END = 12
# How the page of a folder names its pictures' subfolder, near its top.
_PICTURES = re.compile(rb'<meta name="pictures" content="(pictures-[0-9a-f]{8})">')
# In that subfolder, the size and name of each file that we wrote.
_CONTENTS = "contents.txt"


def check_outputs(
    pages: Iterable[Path | None],
    inputs: Iterable[Path],
    *,
    results: Path | None = None,
    pictures: Iterable[Path | None] = (),
) -> None:
    """Raise ValueError unless each output can be written without harming another file."""
    from .._files.lazy import is_zarr

    outputs = [
        (results, _is_results, "a table of results"),
        *((path, _is_page, "a report's page") for path in pages),
        *((path, _is_sealed, "a picture that skimage-mulfr drew") for path in pictures),
    ]
    # Files are told apart by identity, as links and case-blind disks give one file many names.
    protected = {_identity(path) for path in set(inputs)}
    # /dev/stdout leads to the log that the shell redirected it to.
    streams = {_identity(Path("/dev", name)) for name in ("stdout", "stderr")}
    targets: set[Path] = set()
    folders: set[Path] = set()
    for path, is_own, kind in outputs:
        if path is None:
            continue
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
        if target.exists() and target.stat().st_size and not is_own(target):
            raise ValueError(f"{path}: this is not {kind}, and is never overwritten.")
        if target.exists() and not os.access(target, os.W_OK):
            raise ValueError(f"{path}: this file is read-only.")
        if any(map(is_zarr, set(target.parents) - folders)):
            raise ValueError(f"{path}: this is inside a Zarr store, which is one picture.")
        folder = next(parent for parent in target.parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise ValueError(f"{path}: cannot write into {folder}.")
        targets.add(target)
        folders.update(target.parents)


def _opening(path: Path) -> bytes:
    """Return the first bytes of a file."""
    with path.open("rb") as file:
        return file.read(1024)


def _is_results(path: Path) -> bool:
    """Whether it is a table or plain text. Some pictures, such as PGM and SVG, are text too."""
    from .._files.formats.read import format_of

    text = _opening(path)
    if re.search(rb"^\s*<|[\0-\x08\x0e-\x1a]", text) or format_of(path, text):
        return False
    is_unknown = mimetypes.guess_file_type(path)[0] is None
    return path.suffix.lower() in _RESULTS or (is_unknown and b"rp2" in text)


def _is_page(path: Path) -> bool:
    """Whether it is the page of a report."""
    return bool(_PAGE.match(_opening(path)))


def sealed(picture: bytes) -> bytes:
    """Return the file of a picture with our mark, in a place that its format lets readers skip."""
    if picture.startswith(b"\x89PNG"):
        chunk = b"tEXtSoftware\0" + _SEAL
        chunk = (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
        return picture[:-_PNG_END] + chunk + picture[-_PNG_END:]
    return picture + (b"%% %s\n%%%%EOF\n" if picture[:4] == b"%PDF" else b"<!-- %s -->\n") % _SEAL


def _is_sealed(path: Path) -> bool:
    """Whether it is a picture that we drew, and nobody has saved since."""
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - len(_SEAL) - 4 - _PNG_END, 0))
        return _SEAL in file.read()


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
    return folder_place(place) / "index.html", True


def folder_place(folder: Path) -> Path:
    """Return `folder`, unless it is a DICOM series, which other files would break up."""
    from .._files.formats.read import is_one_picture

    if is_one_picture(folder):
        raise ValueError(f"{folder}: this folder is one picture, and is never written into.")
    return folder


def _pictures_of(page: Path) -> Path | None:
    """Return the subfolder of pictures that belongs to `page`, if that is a folder's report."""
    found = page.is_file() and _PICTURES.search(_opening(page))
    return page.with_name(found[1].decode()) if found else None


@contextmanager
def new_pictures_folder(page: Path) -> Iterator[Path]:
    """Give a new subfolder beside `page`, so an earlier report is whole until it is replaced."""
    earlier = _pictures_of(page)
    folder = page.with_name(f"pictures-{uuid.uuid4().hex[:8]}")
    folder.mkdir(parents=True)
    try:
        if earlier is not None and earlier.is_dir():
            shutil.copymode(earlier, folder)
        yield folder
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    with suppress(OSError):  # The new report is whole. At worst, old pictures stay.
        lines = [_entry(path, folder) for path in folder.rglob("*") if path.is_file()]
        (folder / _CONTENTS).write_text("\n".join(lines), encoding="utf-8")
    if earlier is not None:
        with suppress(OSError, ValueError):
            _remove_pictures(earlier)


def _entry(path: Path, folder: Path) -> str:
    return f"{path.lstat().st_size} {path.relative_to(folder).as_posix()}"


def _remove_pictures(folder: Path) -> None:
    """Delete what we wrote there, but nothing that was added or edited since."""
    ours = set((folder / _CONTENTS).read_text(encoding="utf-8").splitlines())
    (folder / _CONTENTS).unlink()
    for place, _, names in folder.walk(top_down=False):
        written = [place / name for name in names if _entry(place / name, folder) in ours]
        for path in written:
            path.unlink()
        if (written or place == folder) and not any(place.iterdir()):
            place.rmdir()


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Give a place beside `path` to write to, then move that file into place in one step."""
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        if target.exists():  # Before writing, so that a private file is never open to others.
            draft.touch(0o600)
            if os.name == "posix":
                with suppress(PermissionError):
                    os.chown(draft, -1, target.stat().st_gid)
            shutil.copymode(target, draft)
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
