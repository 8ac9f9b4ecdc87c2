"""Which of a corpus's pairs are set aside for validation."""

import zlib
from collections.abc import Iterable
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from data.corpora.corpus import Split

VALIDATION_SHARE = 0.1
MAX_VALIDATION_PAIRS = 1000
SEED = 1  # not --seed, so that all runs on a corpus are scored on the same pairs


def choose_validation(pairs: Split, by_sources: bool = False) -> NDArray[np.bool_]:
    """Return a mask of the pairs to set aside, which is empty if no two can be kept apart.

    Pairs that share a sentence form a group, and a hash of its text decides. So the split is the
    same in either direction and any order, and mostly stays when the corpus grows. Small groups
    are taken first, since a large one would fill the split by itself.
    """
    groups = hashes(pairs.sources) if by_sources else linked_groups(pairs)
    distinct, counts = np.unique(groups, return_counts=True)
    order = counts.argsort(kind="stable")
    wanted = min(int(VALIDATION_SHARE * len(groups)), MAX_VALIDATION_PAIRS)
    taken = max(int((counts[order].cumsum() <= wanted).sum()), 1) if len(distinct) > 1 else 0
    return np.isin(groups, distinct[order[:taken]])


def hashes(lines: Iterable[str]) -> NDArray[np.int64]:
    return np.fromiter((zlib.crc32(line.casefold().encode(), SEED) for line in lines), np.int64)


def linked_groups(pairs: Split) -> NDArray[np.int64]:
    """Number each pair by the least hash that it reaches through shared sentences (union-find)."""
    distinct, sides = np.unique(hashes(chain(*pairs.sides)), return_inverse=True)
    sides, root = sides.reshape(2, -1), np.arange(len(distinct))
    while ((ends := root[sides])[0] != ends[1]).any():
        np.minimum.at(root, ends.max(0), ends.min(0))
        while (root != root[root]).any():
            root = root[root]
    groups: NDArray[np.int64] = root[sides[0]]
    return groups
