"""Output files, which appear whole or not at all and never replace an input."""

import os
import uuid
from collections.abc import Iterable
from pathlib import Path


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
    except (OSError, ValueError):
        return os.path.abspath(path)
    return status.st_dev, status.st_ino


def write_whole(path: Path, content: bytes) -> None:
    """Write `content` beside `path`, then move it into place in one step."""
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(content)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)
