"""The backend for PyTorch. Tensors on the CPU are NumPy arrays, so they take the compiled pass."""

from typing import Any

import numpy as np
import torch

# By name, since torch.compile cannot follow the look-up.
from array_api_compat import torch as xp

from .._definition.measuring.planes import per_item
from .._definition.pair import Pair
from .._definition.types import Array
from .array_api import Tensors
from .numpy import InMemory
from .protocol import Measurement, Request
from .simd.backward import derivative


class Torch(Tensors):
    def __init__(self, tensors: list[Array], workers: int | None) -> None:
        super().__init__(
            [t for t in tensors if not t.is_cpu] + [t for t in tensors if t.is_cpu], xp
        )
        self.workers = workers
        self.traced = (
            torch.compiler.is_compiling()
            or torch.jit.is_tracing()
            # torch.func has no public way to ask.
            or torch._C._are_functorch_transforms_active()
            or any(tensor.is_meta for tensor in tensors)
        )

    @property
    def has_float64(self) -> bool:
        return bool(self.tensors[0].device.type != "mps")

    def adopt(self, array: object) -> tuple[Array, Array | None]:
        # What was made on the host, as a mask often is, follows the images to their device.
        adopted, hidden = super().adopt(array)
        return adopted.to(self.tensors[0].device), hidden

    def detach(self, tensor: Array) -> Array:
        return tensor.detach()

    def _to_numpy(self, tensor: Array) -> np.ndarray:
        return tensor.numpy(force=True)

    def measure(self, pair: Pair, request: Request) -> Measurement:
        if self.traced or request.stored or request.has_functions or not self._in_host_memory():
            return super().measure(pair, request)
        # Data loaders and job schedulers limit threads through PyTorch's setting.
        host = InMemory(self.workers or torch.get_num_threads())
        found = host.measure(pair.map_arrays(self.concrete), request)
        score = _Score.apply(pair.ref, pair.dist, pair.mask, (self, host, pair, request, found))
        return found._replace(verdict=found.verdict._replace(score=score))

    def _in_host_memory(self) -> bool:
        return all(
            type(t) in (torch.Tensor, torch.nn.Parameter)
            and t.is_cpu
            # Such a tensor cannot be kept for the backward pass.
            and not (t.is_inference() and any(other.requires_grad for other in self.tensors))
            and torch.autograd.forward_ad.unpack_dual(t).tangent is None
            for t in self.tensors
        )


class _Score(torch.autograd.Function):
    """Joins scores from the compiled pass, and their derivative, to PyTorch's graph."""

    @staticmethod
    def forward(ctx: Any, ref: Array, dist: Array, mask: Array, call: tuple[Any, ...]) -> Array:
        ctx.call = backend, _, pair, _, found = call
        # PyTorch then notices if one of them changes before the backward pass.
        ctx.save_for_backward(ref, dist, mask)
        score = np.atleast_1d(found.verdict.score)
        return torch.tensor(score, dtype=backend.float_type(pair), device="cpu")

    @staticmethod
    def backward(ctx: Any, upstream: Array) -> tuple[Array, ...]:
        (backend, host, pair, request, found), (ref, dist, mask) = ctx.call, ctx.saved_tensors
        pair, grads = pair._replace(ref=ref, dist=dist, mask=mask), [None] * 4
        for side, image in enumerate((ref, dist)):
            if ctx.needs_input_grad[side] and torch.is_grad_enabled():
                # A second derivative is wanted, which takes PyTorch's own operations.
                score = Tensors.measure(backend, pair, request).verdict.score
                grads[side] = torch.autograd.grad(score, image, upstream, create_graph=True)[0]
            elif ctx.needs_input_grad[side]:
                arrays = pair.map_arrays(backend.concrete)
                grad = torch.from_numpy(derivative(arrays, request, found, side, host.workers))
                grads[side] = (grad * per_item(upstream, grad)).sum_to_size(image.shape)
        return tuple(grads)
