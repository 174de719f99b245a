"""The executor for PyTorch, JAX, CuPy and other tensors: whole arrays, on their device."""

import math
from collections.abc import Callable
from typing import Any

from .._definition.features import Column
from .._definition.formulas import reciprocal, window_weight
from .._definition.pair import Measurement, Pair, Request
from .._definition.passes import group_columns, pixel_unit
from .._definition.planes import along, channels_of, device_of, window_sums
from .._model.stats import Moments, pool
from . import libraries
from .array_sums import count_windows, plane_features
from .choose import library_of
from .functions import apply_function, blocks_of
from .memory import InMemory

_KINDS = {
    "bool": "b",
    "unsigned integer": "u",
    "signed integer": "i",
    "real floating": "f",
}


class FromTensors(InMemory):
    """Takes tensors to the host, for results that are made of NumPy arrays."""

    def adopt(self, array: Any) -> tuple[Any, Any]:
        library = library_of(array)
        return super().adopt(array if library == "numpy" else libraries.to_numpy(library, array))


class Tensors:
    """Has the methods of `InMemory` that `structural_rp2` calls."""

    def __init__(self, library: str, tensors: list[Any], workers: int | None) -> None:
        self.library, self.workers = library, workers
        self.xp = self.small_xp = libraries.namespace(library, tensors[0])
        self.traced = libraries.is_traced(library, tensors)
        self._tensors = tensors

    def adopt(self, array: Any) -> tuple[Any, Any]:
        if any(array is tensor for tensor in self._tensors):
            return array, None
        device = device_of(self._tensors[0])
        values, hidden = InMemory(None).adopt(array)

        def move(a: Any) -> Any:
            # A copy, since libraries refuse read-only arrays, negative strides and swapped bytes.
            native = a.copy() if a.dtype.isnative else a.astype(a.dtype.newbyteorder())
            return self.xp.asarray(native, device=device)

        return move(values), None if hidden is None else move(hidden)

    def dtype_code(self, array: Any) -> str:
        xp, dtype = self.xp, array.dtype
        kind = next((code for name, code in _KINDS.items() if xp.isdtype(dtype, name)), "c")
        info = xp.finfo if kind in "fc" else xp.iinfo
        return "b1" if kind == "b" else f"{kind}{info(dtype).bits // 8}"

    def concrete(self, array: Any) -> Any:
        return libraries.to_numpy(self.library, array)

    def enlarge(self, cells: Any, sizes: list[int], shape: list[int], valid: Any) -> Any:
        for axis, (size, length) in enumerate(zip(sizes, shape, strict=True)):
            cells = self.xp.repeat(cells, size, axis=axis)[along(axis, slice(0, length))]
        return cells if valid is None else self.xp.where(valid, cells, math.nan)

    def shortcut(self, pair: Pair, columns: tuple[Column, ...]) -> bool:
        if self.library != "torch" or self.traced or Request(columns).has_functions:
            return False
        import torch

        return all(
            type(t) in (torch.Tensor, torch.nn.Parameter)
            and t.is_cpu
            # Such a tensor cannot be kept for the backward pass.
            and not (t.is_inference() and any(other.requires_grad for other in self._tensors))
            and torch.autograd.forward_ad.unpack_dual(t).tangent is None
            for t in self._tensors
        )

    def float_type(self, pair: Pair) -> Any:
        """Return the dtype to compute in: float32, unless an image needs and can have more."""
        codes = [self.dtype_code(image) for image in (pair.ref, pair.dist)]
        wide = any(code[1:] == "8" for code in codes)
        if not wide and ("i4" in codes or "u4" in codes):
            wide = libraries.has_float64(self.library, pair.dist)
        return self.xp.float64 if wide else self.xp.float32

    def _refuse_lost_digits(self, pair: Pair) -> None:
        """Refuse 32-bit integers whose detail a device without float64 would round away."""
        if self.traced or self.float_type(pair) == self.xp.float64:
            return
        for image in (pair.ref, pair.dist):
            if self.dtype_code(image) in ("i4", "u4"):
                sizes, valid = (
                    self.xp.abs(self.xp.astype(image, self.xp.float32)),
                    pair.valid(self.xp),
                )
                largest = self.xp.max(sizes if valid is None else self.xp.where(valid, sizes, 0.0))
                if float(largest) > max(2**24, 256 * pair.data_range):
                    raise ValueError(
                        "These integers are too large for float32, and this device has no "
                        "float64. Subtract their offset, or pass NumPy arrays."
                    )

    def floats(self, pair: Pair) -> Pair:
        """Return the pair with both images in `float_type`."""
        dtype = self.float_type(pair)
        ref, dist = (self.xp.astype(image, dtype, copy=False) for image in (pair.ref, pair.dist))
        return pair._replace(ref=ref, dist=dist)

    def survey(self, pair: Pair, look: Callable[[Pair, Any], Any]) -> list[Any]:
        if self.traced:
            raise ValueError(
                "Pass data_range as a number: values cannot be read while a function is being "
                "compiled or transformed."
            )
        plain = pair.map_arrays(lambda array: libraries.detach(self.library, array))
        if plain.mask is not None:
            # Not every integer type has a minimum in every library.
            plain = plain._replace(mask=self.xp.astype(plain.mask, self.xp.float32))
        return [look(self.floats(plain), self.xp)]

    def measure(self, pair: Pair, request: Request) -> Measurement:
        self._refuse_lost_digits(pair)
        xp, pair = self.xp, self.floats(pair)
        chosen, dtype = pair.valid(xp), pair.dist.dtype
        present = xp.ones((1, 1, *pair.stop), dtype=dtype, device=device_of(pair.dist))
        valid = present if chosen is None else xp.astype(chosen, dtype)
        counts = count_windows(valid, pair.window, 1, xp)
        in_image = window_sums(present, pair.window, xp)
        weights = window_weight(counts[0], in_image, counts[1], 1 / math.prod(pair.window), xp)
        weights = xp.broadcast_to(weights, (pair.items, 1, *pair.grid))

        tables = []
        for image in (pair.ref, pair.dist):
            image = image if chosen is None else xp.where(chosen, image, 0.0)
            table = self._table(image, valid, counts, weights, pair, request.columns)
            tables.append(xp.broadcast_to(table, (pair.items, *table.shape[1:])))
        spatial = tuple(range(2, weights.ndim))
        moments = pool(Moments(weights, tables[0], tables[1], 0.0, 0.0, 0.0), spatial, xp)
        windows = xp.sum(xp.astype(weights > 0, dtype), axis=spatial)
        return Measurement(moments, windows, tables[0], tables[1], weights)

    def _table(
        self, image: Any, valid: Any, counts: Any, weights: Any, pair: Pair, columns: Any
    ) -> Any:
        """Return the (item, column, *grid) features of an image that is 0 where invalid."""
        xp, unit = self.xp, pixel_unit(pair.data_range)
        image, data_range = image * unit, pair.data_range * unit
        # About each channel's mean, float32 keeps its digits and a constant stays constant.
        spatial = tuple(range(2, image.ndim))
        total = xp.sum(libraries.detach(self.library, image), axis=spatial, keepdims=True)
        pivot = total * reciprocal(xp.sum(counts[0], axis=spatial, keepdims=True), xp)
        centred = (image - pivot) * valid
        # NaN or infinity, which a statistic might clip away, reaches every column through this.
        spoiled = 0 * xp.sum(total, axis=1, keepdims=True)

        # By feature, for all channels at once.
        found = {}
        for plan in group_columns(columns, pair.channels):
            if plan.channel == 0 and plan.columns:
                place = (centred, valid, counts, pair.window, data_range)
                found.update(plane_features(plan, columns, *place, self.library, xp))
        parts = []
        for column in columns:
            if isinstance(column.feature.func, str):
                parts.append(found[column.feature.name][:, channels_of(column), ...])
            else:
                pixels = image[:, channels_of(column), ...] / data_range
                sound = not self.traced and bool(xp.all(spoiled == 0))
                parts.append(self._function(pixels, valid, weights, column, pair, sound))
        return xp.concat(parts, axis=1) + spoiled

    def _function(
        self, pixels: Any, valid: Any, weights: Any, column: Column, pair: Pair, check: bool
    ) -> Any:
        xp = self.xp
        blocks = blocks_of(pixels, valid, column, pair, xp)
        # Shapes cannot depend on values, so windows that do not count are passed as zeros.
        counts = (weights > 0)[(..., *[None] * len(pair.window))]
        blocks = xp.reshape(xp.where(counts, blocks, 0.0), (-1, *blocks.shape[weights.ndim :]))
        values = apply_function(column.feature, blocks, xp, check_values=check)
        return xp.reshape(values, weights.shape)
