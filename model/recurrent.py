"""The recurrent encoder and decoder (Sutskever et al., 2014; Luong et al., 2015)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, get_args

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from config import PAD, AttentionType, CellType
from model.attention import LuongAttention, Memory
from model.interface import Hidden
from model.layers import Dropout, TokenEmbedding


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


def flip_within_lengths(inputs: Tensor, lengths: Tensor) -> Tensor:
    """Reverse each row of (batch, length, size), and leave its padding on the right."""
    batch, length, _ = inputs.shape
    positions = torch.arange(length, device=inputs.device)
    mirrored = torch.where(
        positions < lengths[:, None], lengths[:, None] - 1 - positions, positions
    )
    starts = torch.arange(batch, device=inputs.device)[:, None] * length
    return inputs.flatten(0, 1).index_select(0, (starts + mirrored).flatten()).view(inputs.shape)


class Encoder(nn.Module):
    """An embedding and a stack of LSTM or GRU layers, reading in one direction or both.

    With `residual`, the outputs are LayerNorm(embedding + W · top layer), so that attention
    also finds the words themselves. Without `keep_cell`, an LSTM's final c is given as zeros,
    which spares packing: a packed batch misses the fused CPU kernel, and stalls a GPU.
    """

    def __init__(
        self,
        embedding_size: int,
        hidden_size: int,
        num_layers: int,
        vocab_size: int,
        cell_type: CellType = "LSTM",
        bidirectional: bool = False,
        *,
        dropout: float = 0.0,
        residual: bool = False,
        keep_cell: bool = True,
    ) -> None:
        super().__init__()
        top_size = hidden_size * (2 if bidirectional else 1)
        input_sizes = [embedding_size] + [top_size] * (num_layers - 1)
        self.output_size = embedding_size if residual else top_size
        self.packs = keep_cell and cell_type == "LSTM"
        self.embedding = TokenEmbedding(vocab_size, embedding_size)
        self.dropout = Dropout(dropout)
        self.forwards, self.backwards = (
            nn.ModuleList(make_rnn(cell_type, size, hidden_size) for size in sizes)
            for sizes in (input_sizes, input_sizes if bidirectional else [])
        )
        self.projection = nn.Linear(top_size, embedding_size) if residual else None
        self.norm = nn.LayerNorm(embedding_size) if residual else nn.Identity()

    def forward(self, src: Tensor) -> tuple[Tensor, Hidden]:
        """All outputs, and each layer's final state with its two directions added."""
        lengths = (src != PAD).sum(1)
        outputs = embedded = self.dropout(self.embedding(src))
        finals = []
        for layer, rnn in enumerate(self.forwards):
            inputs = outputs
            outputs, final = self.read(rnn, inputs, lengths)
            if self.backwards:
                flipped = flip_within_lengths(inputs, lengths)
                backward, first = self.read(self.backwards[layer], flipped, lengths)
                outputs = torch.cat([outputs, flip_within_lengths(backward, lengths)], dim=-1)
                final = map_hidden(torch.add, final, first)
            outputs = self.dropout(outputs)
            finals.append(final)
        if self.projection is not None:
            outputs = self.norm(embedded + self.projection(outputs))
        return outputs, map_hidden(lambda *layers: torch.cat(layers), *finals)

    def read(self, rnn: nn.Module, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Hidden]:
        """Run one layer. Its state is taken after each row's last word, not after the padding."""
        if self.packs:
            packed = pack_padded_sequence(inputs, lengths.cpu(), True, enforce_sorted=False)
            outputs, final = run_rnn(rnn, packed)
            return pad_packed_sequence(outputs, True, total_length=inputs.size(1))[0], final
        outputs, _ = run_rnn(rnn, inputs)
        last = outputs.take_along_dim((lengths - 1)[:, None, None], dim=1).transpose(0, 1)
        return outputs, (last, torch.zeros_like(last)) if isinstance(rnn, nn.LSTM) else last


@dataclass(frozen=True)
class RecurrentState:
    padding: Tensor  # (batch, src_len)
    memory: Memory | None
    hidden: Hidden | None  # below the attention; None stands for zeros
    context_hidden: Hidden | None = None  # above the attention
    attention: Tensor | None = None

    def select(self, rows: Tensor) -> "RecurrentState":
        hidden, context_hidden = (
            None if state is None else map_hidden(lambda part: part.index_select(1, rows), state)
            for state in (self.hidden, self.context_hidden)
        )
        memory = None if self.memory is None else self.memory.select(rows)
        return RecurrentState(self.padding[rows], memory, hidden, context_hidden)


class DecoderWrapper(nn.Module):
    """An embedding and an RNN that starts from the encoder's state, with attention or without.

    With attention, the RNN's outputs are the queries, and a second RNN reads each beside its
    context. That one remembers what has been attended to, as input feeding would, yet each
    RNN stays one call for a whole teacher-forced sequence.
    """

    def __init__(
        self,
        embedding_size: int,
        hidden_size: int,
        num_layers: int,
        vocab_size: int,
        cell_type: CellType = "LSTM",
        attention_type: AttentionType = "standard",
        dropout: float = 0.0,
        *,
        memory_size: int | None = None,
    ) -> None:
        super().__init__()
        if attention_type not in (kinds := get_args(AttentionType)):
            raise ValueError(f"attention_type must be one of {kinds}, not {attention_type!r}")
        self.embedding = TokenEmbedding(vocab_size, embedding_size)
        self.dropout = Dropout(dropout)
        self.rnn = make_rnn(cell_type, embedding_size, hidden_size, num_layers, dropout)
        self.attention: LuongAttention | None = None
        if attention_type != "standard":
            memory_size = memory_size or hidden_size
            self.attention = LuongAttention(hidden_size, memory_size)
            self.context_rnn = make_rnn(cell_type, hidden_size + memory_size, hidden_size)
            self.readout = nn.Linear(2 * hidden_size + memory_size, hidden_size)
            self.norm = nn.LayerNorm(hidden_size)

    def start(self, outputs: Tensor, final: Hidden | None, padding: Tensor) -> RecurrentState:
        memory = None if self.attention is None else self.attention.remember(outputs)
        hidden = None if final is None else map_hidden(self.fit_depth, final)
        return RecurrentState(padding, memory, hidden)

    def fit_depth(self, final: Tensor) -> Tensor:
        """Layer by layer from an encoder of equal depth; otherwise all from its top layer."""
        depth = self.rnn.num_layers
        return final.contiguous() if len(final) == depth else final[-1:].repeat(depth, 1, 1)

    def forward(self, tokens: Tensor, state: RecurrentState) -> tuple[Tensor, RecurrentState]:
        queries, hidden = run_rnn(self.rnn, self.dropout(self.embedding(tokens)), state.hidden)
        if self.attention is None:
            return self.dropout(queries), replace(state, hidden=hidden)
        context, weights = self.attention(queries, state.memory, state.padding)
        both = self.dropout(torch.cat([queries, context], dim=-1))
        upper, context_hidden = run_rnn(self.context_rnn, both, state.context_hidden)
        outputs = self.norm(self.readout(torch.cat([self.dropout(upper), both], dim=-1)))
        state = replace(state, hidden=hidden, context_hidden=context_hidden, attention=weights)
        return outputs, state
