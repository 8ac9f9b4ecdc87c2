"""Index sequences to padded batches."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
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
    """Many index sequences, end to end in one flat array on disk."""

    def __init__(self, stem: Path) -> None:
        self.indices = np.load(f"{stem}.indices.npy")
        self.lengths = np.load(f"{stem}.lengths.npy")
        self.ends = self.lengths.cumsum()

    @staticmethod
    def write(stem: Path, sentences: Sequence[Sequence[int]]) -> None:
        np.save(f"{stem}.indices.npy", np.fromiter(chain.from_iterable(sentences), np.int32))
        np.save(f"{stem}.lengths.npy", np.fromiter(map(len, sentences), np.int32))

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


def cut_into_batches(
    order: Iterable[int], lengths: Sequence[int], max_tokens: int, max_rows: int = sys.maxsize
) -> list[list[int]]:
    """Cut `order` into runs of at most `max_tokens` once padded. A longer row goes alone."""
    batches: list[list[int]] = []
    longest = 0
    for row in order:
        longest = max(longest, lengths[row])
        if not batches or len(batches[-1]) >= min(max_rows, max_tokens // longest):
            batches.append([])
            longest = lengths[row]
        batches[-1].append(row)
    return batches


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
        self.src_lengths = pairs.src.lengths
        self.tgt_lengths = pairs.tgt.lengths - 1  # the decoder reads all but the last token
        self.max_tokens, self.seed = max_tokens, seed
        self.epoch = 0
        self.count = len(self.cut(np.arange(len(pairs))))

    def cut(self, tie_break: NDArray[np.int64]) -> list[list[int]]:
        longer = np.maximum(self.src_lengths, self.tgt_lengths)
        order = np.lexsort((tie_break, self.src_lengths - self.tgt_lengths, longer))
        return cut_into_batches(order.tolist(), longer.tolist(), self.max_tokens)

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[list[int]]:
        if self.seed is None:
            return iter(self.cut(np.arange(len(self.src_lengths))))
        rng = np.random.default_rng([self.seed, self.epoch])
        self.epoch += 1
        batches = self.cut(rng.permutation(len(self.src_lengths)))
        return (batches[index] for index in rng.permutation(len(batches)))
