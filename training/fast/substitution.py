"""Changing what a module computes for a while. Its hooks still fire, and its attributes stay."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

from torch import Tensor, nn
from torch.func import functional_call


@contextmanager
def forward_replaced(module: nn.Module, forward: Callable[..., Any]) -> Iterator[None]:
    earlier = vars(module).get("forward")
    vars(module)["forward"] = forward
    try:
        yield
    finally:
        del vars(module)["forward"]
        if earlier:
            vars(module)["forward"] = earlier


def computing_with(model: nn.Module, weights: dict[str, Tensor]) -> AbstractContextManager[None]:
    """Let each call of the model use these tensors in place of the weights of their names."""
    return forward_replaced(model, partial(call_with, model, weights, model.forward))


def call_with(
    model: nn.Module,
    weights: dict[str, Tensor],
    function: Callable[..., Tensor],
    *args: Any,
    **kwargs: Any,
) -> Tensor:
    """Call any function while the model has these weights."""
    holder = nn.ModuleDict({"model": model})
    named = {f"model.{name}": weight for name, weight in weights.items()}
    with forward_replaced(holder, function):
        result: Tensor = functional_call(holder, named, args, kwargs, tie_weights=False)
    return result
