"""Which line translates which, by lengths (Gale and Church, 1993) and by words (Moore, 2002).

Each source is scored against the targets near it, and dynamic programming finds the best path
through those scores. A path's pairs teach a dictionary, which gives a better path, until it stays.
"""

from collections import Counter
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import regex
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from data.alignment import NOWHERE, Numbers, align, numbered, ranges, starts, unique_with_inverse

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

Scores = NDArray[np.float64]  # (sources, offsets)
Links = NDArray[np.int64]  # (pairs, 2): the rows of a source and of its target, both rising


class Rules(NamedTuple):
    """What counts as evidence, although it misleads. Only stored runs use these."""

    by_numbers: bool = False  # floor 2 is rightly `1. Stock`
    by_copies: bool = False  # a corpus in both directions has each line on the other side too


def align_sentences(sources: list[str], targets: list[str], rules: Rules) -> tuple[Links, Scores]:
    """Pair the lines of two lists. One without a partner is in no link.

    Each link has a score, which is above 0 if it fits better than its neighbours would, and NaN if
    a side is empty. The shorter list is padded with empty lines, and links may lead to those.
    """
    size = max(len(sources), len(targets))
    if not size:
        return np.zeros((0, 2), int), np.zeros(0)
    sources = sources + [""] * (size - len(sources))
    targets = targets + [""] * (size - len(targets))
    words = WordScores(*numbered_stems([*sources, *targets], rules.by_numbers))
    lengths = np.sqrt(list(map(len, sources)))
    near = nearby(np.sqrt(list(map(len, targets))))
    exists = nearby(np.ones(size, bool))
    has_text = (lengths[:, None] > 0) & (near > 0)  # a blank side tells nothing
    if not rules.by_copies:
        has_text &= ~is_shifted_copy(sources, targets)

    links = np.arange(len(sources))[:, None].repeat(2, 1)
    fit = np.zeros(near.shape)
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
    return links, np.where(has_text, fit, np.nan)[cells_of(links)]


def numbered_stems(lines: list[str], by_numbers: bool) -> tuple[Numbers, Numbers]:
    """Return each line's different stems as numbers, end to end, and how many each line has."""

    def as_read(text: str) -> str:
        return text if by_numbers else DIGITS.sub("0", text)

    # The stems of each different chunk are found once, and then copied to its places.
    cut = (
        as_read(line)[:MOST_CHARACTERS] if len(line) > MOST_CHARACTERS else line for line in lines
    )
    chunks, chunk_counts, spellings = numbered(list(map(str.split, cut)))
    stems, stem_counts, _ = numbered([STEM.findall(as_read(c).casefold()) for c in spellings])
    stems = stems[ranges(starts(stem_counts)[chunks], stem_counts[chunks])]
    rows = np.arange(len(lines)).repeat(chunk_counts).repeat(stem_counts[chunks])

    _, occurrence = unique_with_inverse(rows * (stems.max(initial=0) + 1) + stems)
    first = np.full(len(stems), len(stems))
    np.minimum.at(first, occurrence, np.arange(len(stems)))
    is_first = first[occurrence] == np.arange(len(stems))
    return stems[is_first], np.bincount(rows[is_first], minlength=len(lines))


def nearby(values: NDArray[Any]) -> NDArray[Any]:
    """Return the targets' values at each offset from each source, and 0 beyond the ends."""
    return sliding_window_view(np.pad(values, REACH), len(OFFSETS))


def is_shifted_copy(sources: list[str], targets: list[str]) -> NDArray[np.bool_]:
    """Mark the cells, apart from those of the pairs as they stand, whose two lines are equal."""
    source_numbers, target_numbers = np.split(numbered([sources, targets]).words + 1, 2)
    return np.asarray((nearby(target_numbers) == source_numbers[:, None]) & (OFFSETS != 0))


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

    def __init__(self, words: Numbers, counts: Numbers) -> None:
        """`counts` has the number of words in each source, and then in each target."""
        self.size = len(counts) // 2
        self.stride = len(counts) + 2 * REACH
        rows = np.tile(np.arange(self.size), 2).repeat(counts)
        sides = np.split(words * self.stride + rows, [counts[: self.size].sum()])
        # Each word with each row that has it, as one sorted number.
        in_sources, self.in_targets = map(np.sort, sides)
        self.words, self.rows = np.divmod(in_sources, self.stride)
        self.numbers = words.tolist()
        self.counts = counts
        self.bounds = [0, *counts.cumsum().tolist()]
        self.shares = np.bincount(
            self.in_targets // self.stride, minlength=words.max(initial=0) + 1
        )
        self.shares = (self.shares + 0.5) / self.size  # of the targets that have each word

    def scores(self, links: Links) -> Scores:
        translations, chances = self.dictionary(links)
        odds = (chances / self.shares[translations])[self.words]
        words, rows, odds = self.words[odds > 1], self.rows[odds > 1], odds[odds > 1]
        wanted = translations[words] * self.stride + rows - REACH
        first, end = self.in_targets.searchsorted([wanted, wanted + len(OFFSETS)])
        hit = np.arange(len(wanted)).repeat(end - first)
        matches = self.in_targets[ranges(first, end - first)]
        cells = rows[hit] * len(OFFSETS) + matches - wanted[hit]
        sums = np.bincount(cells, WORD_WEIGHT * np.log1p(odds)[hit], self.size * len(OFFSETS))
        return np.asarray(sums, float).reshape(self.size, -1)

    def words_of(self, row: int) -> list[int]:
        return list(self.numbers[self.bounds[row] : self.bounds[row + 1]])

    def dictionary(self, links: Links) -> tuple[NDArray[np.int64], Scores]:
        """Each word's translation, by default itself, and the chance of finding that."""
        rows = links + np.array([0, self.size])  # the targets follow the sources
        cells = int(self.counts[rows].prod(1).sum())
        sample = rows[:: cells // LEARNED_CELLS + 1].T.tolist()
        sources, targets = (list(map(self.words_of, side)) for side in sample)
        counts = Counter(
            (word, target[at])
            for source, target, origins in zip(
                sources, targets, align(sources, targets), strict=True
            )
            for word, at in zip(source, origins, strict=True)
            if at != NOWHERE
        )
        seen = np.bincount(
            np.fromiter(chain.from_iterable(sources), int), minlength=len(self.shares)
        )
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
    totals = paired[0]
    skipped = skipping[-1, 1:]
    costs = np.full(len(OFFSETS), GAP_COST)  # NumPy would convert a number anew for each row
    for row, (gaps, shifted) in enumerate(zip(skipping[:-1, :-1], skipping[:-1, 1:], strict=True)):
        opened = np.maximum(totals - costs, skipped)  # skips a source
        np.maximum.accumulate(opened, out=gaps)  # skips targets
        skipped = shifted
        if row < len(scores):
            totals = np.add(np.maximum(totals, gaps), scores[row], out=paired[row + 1])

    row = len(scores)
    at = REACH
    links = []
    while row:
        if (total := skipping[row, at]) > paired[row, at]:
            while paired[row, at] - GAP_COST != total:
                row, at = (row, at - 1) if skipping[row, at - 1] == total else (row - 1, at + 1)
        if row:
            row -= 1
            links.append((row, row + at - REACH))
    return np.array(links[::-1], int).reshape(-1, 2)
