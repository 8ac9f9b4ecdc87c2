"""Minimum Bayes risk decoding (Kumar and Byrne, 2004) with chrF (Popović, 2015).

The likeliest translation is not always a typical one. This takes the candidate that agrees best
with all the others, as if each of them were the reference.
"""

from collections.abc import Sequence

from fastchrf import pairwise_chrf


def expected_chrf(candidates: Sequence[str]) -> list[float]:
    """Return each candidate's mean chrF against them all, from 0 to 1."""
    (rows,) = pairwise_chrf([list(candidates)], [list(candidates)])
    return [sum(row) / len(row) / 100 for row in rows]
