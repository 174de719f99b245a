"""Pair the files of two folders by relative path without extension."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from .medical import is_dicom_series
from .picture import FileError, StrPath, blame
from .read import is_image, is_one_picture, is_zarr
from .video import is_video

Accept = Callable[[Path], bool]

# ".nii.gz" and ".ome.tif" are one extension each.
_EXTENSION = re.compile(r"(\.ome)?\.[^./]+(\.gz)?$", re.IGNORECASE)


def is_media(path: Path) -> bool:
    """Whether the name is that of an image or a video."""
    return is_image(path) or is_video(path)


@dataclass(frozen=True)
class FilePair:
    """Two files to compare, and the name that joined them."""

    name: str
    ref: Path
    dist: Path


@dataclass(frozen=True)
class Pairing:
    """The pairs in order of name, and one error for each file or name that is in none."""

    pairs: list[FilePair] = field(default_factory=list)
    unmatched: list[FileError] = field(default_factory=list)
    ambiguous: list[FileError] = field(default_factory=list)


def pair_name(relative: StrPath) -> str:
    """The name by which a file pairs. macOS decomposes accents, so they are composed again."""
    return unicodedata.normalize("NFC", _EXTENSION.sub("", Path(relative).as_posix()))


def is_folder(path: StrPath, series: bool = True) -> bool:
    """Whether `path` holds pictures. A Zarr store is one picture, as is a DICOM `series`."""
    return os.path.isdir(path) and not (is_one_picture(path) if series else is_zarr(path))


class Folder:
    """The pictures under a folder by name, without hidden ones or the path `skip`."""

    def __init__(
        self,
        root: StrPath,
        accept: Accept = is_media,
        skip: StrPath | None = None,
        series: bool = True,
    ):
        self.root = Path(root)
        self.files: dict[str, list[Path]] = {}
        barred = frozenset() if skip is None else frozenset([Path(skip).resolve()])
        for path in _walk(self.root, barred, series):
            if accept(path):
                # A series is often named by its UID, whose last part is no extension.
                name = f"{path.relative_to(root)}{'.dcm' * is_dicom_series(path)}"
                self.files.setdefault(pair_name(name), []).append(path)
        if not self.files:
            raise FileError(root, "the folder holds no images")

    def find(self, name: str) -> Path:
        """The one file of this name, such as the mask of a pair."""
        found = self.files.get(name, [])
        if not found:
            raise FileError(self.root, f"holds no image named {name!r}")
        if len(found) > 1:
            raise _ambiguity(found)
        return found[0]


def pair_paths(
    ref: StrPath, dist: StrPath, *, accept: Accept = is_media, series: bool = True
) -> Pairing:
    """Pair two files or folders; `accept` says which files of a folder take part.

    A file pairs with its namesake in a folder. A reference file that has none there
    pairs with every file of the folder. Without `series`, DICOM slices pair one by one.
    """
    ref, dist = Path(ref), Path(dist)
    for path in (ref, dist):
        with blame(path, "cannot be opened"):
            path.stat()
    if is_folder(ref, series) and is_folder(dist, series):
        refs, dists = Folder(ref, accept, dist, series), Folder(dist, accept, ref, series)
        return _match(refs.files, dists.files, ref, dist)
    if is_folder(ref, series):
        name = pair_name(dist.name)
        return Pairing([FilePair(name, Folder(ref, accept, dist, series).find(name), dist)])
    name = pair_name(ref.name)
    if not is_folder(dist, series):
        return Pairing([FilePair(name, ref, dist)])
    files = Folder(dist, accept, ref, series).files
    if name in files:
        return _match({name: [ref]}, files, ref, dist)
    return Pairing([FilePair(name, ref, path) for paths in files.values() for path in paths])


def _match(
    refs: dict[str, list[Path]], dists: dict[str, list[Path]], ref_root: Path, dist_root: Path
) -> Pairing:
    pairing = Pairing()
    for name in sorted(refs.keys() | dists.keys()):
        left, right = refs.get(name, []), dists.get(name, [])
        if not left or not right:
            cause = f"has no match in {dist_root if left else ref_root}"
            pairing.unmatched.extend(FileError(path, cause) for path in left + right)
        elif len(left) == len(right) == 1:
            pairing.pairs.append(FilePair(name, left[0], right[0]))
        else:
            pairing.ambiguous.extend(_ambiguity(side) for side in (left, right) if len(side) > 1)
    return pairing


def _ambiguity(paths: list[Path]) -> FileError:
    others = ", ".join(path.name for path in paths[1:])
    return FileError(paths[0], f"is ambiguous: it shares its name with {others}; keep only one")


def _walk(folder: Path, barred: frozenset[Path], series: bool) -> Iterator[Path]:
    here = folder.resolve()
    barred |= {here}  # Links are followed, but not round in a circle.
    with blame(folder, "cannot be listed"):
        entries = sorted(folder.iterdir())
    for path in entries:
        if path.name.startswith(".") or here / path.name in barred:
            continue
        if not is_folder(path, series):
            yield path
        elif path.resolve() not in barred:
            yield from _walk(path, barred, series)
