"""The few things about tensor libraries that the array API leaves out."""

import sys
from typing import Any

import array_api_compat
import numpy as np


def namespace(library: str, tensor: Any) -> Any:
    if library == "torch":
        # By name, since torch.compile cannot follow the look-up.
        from array_api_compat import torch

        return torch
    return array_api_compat.array_namespace(tensor)


def is_traced(library: str, tensors: list[Any]) -> bool:
    """Return whether operations are being recorded or transformed, so values are out of reach."""
    if library == "torch":
        import torch

        if torch.compiler.is_compiling() or torch.jit.is_tracing():
            return True
        # torch.func has no public way to ask.
        return torch._C._are_functorch_transforms_active() or any(t.is_meta for t in tensors)
    if library == "jax":
        import jax

        # Inside jit, even arithmetic on constants is recorded.
        return any(isinstance(t, jax.core.Tracer) for t in (*tensors, jax.numpy.add(0, 0)))
    return False


def has_float64(library: str, tensor: Any) -> bool:
    if library == "jax":
        return bool(sys.modules["jax"].config.jax_enable_x64)
    return library != "torch" or tensor.device.type != "mps"


def detach(library: str, tensor: Any) -> Any:
    """Return the values without their derivative."""
    if library == "jax":
        return sys.modules["jax"].lax.stop_gradient(tensor)
    return tensor.detach() if library == "torch" else tensor


def to_numpy(library: str, tensor: Any) -> np.ndarray:
    """Return a tensor's values on the host; without a copy if they are there."""
    if "bfloat16" in str(tensor.dtype):
        xp = namespace(library, tensor)
        tensor = xp.astype(tensor, xp.float32)
    if library == "torch":
        return tensor.numpy(force=True)
    return np.asarray(tensor) if library == "jax" else np.from_dlpack(tensor, device="cpu")


class Arithmetic:
    """A library's namespace as the shared formulas use it, with the same derivatives in each."""

    def __init__(self, library: str, xp: Any) -> None:
        self._library, self._xp = library, xp
        self.where, self.square, self.sqrt = xp.where, xp.square, xp.sqrt
        self.zeros_like = xp.zeros_like

    def abs(self, a: Any) -> Any:
        # JAX gives |0| a slope of 1.
        return a * self._xp.sign(a) if self._library == "jax" else self._xp.abs(a)

    def maximum(self, a: Any, b: Any) -> Any:
        return self._xp.maximum(a, self._tensor(b, a))

    def minimum(self, a: Any, b: Any) -> Any:
        return self._xp.minimum(a, self._tensor(b, a))

    def _tensor(self, value: Any, like: Any) -> Any:
        is_number = isinstance(value, (int, float))
        return like.new_full((), value) if is_number and self._library == "torch" else value
