"""Compile with Numba, cache the result on disk, and call vector routines by address.

A routine is specialised on a few constants, such as the dtype. Calling routines by address
lets one compiled driver serve every case, and a new case compile in a fraction of a second.
"""

import hashlib
import inspect
import itertools
import os
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic

from .vectors import INDEX, Code, Vector

_WRITERS: dict[str, Callable[[Code, Vector], None]] = {}
_ROUTINES: dict[str, Any] = {}

if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would wait for this lock for ever.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


@cache
def _sources() -> bytes:
    """Digest the code that ends up in compiled functions; Numba only watches their own file."""
    here = Path(__file__).parent
    paths = [*sorted(here.glob("*.py")), here.parents[1] / "_definition" / "formulas.py"]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).digest()


def _cached(decorator: Any, function: Any, name: str, key: str = "") -> Any:
    # A name of its own gives each case its own cache file and its own symbol.
    digest = hashlib.sha256(_sources() + key.encode()).hexdigest()[:16]
    function.__name__ = function.__qualname__ = f"{name}_{digest}"
    try:
        return decorator(cache=True)(function)
    except RuntimeError:
        # Neither the package's folder nor the user's cache can be written.
        return decorator(cache=False)(function)


def entry(function: Any) -> Any:
    """Compile a function for Python to call without the GIL. It may allocate nothing."""

    def decorator(cache: bool) -> Any:
        return numba.njit(nogil=True, cache=cache, error_model="numpy", _nrt=False)

    return _cached(decorator, function, function.__name__)


# For what an entry calls. Reference counts would be contended between threads.
helper = numba.njit(error_model="numpy", _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)


def routine(write: Callable[..., None]) -> Callable[..., int]:
    """Turn `write(code, *integers, **constants)` into `address(**constants)`, for `call`.

    A parameter that is a named tuple takes one integer for each field.
    """
    parameters = list(inspect.signature(write).parameters.values())[1:]
    kinds = [p.annotation for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]

    @cache
    @wraps(write)
    def address(**constants: Any) -> int:
        if numba.config.DISABLE_JIT:
            raise RuntimeError("skimage_mulfr needs compiled code. Unset NUMBA_DISABLE_JIT.")
        key = f"{write.__name__}{sorted(constants.items())}"

        def write_body(code: Code, arguments: Vector) -> None:
            first = code.pointer(arguments, INDEX)
            words = ((first + i).load() for i in itertools.count())
            values = [
                next(words) if kind is Vector else kind(*itertools.islice(words, len(kind._fields)))
                for kind in kinds
            ]
            write(code, *values, **constants)

        def function(arguments: int) -> None:
            _emit(key, arguments)

        def decorator(cache: bool) -> Any:
            return numba.cfunc(types.void(types.int64), cache=cache, _nrt=False)

        with global_compiler_lock:
            if key not in _ROUTINES:
                _WRITERS[key] = write_body
                _ROUTINES[key] = _cached(decorator, function, write.__name__, key)
        return _ROUTINES[key].address

    return address


@intrinsic(prefer_literal=True)
def _emit(typing_context: Any, key: Any, arguments: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        code = Code(builder)
        _WRITERS[key.literal_value](code, Vector(code, values[1], INDEX))

    return types.void(key, arguments), generate


@intrinsic
def call(typing_context: Any, address: Any, arguments: Any) -> Any:
    """Call a routine with a tuple of integers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        word = ir.IntType(64)
        stored = builder.ptrtoint(cgutils.alloca_once_value(builder, values[1]), word)
        function_type = ir.FunctionType(ir.VoidType(), [word])
        builder.call(builder.inttoptr(values[0], function_type.as_pointer()), [stored])

    return types.void(types.int64, types.UniTuple(types.int64, len(arguments))), generate


@intrinsic
def claim(typing_context: Any, counters: Any, index: Any) -> Any:
    """Add 1 to an element of an int64 array, atomically, and return what it was."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(counters)(context, builder, values[0]).data
        return builder.atomic_rmw(
            "add", builder.gep(data, [values[1]]), ir.IntType(64)(1), "acq_rel"
        )

    return types.int64(counters, types.int64), generate


@intrinsic
def address_of(typing_context: Any, array: Any) -> Any:
    """Return the address of an array's first element."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return builder.ptrtoint(data, ir.IntType(64))

    return types.int64(array), generate


@intrinsic
def copy_bytes(typing_context: Any, target: Any, source: Any, size: Any) -> Any:
    """Copy between two addresses."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        ends = (builder.inttoptr(value, cgutils.voidptr_t) for value in values[:2])
        cgutils.raw_memcpy(builder, *ends, values[2], 1)

    return types.void(types.int64, types.int64, types.int64), generate
