"""The backend for JAX, CuPy and other array API tensors: whole arrays, on their device."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import array_api_compat
import numpy as np

from .._definition.measuring.planes import device_of, enlarge
from .._definition.pair import Pair
from .._definition.scoring.rules import MIN_WINDOWS, judge
from .._definition.types import Array, Namespace
from .array_tables import Arithmetic, Windows
from .numpy import InMemory
from .protocol import Found, Measurement, Request, inspect

_KINDS = {"bool": "b", "unsigned integer": "u", "signed integer": "i", "real floating": "f"}


class Tensors:
    """A `Backend` of array operations, which the tensors' own library can differentiate.

    Subclasses supply the few things that the array API standard leaves out.
    """

    traced = False

    def __init__(self, tensors: list[Array], xp: Namespace = None) -> None:
        self.tensors, self.xp = tensors, xp or array_api_compat.array_namespace(tensors[0])
        self.arithmetic = Arithmetic(self.xp, self.detach)

    @property
    def has_float64(self) -> bool:
        info = self.xp.__array_namespace_info__()
        return "float64" in info.dtypes(device=device_of(self.tensors[0]), kind="real floating")

    def detach(self, tensor: Array) -> Array:
        """Return the values without their derivative."""
        return tensor

    def concrete(self, array: Array) -> np.ndarray:
        numpy_lacks = any(name in str(array.dtype) for name in ("bfloat16", "float8"))
        return self._to_numpy(self.xp.astype(array, self.xp.float32) if numpy_lacks else array)

    def export(self, result: Array, pair: Pair) -> Array:
        return result

    def _to_numpy(self, tensor: Array) -> np.ndarray:
        return np.from_dlpack(tensor, device="cpu")

    def adopt(self, array: object) -> tuple[Array, Array | None]:
        if any(array is tensor for tensor in self.tensors):
            return array, None
        values, hidden = InMemory(None).adopt(array)

        def move(a: np.ndarray) -> Array:
            # A copy, since libraries refuse read-only arrays, negative strides and swapped bytes.
            native = a.copy() if a.dtype.isnative else a.astype(a.dtype.newbyteorder())
            if native.dtype.kind == "f" and native.itemsize > 4:
                native = native.astype("f8" if self.has_float64 else "f4", copy=False)
            return self.xp.asarray(native, device=device_of(self.tensors[0]))

        return move(values), None if hidden is None else move(hidden)

    def dtype_code(self, array: Array) -> str:
        xp, dtype = self.xp, array.dtype
        kind = next((code for name, code in _KINDS.items() if xp.isdtype(dtype, name)), "c")
        info = xp.finfo if kind in "fc" else xp.iinfo
        return "b1" if kind == "b" else f"{kind}{info(dtype).bits // 8}"

    def survey(self, pair: Pair, look: Callable[[Pair, Namespace], Found]) -> list[Found]:
        if self.traced:
            raise ValueError(
                "Pass data_range as a number: values cannot be read while a function is being "
                "compiled or transformed."
            )
        plain = pair.map_arrays(self.detach)
        if plain.mask is not None:
            # Not every integer type has a minimum in every library.
            plain = plain._replace(mask=self.xp.astype(plain.mask, self.xp.float32))
        return [look(self._floats(plain), self.xp)]

    def measure(self, pair: Pair, request: Request) -> Measurement:
        self._refuse_lost_digits(pair)
        xp, pair = self.xp, self._floats(pair)
        found = Windows(pair, self.arithmetic, self.traced).measure(request.columns)
        suspect = not self.traced and inspect(self, pair, request, found)
        if request.fit is None:
            return found
        verdict = judge(
            found.moments, request.fit, request.symmetric, pair.data_range, self.arithmetic
        )
        if self.traced:
            # What can neither be refused nor left out scores NaN.
            usable = xp.all(xp.isfinite(found.moments.sxx + found.moments.syy), axis=1)
            usable = usable & (found.totals[:, 0] >= MIN_WINDOWS) & (found.totals[:, 3] <= 0)
            verdict = verdict._replace(score=xp.where(usable, verdict.score, math.nan))
        return found._replace(verdict=verdict, suspect=suspect)

    def shortcut(self, pair: Pair, request: Request) -> None:
        return None

    def backward(self, pair: Pair, request: Request) -> NoReturn:
        raise ValueError(
            "gradient=True is for NumPy arrays. For tensors, differentiate the score with their "
            "library."
        )

    def enlarge(
        self, cells: Array, sizes: Sequence[int], shape: Sequence[int], valid: Array | None
    ) -> Array:
        cells = enlarge(cells, sizes, shape, self.xp)
        return cells if valid is None else self.xp.where(valid, cells, math.nan)

    def float_type(self, pair: Pair) -> Any:
        """Return the dtype to compute in: float32, unless an image needs and can have more."""
        codes = [self.dtype_code(image) for image in (pair.ref, pair.dist)]
        wide = any(code[1:] == "8" or code in ("i4", "u4") for code in codes)
        return self.xp.float64 if wide and self.has_float64 else self.xp.float32

    def _floats(self, pair: Pair) -> Pair:
        dtype = self.float_type(pair)
        ref, dist = (self.xp.astype(image, dtype, copy=False) for image in (pair.ref, pair.dist))
        return pair._replace(ref=ref, dist=dist)

    def _refuse_lost_digits(self, pair: Pair) -> None:
        """Refuse wide integers whose detail a device without float64 would round away."""
        xp = self.xp
        for image in () if self.traced or self.has_float64 else (pair.ref, pair.dist):
            if self.dtype_code(image) in ("i4", "u4", "i8", "u8"):
                sizes, valid = xp.abs(xp.astype(image, xp.float32)), pair.valid(xp)
                largest = xp.max(sizes if valid is None else xp.where(valid, sizes, 0.0))
                if float(largest) > max(2**24, 256 * pair.data_range):
                    raise ValueError(
                        "These integers are too large for float32, and this device has no "
                        "float64. Subtract their offset, or pass NumPy arrays."
                    )
