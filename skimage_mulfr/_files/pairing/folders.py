"""Pair the files of two folders by relative path without extension."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from pathlib import Path

from ..._definition.errors import Keyword
from ..formats.dicom import is_dicom_series
from ..formats.read import is_image, is_one_picture, is_zarr
from ..picture import FileError, StrPath, blame
from ..video.frames import is_video
from ..video.sources import is_pipe
from .affixes import Renaming, match_affixed

# Whether a file takes part; None if the user has left it out, so that it is not even skipped.
Accept = Callable[[Path], bool | None]

# What lies beside pictures without being one.
NOTES = {".csv", ".db", ".html", ".ini", ".json", ".log", ".md", ".tsv", ".txt", ".xml", ".yaml"}
NOTES |= {".py", ".sh", ".toml", ".xmp", ".yml"}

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
    """The pairs in order of name, and one error for each file or name that is in none.

    `skipped` are the files of other formats. Two such namesakes are an error in `unmatched` too.
    `renamings` say which names met only without what their folder's names share.
    """

    pairs: list[FilePair] = field(default_factory=list)
    unmatched: list[FileError] = field(default_factory=list)
    ambiguous: list[FileError] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)
    renamings: list[Renaming] = field(default_factory=list)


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
        self.skipped: dict[str, list[Path]] = {}
        barred = frozenset() if skip is None else frozenset([Path(skip).resolve()])
        for path in _walk(self.root, barred, series):
            if (accepted := accept(path)) is not None:
                # A series is often named by its UID, whose last part is no extension.
                name = f"{path.relative_to(root)}{'.dcm' * is_dicom_series(path)}"
                kept = self.files if accepted else self.skipped
                kept.setdefault(pair_name(name), []).append(path)
        if not self.files:
            such = f" in a known format, but {self.others[0].name}" if self.skipped else ""
            raise FileError(root, f"the folder holds no images{such}")

    @property
    def others(self) -> list[Path]:
        """The files that were skipped."""
        return [path for paths in self.skipped.values() for path in paths]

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
    for path in filterfalse(is_pipe, (ref, dist)):
        with blame(path, "cannot be opened"):
            path.stat()
    if is_folder(ref, series) and is_folder(dist, series):
        refs, dists = Folder(ref, accept, dist, series), Folder(dist, accept, ref, series)
        pairing = _match(refs.files, dists.files, ref, dist)
        pairing.unmatched.extend(_unread_namesakes(refs, dists))
        return replace(pairing, skipped=refs.others + dists.others)
    if is_folder(ref, series):
        refs, name = Folder(ref, accept, dist, series), pair_name(dist.name)
        renamings = match_affixed(refs.files, [name])
        name = renamings[0].names[name] if renamings else name
        return Pairing([FilePair(name, refs.find(name), dist)], renamings=renamings)
    name = pair_name(ref.name)
    if not is_folder(dist, series):
        return Pairing([FilePair(name, ref, dist)])
    dists = Folder(dist, accept, ref, series)
    if name in dists.files:
        return replace(_match({name: [ref]}, dists.files, ref, dist), skipped=dists.others)
    pairs = [FilePair(name, ref, path) for paths in dists.files.values() for path in paths]
    return Pairing(pairs, skipped=dists.others)


def _unread_namesakes(refs: Folder, dists: Folder) -> Iterator[FileError]:
    """Two files of one name were surely meant to be compared, unless they are notes or sidecars."""
    for name in sorted((refs.skipped.keys() & dists.skipped.keys()) - refs.files.keys()):
        left, right = (
            [path for path in folder.skipped[name] if path.suffix.lower() not in {"", *NOTES}]
            for folder in (refs, dists)
        )
        if left and right:
            cause = f"neither this nor {left[0]} is in a known format; convert them, or choose "
            yield FileError(right[0], cause, "the files to compare with ", Keyword("pattern"))


def _match(
    refs: dict[str, list[Path]], dists: dict[str, list[Path]], ref_root: Path, dist_root: Path
) -> Pairing:
    pairing = Pairing(renamings=match_affixed(refs, dists))
    renamed = {old: new for each in pairing.renamings for old, new in each.names.items()}
    dists = {renamed.get(name, name): paths for name, paths in dists.items()}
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
