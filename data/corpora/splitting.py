"""Keeping validation apart from training."""

import zlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from data.corpora.corpus import Corpus

VALIDATION_SHARE = 0.1
MAX_VALIDATION_PAIRS = 1000
SEED = 1  # not --seed, so that all runs on a corpus are scored on the same pairs


def choose_validation(sources: Iterable[str]) -> NDArray[np.bool_]:
    """Return a mask of the pairs to set aside, which is empty if all have the same source.

    The split goes by a hash of the case-folded source, so equal sources fall on one side, and most
    stay there when the corpus grows. Sources that occur once are taken first, since a frequent one
    would fill the split by itself.
    """
    hashes = np.fromiter(
        (zlib.crc32(line.casefold().encode(), SEED) for line in sources), np.uint32
    )
    distinct, counts = np.unique(hashes, return_counts=True)
    order = counts.argsort(kind="stable")
    wanted = min(int(VALIDATION_SHARE * len(hashes)), MAX_VALIDATION_PAIRS)
    taken = max(int((counts[order].cumsum() <= wanted).sum()), 1) if len(distinct) > 1 else 0
    return np.isin(hashes, distinct[order[:taken]])


def overlap_warnings(corpus: Corpus) -> list[str]:
    """A warning for each two splits that share source sentences."""
    warnings, splits = [], corpus.splits()
    for name, other in (("val", "train"), ("test", "train"), ("test", "val")):
        sources = {line.casefold() for line in splits[name].sources if line}
        if sources and (shared := sources.intersection(map(str.casefold, splits[other].sources))):
            warnings.append(
                f"warning: {name} and {other} overlap in {len(shared):,} of {name}'s "
                f"{len(sources):,} source sentences, so its scores will be too high."
            )
    return warnings
