"""Several corpora and directions in one run."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress
from typing import NamedTuple

import numpy as np

from config import CorpusConfig, CorpusSize, DataConfig, require
from data.corpora.corpus import Corpus, Split
from data.corpora.sources import load_corpus
from data.corpora.stock_names import with_other_names
from utils.console import log

Direction = tuple[str, str]  # the source and the target language


class Part(NamedTuple):
    """One corpus in one direction."""

    config: CorpusConfig
    corpus: Corpus
    is_synthetic: bool = False  # a model wrote one side

    @property
    def direction(self) -> Direction:
        return self.config.src_lang, self.config.tgt_lang

    def reversed(self) -> "Part":
        return Part(self.config.reversed(), self.corpus.reversed(), self.is_synthetic)


@dataclass(frozen=True)
class Stream(Collection[str]):
    """Lines that are produced anew on each pass, since there may be millions."""

    produce: Callable[[], Iterator[str]]
    count: int

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[str]:
        return self.produce()

    def __contains__(self, line: object) -> bool:
        return any(line == own for own in self)


def load_parts(config: DataConfig) -> list[Part]:
    """Load each corpus, followed by its reverse if that is wanted."""
    parts = [Part(each, load_corpus(each)) for each in config.corpora]
    parts = [
        without_stock_names(without_held_out(part, [other for other in parts if other is not part]))
        for part in parts
    ]
    return [
        each
        for part in parts
        for each in ([part, part.reversed()] if part.config.both_directions else [part])
    ]


def without_held_out(part: Part, others: Sequence[Part]) -> Part:
    """Drop the training pairs that share a sentence with the others' validation or test pairs."""
    held_out = {
        (lang, line.casefold())
        for other in others
        for split in (other.corpus.val, other.corpus.test)
        for pair in split.normalized()
        for lang, line in zip(other.direction, pair, strict=True)
    }
    if not held_out:
        return part
    train = part.corpus.train
    keep = bytes(
        held_out.isdisjoint(zip(part.direction, map(str.casefold, pair), strict=True))
        for pair in train.normalized()
    )
    if all(keep):
        return part
    log.info(
        f"{part.config.data}, {' to '.join(part.direction)}: {keep.count(0):,} training pairs are "
        "left out, since another corpus validates or tests on one of their sides."
    )
    dropped = [row for row, is_kept in enumerate(keep) if not is_kept]
    kept = Split(
        Stream(lambda: compress(train.sources, keep), sum(keep)),
        Stream(lambda: compress(train.targets, keep), sum(keep)),
    )
    return with_train(part, kept, f"less {dropped}")


def without_stock_names(part: Part) -> Part:
    """Vary the names of --stock-names in the training pairs."""
    names, train = part.config.stock_names, part.corpus.train
    if not names:
        return part

    def pairs() -> Iterator[tuple[str, str]]:
        return with_other_names(train.pairs(), names)

    varied = Split(
        Stream(lambda: (source for source, _ in pairs()), len(train)),
        Stream(lambda: (target for _, target in pairs()), len(train)),
    )
    return with_train(part, varied, f"without {names}")


def with_train(part: Part, train: Split, change: str) -> Part:
    """The part with other training pairs. `change` tells its checksum from the original's."""
    checksum = f"{part.corpus.digest()} {change}"
    return part._replace(corpus=replace(part.corpus, train=train, checksum=checksum))


def concatenate(splits: Iterable[Split]) -> Split:
    splits = list(splits)
    count = sum(map(len, splits))
    return Split(
        Stream(lambda: chain.from_iterable(split.sources for split in splits), count),
        Stream(lambda: chain.from_iterable(split.targets for split in splits), count),
    )


def by_direction(parts: Iterable[Part], split: str) -> dict[Direction, Split]:
    """Each direction's real pairs of "train", "val" or "test", if it has any."""
    found = defaultdict(list)
    for part in parts:
        if not part.is_synthetic and (pairs := part.corpus.splits()[split]):
            found[part.direction].append(pairs)
    return {direction: concatenate(splits) for direction, splits in found.items()}


def sampling_rates(parts: Sequence[Part], temperature: float) -> list[float]:
    """How often an epoch has each pair of each part, on average.

    A part of n bytes is drawn in proportion to weight · n^(1/T) (Arivazhagan et al., 2019), and an
    epoch has Σ weight · n bytes at any temperature T. Counting pairs instead would let a corpus of
    long sentences take most of the work.
    """
    weights = [part.config.weight for part in parts]
    require(
        any(part.config.weight and part.corpus.train for part in parts),
        "No corpus has both training pairs and a weight above 0.",
    )
    if temperature == 1 or len(parts) == 1:
        return weights
    sizes = np.array([max(sum(count_bytes(part.corpus.train)), 1) for part in parts])
    shares = np.array(weights) * sizes ** (1 / temperature)
    return list(map(float, shares / shares.sum() * sizes.dot(weights) / sizes))


def count_bytes(split: Split) -> tuple[int, int]:
    sources, targets = (
        sum(len(line.encode()) + 1 for line in side) for side in (split.sources, split.targets)
    )
    return sources, targets


def corpus_size(parts: Sequence[Part]) -> CorpusSize:
    train = concatenate(part.corpus.train for part in parts)
    require(train, "Every training pair is also a validation or test pair; give each corpus once.")
    return CorpusSize(len(train), *count_bytes(train), len({part.direction for part in parts}))
