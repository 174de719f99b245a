"""Turn files, folders, arrays or a table into the list of pairs to score."""

import hashlib
import math
import os
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from ..._backends.choose import choose_backend
from ..._definition.errors import Keyword
from ..._files.pairing.affixes import Renaming
from ..._files.pairing.folders import Accept, Folder, is_folder, is_media, pair_name, pair_paths
from ..._files.pairing.table import KNOWN_COLUMNS, PairsRow, column_names, read_pairs_table
from ..._files.picture import FileError
from ..._report.results import Entry
from ..summary.curves import is_setting

# The method of pairs for which the user names none.
DEFAULT_METHOD = "all"


@dataclass(frozen=True, eq=False)
class Case:
    """One pair to score. `ref`, `dist` and `mask` are paths or arrays.

    Its row starts with `names` (ref, dist, method and group) and ends with the user's `columns`.
    """

    ref: Any
    dist: Any
    mask: Any
    data_range: float | str | None
    names: Entry
    columns: Entry


def error_entry(message: str, **names: str) -> Entry:
    """Return what stands in for a row that could not be scored. `message` names the file."""
    return {key: names.get(key) for key in ("ref", "dist", "method")} | {"message": message}


class Roster:
    """The cases of a run, what could not be paired, and every file that serves as input."""

    def __init__(
        self,
        mask: Any = None,
        accept: Accept = is_media,
        series: bool = True,
        spell: Callable[[Keyword], str] = str,
    ) -> None:
        self.cases: list[Case] = []
        self.errors: list[Entry] = []
        self.inputs: set[Path] = set()
        self.methods: dict[str, None] = {}
        self.renamed: list[Entry] = []
        self.skipped: dict[Path, None] = {}
        self._accept, self._series, self._spell = accept, series, spell
        self._contents: dict[str, dict[Hashable, str]] = {"ref": {}, "dist": {}}
        self._arrays: dict[str, dict[int, tuple[str, Any]]] = {"ref": {}, "dist": {}}
        self._mask = mask
        self.mask_name = None if mask is None else str(mask) if _is_path(mask) else "array"
        if _is_path(mask) and is_folder(mask, series):
            self._mask = Folder(mask, self._admit, series=series)
        elif _is_path(mask) and not os.path.exists(mask):
            raise FileError(mask, "no such mask file or folder")

    def add_methods(self, ref: Any, dist: Any) -> None:
        """Pair `ref` with each method's outputs; see `evaluate` for the forms they take."""
        for method, outputs in _by_method(ref, dist).items():
            method = _label(method, DEFAULT_METHOD)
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
            records = records if isinstance(records, list | tuple) else _snapshots(records)
            for index, record in enumerate(records):
                self._add_record(record, index, numbers)
            return
        self.inputs.add(Path(pairs))
        for row in read_pairs_table(pairs, ("ref", "dist", *numbers)):
            paths = {key: row.path(key) for key in ("ref", "dist", "mask")}
            shown = {key: str(Path(row.cells[key])) for key in ("ref", "dist") if paths[key]}
            cells: Entry = row.cells | paths | _rates(row)
            try:
                row.check()
                cells |= {key: row.number(key) for key in numbers}
                if cells.get("data_range") != "auto":
                    cells["data_range"] = row.number("data_range")
            except FileError as error:
                self._reject(str(error), cells, shown)
            else:
                self._add(cells, shown)

    def _add_record(self, record: Mapping[str, Any], index: int, numbers: Sequence[str]) -> None:
        if not hasattr(record, "items"):
            raise ValueError(f"Row {index} of pairs is no dictionary with 'ref' and 'dist'.")
        given = {str(key): None if _is_blank(cell) else cell for key, cell in record.items()}
        cells: Entry = dict(zip(column_names(list(given), numbers), given.values(), strict=True))
        required = "ref", "dist", *numbers
        for key in required:
            if key not in cells:
                raise ValueError(f"Row {index} of pairs has no {key!r}.")
        faults = [f"no {key!r}" for key in required if cells[key] is None]
        for key in numbers:
            if not isinstance(cells[key], Real) or math.isinf(cells[key]):
                faults.append(f"{key} {cells[key]!r}, not a number")
        if not faults:
            return self._add(cells)
        shown = {key: self._name(cells[key], key) for key in required[:2] if cells[key] is not None}
        self._reject(f"Row {index} of pairs has {faults[0]}.", cells, shown)

    def _reject(self, message: str, cells: Entry, shown: Entry) -> None:
        """A bad row of a table costs only itself. Its files are still inputs."""
        method = _label(cells.get("method"), DEFAULT_METHOD)
        self.methods[method] = None
        files = (_as_path(cells.get(key)) for key in ("ref", "dist", "mask"))
        self.inputs.update(filter(_is_path, files))
        self.errors.append(error_entry(message, **shown, method=method))

    def _add_matches(self, ref: Any, dist: Any, method: str) -> None:
        if not (_is_path(ref) and _is_path(dist)):
            self._add({"ref": ref, "dist": dist, "method": method})
            return
        self.inputs.update(Path(p) for p in (ref, dist) if not is_folder(p, self._series))
        try:
            found = pair_paths(ref, dist, accept=self._admit, series=self._series)
        except FileError as error:  # One method's missing folder must not cost the others.
            self.errors.append(error_entry(str(error), method=method))
            return
        for unpaired in found.unmatched + found.ambiguous:
            self.errors.append(error_entry(unpaired.spelled(self._spell), method=method))
        self.skipped |= dict.fromkeys(found.skipped)
        self.renamed += [_renamed(each, method) for each in found.renamings]
        for match in found.pairs:
            self._add({"ref": match.ref, "dist": match.dist, "method": method}, stem=match.name)

    def _admit(self, path: Path) -> bool | None:
        """Whether a file in a folder takes part. If so it is an input, even if left unpaired."""
        if accepted := self._accept(path):
            self.inputs.add(path)
        return accepted

    def _name(self, value: Any, role: str) -> str:
        if _is_path(value):
            return str(Path(value))
        # Equal references get one name, which is how methods are found to share them.
        # Each array is kept too, so that no later one can get its id.
        seen, names = self._arrays[role], self._contents[role]
        if id(value) not in seen:
            key = _fingerprint(value) if role == "ref" else id(value)
            seen[id(value)] = names.setdefault(key, f"{role}[{len(names)}]"), value
        return seen[id(value)][0]

    def _add(self, cells: Entry, shown: Entry | None = None, stem: str = "") -> None:
        """Add a case. A table's paths are `shown` as it spells them; `stem` finds the mask."""
        names = shown or {role: self._name(cells[role], role) for role in ("ref", "dist")}
        names["method"] = _label(cells.get("method"), DEFAULT_METHOD)
        names["group"] = _label(cells.get("group"), names["ref"])
        self.methods[names["method"]] = None
        mask = self._mask if cells.get("mask") is None else cells["mask"]
        ref, dist, mask = map(_as_path, (cells["ref"], cells["dist"], mask))
        self.inputs.update(filter(_is_path, (ref, dist, mask)))
        if isinstance(mask, Folder):
            try:
                mask = mask.find(stem or pair_name(Path(names["ref"]).name))
            except FileError as error:
                self.errors.append(error_entry(str(error), **names))
                return
        columns = {key: value for key, value in cells.items() if key not in KNOWN_COLUMNS}
        self.cases.append(Case(ref, dist, mask, cells.get("data_range"), names, columns))


def _rates(row: PairsRow) -> Entry:
    """The cells of size, as plain numbers. Bytes are whole, and no pixel takes a thousand bits."""
    rates = {}
    for key, text in row.cells.items():
        if text and key.lower() in ("bytes", "bpp"):
            with suppress(FileError):  # Such as "n/a": the pair is scored, but is on no curve.
                rates[key] = f"{row.number(key, is_decimal=key.lower() == 'bpp'):.15g}"
    return rates


def _snapshots(records: Iterable[Any]) -> Iterator[Any]:
    """Copy the arrays of each record, since a generator may fill the same buffer again."""
    copies: dict[Hashable, Any] = {}
    versions: dict[Path, object] = {}

    def snapshot(cell: Any) -> Any:
        if _is_path(cell) and os.path.isfile(cell):
            version = os.path.getmtime(cell), os.path.getsize(cell)
            if versions.setdefault(Path(cell), version) != version:
                raise FileError(cell, "was rewritten between two pairs; give each its own file")
        is_array = np.ndim(cell) if hasattr(cell, "ndim") else hasattr(cell, "__array_interface__")
        if not is_array or isinstance(cell, np.memmap) or getattr(cell, "chunks", None):
            return cell
        copy = deepcopy(on_host(cell) if hasattr(cell, "detach") else cell)
        # A reference that comes with every output is held once.
        return copies.setdefault(_fingerprint(copy), copy) if type(copy) is np.ndarray else copy

    for record in records:
        has_cells = hasattr(record, "items")
        yield {key: snapshot(cell) for key, cell in record.items()} if has_cells else record


def _renamed(renaming: Renaming, method: str) -> Entry:
    patterns = {"ref": renaming.ref, "dist": renaming.dist}
    return {"method": method, **patterns, "pairs": len(renaming.names)}


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _as_path(value: Any) -> Any:
    return Path(value) if _is_path(value) else value


def _is_blank(value: Any) -> bool:
    """Whether a cell is empty; data frames hold NaN there."""
    return isinstance(value, str | float) and (value == "" or value != value)


def _label(cell: Any, default: str) -> str:
    """macOS decomposes accents, so they are composed again."""
    return unicodedata.normalize("NFC", default if cell is None or cell == "" else str(cell))


def on_host(array: Any) -> Any:
    """Return a tensor as a NumPy array, and anything else as it is."""
    return choose_backend([array, None, None], None, on_host=True)[1][0]


def _fingerprint(array: Any) -> Hashable:
    """Return a key that equal arrays share. Lazy ones are not read for it."""
    if hasattr(array, "dask") and hasattr(array, "name"):
        return array.name
    if getattr(array, "chunks", None) is not None:
        return str(getattr(array, "store_path", id(array)))
    try:
        values = np.ascontiguousarray(on_host(array))
        return values.shape, values.dtype, hashlib.sha256(values.data).digest()
    except TypeError, ValueError:  # It is no picture, which scoring it will say.
        return id(array)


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
    # Of "jpeg/q20" and "webp/q30", the codecs are needed too.
    apart = len({path[:-1] for path in parts}) > 1
    depth = 2 if apart and all(is_setting(path[-1]) for path in parts) else 1
    while len({path[-depth:] for path in parts}) < len(parts):
        depth += 1
    return {Path(*path[-depth:]).as_posix(): out for path, out in zip(parts, outputs, strict=True)}
