"""Random segmentations of sentences that are already subwords.

SentencePiece can sample too, but its seed does not give the same samples in another process, so a
run could not be resumed. This code works on the indices of many sentences at once, end to end.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from data.alignment import Numbers, ranges, starts
from data.tokenizers import BLANK
from data.vocab import Vocab

NO_MERGE = 2**30  # a rank after all others
GONE = -1  # a symbol that has been merged into the one on its left

Scores = Mapping[str, float]  # SentencePiece's, for each piece of text


class Spellings:
    """For each index of a vocabulary, some indices that replace it."""

    def __init__(self, spellings: Sequence[Sequence[int]]) -> None:
        self.lengths = np.fromiter(map(len, spellings), int)
        self.starts = starts(self.lengths)
        self.indices = np.fromiter(chain.from_iterable(spellings), int)

    def of(self, tokens: Numbers) -> Numbers:
        return self.indices[ranges(self.starts[tokens], self.lengths[tokens])]


class SubwordDropout(ABC):
    def __init__(self, probability: float) -> None:
        self.probability = probability

    @abstractmethod
    def __call__(
        self, tokens: Numbers, lengths: Numbers, rng: Generator
    ) -> tuple[Numbers, Numbers]:
        """Return other tokens for sentences of these lengths, and the new lengths."""


class BpeDropout(SubwordDropout):
    """BPE-dropout (Provilkov et al., 2020, algorithm 1).

    A word begins as characters. In each round, each possible merge is dropped with the probability,
    and the best remaining one is made. The word is finished when none remains.
    """

    def __init__(self, probability: float, vocab: Vocab, scores: Scores) -> None:
        super().__init__(probability)
        self.size = len(vocab)
        ranked = sorted(scores, key=scores.__getitem__, reverse=True)
        self.merged = np.array([vocab[piece] for piece in ranked])  # by rank
        merges = {self.size**2: NO_MERGE}  # the last key, after that of any two tokens
        for rank, piece in enumerate(ranked):
            for cut in range(1, len(piece)):
                if piece[:cut] in scores and piece[cut:] in scores:
                    merges[vocab[piece[:cut]] * self.size + vocab[piece[cut:]]] = rank
        self.keys, self.ranks = np.array(sorted(merges.items())).T.copy()

        # What merges cannot build stays whole: specials, tags, bytes and a user's own symbols.
        spellings = [[vocab[char] for char in token] for token in vocab.itos]
        characters = Spellings(spellings)
        built = self.merge(characters.indices, characters.lengths, 0, np.random.default_rng(0))
        self.is_whole = built[characters.starts] != np.arange(self.size)
        for index in np.flatnonzero(self.is_whole).tolist():
            spellings[index] = [index]
        self.characters = Spellings(spellings)
        self.begins_word = self.is_whole | [token.startswith(BLANK) for token in vocab.itos]

    def __call__(
        self, tokens: Numbers, lengths: Numbers, rng: Generator
    ) -> tuple[Numbers, Numbers]:
        is_first = self.begins_word[tokens]
        is_first[1:] |= self.is_whole[tokens[:-1]]
        is_first[starts(lengths)] = True
        sizes = self.characters.lengths[tokens]
        word_lengths = np.add.reduceat(sizes, np.flatnonzero(is_first))
        symbols = self.merge(self.characters.of(tokens), word_lengths, self.probability, rng)
        is_left = symbols != GONE
        return symbols[is_left], np.add.reduceat(is_left, starts(sizes)[starts(lengths)])

    def rank(self, left: Numbers, right: Numbers) -> Numbers:
        keys = left * self.size + right
        found = self.keys.searchsorted(keys)
        return np.where(self.keys[found] == keys, self.ranks[found], NO_MERGE)

    def merge(self, symbols: Numbers, lengths: Numbers, dropout: float, rng: Generator) -> Numbers:
        """Merge the symbols of words of these lengths. All words take their rounds together."""
        symbols = symbols.copy()
        places = np.arange(len(symbols))  # of the symbols that are left in the unfinished words
        ranks = self.rank(symbols, np.roll(symbols, -1))  # of merging each with the next
        ranks[lengths.cumsum() - 1] = NO_MERGE
        while len(lengths):
            firsts = starts(lengths)
            offered = np.where(rng.random(len(ranks), np.float32) < dropout, NO_MERGE, ranks)
            # Each rank carries its position, so that one minimum gives both.
            best = np.minimum.reduceat(offered << 32 | np.arange(len(ranks)), firsts)
            goes_on = best >> 32 != NO_MERGE
            left = best[goes_on] & 0xFFFFFFFF
            merged = self.merged[ranks[left]]
            symbols[places[left]] = merged
            symbols[places[left + 1]] = GONE

            has_next = left + 2 < (firsts + lengths)[goes_on]
            ranks[left] = NO_MERGE
            ranks[left[has_next]] = self.rank(merged[has_next], symbols[places[left[has_next] + 2]])
            has_previous = left > firsts[goes_on]
            previous = left[has_previous] - 1
            ranks[previous] = self.rank(symbols[places[previous]], merged[has_previous])

            stays = goes_on.repeat(lengths)
            stays[left + 1] = False
            places = places[stays]
            ranks = ranks[stays]
            lengths = lengths[goes_on] - 1
        return symbols


class UnigramDropout(SubwordDropout):
    """A unigram model has no merges, so each of its pieces is dropped with the probability.

    The likeliest smaller pieces replace it, and each of those may be dropped in turn.
    """

    def __init__(self, probability: float, vocab: Vocab, scores: Scores) -> None:
        super().__init__(probability)
        splits = (best_split(token, scores) for token in vocab.itos)
        self.splits = Spellings([[vocab[piece] for piece in split] for split in splits])

    def __call__(
        self, tokens: Numbers, lengths: Numbers, rng: Generator
    ) -> tuple[Numbers, Numbers]:
        is_new: NDArray[np.bool_] = np.ones(len(tokens), bool)
        while is_new.any():
            is_dropped = is_new & (self.splits.lengths[tokens] > 1)
            is_dropped &= rng.random(len(tokens), np.float32) < self.probability
            sizes = np.where(is_dropped, self.splits.lengths[tokens], 1)
            smaller = self.splits.of(tokens[is_dropped])
            is_new = is_dropped.repeat(sizes)
            tokens = tokens.repeat(sizes)
            tokens[is_new] = smaller
            lengths = np.add.reduceat(sizes, starts(lengths))
        return tokens, lengths


def best_split(piece: str, scores: Scores) -> list[str]:
    """Return the likeliest smaller pieces that spell this one (Viterbi), or else the piece."""
    if scores.get(piece, 0) == 0:  # a special, a tag, a byte or a user's own symbol
        return [piece]
    best: list[tuple[float, list[str]]] = [(0, [])]  # for each length of a prefix
    for end in range(1, len(piece) + 1):
        options = [(-math.inf, [piece])]
        for start, (score, pieces) in enumerate(best):
            last = piece[start:end]
            if last in scores and last != piece and score > -math.inf:
                options.append((score + scores[last], [*pieces, last]))
        best.append(max(options))
    return best[-1][1]


def subword_dropout(probability: float, vocab: Vocab, scores: Scores) -> SubwordDropout:
    """Choose the method. BPE scores its pieces by their ranks, and unigram by log-probabilities."""
    is_bpe = all(score.is_integer() for score in scores.values())
    return (BpeDropout if is_bpe else UnigramDropout)(probability, vocab, scores)
