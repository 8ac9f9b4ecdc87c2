"""Texts such as __NULL__ or <range>, which a corpus has where a translation is missing.

A real short answer such as "Go away!" has many translations too. But those resemble each other, or
are about as short as it is. A filler's partners are like any lines of the corpus.
"""

from collections.abc import Collection, Iterable, Iterator
from itertools import compress, pairwise
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from data.alignment import Numbers
from data.corpora.cleaning import RATIO_SLACK, Report
from data.corpora.corpus import Split
from data.text import loose_form

FEW_PARTNERS = 5  # are enough if they are far longer than the text
FAR_LONGER = 2.0
MANY_PARTNERS = 20  # are enough unless they are all short
SHORT = 0.7  # of the corpus's usual length
RESEMBLANCE = 0.06  # beyond that of any two lines, by which two translations of one text show
COMPARED_LINES = 100
GRAM = 4  # bytes
MERGED = 1.4  # times its expected length, at which a line seems to hold the next one too


class Side(NamedTuple):
    lines: Collection[str]
    hashes: Numbers  # whatever the case and the blanks
    lengths: Numbers

    @classmethod
    def of(cls, lines: Collection[str]) -> "Side":
        hashes = np.fromiter(map(hash, map(loose_form, lines)), np.int64, len(lines))
        return cls(lines, hashes, np.fromiter(map(len, lines), np.int64, len(lines)))


def find_fillers(pairs: Split, report: Report) -> set[str]:
    """Return each spelling of the corpus's fillers, and name them in the report."""
    sides = Side.of(pairs.sources), Side.of(pairs.targets)
    hashes = [*filler_hashes(*sides), *filler_hashes(*sides[::-1])]
    fillers: set[str] = set()
    for side, other in (sides, sides[::-1]) if hashes else ():
        is_filler = np.isin(side.hashes, hashes)
        fillers.update(compress(side.lines, is_filler.tobytes()))
        if follows_merged_lines(is_filler, side, other):
            report.notes.append(
                "warning: The lines before the placeholders are too long for their partners. They "
                "may be merged verses or sentences, so check them."
            )
    if fillers:
        listed = ", ".join(repr(text[:40]) for text in sorted(fillers)[:10])
        report.notes.append(f"Taken for placeholders, beside many unrelated sentences: {listed}")
    return fillers


def filler_hashes(side: Side, other: Side) -> Iterator[int]:
    """Yield the hash of each text on this side that stands beside many unrelated ones."""
    rows = np.flatnonzero((side.lengths > 0) & (other.lengths > 0) & (side.hashes != other.hashes))
    groups = list(repeated_texts(side.hashes, other.hashes, rows))
    if not groups:
        return
    # The ratio of lengths comes from the other pairs, since most may have a filler.
    ordinary = np.setdiff1d(rows, np.concatenate(groups), assume_unique=True)
    ratio = np.median(other.lengths[ordinary] / side.lengths[ordinary]) if len(ordinary) else 1
    usual_length = np.median(other.lengths[rows])

    suspects = []
    for group in groups:
        length = np.median(other.lengths[group])
        is_far_longer = length > FAR_LONGER * (ratio * side.lengths[group[0]] + RATIO_SLACK)
        has_many = len(set(other.hashes[group].tolist())) >= MANY_PARTNERS
        if is_far_longer or (has_many and length >= SHORT * usual_length):
            suspects.append(spread_sample(group))
    if suspects:
        any_lines, *partners = lines_at(other.lines, [spread_sample(rows), *suspects])
        chance = resemblance(any_lines)
        for group, lines in zip(suspects, partners, strict=True):
            if resemblance(lines) < chance + RESEMBLANCE:
                yield int(side.hashes[group[0]])


def repeated_texts(texts: Numbers, partners: Numbers, rows: Numbers) -> Iterator[Numbers]:
    """Yield the rows of each text that has at least FEW_PARTNERS different partners."""
    distinct, counts = np.unique(texts[rows], return_counts=True)
    rows = rows[np.isin(texts[rows], distinct[counts >= FEW_PARTNERS])]
    rows = rows[texts[rows].argsort(kind="stable")]
    for group in np.split(rows, np.flatnonzero(np.diff(texts[rows])) + 1):
        if len(set(partners[group].tolist())) >= FEW_PARTNERS:
            yield group


def spread_sample(rows: Numbers) -> Numbers:
    """Draw some of the rows in a fixed random order, since neighbours resemble each other."""
    return np.random.default_rng(1).choice(rows, min(len(rows), COMPARED_LINES), replace=False)


def lines_at(lines: Collection[str], groups: list[Numbers]) -> list[list[str]]:
    """Look up each group of rows, in one pass over the lines."""
    is_wanted = np.zeros(len(lines), bool)
    is_wanted[np.concatenate(groups)] = True
    wanted = zip(np.flatnonzero(is_wanted), compress(lines, is_wanted.tobytes()), strict=True)
    by_row = dict(wanted)
    return [[by_row[row] for row in group] for group in groups]


def resemblance(lines: Iterable[str]) -> float:
    """Return the mean share of n-grams that each line has in common with the next."""
    grams = []
    for line in lines:
        text = line.casefold().encode(errors="replace")
        grams.append({text[at : at + GRAM] for at in range(max(len(text) - GRAM + 1, 1))})
    return fmean(len(one & other) / len(one | other) for one, other in pairwise(grams))


def follows_merged_lines(is_filler: NDArray[np.bool_], side: Side, other: Side) -> bool:
    """Whether the lines before the fillers are too long, as where a Bible joins two verses."""
    ratios = side.lengths / np.maximum(other.lengths, 1)
    is_alone = is_filler & (side.hashes != other.hashes)
    before = ratios[:-1][is_alone[1:] & ~is_filler[:-1]]
    return bool(len(before) and np.median(before) > MERGED * np.median(ratios[~is_filler]))
