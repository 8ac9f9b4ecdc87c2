"""The Transformer (Vaswani et al., 2017)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from config import PAD, ModelConfig
from model.attention import Memory, MultiHeadAttention
from model.cells import Hidden
from model.layers import Dropout, TokenEmbedding, as_residual_stream, in_autocast_format
from model.positions import add_positions


class FeedForward(nn.Module):
    """FFN(x) = max(0, x W₁ + b₁) W₂ + b₂."""

    def __init__(self, size: int, inner_size: int) -> None:
        super().__init__()
        self.inner = nn.Linear(size, inner_size)
        self.output = nn.Linear(inner_size, size)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = self.inner(inputs).relu()
        outputs: Tensor = self.output(hidden)
        return outputs


class AddAndNorm(nn.LayerNorm):
    """The residual connection around a block f, with its dropout and normalisation.

    The paper uses post-norm, LayerNorm(x + f(x)). Pre-norm, x + f(LayerNorm(x)), needs far less
    warm-up (Xiong et al., 2020).
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config.hidden_size)
        self.post_norm = config.post_norm
        self.dropout = Dropout(config.dropout)

    def before(self, x: Tensor) -> Tensor:
        """Return the block's input."""
        return in_autocast_format(x if self.post_norm else self(x))

    def after(self, x: Tensor, change: Tensor) -> Tensor:
        """Add the block's output to x."""
        x = x + self.dropout(change)
        outputs: Tensor = self(x) if self.post_norm else x
        return outputs


class EncoderLayer(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        size = config.hidden_size
        self.self_norm = AddAndNorm(config)
        self.self_attention = MultiHeadAttention(size, config.heads, rotary=config.rotary)
        self.feed_forward_norm = AddAndNorm(config)
        self.feed_forward = FeedForward(size, config.feed_forward_size)

    def forward(self, x: Tensor, padding: Tensor) -> Tensor:
        inputs = self.self_norm.before(x)
        memory = self.self_attention.project_keys_values(inputs)
        attended, _ = self.self_attention(inputs, memory, padding)
        x = self.self_norm.after(x, attended)

        inputs = self.feed_forward_norm.before(x)
        return self.feed_forward_norm.after(x, self.feed_forward(inputs))


class TransformerEncoder(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.output_size = config.hidden_size
        self.rotary = config.rotary
        self.embedding = TokenEmbedding(config.src_vocab_size, config.hidden_size)
        self.dropout = Dropout(config.dropout)
        self.layers = nn.ModuleList(EncoderLayer(config) for _ in range(config.encoder_layers))
        self.norm = nn.LayerNorm(config.hidden_size)

    def forward(self, src: Tensor) -> tuple[Tensor, None]:
        padding = (src == PAD)[:, None, None, :]  # the same for all heads and queries
        x = self.embedding(src)  # (batch, src_len, size)
        if not self.rotary:
            x = add_positions(x)
        x = self.dropout(as_residual_stream(x))
        for layer in self.layers:
            x = layer(x, padding)
        return self.norm(x), None


class DecoderLayer(nn.Module):
    def __init__(self, config: ModelConfig, memory_size: int | None) -> None:
        super().__init__()
        size = config.hidden_size
        self.self_norm = AddAndNorm(config)
        self.self_attention = MultiHeadAttention(size, config.heads, rotary=config.rotary)
        self.cross_norm = AddAndNorm(config)
        self.cross_attention = MultiHeadAttention(size, config.heads, memory_size)
        self.feed_forward_norm = AddAndNorm(config)
        self.feed_forward = FeedForward(size, config.feed_forward_size)

    def forward(
        self, x: Tensor, past: Memory | None, future: Tensor, source: Memory, padding: Tensor
    ) -> tuple[Tensor, Memory, Tensor]:
        """Return the outputs, `past` extended by these tokens, and the attention to the source."""
        inputs = self.self_norm.before(x)
        present = self.self_attention.project_keys_values(inputs)
        past = present if past is None else past.extended(present)
        attended, _ = self.self_attention(inputs, past, future)
        x = self.self_norm.after(x, attended)

        inputs = self.cross_norm.before(x)
        attended, weights = self.cross_attention(inputs, source, padding)
        x = self.cross_norm.after(x, attended)

        inputs = self.feed_forward_norm.before(x)
        x = self.feed_forward_norm.after(x, self.feed_forward(inputs))
        return x, past, weights


@dataclass(frozen=True)
class TransformerState:
    """The key/value cache of each layer, for the source and for the target so far."""

    padding: Tensor  # (batch, 1, 1, src_len)
    sources: list[Memory]
    pasts: list[Memory]  # empty before the first token
    attention: Tensor | None = None

    def select(self, rows: Tensor) -> "TransformerState":
        sources = [source.select(rows) for source in self.sources]
        pasts = [past.select(rows) for past in self.pasts]
        return TransformerState(self.padding[rows], sources, pasts)


class TransformerDecoder(nn.Module):
    def __init__(self, config: ModelConfig, memory_size: int | None = None) -> None:
        super().__init__()
        self.config = config
        self.output_size = config.hidden_size
        self.rotary = config.rotary
        self.memory_size = memory_size or config.hidden_size
        self.embedding = TokenEmbedding(config.tgt_vocab_size, config.hidden_size)
        self.dropout = Dropout(config.dropout)
        layers = [DecoderLayer(config, memory_size) for _ in range(config.decoder_layers)]
        self.layers = nn.ModuleList(layers)
        self.norm = nn.LayerNorm(config.hidden_size)

    def start(self, outputs: Tensor, final: Hidden | None, padding: Tensor) -> TransformerState:
        outputs = in_autocast_format(outputs)
        layers = (layer for layer in self.layers if isinstance(layer, DecoderLayer))
        sources = [layer.cross_attention.project_keys_values(outputs) for layer in layers]
        return TransformerState(padding[:, None, None, :], sources, [])

    def forward(self, tokens: Tensor, state: TransformerState) -> tuple[Tensor, TransformerState]:
        seen = state.pasts[0].keys.size(-2) if state.pasts else 0
        positions = torch.arange(seen + tokens.size(1), device=tokens.device)
        # The causal mask. It hides the target's padding too, which follows every real token.
        future = positions > positions[seen:, None]  # (tgt_len, seen + tgt_len)

        x = self.embedding(tokens)  # (batch, tgt_len, size)
        if not self.rotary:
            x = add_positions(x, start=seen)
        x = self.dropout(as_residual_stream(x))
        pasts = []
        for index, layer in enumerate(self.layers):
            past = state.pasts[index] if state.pasts else None
            x, past, weights = layer(x, past, future, state.sources[index], state.padding)
            pasts.append(past)
        attention = weights.mean(1)  # the last layer's, over its heads
        state = TransformerState(state.padding, state.sources, pasts, attention)
        return self.norm(x), state
