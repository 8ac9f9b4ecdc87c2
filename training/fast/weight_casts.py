"""Converting all linear layers' weights at once. Autocast would launch two kernels for each."""

from typing import Any

import torch
from torch import Tensor, nn


def converted_weights(model: nn.Module, dtype: torch.dtype) -> dict[str, Tensor]:
    """Return the weights of a model's linear layers in this format, for `functional_call`."""
    weights = {
        name: weight
        for prefix, module in model.named_modules()
        if type(module) is nn.Linear
        for name, weight in module.named_parameters(prefix, recurse=False)
        if weight.requires_grad
    }
    return dict(zip(weights, ConvertAll.apply(dtype, *weights.values()), strict=True))  # type: ignore[no-untyped-call]


class ConvertAll(torch.autograd.Function):
    """`tensor.to(dtype)` for many fp32 tensors."""

    @staticmethod
    def forward(ctx: Any, dtype: torch.dtype, *tensors: Tensor) -> tuple[Tensor | None, ...]:
        ctx.set_materialize_grads(False)  # a weight that is not used gets no gradient
        return converted(tensors, dtype)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        return None, *converted(gradients, torch.float32)


def converted(tensors: tuple[Tensor | None, ...], dtype: torch.dtype) -> tuple[Tensor | None, ...]:
    copies = tuple(None if t is None else torch.empty_like(t, dtype=dtype) for t in tensors)
    if sources := [tensor for tensor in tensors if tensor is not None]:
        torch._foreach_copy_([copy for copy in copies if copy is not None], sources)
    return copies
