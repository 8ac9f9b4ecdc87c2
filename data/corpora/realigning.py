"""Mending shifted lines in a corpus of any size, and saying where they are."""

from collections.abc import Collection, Iterable, Iterator
from itertools import compress, islice, repeat

import numpy as np
from numpy.typing import NDArray

from config import CorpusConfig
from data.corpora.cleaning import Report
from data.corpora.corpus import Split
from data.corpora.long_shifts import lines_with_partners
from data.corpora.sentence_alignment import Links, Rules, Scores, align_sentences
from data.parallel import BLOCK_PAIRS, worker_pool

BLOCK = BLOCK_PAIRS  # pairs that are aligned at a time, which bounds the memory
OVERLAP = 200  # a block's last lines are aligned again, with the next
# The sides look unrelated once their fits have fallen short by UNRELATED_DEFICIT in all. Unrelated
# lines score about 0, and right sentences over 1. A right list of words may score 0 too.
LEAST_SENTENCE_FIT = 0.3
LEAST_WORD_FIT = -0.15
UNRELATED_DEFICIT = 60.0

Stretch = dict[str, tuple[int, int]]  # by language, the first and the last of some rows


def realigned(
    pairs: Split, config: CorpusConfig, report: Report, ignored: Collection[str] = ()
) -> Split:
    """Mend shifted lines, drop those without a partner, and record both in `report`.

    A line that is among the `ignored` ones is no evidence either way.
    """
    evidence = pairs.blanked(ignored)
    order = 1 if config.src_lang < config.tgt_lang else -1  # both directions get the same pairs
    ones, others = evidence.sides[::order]
    links, fits = link_lines(ones, others, config.early_rules)
    links = links[:, ::order]
    describe(irregular_stretches(links, len(pairs), config), config, report)
    report.unrelated_from = unrelated_from(evidence, links, fits, report)
    if len(links) == len(pairs):
        return pairs
    sources, targets = (pairs.where(is_among(rows, len(pairs))) for rows in links.T)
    return Split(sources.sources, targets.targets, sources.lines)


def is_among(rows: NDArray[np.int64], count: int) -> bytes:
    """Return a mask of these rows among so many."""
    mask = np.zeros(count, bool)
    mask[rows] = True
    return mask.tobytes()


def link_lines(
    ones: Collection[str], others: Collection[str], early_rules: Collection[str]
) -> tuple[Links, Scores]:
    """Return the rows that translate each other, and how well each two fit."""
    rules = Rules(
        by_numbers="realign_freely" in early_rules,
        by_copies="realign_nearby" in early_rules,
    )
    with worker_pool() as workers:
        workers.start_for(len(ones))
        if "realign_nearby" in early_rules:
            one_rows = other_rows = np.arange(len(ones))
        else:
            one_rows, other_rows = lines_with_partners(ones, others)
        one_mask = is_among(one_rows, len(ones))
        other_mask = is_among(other_rows, len(others))

        def blocks() -> Iterator[tuple[list[str], list[str]]]:
            return in_blocks(compress(ones, one_mask), compress(others, other_mask))

        # Unless a shift crosses its start, a block can be aligned before the last one is done.
        jobs = ((*window, rules) for window in overlapping(blocks()))
        guesses = workers.starmap(align_sentences, jobs) if workers.pool else None
        links, fits = zip(*linked_blocks(blocks(), guesses, rules), strict=True)
    one_links, other_links = np.concatenate(links).T
    return np.stack([one_rows[one_links], other_rows[other_links]], 1), np.concatenate(fits)


def in_blocks(ones: Iterator[str], others: Iterator[str]) -> Iterator[tuple[list[str], list[str]]]:
    """Yield BLOCK lines of each side at a time. The last block is shorter, and may be empty."""
    while True:
        block = list(islice(ones, BLOCK)), list(islice(others, BLOCK))
        yield block
        if is_last(*block):
            return


def is_last(ones: list[str], others: list[str]) -> bool:
    return max(len(ones), len(others)) < BLOCK


def overlapping(
    blocks: Iterable[tuple[list[str], list[str]]],
) -> Iterator[tuple[list[str], list[str]]]:
    """Begin each block with the last OVERLAP lines of the one before."""
    ones: list[str] = []
    others: list[str] = []
    for new_ones, new_others in blocks:
        ones = ones[-OVERLAP:] + new_ones
        others = others[-OVERLAP:] + new_others
        yield ones, others


def linked_blocks(
    blocks: Iterable[tuple[list[str], list[str]]],
    guesses: Iterator[tuple[Links, Scores]] | None,
    rules: Rules,
) -> Iterator[tuple[Links, Scores]]:
    """Yield each block's links. The lines after its last link are carried over to the next."""
    ones: list[str] = []
    others: list[str] = []
    start = np.zeros(2, int)  # the rows of ones[0] and others[0]
    for number, block in enumerate(blocks):
        is_as_guessed = (start == max(number * BLOCK - OVERLAP, 0)).all()
        ones += block[0]
        others += block[1]
        guess = next(guesses) if guesses else None
        links, fits = guess if guess and is_as_guessed else align_sentences(ones, others, rules)
        margin = 0 if is_last(*block) else OVERLAP
        is_settled = (links < [len(ones) - margin, len(others) - margin]).all(1)
        links = links[is_settled]
        yield start + links, fits[is_settled]
        if len(links):
            used = links[-1] + 1
            del ones[: used[0]]
            del others[: used[1]]
            start = start + used


def describe(irregular: Iterable[Stretch], config: CorpusConfig, report: Report) -> None:
    """Record the shifted stretches and the lines without a partner."""
    stretches = list(irregular)
    places = report.places_of(row for s in stretches for span in s.values() for row in span)
    for stretch in stretches:
        spans = []
        for lang, span in stretch.items():
            spans.append(f"{lang} at {' to '.join(dict.fromkeys(places[row] for row in span))}")
        label = "Shifted" if len(stretch) == 2 else "No partner"
        report.shifts.append(f"{label}: {' goes with '.join(spans)}.")
        if stretch.keys() == {config.src_lang}:
            first, last = stretch[config.src_lang]
            report.discard("without a partner", places[first], count=last - first + 1)


def irregular_stretches(links: Links, count: int, config: CorpusConfig) -> Iterator[Stretch]:
    """Yield, in order, each stretch of lines that have no partner or are shifted."""
    langs = config.direction
    bounded = np.concatenate([[[-1, -1]], links, [[count, count]]])
    gaps = np.flatnonzero((np.diff(bounded, axis=0) != 1).any(1))  # each follows that link
    first = 0
    for last in gaps.tolist():
        if bounded[last, 0] != bounded[last, 1]:
            yield {
                lang: (bounded[first, side], bounded[last, side]) for side, lang in enumerate(langs)
            }
        for side, lang in sorted(enumerate(langs), key=lambda entry: entry[1]):
            before, after = bounded[last : last + 2, side].tolist()
            if after - before > 1:
                yield {lang: (before + 1, after - 1)}
        first = last + 1


def unrelated_from(pairs: Split, links: Links, fits: Scores, report: Report) -> str:
    """Return the place, if any, from which the pairs fit no better than chance (Page's CUSUM)."""
    blanks = [np.fromiter(map(str.count, side, repeat(" ")), int) for side in pairs.sides]
    is_sentence = np.maximum(blanks[0][links[:, 0]], blanks[1][links[:, 1]]) >= 2
    least = np.where(is_sentence, LEAST_SENTENCE_FIT, LEAST_WORD_FIT)
    shortfall = np.concatenate([[0], np.nan_to_num(least - fits).cumsum()])
    alarms = np.flatnonzero(shortfall - np.minimum.accumulate(shortfall) > UNRELATED_DEFICIT)
    if not len(alarms):
        return ""
    row = int(links[shortfall[: alarms[0]].argmin(), 0])
    return report.places_of([row])[row]
