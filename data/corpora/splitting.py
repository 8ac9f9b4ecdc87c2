"""Keeping validation apart from training."""

import zlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from data.corpora.corpus import Corpus
from utils.errors import DolmetschError

VALIDATION_SHARE = 0.1
MAX_VALIDATION_PAIRS = 1000
SEED = 1  # not --seed, so that all runs on a corpus are scored on the same pairs


def choose_validation(sources: Iterable[str]) -> NDArray[np.bool_]:
    """Which pairs to set aside. All that have the same source, in any case, go together.

    A source's hash is its lot, so most keep their split when the corpus grows. Sources that occur
    once are taken first, since a recurring one would fill the split by itself.
    """
    lots = np.fromiter((zlib.crc32(line.casefold().encode(), SEED) for line in sources), np.uint32)
    distinct, counts = np.unique(lots, return_counts=True)
    if len(distinct) < 2:
        raise DolmetschError(
            "The corpus has only one source sentence, so none can be set aside for validation; "
            "add more pairs."
        )
    order = counts.argsort(kind="stable")
    wanted = min(int(VALIDATION_SHARE * len(lots)), MAX_VALIDATION_PAIRS)
    taken = max(int((counts[order].cumsum() <= wanted).sum()), 1)
    return np.isin(lots, distinct[order[:taken]])


def overlaps(corpus: Corpus) -> list[str]:
    """A warning for each two splits that share source sentences."""
    warnings, splits = [], corpus.splits()
    for name, other in (("val", "train"), ("test", "train"), ("test", "val")):
        sources = {line.casefold() for line in splits[name].sources}
        if sources and (shared := sources.intersection(map(str.casefold, splits[other].sources))):
            warnings.append(
                f"warning: {name} and {other} overlap in {len(shared):,} of {name}'s "
                f"{len(sources):,} source sentences, so its scores will be too high."
            )
    return warnings
