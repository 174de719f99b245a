"""Turn files, folders, arrays or a table into the list of pairs to score."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

from .._files.pairing import Accept, Folder, is_folder, is_media, pair_name, pair_paths
from .._files.pairs_table import KNOWN_COLUMNS, column_names, read_pairs_table
from .._files.picture import FileError
from .rows import MEASURED, error_entry

# The method of pairs for which the user names none.
DEFAULT_METHOD = "all"


@dataclass(frozen=True, eq=False)
class Source:
    """A path or an array, and what the results call it."""

    name: str
    value: Any


@dataclass(frozen=True, eq=False)
class Pair:
    """One pair to score. `columns` are the user's own, to be passed through."""

    ref: Source
    dist: Source
    method: str
    group: str
    mask: Any = None
    data_range: float | str | None = None
    columns: dict[str, Any] = field(default_factory=dict)


class Plan:
    """The pairs of a run, what could not be paired, and every file that serves as input."""

    def __init__(self, mask: Any = None, accept: Accept = is_media) -> None:
        self.pairs: list[Pair] = []
        self.errors: list[dict[str, Any]] = []
        self.inputs: set[Path] = set()
        self.methods: dict[str, None] = {}
        self._accept = accept
        self._arrays: dict[str, dict[int, Source]] = {"ref": {}, "dist": {}}
        self._mask = mask
        self.mask_name = None if mask is None else str(mask) if _is_path(mask) else "array"
        if _is_path(mask) and is_folder(mask):
            self._mask = Folder(mask, self._admit)
        elif _is_path(mask) and not os.path.exists(mask):
            raise FileError(mask, "no such mask file or folder")

    def add_methods(self, ref: Any, dist: Any) -> None:
        """Pair `ref` with each method's outputs; see `evaluate` for the forms they take."""
        for method, outputs in _by_method(ref, dist).items():
            self.methods[method] = None
            if not isinstance(ref, list | tuple):
                self._add_matches(ref, outputs, method)
                continue
            if not isinstance(outputs, list | tuple) or len(outputs) != len(ref):
                raise ValueError(
                    f"ref is a list of {len(ref)}, so {method!r} must be a list of as many."
                )
            for one_ref, one_dist in zip(ref, outputs, strict=True):
                self._add_matches(one_ref, one_dist, method)

    def add_table(self, pairs: Any, *, numbers: Sequence[str] = ()) -> None:
        """Add a CSV file, a data frame or dictionaries. The columns `numbers` must be filled."""
        if not _is_path(pairs):
            records = pairs.to_dict("records") if hasattr(pairs, "to_dict") else pairs
            for index, record in enumerate(records):
                self._add_record(record, index, numbers)
            return
        self.inputs.add(Path(pairs))
        for row in read_pairs_table(pairs, ("ref", "dist", *numbers)):
            cells: dict[str, Any] = {**row.cells, **{key: row.number(key) for key in numbers}}
            if cells.get("data_range") != "auto":
                cells["data_range"] = row.number("data_range")
            ref, dist = (Source(str(Path(cells[key])), row.path(key)) for key in ("ref", "dist"))
            self._add(ref, dist, cells | {"mask": row.path("mask")})

    def _add_record(self, record: Mapping[str, Any], index: int, numbers: Sequence[str]) -> None:
        if not hasattr(record, "items"):
            raise ValueError(f"Row {index} of pairs is no dictionary with 'ref' and 'dist'.")
        names = column_names([str(key) for key, _ in record.items()], numbers)
        cells: dict[str, Any] = {
            name: None if _is_blank(value) else value
            for name, (_, value) in zip(names, record.items(), strict=True)
        }
        for key in ("ref", "dist", *numbers):
            if cells.get(key) is None:
                raise ValueError(f"Row {index} of pairs has no {key!r}.")
        for key in numbers:
            if not isinstance(cells[key], Real) or math.isinf(cells[key]):
                raise ValueError(f"Row {index} of pairs has {key} {cells[key]!r}, not a number.")
        self._add(self._source(cells["ref"], "ref"), self._source(cells["dist"], "dist"), cells)

    def _add_matches(self, ref: Any, dist: Any, method: str) -> None:
        cells = {"method": method}
        if not (_is_path(ref) and _is_path(dist)):
            self._add(self._source(ref, "ref"), self._source(dist, "dist"), cells)
            return
        self.inputs.update(Path(path) for path in (ref, dist) if not is_folder(path))
        try:
            found = pair_paths(ref, dist, accept=self._admit)
        except FileError as error:  # One method's missing folder must not cost the others.
            self.errors.append(error_entry(str(error), method=method))
            return
        for stray in found.unmatched + found.ambiguous:
            self.errors.append(error_entry(str(stray), method=method))
        for match in found.pairs:
            sources = self._source(match.ref, "ref"), self._source(match.dist, "dist")
            self._add(*sources, cells, match.name)

    def _admit(self, path: Path) -> bool:
        """Whether a file in a folder takes part. If so it is an input, even if left unpaired."""
        if accepted := self._accept(path):
            self.inputs.add(path)
        return accepted

    def _source(self, value: Any, role: str) -> Source:
        if _is_path(value):
            return Source(str(Path(value)), Path(value))
        # One array keeps one name, which is how methods are found to share a reference.
        seen = self._arrays[role]
        return seen.setdefault(id(value), Source(f"{role}[{len(seen)}]", value))

    def _add(self, ref: Source, dist: Source, cells: Mapping[str, Any], name: str = "") -> None:
        method = _label(cells.get("method"), DEFAULT_METHOD)
        self.methods[method] = None
        mask = self._mask if cells.get("mask") is None else cells["mask"]
        self.inputs.update(Path(item) for item in (ref.value, dist.value, mask) if _is_path(item))
        if isinstance(mask, Folder):
            try:
                mask = mask.find(name or pair_name(Path(ref.name).name))
            except FileError as error:
                self.errors.append(error_entry(str(error), ref.name, dist.name, method))
                return
        columns = {
            f"input_{key}" if key in MEASURED else key: value
            for key, value in cells.items()
            if key not in KNOWN_COLUMNS
        }
        mask = Path(mask) if _is_path(mask) else mask
        group = _label(cells.get("group"), ref.name)
        self.pairs.append(Pair(ref, dist, method, group, mask, cells.get("data_range"), columns))


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _is_blank(value: Any) -> bool:
    """Whether a cell is empty; data frames hold NaN there."""
    return isinstance(value, str | float) and (value == "" or value != value)


def _label(cell: Any, default: str) -> str:
    return default if cell is None or cell == "" else str(cell)


def _by_method(ref: Any, dist: Any) -> dict[str, Any]:
    if isinstance(dist, Mapping):
        return {str(method): outputs for method, outputs in dist.items()}
    if isinstance(ref, list | tuple):
        return {DEFAULT_METHOD: dist}
    outputs = list(dist) if isinstance(dist, list | tuple) else [dist]
    if not all(map(_is_path, outputs)):
        return {f"dist[{index}]": output for index, output in enumerate(outputs)}
    # The shortest endings that tell the paths apart: "a/out" and "b/out", not "out" twice.
    parts = [Path(os.path.abspath(path)).parts for path in outputs]
    if len(set(parts)) < len(parts):
        raise ValueError("The same output is given twice.")
    depth = 1
    while len({path[-depth:] for path in parts}) < len(parts):
        depth += 1
    return {Path(*path[-depth:]).as_posix(): out for path, out in zip(parts, outputs, strict=True)}
