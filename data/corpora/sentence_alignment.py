"""Which line translates which, by lengths (Gale and Church, 1993) and by words (Moore, 2002).

Each source is scored against the targets near it, and dynamic programming finds the best path
through those scores. A path's pairs teach a dictionary, which gives a better path, until it stays.
"""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

import numpy as np
import regex
from numpy.typing import NDArray

from data.alignment import NOWHERE, Words, align, numbered, starts

REACH = 32  # the most lines by which a source and its target are apart
OFFSETS = np.arange(-REACH, REACH + 1)
STEM = regex.compile(r"\p{Han}|\m\w{1,4}|[^\w\s]")  # a word's first letters, or a sign
DIGITS = regex.compile(r"\d+")
LEARNED_CELLS = 500_000  # the dictionary is learned from this many pairs of words
WINDOW = 101  # lines; the ratio of lengths is local, as a corpus may join prose and a word list
MOST_CHARACTERS = 1000  # of a line, whose words are read
PASSES = 4
# Fitted with benchmarks/shifted_lines.py. The first three are in natural logarithms.
GAP_COST, PAIR_BONUS, CLEAR_SCORE = 10.0, 0.9, 0.5
WORD_WEIGHT = 0.65  # below 1, since a sentence's words are not independent
NOISE = 0.1  # the share of right pairs that look wrong

stems_of_word = lru_cache(50_000)(STEM.findall)

Scores = NDArray[np.float64]  # (sources, offsets)
Links = NDArray[np.int64]  # (pairs, 2): the rows of a source and of its target, both rising


def align_sentences(
    sources: Sequence[str], targets: Sequence[str], by_numbers: bool = False
) -> tuple[Links, Scores]:
    """Pair the lines of two lists of one length. One without a partner is in no link.

    Each link has a score, which is above 0 if it fits better than its neighbours would. Numbers
    are no evidence unless `by_numbers`, since floor 2 is rightly `1. Stock`.
    """
    sides = sources, targets
    read = (side if by_numbers else [DIGITS.sub("0", line) for line in side] for side in sides)
    words = WordScores(*(list(map(stems, side)) for side in read))
    lengths, tgt_lengths = (np.sqrt([len(line) for line in side]) for side in sides)
    columns = np.arange(len(sources))[:, None] + OFFSETS
    exists, near = (columns >= 0) & (columns < len(targets)), tgt_lengths.take(columns, mode="clip")
    has_text = exists & (lengths[:, None] * near > 0)  # a blank side tells nothing

    links = np.arange(len(sources))[:, None].repeat(2, 1)
    fit = np.zeros(columns.shape)
    for done in range(PASSES):
        known = links[has_text[cells_of(links)]]
        if not len(known):
            break
        evidence = words.scores(known)
        odds = length_odds(lengths, near, known) * np.exp(evidence - evidence.max(1)[:, None])
        odds /= odds.sum(1, where=has_text)[:, None] / (has_text.sum(1)[:, None] + 1e-9) + 1e-300
        scores = fit = np.log(NOISE + (1 - NOISE) * odds, where=has_text, out=np.zeros_like(odds))
        if done:  # where even the best path is no better than chance, the scores are mere noise
            scores = fit * (local_mean(fit, known) / CLEAR_SCORE).clip(0, 1)
        before, links = links, best_path(np.where(exists, scores + PAIR_BONUS, -np.inf))
        if np.array_equal(links, before):
            break
    return links, fit[cells_of(links)]


def stems(line: str) -> list[str]:
    words = line[:MOST_CHARACTERS].casefold().split()
    return list(dict.fromkeys(chain.from_iterable(map(stems_of_word, words))))


def cells_of(links: Links) -> tuple[Links, Links]:
    return links[:, 0], links[:, 1] - links[:, 0] + REACH


def local_mean(values: Scores, links: Links) -> Scores:
    """The mean of the values at the links around each source, (sources, 1)."""
    padded = np.pad(values[cells_of(links)], WINDOW // 2, "mean", stat_length=WINDOW)
    means = np.convolve(padded, np.ones(WINDOW) / WINDOW, "valid")
    return np.interp(np.arange(len(values)), links[:, 0], means)[:, None]


def length_odds(lengths: Scores, near: Scores, links: Links) -> Scores:
    """How well the square roots of two lengths agree, by Student's t with 3 degrees of freedom."""
    source_lengths = np.broadcast_to(lengths[:, None], near.shape)
    error = near - source_lengths * (local_mean(near, links) / local_mean(source_lengths, links))
    spread = local_mean(abs(error), links) + 0.05
    return 1 / (3 + (error / spread) ** 2) ** 2


class WordScores:
    """Rewards each word whose translation is in a target, the more so the rarer that is."""

    def __init__(self, sources: Words, targets: Words) -> None:
        self.size = len(sources)
        words, counts = numbered([*sources, *targets])  # so one spelling has one number
        self.stride = len(counts) + 2 * REACH
        rows = np.r_[: len(sources), : len(targets)].repeat(counts)
        sides = np.split(words * self.stride + rows, [counts[: len(sources)].sum()])
        # Each word with each row that has it, as one sorted number.
        in_sources, self.in_targets = map(np.sort, sides)
        self.words, self.rows = np.divmod(in_sources, self.stride)
        self.numbers = np.split(words, counts.cumsum())
        self.shares = np.bincount(self.in_targets // self.stride, minlength=len(words))
        self.shares = (self.shares + 0.5) / len(targets)  # of the targets that have each word

    def scores(self, links: Links) -> Scores:
        translations, chances = self.dictionary(links)
        odds = (chances / self.shares[translations])[self.words]
        words, rows, odds = self.words[odds > 1], self.rows[odds > 1], odds[odds > 1]
        wanted = translations[words] * self.stride + rows - REACH
        first, end = self.in_targets.searchsorted([wanted, wanted + len(OFFSETS)])
        hit = np.arange(len(wanted)).repeat(end - first)
        matches = self.in_targets[np.arange(len(hit)) + (first - starts(end - first))[hit]]
        cells = rows[hit] * len(OFFSETS) + matches - wanted[hit]
        sums = np.bincount(cells, WORD_WEIGHT * np.log1p(odds)[hit], self.size * len(OFFSETS))
        return np.asarray(sums, float).reshape(self.size, -1)

    def dictionary(self, links: Links) -> tuple[NDArray[np.int64], Scores]:
        """Each word's translation, by default itself, and the chance of finding that."""
        numbers, shift = self.numbers, self.size
        cells = sum(len(numbers[i]) * len(numbers[shift + j]) for i, j in links.tolist())
        sample = links[:: cells // LEARNED_CELLS + 1].tolist()
        pairs = [(numbers[i].tolist(), numbers[shift + j].tolist()) for i, j in sample]
        counts, seen = Counter[tuple[int, int]](), np.zeros(len(self.shares))
        found_origins = align(*zip(*pairs, strict=True))
        for (source, target), origins in zip(pairs, found_origins, strict=True):
            linked = zip(source, origins, strict=True)
            counts.update((word, target[at]) for word, at in linked if at != NOWHERE)
            seen[source] += 1
        translations, totals = np.arange(len(seen)), np.ones(len(seen))
        for (word, other), count in reversed(counts.most_common()):
            if count > 2:  # a word of one or two pairs would only confirm those, right or wrong
                translations[word], totals[word] = other, count - 2
        return translations, totals / (seen + 3)


def best_path(scores: Scores) -> Links:
    """The links with the highest total score, less GAP_COST for each gap, whatever its size."""
    # The best totals before each row and offset, of paths that end in a pair, and in a gap.
    paired = np.full((len(scores) + 1, len(OFFSETS)), -np.inf)
    skipping = np.full((len(scores) + 2, len(OFFSETS) + 1), -np.inf)
    paired[0, REACH] = 0
    for row in range(len(paired)):
        opened = np.maximum(paired[row] - GAP_COST, skipping[row - 1, 1:])  # skips a source
        gaps = np.maximum.accumulate(opened, out=skipping[row, :-1])  # skips targets
        if row < len(scores):
            paired[row + 1] = np.maximum(paired[row], gaps) + scores[row]

    row, at, links = len(scores), REACH, []
    while row:
        if (total := skipping[row, at]) > paired[row, at]:
            while paired[row, at] - GAP_COST != total:
                row, at = (row, at - 1) if skipping[row, at - 1] == total else (row - 1, at + 1)
        if row:
            row -= 1
            links.append((row, row + at - REACH))
    return np.array(links[::-1], int).reshape(-1, 2)
