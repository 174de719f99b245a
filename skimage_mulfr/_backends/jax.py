"""The backends for JAX. Arrays on the CPU that nothing traces take the compiled pass."""

from typing import NoReturn

import jax
import numpy as np

from .._definition.pair import Pair
from .._definition.types import Array
from .array_api import Tensors
from .numpy import InMemory
from .protocol import Request

_USER_DEFINED = 2


class Jax(Tensors):
    def __init__(self, tensors: list[Array]) -> None:
        super().__init__(tensors, jax.numpy)
        # Inside jit, even arithmetic on constants is recorded.
        self.traced = any(isinstance(t, jax.core.Tracer) for t in (*tensors, self.xp.add(0, 0)))
        # JAX's own gives |0| a slope of 1.
        self.arithmetic.abs = lambda a: a * self.xp.sign(a)

    @property
    def has_float64(self) -> bool:
        return bool(jax.config.jax_enable_x64)

    @property
    def is_in_host_memory(self) -> bool:
        return not self.traced and all(
            [device.platform for device in tensor.devices()] == ["cpu"] for tensor in self.tensors
        )

    def detach(self, tensor: Array) -> Array:
        return jax.lax.stop_gradient(tensor)

    def _to_numpy(self, tensor: Array) -> np.ndarray:
        return np.asarray(tensor)


class JaxOnHost(InMemory):
    """Measures NumPy's views of JAX arrays, and returns JAX arrays."""

    def __init__(self, owner: Jax, workers: int | None) -> None:
        super().__init__(workers)
        self._owner = owner

    def adopt(self, array: object) -> tuple[Array, Array | None]:
        # JAX's narrow types, such as uint4, are foreign to NumPy even inside its arrays.
        if isinstance(array, np.ndarray) and array.dtype.isbuiltin == _USER_DEFINED:
            array = array.astype(np.float32)
        return super().adopt(array)

    def backward(self, pair: Pair, request: Request) -> NoReturn:
        self._owner.backward(pair, request)

    def export(self, result: Array, pair: Pair) -> Array:
        # As from JAX's own operations, it is tied to a device only if an input is.
        device = next((tensor.device for tensor in self._owner.tensors if tensor.committed), None)
        return jax.device_put(np.asarray(result, self._owner.float_type(pair)), device)
