"""SIMD vectors with Python's operators, for writing Numba intrinsics as ordinary arithmetic.

Using a `Vector` emits code rather than computing. The vectors are LLVM's generic ones, which
it maps onto whatever the processor has.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import reduce
from operator import add
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features


def _has(feature: str) -> bool:
    """Return whether Numba may use a feature of the processor."""
    chosen = numba.config.CPU_FEATURES
    return f"+{feature}" in (get_host_cpu_features() if chosen is None else chosen).split(",")


# The size of the widest register. Wider vectors would spill.
VECTOR_BYTES = 64 if _has("avx512bw") else 32
# Instructions that add neighbouring products, which LLVM finds only for some ways of writing that.
_PAIRS = {"int16": "llvm.x86.avx2.pmadd.wd", "uint8": "llvm.x86.avx2.pmadd.ub.sw"}
if VECTOR_BYTES == 64:
    _PAIRS = {"int16": "llvm.x86.avx512.pmaddw.d.512", "uint8": "llvm.x86.avx512.pmaddubs.w.512"}
elif not _has("avx2"):
    _PAIRS = {}
BOOL, INDEX, DOUBLE = np.dtype(bool), np.dtype(np.int64), np.dtype(np.float64)


def lanes_of(dtype: Any) -> int:
    """Return how many values fill a register."""
    return VECTOR_BYTES // np.dtype(dtype).itemsize


def _llvm_type(dtype: np.dtype, lanes: int | None) -> Any:
    if dtype.kind == "f":
        element = ir.FloatType() if dtype.itemsize == 4 else ir.DoubleType()
    else:
        element = ir.IntType(1 if dtype == BOOL else 8 * dtype.itemsize)
    return element if lanes is None else ir.VectorType(element, lanes)


def _arithmetic(integer: str, real: str, *, reflected: bool = False) -> Any:
    def method(self: Vector, other: Any) -> Vector:
        if not isinstance(other, Vector | int | float):
            return NotImplemented
        a, b = self.code.match(*((other, self) if reflected else (self, other)))
        emit = getattr(self.code.builder, real if a.dtype.kind == "f" else integer)
        return a.like(emit(a.value, b.value))

    return method


def _comparison(symbol: str) -> Any:
    def method(self: Vector, other: Any) -> Vector:
        a, b = self.code.match(self, other)
        name = {"f": "fcmp_ordered", "i": "icmp_signed"}.get(a.dtype.kind, "icmp_unsigned")
        return Vector(a.code, getattr(a.code.builder, name)(symbol, a.value, b.value), BOOL)

    return method


class Vector:
    """A run-time value: several lanes of one dtype, or a scalar, which broadcasts."""

    def __init__(self, code: Code, value: Any, dtype: Any) -> None:
        self.code, self.value, self.dtype = code, value, np.dtype(dtype)
        self.lanes: Any = getattr(value.type, "count", None)

    __add__ = __radd__ = _arithmetic("add", "fadd")
    __mul__ = __rmul__ = _arithmetic("mul", "fmul")
    __and__ = __rand__ = _arithmetic("and_", "")
    __or__, __mod__ = _arithmetic("or_", ""), _arithmetic("urem", "")
    __sub__, __rsub__ = _arithmetic("sub", "fsub"), _arithmetic("sub", "fsub", reflected=True)
    __truediv__, __rtruediv__ = _arithmetic("", "fdiv"), _arithmetic("", "fdiv", reflected=True)
    __floordiv__, __rshift__ = _arithmetic("udiv", ""), _arithmetic("lshr", "")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    equals = _comparison("==")

    def __abs__(self) -> Vector:
        if self.dtype.kind == "f":
            return self.code.builtin("fabs", self)
        return self.code.where(self < 0, 0 - self, self)

    def like(self, value: Any) -> Vector:
        return Vector(self.code, value, self.dtype)

    def to(self, dtype: Any) -> Vector:
        """Convert each lane to `dtype`."""
        old, new = self.dtype, np.dtype(dtype)
        if old.kind == "f":
            name = "fptosi" if new.kind != "f" else "fpext" if new > old else "fptrunc"
        elif new.kind == "f":
            name = "sitofp" if old.kind == "i" else "uitofp"
        elif old != BOOL and new.itemsize < old.itemsize:
            name = "trunc"
        else:
            name = "sext" if old.kind == "i" else "zext"
        value = getattr(self.code.builder, name)(self.value, _llvm_type(new, self.lanes))
        return Vector(self.code, value, new)

    def pick(self, indices: Sequence[int], other: Vector | None = None) -> Vector:
        """Return chosen lanes of this vector followed by `other`, which is as long."""
        order = ir.Constant(ir.VectorType(ir.IntType(32), len(indices)), list(indices))
        return self.like(self.code.builder.shuffle_vector(self.value, (other or self).value, order))

    def view(self, dtype: Any) -> Vector:
        """Return the same bits as lanes of another size."""
        new = np.dtype(dtype)
        kind = _llvm_type(new, self.lanes * self.dtype.itemsize // new.itemsize)
        return Vector(self.code, self.code.builder.bitcast(self.value, kind), new)

    def spread(self, lanes: int | None) -> Vector:
        """Return a scalar in every lane."""
        if lanes is None or self.lanes is not None:
            return self
        empty = ir.Constant(_llvm_type(self.dtype, 1), None)
        single = self.code.builder.insert_element(empty, self.value, ir.IntType(32)(0))
        return self.like(single).pick([0] * lanes)

    def parts(self, lanes: int) -> list[Vector]:
        """Cut it into vectors of at most so many lanes."""
        lanes = min(lanes, self.lanes)
        return [self.pick(range(start, start + lanes)) for start in range(0, self.lanes, lanes)]

    def halve(self) -> Vector:
        """Add neighbouring lanes, leaving half as many."""
        return self.pick(range(0, self.lanes, 2)) + self.pick(range(1, self.lanes, 2))

    def unzip(self) -> tuple[Vector, Vector]:
        """Return the even and the odd unsigned lanes at twice the size, which takes no shuffle."""
        bits, both = 8 * self.dtype.itemsize, self.view(f"u{2 * self.dtype.itemsize}")
        return both & (2**bits - 1), both >> bits

    def repeat(self, times: int) -> Vector:
        return self.pick([lane // times for lane in range(self.lanes * times)])

    def any(self) -> Vector:
        bits = self.code.builder.bitcast(self.value, ir.IntType(self.lanes))
        return self.like(self.code.builder.icmp_unsigned("!=", bits, bits.type(0)))

    def total(self) -> Vector:
        """Add all lanes, in a fixed order."""
        if self.lanes == 1:
            return self.like(self.code.builder.extract_element(self.value, ir.IntType(32)(0)))
        half = self.lanes // 2
        return (self.pick(range(half)) + self.pick(range(half, 2 * half))).total()


class Pointer:
    """An address with a dtype. Adding moves it by elements; no alignment is assumed."""

    def __init__(self, code: Code, value: Any, dtype: Any) -> None:
        self.code, self.value, self.dtype = code, value, np.dtype(dtype)

    def __add__(self, elements: Any) -> Pointer:
        return self.shift(elements * self.dtype.itemsize)

    def __getitem__(self, index: Any) -> Vector:
        return (self + index).load()

    def __setitem__(self, index: Any, value: Any) -> None:
        (self + index).store(self.code.constant(value, self.dtype))

    def shift(self, size: Any) -> Pointer:
        """Move by `size` bytes."""
        moved = self.code.builder.gep(self.value, [self.code.constant(size, INDEX).value])
        return Pointer(self.code, moved, self.dtype)

    def load(self, lanes: int | None = None) -> Vector:
        builder = self.code.builder
        address = builder.bitcast(self.value, _llvm_type(self.dtype, lanes).as_pointer())
        return Vector(self.code, builder.load(address, align=1), self.dtype)

    def claim(self) -> Vector:
        """Add 1 to the integer here, atomically, and return what it was."""
        builder, one = self.code.builder, self.code.constant(1, self.dtype)
        address = builder.bitcast(self.value, one.value.type.as_pointer())
        return one.like(builder.atomic_rmw("add", address, one.value, "acq_rel"))

    def prefetch(self) -> None:
        """Ask for this cache line in the second level. Any address will do: it cannot fault."""
        builder, int32 = self.code.builder, ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [self.value.type, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [self.value, int32(0), int32(2), int32(1)])

    def store(self, vector: Vector) -> None:
        builder, value = self.code.builder, vector.to(self.dtype).value
        builder.store(value, builder.bitcast(self.value, value.type.as_pointer()), align=1)


class Variable:
    """A value that changes inside a loop or a branch."""

    def __init__(self, first: Vector) -> None:
        self._first, self._builder = first, first.code.builder
        self._slot = cgutils.alloca_once(self._builder, first.value.type)
        self.set(first)

    def get(self) -> Vector:
        return self._first.like(self._builder.load(self._slot))

    def set(self, vector: Vector) -> None:
        self._builder.store(vector.value, self._slot)

    def add(self, vector: Vector) -> None:
        total = self.get() + vector
        if "contract" in getattr(vector.value, "flags", ()):
            total.value.flags.append("contract")
        self.set(total)


class Code:
    """The function being written. It is also the namespace `xp` for the shared formulas."""

    can_weigh_bytes = "uint8" in _PAIRS

    def __init__(self, builder: Any) -> None:
        self.builder = builder
        # Whether a routine that this one called takes another number of integers.
        self.miscalled = Variable(self.constant(False, BOOL))

    def call(self, address: Vector, *integers: Any) -> None:
        """Call the routine at `address`."""
        builder, word = self.builder, ir.IntType(64)
        words = cgutils.pack_array(builder, [self.constant(each, INDEX).value for each in integers])
        stored = builder.ptrtoint(cgutils.alloca_once_value(builder, words), word)
        function = builder.inttoptr(address.value, ir.FunctionType(word, [word, word]).as_pointer())
        taken = address.like(builder.call(function, [stored, word(len(integers))]))
        self.miscalled.set(self.miscalled.get() | taken.equals(len(integers)).equals(False))

    def data_of(self, identity: Vector) -> Vector:
        """Return the address of the first element of the NumPy array that has this `id`.

        It is NumPy's ``PyArray_DATA``. In Python, `ctypes.data` takes longer than a small image.
        """
        return Code.pointer(self, identity + object.__basicsize__, INDEX).load()

    def constant(self, number: Any, dtype: Any, lanes: int | None = None) -> Vector:
        """Return a Python number as a `Vector`; a `Vector` only broadcasts."""
        if not isinstance(number, Vector):
            dtype = np.dtype(dtype)
            number = float(number) if dtype.kind == "f" else int(number)
            number = Vector(self, _llvm_type(dtype, None)(number), dtype)
        return number.spread(lanes)

    def match(self, a: Any, b: Any) -> tuple[Vector, Vector]:
        vectors = [v for v in (a, b) if isinstance(v, Vector)]
        lanes = vectors[0].lanes or vectors[-1].lanes
        return self.constant(a, vectors[0].dtype, lanes), self.constant(b, vectors[0].dtype, lanes)

    def pointer(self, address: Vector, dtype: Any) -> Pointer:
        return Pointer(self, self.builder.inttoptr(address.value, cgutils.voidptr_t), dtype)

    def arange(self, lanes: int, dtype: Any) -> Vector:
        llvm_type = _llvm_type(np.dtype(dtype), lanes)
        return Vector(self, ir.Constant(llvm_type, list(range(lanes))), dtype)

    def concat(self, parts: Sequence[Vector]) -> Vector:
        """Join vectors of one length. The last is repeated up to a power of two of them."""
        if len(parts) == 1:
            return parts[0]
        firsts, seconds = parts[::2], [*parts[1::2], parts[-1]]
        pairs = zip(firsts, seconds, strict=False)
        return self.concat([a.pick(range(2 * a.lanes), b) for a, b in pairs])

    def fold(self, parts: Sequence[Vector]) -> Vector:
        """Add each run of len(parts) lanes, a power of two, giving one vector."""
        run, lanes = len(parts), min(parts[0].lanes, lanes_of(parts[0].dtype))
        registers, found = [each for part in parts for each in part.parts(lanes)], []
        # Whole registers of one run are added first, which takes no shuffle.
        many = max(run // lanes, 1)
        registers = [reduce(add, registers[i : i + many]) for i in range(0, len(registers), many)]
        run //= many
        for first in range(0, len(registers), run):
            group = registers[first : first + run]
            # Two vectors trade halves of each run, until each lane holds the sum of a whole one.
            while step := len(group) // 2:
                kept = [i + lanes * (i & step > 0) for i in range(lanes)]
                traded = [i ^ step for i in kept]
                pairs = zip(group[:step], group[step:], strict=True)
                group = [a.pick(kept, b) + a.pick(traded, b) for a, b in pairs]
            each = lanes // run
            found.append(group[0].pick([i % each * run + i // each for i in range(lanes)]))
        return self.concat(found)

    def loop(self, start: Any, stop: Any, step: Any = 1) -> Iterator[Vector]:
        """Emit a loop around the body of a Python `for`, which runs once."""
        bounds = (self.constant(bound, INDEX).value for bound in (start, stop, step))
        with cgutils.for_range_slice(self.builder, *bounds) as (index, _):
            yield Vector(self, index, INDEX)

    def cover(self, size: Vector, lanes: int) -> Iterator[tuple[Vector, int]]:
        """Emit a loop over whole vectors and one over what is left. Yield index and lanes."""
        whole = size // lanes * lanes
        yield from ((index, lanes) for index in self.loop(0, whole, lanes))
        yield from ((index, 1) for index in self.loop(whole, size))

    def when(self, condition: Vector) -> AbstractContextManager[Any]:
        return self.builder.if_then(condition.value)

    def either(self, condition: Vector) -> Iterator[bool]:
        """Emit the body of a Python `for` twice: for when `condition` holds, and otherwise."""
        with self.builder.if_else(condition.value) as branches:
            for holds, branch in zip((True, False), branches, strict=True):
                with branch:
                    yield holds

    def search(self, stop: Any, found: Callable[[Vector], Vector]) -> Vector:
        """Return the first index below `stop` that is `found`, or else `stop`."""
        result = Variable(self.constant(stop, INDEX))
        end = self.builder.append_basic_block("found")
        for index in self.loop(0, stop):
            with self.when(found(index)):
                result.set(index)
                self.builder.branch(end)
        self.builder.branch(end)
        self.builder.position_at_end(end)
        return result.get()

    def as_bits(self, condition: Vector, lanes: int) -> Vector:
        """Return a condition for `where` as 16-bit lanes of all ones or zeros.

        LLVM packs a condition that is made outside a loop, and unpacks it in every turn.
        """
        return self.settled((0 - condition.to(np.int16)).spread(lanes))

    def where(self, condition: Any, yes: Any, no: Any) -> Vector:
        yes, no = self.match(yes, no)
        lanes = condition.lanes or yes.lanes
        if condition.dtype != BOOL:
            return no + ((yes - no) & condition.to(yes.dtype))
        chosen = self.builder.select(*(v.spread(lanes).value for v in (condition, yes, no)))
        return yes.like(chosen)

    def maximum(self, a: Any, b: Any) -> Vector:
        return self.where(a > b, a, b)

    def minimum(self, a: Any, b: Any) -> Vector:
        return self.where(a < b, a, b)

    def abs(self, a: Vector) -> Vector:
        return abs(a)

    def sqrt(self, a: Vector) -> Vector:
        return self.builtin("sqrt", a)

    def multiply_add(self, a: Vector, b: Vector, c: Vector) -> Vector:
        return self.builtin("fmuladd", a, b, c)

    def builtin(self, name: str, *vectors: Vector) -> Vector:
        first = vectors[0]
        name = f"llvm.{name}.{f'v{first.lanes}' if first.lanes else ''}f{8 * first.dtype.itemsize}"
        return self._call(name, vectors, first.dtype, first.lanes)

    def _call(self, name: str, vectors: Sequence[Vector], dtype: Any, lanes: int | None) -> Vector:
        values = [vector.value for vector in vectors]
        signature = ir.FunctionType(_llvm_type(np.dtype(dtype), lanes), [v.type for v in values])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return Vector(self, self.builder.call(function, values), dtype)

    def multiply_pairs(self, a: Vector, b: Vector | int) -> Vector:
        """Multiply a register of integers, and add neighbouring products in lanes twice as wide.

        Bytes may only be multiplied by 1.
        """
        (a, b), wide = self.match(a, b), f"i{2 * a.dtype.itemsize}"
        if a.dtype.name in _PAIRS:
            return self._call(_PAIRS[a.dtype.name], (a, b), wide, a.lanes // 2)
        return (a.to(wide) * b.to(wide)).halve()

    def weigh_bytes(self, a: Vector, even: int, odd: int) -> Vector:
        """Add neighbouring bytes times small weights, in 16-bit lanes. See `can_weigh_bytes`."""
        weights = a.like(ir.Constant(a.value.type, [even, odd] * (a.lanes // 2)))
        return self._call(_PAIRS["uint8"], (a, weights), np.int16, a.lanes // 2)

    def settled(self, a: Vector) -> Vector:
        """Return `a`, but keep LLVM from merging the steps before and after into worse ones."""
        if a.lanes * a.dtype.itemsize % VECTOR_BYTES:
            return a
        registers = (part.view(np.float32) for part in a.parts(lanes_of(a.dtype)))
        return self.concat([self.builtin("arithmetic.fence", r).view(a.dtype) for r in registers])

    def multiply(self, a: Vector, b: Vector) -> Vector:
        """Multiply floats, or 16-bit integers into 32 bits."""
        if a.dtype.kind == "f":
            # A `Variable` may then multiply and add in one instruction.
            return a.like(self.builder.fmul(a.value, b.value, flags=["contract"]))
        return a.to(np.int32) * b.to(np.int32)

    def square(self, a: Vector) -> Vector:
        return self.multiply(a, a)

    def zeros_like(self, a: Vector) -> Vector:
        return self.constant(0, a.dtype, a.lanes)
