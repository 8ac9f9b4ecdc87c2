"""Turning a run's pairs into indices, which are written to files once and mapped from there."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

from config import DataConfig
from data.batching import Sentences
from data.corpora.corpus import SPLITS, Pair
from data.corpora.mixing import Parts
from data.learning import Tokenized, extend_text, learn_lexicons, learn_text, with_length_ratios
from data.masking.augmentation import start_augmenting
from data.masking.lexicon import Lexicon
from data.model_text import ModelText
from data.packing import Packed, pack, pack_text, pack_tokens
from data.parallel import Workers, in_lists, worker_pool
from data.pipeline import TextPipeline
from data.spool import SPOOLED_AT_ONCE

Blocks = Iterator[tuple[Packed, Packed]]  # of sources and targets


def encode_parts(
    config: DataConfig, parts: Parts, parent: ModelText | None, folder: Path
) -> dict[str, Any]:
    """Learn the text handling, and write it and each split's indices into `folder`.

    Return what `ModelText.save` does and, as "sizes", each part's number of pairs in each split.
    """
    with worker_pool() as workers:
        workers.start_for(sum(len(part.corpus.train) for part in parts))
        lexicons = learn_lexicons(parts, workers, parent)
        extras = []  # the workers make these while the real pairs are encoded
        for part in parts:
            share = 0 if part.is_synthetic else config.augment
            lexicon = lexicons[part.direction]
            rules = part.config.early_rules
            extras.append(start_augmenting(part.corpus.train, lexicon, share, workers, rules))

        if parent:
            text, words = extend_text(parent, parts, lexicons), list[Tokenized]()
        else:
            text, words = learn_text(config, parts, lexicons, scratch=folder.parent)

        # Each process would have to load spaCy, or a parent's library, which costs too much memory.
        encoders = Workers() if parent or text.default.is_word_level else workers
        sizes: dict[str, list[int]] = {split: [] for split in SPLITS}
        for part, train_words, extra in zip_longest(parts, words, extras):
            pipeline = text.for_direction(*part.direction)
            pipeline = replace(pipeline, tags=text.tags_for(part.config), lexicon=Lexicon())
            corpus = part.corpus
            if train_words:
                train = encode_words(pipeline, train_words)
            else:
                train = encode_text(pipeline, corpus.train.pairs(), encoders)
            size = append(folder, "train", train)
            size += append(folder, "train", encode_text(pipeline, extra, encoders))
            sizes["train"].append(size)
            for split, pairs in (("val", corpus.val), ("test", corpus.test)):
                blocks = encode_text(pipeline, pairs.pairs(), Workers())
                sizes[split].append(append(folder, split, blocks))

    src = Sentences.load(folder / "train.src")
    tgt = Sentences.load(folder / "train.tgt")
    text = with_length_ratios(text, parts, sizes["train"], src, tgt)
    return text.save(folder) | {"sizes": sizes}


def encode_text(pipeline: TextPipeline, pairs: Iterable[Pair], workers: Workers) -> Blocks:
    jobs = ((pipeline, *zip(*block, strict=True)) for block in in_lists(pairs))
    return workers.starmap(pack_text, jobs)


def encode_words(pipeline: TextPipeline, words: Tokenized) -> Blocks:
    sources, targets = (in_lists(side, SPOOLED_AT_ONCE) for side in words)
    return map(partial(pack_tokens, pipeline), sources, targets)


def append(folder: Path, split: str, blocks: Blocks) -> int:
    """Add pairs to a split's files, and return their number."""
    count = 0
    for sources, targets in chain([(pack([]), pack([]))], blocks):  # an empty split has files too
        Sentences.append(folder / f"{split}.src", sources)
        count += Sentences.append(folder / f"{split}.tgt", targets)
    return count
