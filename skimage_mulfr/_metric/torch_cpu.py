"""PyTorch tensors on the CPU are NumPy arrays underneath, so they take the compiled pass."""

from typing import Any

import numpy as np
import torch

from .._backends.libraries import to_numpy
from .._backends.memory import InMemory
from .._definition.pair import Request
from .comparison import Comparison
from .gradient import derivative, measure_for_gradient
from .maps import per_item
from .measure import measure, verdict_of


def compiled_scores(job: Comparison, symmetric: bool) -> Any:
    """Return each item's score, with autograd intact."""
    return _Score.apply(job.pair.ref, job.pair.dist, job.pair.mask, job, symmetric)


def _on_host(job: Comparison, ref: Any, dist: Any, mask: Any) -> Comparison:
    pair = job.pair._replace(ref=ref, dist=dist, mask=mask)
    pair = pair.map_arrays(lambda tensor: to_numpy("torch", tensor))
    # Data loaders and job schedulers limit threads through PyTorch's setting.
    return job._replace(pair=pair, backend=InMemory(job.backend.workers or torch.get_num_threads()))


class _Score(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, ref: Any, dist: Any, mask: Any, job: Comparison, symmetric: bool) -> Any:
        host = _on_host(job, ref, dist, mask)
        if any(ctx.needs_input_grad):
            ctx.found = measure_for_gradient(host)
        else:
            ctx.found = measure(host, Request(job.columns))
        ctx.verdict = verdict_of(host, ctx.found, symmetric)
        ctx.job, ctx.symmetric = job, symmetric
        # PyTorch then notices if one of them changes before the backward pass.
        ctx.save_for_backward(ref, dist, mask)
        scores = np.atleast_1d(ctx.verdict.score)
        return torch.tensor(scores, dtype=job.backend.float_type(job.pair), device="cpu")

    @staticmethod
    def backward(ctx: Any, upstream: Any) -> Any:
        job, (ref, dist, mask) = ctx.job, ctx.saved_tensors
        host, grads = _on_host(job, ref, dist, mask), [None] * 5
        for side, image in enumerate((ref, dist)):
            if not ctx.needs_input_grad[side]:
                continue
            if torch.is_grad_enabled():
                # A second derivative is wanted, which takes PyTorch's own operations.
                again = job._replace(pair=job.pair._replace(ref=ref, dist=dist))
                scores = verdict_of(
                    again, measure(again, Request(job.columns)), ctx.symmetric
                ).score
                grads[side] = torch.autograd.grad(scores, image, upstream, create_graph=True)[0]
            else:
                grad = torch.from_numpy(derivative(host, ctx.found, ctx.verdict, side))
                grads[side] = (grad * per_item(upstream, grad)).sum_to_size(image.shape)
        return tuple(grads)
