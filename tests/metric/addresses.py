"""A mode in which compiled routines check every load and store against its buffer.

A pointer belongs to the buffer in which it starts. An access that leaves that buffer is recorded
and sent to a harmless place. ``pytest --check-addresses`` runs any of these tests in this mode.
"""

import ctypes
import hashlib
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from llvmlite import binding, ir
from numpy.lib.array_utils import byte_bounds

from skimage_mulfr._backends.simd import jit, kernel, layout
from skimage_mulfr._backends.simd.records import SCRATCH
from skimage_mulfr._backends.simd.vectors import INDEX, Code, Pointer, Variable, Vector
from skimage_mulfr._metric import shortcuts

SLOTS, SYMBOL = 512, "skimage_mulfr_buffers"
# The last bad address, how many slots to search, (low, high) for each, then the harmless place.
TABLE = np.zeros(2 + 2 * SLOTS + 512, np.int64)
BOUNDS = TABLE[2 : 2 + 2 * SLOTS].reshape(SLOTS, 2)
_lock = threading.Lock()
binding.add_symbol(SYMBOL, TABLE.ctypes.data)


class CheckedPointer(Pointer):
    def __init__(self, pointer, low, high):
        super().__init__(pointer.code, pointer.value, pointer.dtype)
        self.low, self.high = low, high

    def shift(self, size):
        return CheckedPointer(super().shift(size), self.low, self.high)

    def load(self, lanes=None):
        return self._checked(lanes).load(lanes)

    def store(self, vector):
        self._checked(vector.lanes).store(vector)

    def _checked(self, lanes):
        code = self.code
        first = code.address(self.value)
        inside = (first >= self.low) & (first + (lanes or 1) * self.dtype.itemsize <= self.high)
        with code.when(inside.equals(0)):
            code.table.store(first)
        harmless = code.address((code.table + (2 + 2 * SLOTS)).value)
        return Code.pointer(code, code.where(inside, first, harmless), self.dtype)


class CheckedCode(Code):
    def __init__(self, builder):
        super().__init__(builder)
        symbol = ir.GlobalVariable(builder.module, ir.IntType(8), SYMBOL)
        self.table = Pointer(self, symbol, INDEX)

    def address(self, value):
        return Vector(self, self.builder.ptrtoint(value, ir.IntType(64)), INDEX)

    def pointer(self, address, dtype):
        # Views of one array may overlap, and then count as one buffer.
        low, high = (Variable(self.constant(start, INDEX)) for start in (2**62, 0))
        for slot in self.loop(0, (self.table + 1).load()):
            start, stop = ((self.table + (2 * slot + end)).load() for end in (2, 3))
            with self.when((start <= address) & (address < stop)):
                low.set(self.minimum(low.get(), start))
                high.set(self.maximum(high.get(), stop))
        return CheckedPointer(super().pointer(address, dtype), low.get(), high.get())


# The name is part of the key under which routines are cached.
CheckedCode.__name__ += hashlib.sha256(Path(__file__).read_bytes()).hexdigest()


@contextmanager
def _allowing(buffers):
    ranges = [byte_bounds(each) for each in buffers if isinstance(each, np.ndarray) and each.size]
    with _lock:
        slots = np.flatnonzero(BOUNDS[:, 1] == 0)[: len(ranges)]
        BOUNDS[slots] = ranges
        TABLE[1] = max(TABLE[1], slots[-1] + 1)
    try:
        yield
    finally:
        BOUNDS[slots, 1] = 0


def _scratch_buffers(job, scratch):
    """Each part of a thread's scratch is a buffer of its own."""
    aligned = scratch[(-scratch.ctypes.data & 63) // 8 :]
    return np.split(aligned, [job[name] // 8 for name in SCRATCH[1:]])


@contextmanager
def checking():
    """Run routines in this mode, and fail at the end if any went astray."""

    def watch(module, name, buffers):
        function = getattr(module, name)

        def watched(*arguments, **keywords):
            with _allowing(buffers(*arguments)):
                return function(*arguments, **keywords)

        patch.setattr(module, name, watched)

    def lay_out(*arguments):
        # Not through the cache, whose layouts hold the addresses of the unchecked routines.
        found = layout.lay_out.__wrapped__(*arguments)
        by_passes[id(found.arguments[2])] = found.numbers
        return found

    def by_id(identity):
        return ctypes.cast(identity, ctypes.py_object).value

    def of_routine(address, *integers):
        """Arrays are passed by `id`, and are alive in the callers' frames."""
        arrays = [by_id(i) for i in integers[: counts[len(integers)]]]
        if len(integers) == 3:
            return [*arrays, *map(by_id, arrays[0].tolist())]
        if len(integers) != 16:
            return arrays
        jobs, _, passes, *_, scratch = arrays
        return [*by_passes[id(passes)], *arrays[:-1], *_scratch_buffers(jobs[0], scratch)]

    # By the number of a routine's integers, how many of the first are arrays.
    counts = {16: 15, 12: 6, 5: 2, 3: 2}
    by_passes = {}
    TABLE[0] = 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jit, "Code", CheckedCode)
        patch.setattr(kernel, "lay_out", lay_out)
        patch.setattr(shortcuts, "_REMEMBERED", {})
        watch(jit, "run", of_routine)
        yield
    assert not TABLE[0], f"A routine left its buffer, at address {TABLE[0]:#x}."
