"""Small parts that the architectures share: embeddings, dropout, and torch's LSTMs and GRUs."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from config import CellType, check_choice

# As torch's RNNs have it: h for a GRU and (h, c) for an LSTM, each (layers, batch, hidden).
Hidden = Tensor | tuple[Tensor, Tensor]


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
        rows = torch.stack(list(vectors.values())).to(self.weight) / self.embedding_dim**0.5
        self.weight.mul_((rows.square().mean() / self.weight.square().mean()).sqrt())
        self.weight[list(vectors)] = rows


def in_autocast_format(inputs: Tensor) -> Tensor:
    """Convert a tensor once, where autocast would convert it for each of its matrix products."""
    device = inputs.device.type
    is_mixed = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
    return inputs.to(torch.get_autocast_dtype(device)) if is_mixed else inputs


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
        if self.training and self.p > 0 and inputs.is_cpu:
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


def make_rnn(
    cell_type: CellType, input_size: int, hidden_size: int, layers: int = 1, dropout: float = 0.0
) -> nn.RNNBase:
    check_choice("cell_type", cell_type, CellType)
    cell = nn.LSTM if cell_type == "LSTM" else nn.GRU
    between_layers = dropout if layers > 1 else 0.0
    return cell(input_size, hidden_size, layers, batch_first=True, dropout=between_layers)


def run_rnn(rnn: nn.Module, inputs: Tensor | PackedSequence, hidden: Hidden | None = None) -> Any:
    """Call an RNN, in the number format that suits cuDNN if it is on a GPU."""
    if inputs.is_cuda and torch.get_autocast_dtype("cuda") == torch.bfloat16:
        # Autocast would take fp16, in which the gradients of an unscaled loss vanish.
        with torch.autocast("cuda", enabled=False):
            return rnn(inputs, hidden)
    return rnn(inputs, hidden)


def map_hidden(function: Callable[..., Tensor], *states: Hidden) -> Hidden:
    """Apply a function to the GRU states, or to the LSTM states' h and to their c."""
    if isinstance(states[0], Tensor):
        return function(*states)
    return function(*(state[0] for state in states)), function(*(state[1] for state in states))


def select_hidden(state: Hidden | None, rows: Tensor) -> Hidden | None:
    """These rows of the batch. None stands for zeros, in any rows."""
    return None if state is None else map_hidden(lambda part: part.index_select(1, rows), state)


def flip_within_lengths(inputs: Tensor, lengths: Tensor) -> Tensor:
    """Reverse each row of (batch, length, size), and leave its padding on the right."""
    batch, length, _ = inputs.shape
    positions = torch.arange(length, device=inputs.device)
    mirrored = torch.where(
        positions < lengths[:, None], lengths[:, None] - 1 - positions, positions
    )
    starts = torch.arange(batch, device=inputs.device)[:, None] * length
    return inputs.flatten(0, 1).index_select(0, (starts + mirrored).flatten()).view(inputs.shape)
