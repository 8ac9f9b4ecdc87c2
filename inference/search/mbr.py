"""Minimum Bayes risk decoding (Kumar and Byrne, 2004) with chrF (Popović, 2015).

The likeliest translation is not always a typical one. This takes the candidate that agrees best
with all the others, as if each of them were the reference.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

ORDER, BETA = 6, 2  # sacreBLEU's


def expected_chrf(candidates: Sequence[str]) -> list[float]:
    """Each one's mean chrF against them all, from 0 to 1."""
    return list(map(float, pairwise_chrf(candidates).mean(1)))


def pairwise_chrf(texts: Sequence[str]) -> NDArray[np.float64]:
    """A row for each as the hypothesis, and a column for each as the reference."""
    letters = ["".join(text.split()) for text in texts]
    matches = np.stack([shared_ngrams(letters, n) for n in range(1, ORDER + 1)])
    totals = matches.diagonal(axis1=1, axis2=2)[:, :, None]  # (order, texts, 1)
    orders = np.maximum(((totals > 0) & (totals.swapaxes(1, 2) > 0)).sum(0), 1)
    precision = (matches / np.maximum(totals, 1)).sum(0) / orders
    recall = precision.T
    weighted = np.maximum(BETA**2 * precision + recall, 1e-16)
    return np.asarray((1 + BETA**2) * precision * recall / weighted)


def shared_ngrams(texts: Sequence[str], n: int) -> NDArray[np.float64]:
    """How many each two texts have in common. A repeated n-gram gets a column for each time."""
    columns: dict[tuple[str, int], int] = {}
    rows = []
    for text in texts:
        counts = Counter(text[at : at + n] for at in range(len(text) - n + 1))
        found = ((gram, time) for gram, count in counts.items() for time in range(count))
        rows.append([columns.setdefault(entry, len(columns)) for entry in found])
    has = np.zeros((len(texts), len(columns)))
    for marks, row in zip(has, rows, strict=True):
        marks[row] = 1
    return has @ has.T
