"""Word alignment by IBM Model 1 (Brown et al., 1993), with a preference for the diagonal.

    P(word j of one sentence comes from word i of the other) ∝ t(jth | ith) · e^(-λ |i/m - j/n|)

The preference is that of Dyer et al. (2013). t is learned by expectation maximisation.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import chain, count, pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

ITERATIONS = 5
TENSION = 3.0  # λ
NOWHERE = -1
BLOCK_CELLS = 6_000_000  # pairs of words that are aligned at a time; it bounds the memory
NOWHERE_WEIGHT = 0.3

Words = Sequence[Sequence[Hashable]]
Numbers = NDArray[np.int64]
T = TypeVar("T")


class Numbered(NamedTuple):
    words: Numbers  # of all sentences, end to end
    lengths: Numbers  # of each sentence
    spellings: list[Any]  # of each number


def align(sentences: Words, others: Words) -> list[list[int]]:
    """Return, for each word of each sentence, the position of its likeliest origin in the other.

    A word that is best explained by none of them comes from NOWHERE.
    """
    words, lengths, vocabulary = numbered(sentences)
    origins, choices, _ = numbered([["", *other] for other in others])  # "" is nowhere

    # A cell for each word and each of its possible origins, all in one flat array.
    sentence = np.repeat(np.arange(len(lengths)), lengths)  # (words,)
    place = (np.arange(len(words)) - starts(lengths)[sentence] + 0.5) / lengths[sentence]
    cells = choices[sentence]  # (words,)
    first_cell = starts(cells)
    word = np.arange(len(words)).repeat(cells)  # (cells,)
    at = ranges(starts(choices)[sentence], cells)  # (cells,), the place in `origins`

    choice = ranges(np.zeros_like(choices), choices)  # (origins,)
    origin_place = (choice - 0.5) / np.maximum(choices - 1, 1).repeat(choices)
    prior = np.exp(-TENSION * abs(origin_place[at] - place.repeat(cells)))
    prior[first_cell] = NOWHERE_WEIGHT

    # The table t has an entry for each two words that ever meet.
    entries, entry = unique_with_inverse((origins * len(vocabulary))[at] + words.repeat(cells))
    entry_origin = entries // len(vocabulary)
    weights = prior.copy()
    for _ in range(ITERATIONS):
        weights /= np.bincount(word, weights).repeat(cells)
        expected = np.bincount(entry, weights)
        table = expected / np.bincount(entry_origin, expected)[entry_origin]
        weights = table.take(entry) * prior

    best_cells = np.flatnonzero(weights == np.maximum.reduceat(weights, first_cell).repeat(cells))
    best = np.zeros(len(words), int)
    np.maximum.at(best, word[best_cells], choice[at[best_cells]])  # of equals, the last
    positions = (best - 1).tolist()
    return [positions[start:end] for start, end in pairwise([0, *lengths.cumsum().tolist()])]


def unique_with_inverse(keys: Numbers) -> tuple[Numbers, Numbers]:
    """Do what np.unique(keys, return_inverse=True) does, several times as fast.

    NumPy sorts numbers far faster than it finds their order, so each key carries its own index.
    """
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        return np.unique(keys, return_inverse=True)
    packed = keys << bits | np.arange(len(keys))
    packed.sort()
    ordered = packed >> bits
    is_first = np.ones(len(keys), bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    firsts = np.flatnonzero(is_first)
    inverse = np.empty_like(keys)
    inverse[packed & (1 << bits) - 1] = np.arange(len(firsts)).repeat(
        np.diff(firsts, append=len(keys))
    )
    return ordered[firsts], inverse


def numbered(sentences: Words) -> Numbered:
    """Give each different word a number, in the order in which they first occur."""
    numbers: dict[Any, int] = defaultdict(count().__next__)
    words = np.fromiter(map(numbers.__getitem__, chain.from_iterable(sentences)), int)
    return Numbered(words, np.fromiter(map(len, sentences), int), list(numbers))


def starts(lengths: Numbers) -> Numbers:
    return np.asarray(lengths.cumsum() - lengths)


def ranges(firsts: Numbers, lengths: Numbers) -> Numbers:
    """Return range(first, first + length) for each of them, end to end."""
    return np.asarray(np.arange(lengths.sum()) + (firsts - starts(lengths)).repeat(lengths))


def in_blocks(pairs: Sequence[T], cells: int) -> list[Sequence[T]]:
    """Divide sentence pairs, which have `cells` pairs of words, into blocks that fit in memory."""
    count = min(cells // BLOCK_CELLS + 1, len(pairs))
    return [pairs[start::count] for start in range(count)]
