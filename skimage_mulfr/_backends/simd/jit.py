"""Compile with Numba, and call vector routines by address.

A routine is specialised on a few constants, such as the dtype. Calling routines by address
lets one compiled driver serve every case, and a new case compile in a fraction of a second.
"""

import inspect
import itertools
import os
from collections.abc import Callable
from functools import wraps
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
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


def entry(function: Any) -> Any:
    """Compile a function for Python to call without the GIL. It may allocate nothing."""
    cache = cache_for(function, function.__name__)
    compiled = numba.njit(function, nogil=True, error_model="numpy", _nrt=False)
    compiled._cache = cache
    return compiled


# For what an entry calls. Reference counts would be contended between threads.
helper = numba.njit(error_model="numpy", _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)


def routine(write: Callable[..., None]) -> Callable[..., int]:
    """Turn `write(code, *integers, **constants)` into `address(**constants)`, for `call`.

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
            if given == count:
                _emit(key, arguments)
            return count

        with global_compiler_lock:
            if key not in _ROUTINES:
                _WRITERS[key] = write_body
                _ROUTINES[key] = _compile_routine(function, write.__name__, key)
        return _ROUTINES[key].address

    return address


def _compile_routine(function: Any, name: str, key: str) -> CFunc:
    # `numba.cfunc` would compile before it could be given the cache.
    cache = cache_for(function, name, key)
    compiled = CFunc(function, ((types.int64, types.int64), types.int64), {}, {"_nrt": False})
    compiled._cache = cache
    compiled.compile()
    return compiled


@intrinsic(prefer_literal=True)
def _emit(typing_context: Any, key: Any, arguments: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        code = Code(builder)
        _WRITERS[key.literal_value](code, Vector(code, values[1], INDEX))

    return types.void(key, arguments), generate


@intrinsic
def call(typing_context: Any, address: Any, arguments: Any) -> Any:
    """Call a routine with a tuple of integers. If it takes more or fewer, raise TypeError."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        word = ir.IntType(64)
        stored = builder.ptrtoint(cgutils.alloca_once_value(builder, values[1]), word)
        function = builder.inttoptr(values[0], ir.FunctionType(word, [word, word]).as_pointer())
        given = word(len(arguments))
        wrong = builder.icmp_signed("!=", builder.call(function, [stored, given]), given)
        with cgutils.if_unlikely(builder, wrong):
            message = f"A routine was called with {len(arguments)} integers, the wrong number."
            context.call_conv.return_user_exc(builder, TypeError, (message,))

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
def data_of(typing_context: Any, identity: Any) -> Any:
    """Return the address of the first element of the NumPy array that has this `id`.

    It is NumPy's ``PyArray_DATA``. In Python, `ctypes.data` takes longer than a small image's sums.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        field = builder.add(values[0], values[0].type(object.__basicsize__))
        return builder.load(builder.inttoptr(field, values[0].type.as_pointer()))

    return types.int64(types.int64), generate


@helper
def address_of(array: Any) -> int:
    """Return the address of an array's first element, signed like the offsets that it meets."""
    return numba.int64(array.ctypes.data)
