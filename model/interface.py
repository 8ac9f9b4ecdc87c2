"""What every encoder and decoder offers. Tensors are batch-first, and padded on the right."""

from typing import Any, Protocol, Self

from torch import Tensor

from model.cells import Hidden
from model.layers import TokenEmbedding


class DecoderState(Protocol):
    """All that a decoder remembers of the source and the target so far. It is never mutated."""

    @property
    def attention(self) -> Tensor | None:
        """Where the last call's tokens looked, (batch, tgt_len, src_len); None if nowhere."""

    def select(self, rows: Tensor) -> Self:
        """The state of these rows of the batch, which may repeat."""


class AnyEncoder(Protocol):
    embedding: TokenEmbedding
    output_size: int

    def __call__(self, src: Tensor) -> tuple[Tensor, Hidden | None]:
        """The outputs, (batch, src_len, output_size), and the final state if there is one."""


class AnyDecoder(Protocol):
    embedding: TokenEmbedding
    output_size: int

    def start(self, outputs: Tensor, final: Hidden | None, padding: Tensor) -> DecoderState:
        """The state before the first token, from the encoder's results and `src == PAD`."""

    def __call__(self, tokens: Tensor, state: Any) -> tuple[Tensor, DecoderState]:
        """Read further tokens, one or many: (batch, tgt_len) to (batch, tgt_len, output_size)."""
