"""The recurrent encoder and decoder (Sutskever et al., 2014; Luong et al., 2015)."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from config import NO_ATTENTION, PAD, AttentionType, CellType
from model.attention import Attention, Memory, make_attention
from model.cells import Hidden, flip_within_lengths, make_rnn, map_hidden, run_rnn, select_hidden
from model.layers import Dropout, TokenEmbedding


class Encoder(nn.Module):
    """An embedding and a stack of LSTM or GRU layers, which read in one direction or both.

    With `residual`, the outputs are LayerNorm(embedding + W · top layer), so that attention can
    also see the words themselves. If `keep_cell` is False, an LSTM's final cell state is returned
    as zeros. The batch then does not have to be packed, which is slow on both CPUs and GPUs.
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
        self.forwards = nn.ModuleList(make_rnn(cell_type, n, hidden_size) for n in input_sizes)
        self.backwards = nn.ModuleList()
        if bidirectional:
            self.backwards.extend(make_rnn(cell_type, n, hidden_size) for n in input_sizes)
        self.projection = nn.Linear(top_size, embedding_size) if residual else None
        self.norm = nn.LayerNorm(embedding_size) if residual else nn.Identity()

    def forward(self, src: Tensor) -> tuple[Tensor, Hidden]:
        """Return all outputs, and each layer's final state, with its two directions added."""
        lengths = (src != PAD).sum(1)
        embedded = self.dropout(self.embedding(src))  # (batch, src_len, embedding_size)
        outputs = embedded
        finals = []
        for layer, rnn in enumerate(self.forwards):
            inputs = outputs
            outputs, final = self.read(rnn, inputs, lengths)
            if self.backwards:
                flipped = flip_within_lengths(inputs, lengths)
                backward, backward_final = self.read(self.backwards[layer], flipped, lengths)
                backward = flip_within_lengths(backward, lengths)
                outputs = torch.cat([outputs, backward], dim=-1)
                final = map_hidden(torch.add, final, backward_final)
            outputs = self.dropout(outputs)
            finals.append(final)
        if self.projection is not None:
            outputs = self.norm(embedded + self.projection(outputs))
        final = map_hidden(lambda *layers: torch.cat(layers), *finals)  # (layers, batch, hidden)
        return outputs, final

    def read(self, rnn: nn.Module, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Hidden]:
        """Run one layer. Its state is taken after each row's last word, not after the padding."""
        if self.packs:
            packed = pack_padded_sequence(
                inputs, lengths.cpu(), batch_first=True, enforce_sorted=False
            )
            packed, final = run_rnn(rnn, packed)
            outputs, _ = pad_packed_sequence(packed, batch_first=True, total_length=inputs.size(1))
            return outputs, final
        outputs, _ = run_rnn(rnn, inputs)
        last_positions = (lengths - 1)[:, None, None]
        h = outputs.take_along_dim(last_positions, dim=1).transpose(0, 1)  # (1, batch, hidden)
        if isinstance(rnn, nn.LSTM):
            return outputs, (h, torch.zeros_like(h))
        return outputs, h


@dataclass(frozen=True)
class RecurrentState:
    padding: Tensor  # (batch, src_len)
    memory: Memory | None
    hidden: Hidden | None  # below the attention; None stands for zeros
    context_hidden: Hidden | None = None  # above the attention
    feed: Tensor | None = None  # with input feeding, the last output, (batch, 1, hidden)
    attention: Tensor | None = None

    def select(self, rows: Tensor) -> "RecurrentState":
        return RecurrentState(
            self.padding[rows],
            None if self.memory is None else self.memory.select(rows),
            select_hidden(self.hidden, rows),
            select_hidden(self.context_hidden, rows),
            None if self.feed is None else self.feed[rows],
        )


class DecoderWrapper(nn.Module):
    """An embedding and an RNN that starts from the encoder's final state, with optional attention.

    With attention, the RNN's outputs are the queries. The decoder can remember what it has attended
    to in two ways. `input_feeding` (Luong et al., 2015) passes each output to the next step, so
    even training has to go step by step. `context_rnn` adds a second RNN that reads each query
    with its context, so that training needs only one call of each RNN.

    To use your own attention module, pass it as `attention`. See `LuongAttention` for an example.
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
        input_feeding: bool = False,
        context_rnn: bool = True,
        heads: int = 4,
        attention: Attention | None = None,
    ) -> None:
        super().__init__()
        self.has_custom_attention = attention is not None
        attention_type = "general" if attention else attention_type
        if input_feeding and attention_type in NO_ATTENTION:
            raise ValueError(f"input_feeding needs an attention_type other than {attention_type!r}")
        self.output_size = hidden_size
        self.attention_type = attention_type
        self.feed_size = hidden_size if input_feeding else 0
        self.embedding = TokenEmbedding(vocab_size, embedding_size)
        self.dropout = Dropout(dropout)
        input_size = embedding_size + self.feed_size
        self.rnn = make_rnn(cell_type, input_size, hidden_size, num_layers, dropout)
        self.attention = attention
        if attention_type in NO_ATTENTION:
            return

        self.memory_size = memory_size or hidden_size
        context_size = self.memory_size
        if attention is None:
            self.attention, context_size = make_attention(
                attention_type, hidden_size, self.memory_size, heads
            )
        feature_size = hidden_size + context_size
        self.context_rnn = None
        if context_rnn:
            self.context_rnn = make_rnn(cell_type, feature_size, hidden_size)
            feature_size += hidden_size
        self.readout = nn.Linear(feature_size, hidden_size)
        self.norm = nn.LayerNorm(hidden_size)

    def start(self, outputs: Tensor, final: Hidden | None, padding: Tensor) -> RecurrentState:
        memory = None if self.attention is None else self.attention.project_keys_values(outputs)
        hidden = None if final is None else map_hidden(self.fit_depth, final)
        feed = outputs.new_zeros(len(outputs), 1, self.feed_size) if self.feed_size else None
        return RecurrentState(padding, memory, hidden, feed=feed)

    def fit_depth(self, final: Tensor) -> Tensor:
        """Return the encoder's layers if the depths agree, and else copies of its top layer."""
        depth = self.rnn.num_layers
        if len(final) == depth:
            return final.contiguous()
        return final[-1:].repeat(depth, 1, 1)

    def forward(self, tokens: Tensor, state: RecurrentState) -> tuple[Tensor, RecurrentState]:
        embedded = self.dropout(self.embedding(tokens))
        if state.feed is None:
            return self.read(embedded, state)

        # With input feeding, each step reads the output of the step before.
        feed = state.feed
        outputs = []
        weights = []
        for word in embedded.split(1, dim=1):
            inputs = torch.cat([word, self.dropout(feed)], dim=-1)
            feed, state = self.read(inputs, state)
            assert state.attention is not None
            outputs.append(feed)
            weights.append(state.attention)
        state = replace(state, feed=feed, attention=torch.cat(weights, dim=1))
        return torch.cat(outputs, dim=1), state

    def read(self, inputs: Tensor, state: RecurrentState) -> tuple[Tensor, RecurrentState]:
        queries, hidden = run_rnn(self.rnn, inputs, state.hidden)  # (batch, tgt_len, hidden)
        if self.attention is None:
            return self.dropout(queries), replace(state, hidden=hidden)
        context, weights = self.attention(queries, state.memory, state.padding)
        features = self.dropout(torch.cat([queries, context], dim=-1))
        if self.context_rnn is not None:
            upper, context_hidden = run_rnn(self.context_rnn, features, state.context_hidden)
            features = torch.cat([self.dropout(upper), features], dim=-1)
            state = replace(state, context_hidden=context_hidden)
        outputs = self.norm(self.readout(features))
        return outputs, replace(state, hidden=hidden, attention=weights)
