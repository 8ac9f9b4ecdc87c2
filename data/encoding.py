"""Turning a run's pairs into indices, which are written to files once and mapped from there."""

from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from config import DataConfig
from data.batching import Sentences
from data.corpora.corpus import SPLITS, Split
from data.corpora.mixing import Parts
from data.learning import Tokenized, extend_text, learn_lexicons, learn_text, with_length_ratios
from data.masking.augmentation import start_augmenting
from data.model_text import ModelText
from data.parallel import worker_pool
from data.pipeline import TextPipeline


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

        sizes: dict[str, list[int]] = {split: [] for split in SPLITS}
        for part, train_words, extra in zip_longest(parts, words, extras):
            pipeline = replace(text.for_direction(*part.direction), tags=text.tags_for(part.config))
            train = train_words or tokenize(pipeline, part.corpus.train)
            size = append(folder, "train", pipeline, train)
            size += append(folder, "train", pipeline, tokenize(pipeline, Split.of(extra)))
            sizes["train"].append(size)
            for split, pairs in (("val", part.corpus.val), ("test", part.corpus.test)):
                sizes[split].append(append(folder, split, pipeline, tokenize(pipeline, pairs)))

    src = Sentences.load(folder / "train.src")
    tgt = Sentences.load(folder / "train.tgt")
    text = with_length_ratios(text, parts, sizes["train"], src, tgt)
    return text.save(folder) | {"sizes": sizes}


def tokenize(pipeline: TextPipeline, pairs: Split) -> Tokenized:
    return map(pipeline.source_tokens, pairs.sources), map(pipeline.tgt_tokenizer, pairs.targets)


def append(folder: Path, split: str, pipeline: TextPipeline, pairs: Tokenized) -> int:
    """Add pairs to a split's files, and return their number."""
    sources, targets = pairs
    Sentences.append(folder / f"{split}.src", map(pipeline.encode_source, sources))
    return Sentences.append(folder / f"{split}.tgt", map(pipeline.encode_target, targets))
