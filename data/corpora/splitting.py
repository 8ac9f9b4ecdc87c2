"""Which of a corpus's pairs are set aside for validation."""

import zlib
from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from data.alignment import unique_with_inverse
from data.corpora.corpus import Split

VALIDATION_SHARE = 0.1
MAX_VALIDATION_PAIRS = 1000
SEED = 1  # not --seed, so that all runs on a corpus are scored on the same pairs


def choose_validation(pairs: Split, early_rules: Collection[str] = ()) -> NDArray[np.bool_]:
    """Return a mask of the pairs to set aside, which is empty if no two can be kept apart.

    Pairs that share a sentence form a group, and a hash of its text decides. So the split is the
    same in either direction and any order, and mostly stays when the corpus grows. Small groups
    are taken first, since a large one would fill the split by itself. An untranslated pair would
    reward copying, so it is taken only if the corpus has nothing else.
    """
    sources = hashes(pairs.sources)
    targets = hashes(pairs.targets)
    groups = sources if "split_by_sources" in early_rules else linked_groups(sources, targets)
    distinct, counts = np.unique(groups, return_counts=True)
    if len(distinct) < 2:
        return np.zeros(len(groups), bool)
    order = counts.argsort(kind="stable")
    has_copy = np.isin(distinct, groups[sources == targets])
    if not (has_copy.all() or "validate_on_copies" in early_rules):
        order = order[~has_copy[order]]
    wanted = min(int(VALIDATION_SHARE * len(groups)), MAX_VALIDATION_PAIRS)
    taken = max(int((counts[order].cumsum() <= wanted).sum()), 1)
    return np.isin(groups, distinct[order[:taken]])


def hashes(lines: Iterable[str]) -> NDArray[np.int64]:
    return np.fromiter((zlib.crc32(line.casefold().encode(), SEED) for line in lines), np.int64)


def linked_groups(sources: NDArray[np.int64], targets: NDArray[np.int64]) -> NDArray[np.int64]:
    """Number each pair by the least hash that it reaches through shared sentences (union-find)."""
    distinct, sides = unique_with_inverse(np.concatenate([sources, targets]))
    sides = sides.reshape(2, -1)
    root = np.arange(len(distinct))
    while ((ends := root[sides])[0] != ends[1]).any():
        np.minimum.at(root, ends.max(0), ends.min(0))
        while (root != root[root]).any():
            root = root[root]
    groups: NDArray[np.int64] = root[sides[0]]
    return groups
