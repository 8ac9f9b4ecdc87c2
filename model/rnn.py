"""Making and running torch's LSTMs and GRUs on padded batches."""

from collections.abc import Callable
from typing import Any, get_args

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from config import CellType
from model.interface import Hidden


def make_rnn(
    cell_type: CellType, input_size: int, hidden_size: int, layers: int = 1, dropout: float = 0.0
) -> nn.RNNBase:
    if cell_type not in get_args(CellType):
        raise ValueError(f"cell_type must be one of {get_args(CellType)}, not {cell_type!r}")
    cell = nn.LSTM if cell_type == "LSTM" else nn.GRU
    between_layers = dropout if layers > 1 else 0.0
    return cell(input_size, hidden_size, layers, batch_first=True, dropout=between_layers)


def run_rnn(rnn: nn.Module, inputs: Tensor | PackedSequence, hidden: Hidden | None = None) -> Any:
    """Call an RNN, keeping cuDNN's in fp32 in a bf16 run.

    Autocast would give them fp16, in which small gradients vanish since the loss is not scaled.
    """
    if inputs.is_cuda and torch.get_autocast_dtype("cuda") == torch.bfloat16:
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
