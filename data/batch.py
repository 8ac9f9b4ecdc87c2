"""A batch of sentence pairs. No other code needs to know which fields it has."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from config import PAD
from utils.devices import to_device

NO_LINE = -1


@dataclass(frozen=True)
class Batch:
    """Padded pairs, and where each comes from. `src, tgt = batch` gives the two sides.

    `lines` has each pair's position in its corpus's file, counted from 0 among the pairs before any
    is dropped. It is -1 for a row of padding, and for a pair that was made, as by --augment.
    """

    src: Tensor  # (batch, src_len)
    tgt: Tensor  # (batch, tgt_len + 1), from <BOS> to <EOS>
    lines: Tensor  # (batch,)
    corpora: Tensor  # (batch,), each pair's place among the run's corpora

    @classmethod
    def of(cls, src: Tensor, tgt: Tensor) -> Self:
        """Make a batch of pairs that come from no file."""
        lines = src.new_full((len(src),), NO_LINE)
        return cls(src, tgt, lines, corpora=torch.zeros_like(lines))

    def __iter__(self) -> Iterator[Tensor]:
        return iter((self.src, self.tgt))

    def __getitem__(self, side: int) -> Tensor:
        return (self.src, self.tgt)[side]

    @property
    def tokens(self) -> int:
        """The number of target tokens that are predicted. The batch must be on the CPU."""
        return int((self.tgt[:, 1:].numpy() != PAD).sum())

    def tensors(self) -> list[Tensor]:
        return list(vars(self).values())

    def map(self, function: Callable[[Tensor], Tensor]) -> Self:
        """Apply a function to each field."""
        return replace(self, **{name: function(tensor) for name, tensor in vars(self).items()})

    def to(self, device: torch.device) -> Self:
        return self.map(lambda tensor: to_device(tensor, device))

    def select(self, rows: slice | Tensor) -> Self:
        return self.map(lambda tensor: tensor[rows].contiguous())

    def padded(self, rows: int, length: int) -> Self:
        """Pad to this many rows, and to this `src_len` and `tgt_len`."""
        size, src_len = self.src.shape
        tgt_len = self.tgt.size(1) - 1
        # A row of padding repeats a source, so that attention has something to weigh.
        filled = self.select(torch.arange(rows) % size)
        return replace(
            filled,
            src=pad(filled.src, (0, length - src_len), value=PAD),
            tgt=pad(self.tgt, (0, length - tgt_len, 0, rows - size), value=PAD),
            lines=pad(self.lines, (0, rows - size), value=NO_LINE),
        )
