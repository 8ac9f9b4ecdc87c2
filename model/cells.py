"""Building and calling torch's LSTMs and GRUs, and handling their states."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from config import CellType, check_choice

# As torch's RNNs have it: h for a GRU and (h, c) for an LSTM, each (layers, batch, hidden).
Hidden = Tensor | tuple[Tensor, Tensor]

CELLS: dict[str, Callable[..., nn.RNNBase]] = {"LSTM": nn.LSTM, "GRU": nn.GRU}


def make_rnn(
    cell_type: CellType, input_size: int, hidden_size: int, layers: int = 1, dropout: float = 0.0
) -> nn.RNNBase:
    check_choice("cell_type", cell_type, CellType)
    cell = CELLS[cell_type]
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
    h = function(*(state[0] for state in states))
    c = function(*(state[1] for state in states))
    return h, c


def select_hidden(state: Hidden | None, rows: Tensor) -> Hidden | None:
    """Return these rows of the batch. None stands for zeros, in any rows."""
    if state is None:
        return None
    return map_hidden(lambda part: part.index_select(1, rows), state)


def flip_within_lengths(inputs: Tensor, lengths: Tensor) -> Tensor:
    """Reverse each row of (batch, length, size), and leave its padding on the right."""
    batch, length, _ = inputs.shape
    positions = torch.arange(length, device=inputs.device)
    ends = lengths[:, None]
    mirrored = torch.where(positions < ends, ends - 1 - positions, positions)
    starts = torch.arange(batch, device=inputs.device)[:, None] * length
    order = (starts + mirrored).flatten()  # (batch × length,)
    return inputs.flatten(0, 1).index_select(0, order).view(inputs.shape)
