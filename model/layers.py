"""Small parts that the architectures share: embeddings, dropout and initialisation."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor, nn

# Without it, `Dropout` is torch's own, and the two conversions below do nothing.
SHORTCUTS = ContextVar("shortcuts", default=False)


class TokenEmbedding(nn.Embedding):
    """Rows of about unit length, scaled by √d on the way in (Vaswani et al., 2017).

    So one matrix suits both an embedding and a classifier (Press and Wolf, 2017).
    """

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=self.embedding_dim**-0.5)

    def forward(self, tokens: Tensor) -> Tensor:
        scale: float = self.embedding_dim**0.5
        return super().forward(tokens) * scale

    @torch.no_grad()
    def start_from(self, vectors: Mapping[int, Tensor]) -> None:
        """Make these indices give these vectors. The other rows are scaled to the same size."""
        rows = torch.stack(list(vectors.values())).to(self.weight)
        rows = rows / self.embedding_dim**0.5  # which `forward` undoes
        variance_ratio = rows.square().mean() / self.weight.square().mean()
        self.weight.mul_(variance_ratio.sqrt())
        self.weight[list(vectors)] = rows


@contextmanager
def taking_shortcuts() -> Iterator[None]:
    """Turn this file's speed tricks on, as the fast training step does."""
    token = SHORTCUTS.set(True)
    try:
        yield
    finally:
        SHORTCUTS.reset(token)


def in_autocast_format(inputs: Tensor) -> Tensor:
    """Convert a tensor once, where autocast would convert it for each of its matrix products."""
    device = inputs.device.type
    is_mixed = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
    if is_mixed and SHORTCUTS.get():
        return inputs.to(torch.get_autocast_dtype(device))
    return inputs


def as_residual_stream(inputs: Tensor) -> Tensor:
    """A CPU keeps the stream in autocast's format. A GPU's norms would convert it back to fp32."""
    return in_autocast_format(inputs) if inputs.is_cpu else inputs


def xavier_init(*modules: nn.Module) -> None:
    """Draw each matrix from U(±√(6 / (rows + columns))) (Glorot and Bengio, 2010)."""
    for module in modules:
        for weight in module.parameters():
            if weight.ndim == 2:
                nn.init.xavier_uniform_(weight)


class Dropout(nn.Dropout):
    def forward(self, inputs: Tensor) -> Tensor:
        if self.training and self.p > 0 and inputs.is_cpu and SHORTCUTS.get():
            return dropout_from_bytes(inputs, self.p)
        return super().forward(inputs)


def dropout_from_bytes(inputs: Tensor, rate: float) -> Tensor:
    """Dropout with the rate rounded to 256ths.

    On a CPU, torch draws one random number for each element, which costs more than the layers
    around it. Here a 64-bit draw decides eight elements.
    """
    dropped = min(max(round(rate * 256), 1), 255)
    draws = torch.empty((inputs.numel() + 7) // 8, dtype=torch.int64).random_(-(2**63), None)
    noise = draws.view(torch.uint8)[: inputs.numel()].view(inputs.shape)
    mask = noise.ge_(dropped).to(inputs.dtype).mul_(256 / (256 - dropped))
    return inputs * mask
