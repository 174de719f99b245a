"""Keep compiled code on disk, and compile again whatever does not read back whole.

Numba's own files have no checksum, so a crash or a full disk can leave machine code that it
would run all the same. Numba still chooses the folder, and packs and unpacks the code.
"""

import hashlib
import pickle
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType

import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.serialize import dumps

_SEAL_BYTES = hashlib.sha256().digest_size


def cache_for(function: FunctionType, name: str, case: str = "") -> FunctionCache | NullCache:
    """Rename `function` for its `case`, and return the cache to give its compiler."""
    # A name of its own gives each case its own cache file and its own symbol.
    digest = hashlib.sha256(_sources() + case.encode()).hexdigest()[:16]
    function.__name__ = function.__qualname__ = f"{name}_{digest}"
    try:
        return _SealedCache(function)
    except RuntimeError:
        # Neither the package's folder nor the user's cache can be written.
        return NullCache()


@cache
def _sources() -> bytes:
    """Digest the code that ends up in compiled functions; Numba only watches their own file."""
    here = Path(__file__).parent
    paths = sorted([*here.glob("*.py"), *here.parents[1].glob("_definition/**/*.py")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).digest()


class _SealedCache(FunctionCache):
    def __init__(self, function: FunctionType) -> None:
        super().__init__(function)
        self._cache_file = _SealedFiles(Path(self.cache_path), self._impl.filename_base)

    def load_overload(self, signature: object, target_context: object) -> object:
        # Numba's own first imports all that compiling needs, which takes a quarter of a second.
        return self._load_overload(signature, target_context)

    def save_overload(self, signature: object, compiled: object) -> None:
        with suppress(OSError):  # On a full disk, the code still runs from memory.
            super().save_overload(signature, compiled)


class _SealedFiles:
    """One file for each key, which starts with a digest of its name and the rest of its content.

    There is no index for processes to race over, and a half-written file is simply a miss.
    """

    def __init__(self, folder: Path, stem: str) -> None:
        self._folder, self._stem = folder, stem

    def load(self, key: object) -> object:
        path = self._path(key)
        try:
            content = path.read_bytes()
        except OSError:
            return None
        seal, packed = content[:_SEAL_BYTES], content[_SEAL_BYTES:]
        if seal != _seal(path, packed):
            return None
        # Two types can print alike, and so share a file.
        saved_key, code = pickle.loads(packed)
        return code if saved_key == key else None

    def save(self, key: object, code: object) -> None:
        path, packed = self._path(key), dumps((key, code))
        path.write_bytes(_seal(path, packed) + packed)

    def _path(self, key: object) -> Path:
        """Name the file after Numba's key: the signature, the processor and the bytecode."""
        digest = hashlib.sha256(repr((numba.__version__, key)).encode()).hexdigest()[:16]
        return self._folder / f"{self._stem}.{digest}.nbc"


def _seal(path: Path, packed: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + packed).digest()
