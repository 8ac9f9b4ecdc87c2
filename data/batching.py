"""Index sequences to padded batches."""

import sys
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import Dataset, Sampler

from config import PAD

Indices = Sequence[int] | NDArray[np.int32]
Batch = tuple[Tensor, Tensor]  # source and target, each (batch, its own longest row)


class Sentences:
    """Many index sequences, end to end in one flat array that is mapped from its file."""

    def __init__(self, stem: Path) -> None:
        self.lengths = np.fromfile(f"{stem}.lengths", np.int32)
        self.ends = self.lengths.cumsum()
        is_empty = not len(self.lengths)  # such a file cannot be mapped
        self.indices = self.lengths if is_empty else np.memmap(f"{stem}.indices", np.int32, "r")

    @staticmethod
    def write(stem: Path, sentences: Iterable[Sequence[int]]) -> None:
        lengths = array("i")
        with Path(f"{stem}.indices").open("wb") as file:
            for sentence in sentences:
                file.write(array("i", sentence))
                lengths.append(len(sentence))
        Path(f"{stem}.lengths").write_bytes(lengths)

    def __getitem__(self, row: int) -> Indices:
        return np.asarray(self.indices[self.ends[row] - self.lengths[row] : self.ends[row]])


class Pairs(Dataset[tuple[Indices, Indices]]):
    def __init__(self, src: Sentences, tgt: Sentences) -> None:
        self.src, self.tgt = src, tgt

    def __len__(self) -> int:
        return len(self.src.lengths)

    def __getitem__(self, row: int) -> tuple[Indices, Indices]:
        return self.src[row], self.tgt[row]


def pad(rows: Sequence[Indices]) -> Tensor:
    padded = np.full((len(rows), max(map(len, rows))), PAD, dtype=np.int64)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return torch.from_numpy(padded)


def collate(pairs: Sequence[tuple[Indices, Indices]]) -> Batch:
    sources, targets = zip(*pairs, strict=True)
    return pad(sources), pad(targets)


def batch_bounds(
    lengths: Indices, max_tokens: int, max_rows: int = sys.maxsize
) -> list[tuple[int, int]]:
    """Cut rows into runs of at most `max_tokens` once padded. A longer row goes alone."""
    ends = [0]
    while (start := ends[-1]) < len(lengths):
        most = min(max_rows, max_tokens // int(lengths[start]))
        longest = np.maximum.accumulate(lengths[start : start + most])
        fits = np.arange(1, len(longest) + 1) * longest <= max_tokens
        ends.append(start + max(int(fits.sum()), 1))
    return list(pairwise(ends))


class Shuffled(Sampler[int]):
    """Every row once. Each pass has a new order, which depends on the seed and `epoch` alone."""

    def __init__(self, rows: int, seed: int, epoch: int = 0) -> None:
        self.rows, self.seed, self.epoch = rows, seed, epoch

    def __len__(self) -> int:
        return self.rows

    def __iter__(self) -> Iterator[int]:
        order = np.random.default_rng([self.seed, self.epoch]).permutation(self.rows)
        self.epoch += 1
        return map(int, order)


class LengthBuckets(Sampler[list[int]]):
    """Batches of pairs of similar length, so that little work goes to padding.

    With a seed, each pass is a new epoch: pairs of equal lengths change batches, and the batches
    are shuffled. That depends on the seed and `epoch` alone, and never changes their number.
    """

    def __init__(self, pairs: Pairs, max_tokens: int, seed: int | None = None) -> None:
        src, tgt = pairs.src.lengths, pairs.tgt.lengths - 1  # the decoder reads all but the last
        self.longer, self.difference = np.maximum(src, tgt), src - tgt
        self.bounds = batch_bounds(np.sort(self.longer), max_tokens)
        self.seed, self.epoch = seed, 0

    def __len__(self) -> int:
        return len(self.bounds)

    def __iter__(self) -> Iterator[list[int]]:
        tie_break, turns = np.arange(len(self.longer)), np.arange(len(self))
        if self.seed is not None:
            rng = np.random.default_rng([self.seed, self.epoch])
            tie_break, turns = rng.permutation(tie_break), rng.permutation(turns)
            self.epoch += 1
        order = np.lexsort((tie_break, self.difference, self.longer))
        return (order[slice(*self.bounds[turn])].tolist() for turn in turns)
