"""Several corpora and directions in one run."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from config import CorpusConfig, DataConfig, require
from data.compression import is_folder
from data.corpora.corpus import (
    NO_PAIRS,
    TOO_SMALL,
    Corpus,
    CorpusSize,
    Lines,
    Split,
    concatenate,
    normalized,
)
from data.corpora.hub import is_on_hub, pinned
from data.corpora.named import NAMED_CORPORA
from data.corpora.other_toolkits import warn_if_prepared
from data.corpora.sources import load_corpus
from data.corpora.stock_names import with_other_names
from data.text import loose_form, normalize
from utils.console import log
from utils.errors import DolmetschError
from utils.languages import Direction


@dataclass(frozen=True)
class Part:
    """One corpus in one direction."""

    config: CorpusConfig
    corpus: Corpus
    is_synthetic: bool = False  # a model wrote one side
    corpus_index: int = 0  # among the run's corpora

    @property
    def direction(self) -> Direction:
        return self.config.direction

    def reversed(self) -> "Part":
        return replace(self, config=self.config.reversed(), corpus=self.corpus.reversed())


Parts = Sequence[Part]


def load_parts(config: DataConfig) -> list[Part]:
    """Load each corpus, followed by its reverse if that is wanted."""
    parts = []
    for index, corpus_config in enumerate(map(pinned, config.corpora)):
        corpus = load_corpus(corpus_config)
        parts.append(Part(corpus_config, corpus, corpus_index=index))
        name, lang = corpus_config.data, corpus_config.src_lang
        if not corpus.train:
            raise DolmetschError(f"{name} has no train.{lang} or train.tsv; add one.")
        if not corpus.val:
            raise DolmetschError(f"{TOO_SMALL}; add more pairs, or give --val-data.")
        warn_of_corpus(corpus_config, corpus)
    parts = [without_held_out(part, [p for p in parts if p is not part]) for part in parts]
    directed = []
    for part in without_repeated_sets(map(without_stock_names, parts)):
        directed += [part, part.reversed()] if part.config.both_directions else [part]
    return directed


def warn_of_corpus(config: CorpusConfig, corpus: Corpus) -> None:
    """Warn if a user's corpus is pre-tokenized, or if the given splits share sentences."""
    if config.data not in NAMED_CORPORA:
        warn_if_prepared(config.data, *corpus.train.sides)
    has_splits = is_on_hub(config.data) or is_folder(Path(config.data))
    if not (config.val_data or config.test_data or has_splits):
        return
    splits = corpus.splits()
    for other, names in (("train", ("val", "test")), ("val", ("test",))):
        held_out = {
            loose_form(normalize(line)) for name in names for line in chain(*splits[name].sides)
        }
        lines = map(loose_form, chain(*map(normalized, splits[other].sides)))
        seen = held_out.intersection(lines) - {""}
        for name in names:
            pairs = splits[name].normalized()
            if shared := sum(not seen.isdisjoint(map(loose_form, pair)) for pair in pairs):
                log.warning(
                    f"warning: {name} and {other} overlap in {shared:,} of {name}'s "
                    f"{len(splits[name]):,} pairs, so its scores will be too high."
                )


def without_repeated_sets(parts: Iterable[Part]) -> Iterator[Part]:
    """Let a --val-data or --test-data that serves several corpora count once in each direction."""
    taken = set()
    for part in parts:
        for split, name in (("val", part.config.val_data), ("test", part.config.test_data)):
            if name and (split, name, part.direction) in taken:
                part = replace(part, corpus=part.corpus.with_split(split, NO_PAIRS, f"no {split}"))
            taken.add((split, name, part.direction))
        yield part


def without_held_out(part: Part, others: Sequence[Part]) -> Part:
    """Drop the training pairs that share a sentence with the others' validation or test pairs."""
    held_out = set[tuple[str, str]]()
    for other in others:
        for pair in concatenate([other.corpus.val, other.corpus.test]).normalized():
            held_out.update(zip(other.direction, map(str.casefold, pair), strict=True))
    if not held_out:
        return part
    train = part.corpus.train
    folded = (map(str.casefold, pair) for pair in train.normalized())
    keep = bytes(held_out.isdisjoint(zip(part.direction, pair, strict=True)) for pair in folded)
    if all(keep):
        return part
    log.info(
        f"{part.config.data}, {' to '.join(part.direction)}: {keep.count(0):,} training pairs are "
        "left out, since another corpus validates or tests on one of their sides."
    )
    change = f"less {[row for row, is_kept in enumerate(keep) if not is_kept]}"
    return replace(part, corpus=part.corpus.with_split("train", train.where(keep), change))


def without_stock_names(part: Part) -> Part:
    """Vary the names of --stock-names in the training pairs."""
    names, train = part.config.stock_names, part.corpus.train
    if not names:
        return part
    sources = Lines(partial(with_other_names, train, names, 0), len(train))
    targets = Lines(partial(with_other_names, train, names, 1), len(train))
    varied = Split(sources, targets, train.lines)
    return replace(part, corpus=part.corpus.with_split("train", varied, f"without {names}"))


def by_direction(parts: Iterable[Part], split: str) -> dict[Direction, Split]:
    """Each direction's real pairs of "train", "val" or "test", if it has any."""
    grouped = defaultdict(list)
    for part in parts:
        if not part.is_synthetic and (pairs := part.corpus.splits()[split]):
            grouped[part.direction].append(pairs)
    return {direction: concatenate(splits) for direction, splits in grouped.items()}


def sampling_rates(parts: Sequence[Part], temperature: float) -> list[float]:
    """How often an epoch has each pair of each part, on average.

    A part of n bytes is drawn in proportion to weight · n^(1/T) (Arivazhagan et al., 2019), and an
    epoch has Σ weight · n bytes at any temperature T. Counting pairs instead would let a corpus of
    long sentences take most of the work.
    """
    weights = [part.config.weight for part in parts]
    has_pairs = any(part.config.weight and part.corpus.train for part in parts)
    require(has_pairs, "No corpus has both training pairs and a weight above 0.")
    if temperature == 1 or len(parts) == 1:
        return weights
    sizes = np.array([max(sum(count_bytes(part.corpus.train)), 1) for part in parts])
    shares = np.array(weights) * sizes ** (1 / temperature)
    return list(map(float, shares / shares.sum() * sizes.dot(weights) / sizes))


def count_bytes(split: Split) -> tuple[int, int]:
    sources, targets = (sum(map(len, map(str.encode, side))) + len(side) for side in split.sides)
    return sources, targets


def corpus_size(parts: Sequence[Part]) -> CorpusSize:
    train = concatenate(part.corpus.train for part in parts)
    require(train, "Every training pair is also a validation or test pair; give each corpus once.")
    return CorpusSize(len(train), *count_bytes(train), len({part.direction for part in parts}))
