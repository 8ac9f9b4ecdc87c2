"""Google's neural machine translation system (Wu et al., 2016): residual stacks of LSTMs."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from config import PAD, ModelConfig
from model.attention import Memory, make_attention
from model.cells import Hidden, flip_within_lengths, make_rnn, run_rnn, select_hidden
from model.layers import Dropout, TokenEmbedding


class GNMTEncoder(nn.Module):
    """A bottom layer that reads both ways, under one-way layers: x ← x + LSTM(x).

    Each direction has half the width, so that the residuals can begin right above them.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        cell = config.cell_type
        size = config.hidden_size
        input_size, _ = config.embedding_sizes
        half = size // 2 if config.bidirectional else 0
        self.config = config
        self.output_size = size
        self.embedding = TokenEmbedding(config.src_vocab_size, input_size)
        self.dropout = Dropout(config.dropout)
        self.forwards = make_rnn(cell, input_size, size - half)
        self.backwards = make_rnn(cell, input_size, half) if half else None
        layers = [make_rnn(cell, size, size) for _ in range(config.encoder_layers - 1)]
        self.layers = nn.ModuleList(layers)
        self.projection = nn.Linear(size, size) if config.encoder_residual else None
        self.norm = nn.LayerNorm(size)

    def forward(self, src: Tensor) -> tuple[Tensor, None]:
        embedded = self.dropout(self.embedding(src))
        x, _ = run_rnn(self.forwards, embedded)
        if self.backwards is not None:
            lengths = (src != PAD).sum(1)
            flipped = flip_within_lengths(embedded, lengths)
            backward, _ = run_rnn(self.backwards, flipped)
            x = torch.cat([x, flip_within_lengths(backward, lengths)], dim=-1)
        for layer in self.layers:
            change, _ = run_rnn(layer, self.dropout(x))
            x = x + change
        if self.projection is not None:
            x = embedded + self.projection(self.dropout(x))
        return self.norm(x), None


@dataclass(frozen=True)
class GNMTState:
    padding: Tensor  # (batch, src_len)
    memory: Memory
    hiddens: list[Hidden | None]  # one for each layer, from the bottom up; None stands for zeros
    attention: Tensor | None = None

    def select(self, rows: Tensor) -> "GNMTState":
        hiddens = [select_hidden(hidden, rows) for hidden in self.hiddens]
        return GNMTState(self.padding[rows], self.memory.select(rows), hiddens)


class GNMTDecoder(nn.Module):
    """A stack whose bottom layer queries the attention, and whose others read its context a:

    x ← x + LSTM([x; a]). No layer waits for one above it, so each takes a whole sequence at once.
    """

    def __init__(self, config: ModelConfig, memory_size: int | None = None) -> None:
        super().__init__()
        cell = config.cell_type
        size = config.hidden_size
        _, input_size = config.embedding_sizes
        self.config = config
        self.output_size = size
        self.memory_size = memory_size or size
        self.embedding = TokenEmbedding(config.tgt_vocab_size, input_size)
        self.dropout = Dropout(config.dropout)
        self.bottom = make_rnn(cell, input_size, size)
        self.attention, context_size = make_attention(
            config.attention_type, size, self.memory_size, config.heads
        )
        depth = config.decoder_layers - 1
        self.layers = nn.ModuleList(make_rnn(cell, size + context_size, size) for _ in range(depth))
        self.readout = nn.Linear(size + context_size, size)
        self.norm = nn.LayerNorm(size)

    def start(self, outputs: Tensor, final: Hidden | None, padding: Tensor) -> GNMTState:
        memory = self.attention.project_keys_values(outputs)
        return GNMTState(padding, memory, [None] * (1 + len(self.layers)))

    def forward(self, tokens: Tensor, state: GNMTState) -> tuple[Tensor, GNMTState]:
        embedded = self.dropout(self.embedding(tokens))
        x, hidden = run_rnn(self.bottom, embedded, state.hiddens[0])
        context, weights = self.attention(x, state.memory, state.padding)
        hiddens = [hidden]
        for layer, before in zip(self.layers, state.hiddens[1:], strict=True):
            inputs = self.dropout(torch.cat([x, context], dim=-1))
            change, hidden = run_rnn(layer, inputs, before)
            x = x + change
            hiddens.append(hidden)
        features = self.dropout(torch.cat([x, context], dim=-1))
        outputs = self.norm(self.readout(features))
        return outputs, GNMTState(state.padding, state.memory, hiddens, weights)
