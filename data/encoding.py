"""Turning a run's pairs into indices, which are written to files once and mapped from there."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from config import DataConfig
from data.batching import Sentences
from data.corpora.corpus import NO_PAIRS, SPLITS, Split
from data.corpora.mixing import Part, Parts
from data.learning import Tokenized, extend_text, learn_text, with_length_ratios
from data.masking.augmentation import augment
from data.model_text import ModelText
from data.pipeline import TextPipeline


class Encoded(NamedTuple):
    src: Iterator[list[int]]
    tgt: Iterator[list[int]]
    size: int


def encode_parts(
    config: DataConfig, parts: Parts, parent: ModelText | None, folder: Path
) -> dict[str, Any]:
    """Learn the text handling, and write it and each split's indices into `folder`.

    Return what `ModelText.save` does and, as "sizes", each part's number of pairs in each split.
    """
    sizes = {}
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        if parent:
            text, words = extend_text(parent, parts), list[Tokenized]()
        else:
            text, words = learn_text(config, parts, Path(scratch))
        for split in SPLITS:
            with_words = zip_longest(parts, words if split == "train" else [])
            encoded = [encode(config, text, part, split, tokens) for part, tokens in with_words]
            Sentences.write(folder / f"{split}.src", chain(*(part.src for part in encoded)))
            Sentences.write(folder / f"{split}.tgt", chain(*(part.tgt for part in encoded)))
            sizes[split] = [part.size for part in encoded]
    src = Sentences(folder / "train.src")
    tgt = Sentences(folder / "train.tgt")
    text = with_length_ratios(text, parts, sizes["train"], src, tgt)
    return text.save(folder) | {"sizes": sizes}


def encode(
    config: DataConfig, text: ModelText, part: Part, split: str, words: Tokenized | None
) -> Encoded:
    """Encode one split of a part, followed by the extra pairs of --augment."""
    pipeline = replace(text.for_direction(*part.direction), tags=text.tags_for(part.config))
    pairs = part.corpus.splits()[split]
    extra = NO_PAIRS
    if split == "train" and not part.is_synthetic:
        extra = augment(pairs, pipeline.lexicon, config.augment)
    sources, targets = map(chain, words or tokenize(pipeline, pairs), tokenize(pipeline, extra))
    return Encoded(
        src=map(pipeline.encode_source, sources),
        tgt=map(pipeline.encode_target, targets),
        size=len(pairs) + len(extra),
    )


def tokenize(pipeline: TextPipeline, pairs: Split) -> Tokenized:
    return map(pipeline.source_tokens, pairs.sources), map(pipeline.tgt_tokenizer, pairs.targets)
