"""Compile with Numba, and call vector routines by address.

A routine is specialised on a few constants, such as the dtype. Calling routines by address
lets a new case compile in a fraction of a second. Routines are written with the `Code` of
`vectors.py`, since Numba's own type inference takes seconds for loops like the driver's.
"""

import ctypes
import inspect
import itertools
import os
import struct
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import numba
from numba.core import types
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic

from .cache import cache_for
from .vectors import INDEX, Code, Pointer, Vector

_WRITERS: dict[str, Callable[[Code, Vector], None]] = {}
_ROUTINES: dict[str, Any] = {}

if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would wait for this lock for ever.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def routine(write: Callable[..., None]) -> Callable[..., int]:
    """Turn `write(code, *integers, **constants)` into `address(**constants)`.

    A parameter that is a named tuple takes one integer for each field.
    """
    parameters = list(inspect.signature(write).parameters.values())[1:]
    kinds = [p.annotation for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]

    count = sum(1 if kind is Vector else len(kind._fields) for kind in kinds)

    @wraps(write)
    def address(**constants: object) -> int:
        if numba.config.DISABLE_JIT:
            raise RuntimeError("skimage_mulfr needs compiled code. Unset NUMBA_DISABLE_JIT.")
        key = f"{Code.__name__}{write.__name__}{sorted(constants.items())}"
        if key in _ROUTINES:
            return _ROUTINES[key].address

        def write_body(code: Code, arguments: Vector) -> None:
            first = Pointer(code, code.pointer(arguments, INDEX).value, INDEX)
            words = ((first + i).load() for i in itertools.count())
            values = [
                next(words) if kind is Vector else kind(*itertools.islice(words, len(kind._fields)))
                for kind in kinds
            ]
            write(code, *values, **constants)

        def function(arguments: int, given: int) -> int:
            if given != count:
                return count
            return -1 if _emit(key, arguments) else count

        with global_compiler_lock:
            if key not in _ROUTINES:
                _WRITERS[key] = write_body
                _ROUTINES[key] = _compile_routine(function, write.__name__, key)
        return _ROUTINES[key].address

    return address


def run(address: int, *integers: int) -> None:
    """Call a routine from Python, without the GIL. Pass arrays by `id`, for `Code.data_of`."""
    function, pack = _caller(address, count := len(integers))
    if function(pack(*integers), count) != count:
        raise TypeError(f"A routine, or one that it calls, does not take {count} integers.")


@cache
def _caller(address: int, count: int) -> tuple[Callable[[bytes, int], int], Callable[..., bytes]]:
    signature = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p, ctypes.c_int64)
    return signature(address), struct.Struct(f"{count}q").pack


def _compile_routine(function: Any, name: str, key: str) -> CFunc:
    # `numba.cfunc` would compile before it could be given the cache.
    store = cache_for(function, name, key)
    compiled = CFunc(function, ((types.int64, types.int64), types.int64), {}, {"_nrt": False})
    compiled._cache = store
    compiled.compile()
    return compiled


@intrinsic(prefer_literal=True)
def _emit(typing_context: Any, key: Any, arguments: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        code = Code(builder)
        _WRITERS[key.literal_value](code, Vector(code, values[1], INDEX))
        return code.miscalled.get().value

    return types.boolean(key, arguments), generate
