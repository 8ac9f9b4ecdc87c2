"""Word alignment by IBM Model 1 (Brown et al., 1993), with a preference for the diagonal.

    P(word j of one sentence comes from word i of the other) ∝ t(jth | ith) · e^(-λ |i/m - j/n|)

The preference is that of Dyer et al. (2013). t is learned by expectation maximisation.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count, pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

ITERATIONS = 5
TENSION = 3.0  # λ
NOWHERE = -1
BLOCK_CELLS = 6_000_000  # pairs of words that are aligned at a time; it bounds the memory
NOWHERE_WEIGHT = 0.3

Words = Sequence[Sequence[str]]
T = TypeVar("T")


def align(sentences: Words, others: Words) -> list[list[int]]:
    """Return, for each word of each sentence, the position of its likeliest origin in the other.

    A word that is best explained by none of them comes from NOWHERE.
    """
    words, lengths = numbered(sentences)
    origins, choices = numbered([["", *other] for other in others])  # "" is nowhere

    # A cell for each word and each of its possible origins, all in one flat array.
    sentence = np.repeat(np.arange(len(lengths)), lengths)  # (words,)
    place = (np.arange(len(words)) - starts(lengths)[sentence] + 0.5) / lengths[sentence]
    first_cell = starts(choices[sentence])
    word = np.repeat(np.arange(len(words)), choices[sentence])  # (cells,)
    choice = np.arange(len(word)) - first_cell[word]
    origin = origins[starts(choices)[sentence[word]] + choice]
    distance = abs((choice - 0.5) / np.maximum(choices - 1, 1)[sentence[word]] - place[word])
    prior = np.where(choice == 0, NOWHERE_WEIGHT, np.exp(-TENSION * distance))

    # The table t has an entry for each two words that ever meet.
    entries, entry = np.unique(origin * len(words) + words[word], return_inverse=True)
    entry_origin, table = entries // len(words), np.ones(len(entries))
    for _ in range(ITERATIONS):
        weights = table[entry] * prior
        expected = np.bincount(entry, weights / np.bincount(word, weights)[word])
        table = expected / np.bincount(entry_origin, expected)[entry_origin]

    weights = table[entry] * prior
    is_best = weights == np.maximum.reduceat(weights, first_cell)[word]
    best = np.maximum.reduceat(choice * is_best, first_cell) - 1
    return [best[start:end].tolist() for start, end in pairwise([0, *lengths.cumsum()])]


def numbered(sentences: Words) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return all the words as numbers, end to end, and each sentence's length."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    words = [numbers[word] for sentence in sentences for word in sentence]
    return np.array(words, int), np.array([len(sentence) for sentence in sentences])


def starts(lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.asarray(lengths.cumsum() - lengths)


def in_blocks(pairs: Sequence[T], cells: int) -> list[Sequence[T]]:
    """Divide sentence pairs, which have `cells` pairs of words, into blocks that fit in memory."""
    count = min(cells // BLOCK_CELLS + 1, len(pairs))
    return [pairs[start::count] for start in range(count)]
