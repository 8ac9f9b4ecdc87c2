"""Index sequences to padded batches."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import Dataset, Sampler

from config import PAD
from data.alignment import ranges
from data.batch import Batch
from data.packing import Packed

Indices = Sequence[int] | NDArray[np.int32]
Rows = NDArray[np.int64]
Widths = NDArray[np.integer[Any]]  # of pairs, each by its longer side
Bounds = tuple[int, int]  # the first row of a batch, and the one after its last
EpochRows = Callable[[int], Rows]  # the pairs that an epoch has, by its number


@dataclass(frozen=True)
class Sentences:
    """Many index sequences in one flat array, which is mapped from a file."""

    indices: NDArray[np.int32]
    lengths: NDArray[np.int32]
    ends: Rows  # of each sentence, in `indices`

    @classmethod
    def end_to_end(cls, indices: NDArray[np.int32], lengths: NDArray[np.int32]) -> Self:
        return cls(indices, lengths, lengths.cumsum())

    @classmethod
    def load(cls, stem: Path) -> Self:
        lengths = np.fromfile(f"{stem}.lengths", np.int32)
        is_empty = not len(lengths)  # such a file cannot be mapped
        indices = lengths if is_empty else np.memmap(f"{stem}.indices", np.int32, "r")
        return cls.end_to_end(indices, lengths)

    @staticmethod
    def append(stem: Path, sentences: Packed) -> int:
        """Add sentences to the files, and return their number."""
        for suffix, content in sentences._asdict().items():
            with Path(f"{stem}.{suffix}").open("ab") as file:
                file.write(content)
        return len(sentences.lengths) // np.int32().itemsize

    def __getitem__(self, row: int) -> Indices:
        return np.asarray(self.indices[self.ends[row] - self.lengths[row] : self.ends[row]])

    def select(self, rows: Rows | slice) -> Self:
        return replace(self, lengths=self.lengths[rows], ends=self.ends[rows])

    def flat(self) -> Rows:
        """Return the indices of all sentences, end to end."""
        lengths = self.lengths.astype(int)
        return np.asarray(self.indices)[ranges(self.ends - lengths, lengths)].astype(int)

    def padded(self, rows: Sequence[int]) -> Tensor:
        """pad([self[row] for row in rows]), in one gather."""
        lengths = self.lengths[rows][:, None]
        columns = np.arange(lengths.max())
        places = self.ends[rows][:, None] - lengths + np.minimum(columns, lengths - 1)
        indices = np.where(columns < lengths, np.asarray(self.indices)[places], PAD)
        return torch.from_numpy(indices.astype(np.int64))


@dataclass(frozen=True)
class EncodedPairs(Dataset[tuple[Indices, Indices]]):
    """A split's pairs as indices, with the `lines` and `corpora` of a `Batch`."""

    src: Sentences
    tgt: Sentences
    lines: NDArray[np.int32]
    corpora: NDArray[np.int32]

    def __len__(self) -> int:
        return len(self.src.lengths)

    def __getitem__(self, row: int) -> tuple[Indices, Indices]:
        return self.src[row], self.tgt[row]

    def __getitems__(self, rows: Sequence[int]) -> Batch:
        """Gather a batch. A DataLoader prefers this method to one row at a time."""
        return Batch(
            src=self.src.padded(rows),
            tgt=self.tgt.padded(rows),
            lines=torch.from_numpy(self.lines[rows]).long(),
            corpora=torch.from_numpy(self.corpora[rows]).long(),
        )

    def select(self, rows: Rows) -> Self:
        src = self.src.select(rows)
        tgt = self.tgt.select(rows)
        return type(self)(src, tgt, self.lines[rows], self.corpora[rows])

    @property
    def widths(self) -> NDArray[np.int32]:
        """Each pair's longer side. The decoder reads all of a target but its <EOS>."""
        return np.maximum(self.src.lengths, self.tgt.lengths - 1)


def pad(rows: Sequence[Indices]) -> Tensor:
    padded = np.full((len(rows), max(map(len, rows))), PAD, dtype=np.int64)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return torch.from_numpy(padded)


def batch_bounds(lengths: Indices, max_tokens: int, max_rows: int = sys.maxsize) -> list[Bounds]:
    """Cut rows into runs of at most `max_tokens` once padded. A longer row goes alone."""
    ends = [0]
    while (start := ends[-1]) < len(lengths):
        most = min(max_rows, max_tokens // int(lengths[start]))
        longest = np.maximum.accumulate(lengths[start : start + most])
        fits = np.arange(1, len(longest) + 1) * longest <= max_tokens
        ends.append(start + max(int(fits.sum()), 1))
    return list(pairwise(ends))


def draw_rows(
    widths: NDArray[np.int32], sizes: Sequence[int], rates: Sequence[float], seed: int, epoch: int
) -> Rows:
    """Draw an epoch from corpora that lie end to end, each of its pairs `rate` times on average.

    A corpus is sorted by length, with ties in a random order, and sampled at even steps. So each
    epoch has other pairs of the same lengths, and with them the same number of batches.
    """
    if all(rate == 1 for rate in rates):
        return np.arange(len(widths))
    rng = np.random.default_rng([seed, epoch, 1])
    drawn = []
    for (start, end), rate in zip(pairwise(np.cumsum([0, *sizes])), rates, strict=True):
        size = end - start
        count = int(np.ceil(round(size * rate, 6)))
        by_length = start + np.lexsort((rng.permutation(size), widths[start:end]))
        drawn.append(by_length[np.arange(count) * size // max(count, 1)])
    return np.concatenate(drawn)


class Shuffled(Sampler[int]):
    """An epoch's rows in an order that depends on the seed and the epoch alone."""

    def __init__(self, rows: EpochRows, seed: int, epoch: int = 0) -> None:
        self.rows = rows
        self.seed = seed
        self.epoch = epoch
        self.count = len(rows(epoch))

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[int]:
        order = np.random.default_rng([self.seed, self.epoch]).permutation(self.rows(self.epoch))
        self.epoch += 1
        return map(int, order)


class LengthBuckets(Sampler[list[int]]):
    """Batches of pairs of similar length, so that little work goes to padding.

    With a seed, each pass is a new epoch: pairs of equal lengths change batches, and the batches
    are shuffled. That depends on the seed and the epoch alone, and never changes their number.
    """

    def __init__(
        self,
        pairs: EncodedPairs,
        rows: EpochRows,
        bounds: list[Bounds],
        seed: int | None,
        epoch: int,
    ) -> None:
        """`bounds` cuts an epoch's pairs into batches, once they are sorted by width."""
        self.widths = pairs.widths
        self.difference = pairs.src.lengths - pairs.tgt.lengths
        self.rows = rows
        self.bounds = bounds
        self.seed = seed
        self.epoch = epoch

    def __len__(self) -> int:
        return len(self.bounds)

    def __iter__(self) -> Iterator[list[int]]:
        rows = self.rows(self.epoch)
        tie_break = np.arange(len(rows))
        batch_order = np.arange(len(self))
        if self.seed is not None:
            rng = np.random.default_rng([self.seed, self.epoch])
            tie_break = rng.permutation(tie_break)
            batch_order = rng.permutation(batch_order)
            self.epoch += 1
        rows = rows[np.lexsort((tie_break, self.difference[rows], self.widths[rows]))]
        return (rows[slice(*self.bounds[batch])].tolist() for batch in batch_order)
