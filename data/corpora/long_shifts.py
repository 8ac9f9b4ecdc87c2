"""Finding shifts that are too long for the sentence aligner, by the lines' lengths alone.

A sentence's length follows its translation's closely. So the lengths of a window of sources
correlate with the targets' at one offset only, which a cross-correlation finds.
"""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from data.corpora.sentence_alignment import REACH, Scores

WINDOW = 100  # lines
FARTHEST = 2000  # lines by which a shift can change at once
TREND_LINES = 21  # over which a corpus that is sorted by length is about even
# Correlations. Unrelated windows have 0 ± 0.1, and most right ones over 0.7.
POOR, CLEAR = 0.35, 0.6
COPIED = 0.99  # no translation follows so closely; the other side repeats the same lines

Rows = NDArray[np.int64]


def lines_with_partners(ones: Collection[str], others: Collection[str]) -> tuple[Rows, Rows]:
    """Return the rows of each side that remain when the lines that cause a long shift are cut."""
    one_lengths = relative_lengths(ones)
    other_lengths = relative_lengths(others)
    keep_one = np.ones(len(ones), bool)
    keep_other = np.ones(len(others), bool)
    offset = 0  # of a line's partner, in the last window that fitted
    mended = 0  # the part of the offset that cuts have removed
    fitted = 0  # where that window began
    for start in range(0, len(ones) - WINDOW + 1, WINDOW):
        found = find_offset(one_lengths[start : start + WINDOW], other_lengths, start + offset)
        if found is None:
            continue
        before = offset
        offset = found - start
        if abs(offset - mended) > REACH:
            row = change_point(one_lengths, other_lengths, fitted, start + WINDOW, before, offset)
            keep_one[row : row + max(mended - offset, 0)] = False
            partner = max(row + before, 0)
            keep_other[partner : partner + max(offset - mended, 0)] = False
            mended = offset
        fitted = start
    return np.flatnonzero(keep_one), np.flatnonzero(keep_other)


def relative_lengths(lines: Collection[str]) -> Scores:
    """Return how much longer each line is than those around it, in standard deviations."""
    lengths: Scores = np.sqrt(np.fromiter(map(len, lines), float, len(lines)))
    if len(lengths) < WINDOW:
        return lengths
    padded = np.pad(lengths, TREND_LINES // 2, "reflect")
    trend = np.convolve(padded, np.ones(TREND_LINES) / TREND_LINES, "valid")
    relative: Scores = (lengths - trend) / ((lengths - trend).std() + 1e-9)
    return relative.clip(-2, 2)  # so that one long line cannot decide


def correlations(window: Scores, lengths: Scores) -> Scores:
    """Correlate the window with each stretch of its size."""
    if len(lengths) < WINDOW:
        return np.zeros(1)
    squares = np.concatenate([[0], (lengths**2).cumsum()])
    norms = np.sqrt((squares[WINDOW:] - squares[:-WINDOW]).clip(0) * window.dot(window))
    return np.asarray(np.correlate(lengths, window, "valid") / (norms + 1))


def find_offset(window: Scores, lengths: Scores, expected: int) -> int | None:
    """Return the row at which the window's partners begin, or None if that is unclear."""
    if correlations(window, lengths[max(expected, 0) : expected + WINDOW])[0] > POOR:
        return expected
    first = max(expected - FARTHEST, 0)
    scores = correlations(window, lengths[first : expected + FARTHEST + WINDOW])
    scores[scores > COPIED] = 0
    return first + int(scores.argmax()) if scores.max() > CLEAR else None


def change_point(ones: Scores, others: Scores, start: int, end: int, old: int, new: int) -> int:
    """Return the row between `start` and `end` from which the old offset no longer holds."""
    rows = np.arange(start, end)
    after = rows + max(old - new, 0)  # past the lines without a partner

    def errors(rows: Rows, offset: int) -> Scores:
        return abs(ones.take(rows, mode="clip") - others.take(rows + offset, mode="clip"))

    gains = np.concatenate([[0], (errors(after, new) - errors(rows, old)).cumsum()])
    return start + int(gains.argmax())
