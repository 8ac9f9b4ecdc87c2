"""Learning a ModelText from training pairs: vocabularies, lexicons and tags."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from config import SPECIALS, DataConfig
from data.batching import EncodedPairs
from data.corpora.corpus import NO_PAIRS, Split, concatenate
from data.corpora.mixing import Parts, by_direction, sampling_rates
from data.masking.lexicon import Lexicon
from data.masking.placeholders import PLACEHOLDERS
from data.model_text import ModelText, new_pipeline
from data.pipeline import SPARE_TOKENS, TEXT_SETTINGS, TextPipeline, fold_case, source_specials
from data.tokenizers import SubwordTokenizer
from data.vocab import Vocab, frequent_tokens
from utils.console import log
from utils.languages import Direction

SAMPLE_PAIRS = 200_000  # more would make better subwords only at a great cost in memory
FIXED_PIECES = 256 + len(SPECIALS) + len(PLACEHOLDERS) + 1  # with the bytes and the blank
CHARACTERS_PER_PIECE = 100
LENGTH_MARGIN = 1.5  # a new sentence may be more uneven than any in the corpus
MAX_WORDS = 50_000  # --min-freq alone would give a large corpus more than the memory can hold
FINE_TUNING_LONG_EXAMPLES = 500  # a few gentle epochs teach a model little of a new length

Tokenized = tuple[Iterable[list[str]], Iterable[list[str]]]  # sources and targets


def learn_text(
    config: DataConfig, parts: Parts, parent: ModelText | None, words: list[Tokenized]
) -> ModelText:
    """Learn the text handling anew, or extend a `parent` that can be fine-tuned on these parts.

    For new vocabularies of words, `words` has the training pairs of each part.
    """
    trains = by_direction(parts, "train")
    if parent:
        tuned = [extended(parent, direction, train) for direction, train in trains.items()]
        kept = (pipeline for pipeline in parent.pipelines if pipeline.direction not in trains)
        text = replace(parent, pipelines=(*tuned, *kept))
    else:
        text = ModelText(tuple(new_directions(config, parts, words)))

    # A direction is translated with the tags of its first corpus.
    default_tags = {part.direction: text.tags_for(part.config) for part in reversed(parts)}
    tags = dict.fromkeys(tag for part in parts for tag in text.tags_for(part.config))
    vocab = Vocab.from_tokens([*text.src_vocab.itos, *(t for t in tags if t not in text.src_vocab)])
    tgt_vocab = text.tgt_vocab if text.default.tokens == "words" else vocab
    text = text.with_each(lambda p: replace(p, src_vocab=vocab, tgt_vocab=tgt_vocab))
    return text.with_each(lambda p: replace(p, tags=default_tags.get(p.direction, p.tags)))


def new_directions(config: DataConfig, parts: Parts, words: list[Tokenized]) -> list[TextPipeline]:
    subwords = None if config.tokens == "words" else learn_subwords(config, parts)
    vocabs = [Vocab.from_tokens(subwords.pieces())] * 2 if subwords else learn_words(config, words)
    settings = {name: getattr(config, name) for name in TEXT_SETTINGS}
    trains = dict.fromkeys((part.direction for part in parts), NO_PAIRS)
    pipelines = []
    for direction, train in (trains | by_direction(parts, "train")).items():
        pipeline = new_pipeline(direction, subwords, vocabs, settings)
        lexicon, is_capitalized = Lexicon.learn(train.normalized()), capitalizes(train, False)
        pipelines.append(replace(pipeline, lexicon=lexicon, capitalizes=is_capitalized))
    return pipelines


def extended(parent: ModelText, direction: Direction, train: Split) -> TextPipeline:
    """A direction's pipeline after fine-tuning on `train`."""
    text = parent.for_fine_tuning(direction)
    assert text
    lexicon = text.lexicon.merged(Lexicon.learn(train.normalized(), FINE_TUNING_LONG_EXAMPLES))
    return replace(text, lexicon=lexicon, capitalizes=capitalizes(train, text.capitalizes))


def capitalizes(train: Split, unless_shown: bool) -> bool:
    """Whether most targets begin with a capital where their source does."""
    firsts = [target[:1] for source, target in train.sample(10_000).pairs() if source[:1].isupper()]
    upper, lower = sum(map(str.isupper, firsts)), sum(map(str.islower, firsts))
    return upper > lower if firsts else unless_shown


def with_length_ratios(
    text: ModelText, parts: Parts, sizes: list[int], pairs: EncodedPairs
) -> ModelText:
    """Let each direction's length limit hold nearly all of its training targets, with a margin."""
    needed = (pairs.tgt.lengths - SPARE_TOKENS) / pairs.src.lengths
    ratios = {pipeline.direction: pipeline.length_ratio for pipeline in text.pipelines}
    for part, rows in zip(parts, np.split(needed, np.cumsum(sizes)), strict=False):
        if len(rows):
            ratio = round(LENGTH_MARGIN * float(np.quantile(rows, 0.995, method="higher")), 2)
            direction = text.for_direction(*part.direction).direction
            ratios[direction] = max(ratios[direction], ratio)
    return text.with_each(lambda p: replace(p, length_ratio=ratios[p.direction]))


def as_read(sources: Iterable[str], config: DataConfig) -> Iterable[str]:
    return map(fold_case, sources) if config.src_fold_case else sources


def learn_words(config: DataConfig, parts: Sequence[Tokenized]) -> list[Vocab]:
    vocabs = []
    sides = (config.src_top_k, source_specials(config.src_eos)), (config.tgt_top_k, SPECIALS)
    for side, (top_k, specials) in enumerate(sides):
        sentences = chain.from_iterable(part[side] for part in parts)
        words = frequent_tokens(sentences, config.min_freq, top_k, specials)
        if not top_k and len(words) > MAX_WORDS:
            log.info(f"Keeping the commonest {MAX_WORDS:,} of {len(words):,} words.")
            del words[MAX_WORDS:]
        if config.augment:
            words += [char for char in PLACEHOLDERS if char not in words]
        vocabs.append(Vocab.from_tokens(words))
    return vocabs


def learn_subwords(config: DataConfig, parts: Parts) -> SubwordTokenizer:
    """Learn from a sample in which a corpus that is drawn less counts less."""
    rates = sampling_rates(parts, config.mix_temperature)
    trains = [part.corpus.train for part in parts]
    sizes = (round(len(train) * min(rate, 1)) for train, rate in zip(trains, rates, strict=True))
    sample = concatenate(map(Split.sample, trains, sizes)).sample(SAMPLE_PAIRS)
    lines, size = [*as_read(sample.sources, config), *sample.targets], config.vocab_size
    alphabet = len(set(chain.from_iterable(lines)))
    symbols = PLACEHOLDERS if config.augment else ""
    if config.tokens == "chars":
        return SubwordTokenizer.learn(lines, FIXED_PIECES + 2 * alphabet, symbols, merge=False)
    if alphabet > size / 2:
        log.info(f"The corpus has {alphabet:,} characters, which come on top of --vocab-size.")
        size += alphabet
    # A small corpus would get a piece for each word or clause that it has once.
    size = min(size, FIXED_PIECES + alphabet + sum(map(len, lines)) // CHARACTERS_PER_PIECE)
    return SubwordTokenizer.learn(lines, size, symbols)
