"""Learning a ModelText from training pairs: vocabularies, lexicons and tags."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from config import SPECIALS, DataConfig
from data.batching import EncodedPairs
from data.corpora.corpus import NO_PAIRS, Split, concatenate
from data.corpora.mixing import Part, by_direction, sampling_rates
from data.masking.lexicon import Lexicon
from data.masking.placeholders import PLACEHOLDERS
from data.model_text import ModelText
from data.pipeline import SPARE_TOKENS, TextPipeline, fold_case, source_specials
from data.tokenizers import SubwordTokenizer, word_tokenizer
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
    config: DataConfig, parts: Sequence[Part], parent: ModelText | None, words: Sequence[Tokenized]
) -> ModelText:
    """Learn the text handling anew, or extend a `parent` that can be fine-tuned on these parts.

    For new vocabularies of words, `words` has the training pairs of each part.
    """
    trains = by_direction(parts, "train")
    if parent:
        tuned = [extended(parent, direction, train) for direction, train in trains.items()]
        kept = (
            parent_pipeline
            for parent_pipeline in parent.pipelines
            if parent_pipeline.direction not in trains
        )
        text = replace(parent, pipelines=(*tuned, *kept))
    else:
        text = ModelText(tuple(new_directions(config, parts, words)))

    # A direction is translated with the tags of its first corpus.
    default_tags = {part.direction: text.tags_for(part.config) for part in reversed(parts)}
    tags = dict.fromkeys(tag for part in parts for tag in text.tags_for(part.config))
    vocab = Vocab.from_tokens([*text.src_vocab.itos, *(t for t in tags if t not in text.src_vocab)])
    tgt_vocab = text.tgt_vocab if text.default.tokens == "words" else vocab
    pipelines = (
        replace(p, src_vocab=vocab, tgt_vocab=tgt_vocab, tags=default_tags.get(p.direction, p.tags))
        for p in text.pipelines
    )
    return replace(text, pipelines=tuple(pipelines))


def new_directions(
    config: DataConfig, parts: Sequence[Part], words: Sequence[Tokenized]
) -> list[TextPipeline]:
    subwords = None if config.tokens == "words" else learn_subwords(config, parts)
    if subwords:
        src_vocab = tgt_vocab = Vocab.from_tokens(subwords.pieces())
    else:
        src_vocab, tgt_vocab = learn_words(config, words)
    trains = dict.fromkeys((part.direction for part in parts), NO_PAIRS)
    return [
        TextPipeline(
            src_lang,
            tgt_lang,
            subwords or word_tokenizer(src_lang, config.join_marks),
            subwords or word_tokenizer(tgt_lang, config.join_marks),
            src_vocab,
            tgt_vocab,
            config.src_inverse,
            config.src_eos,
            config.src_fold_case,
            Lexicon.learn(train.normalized()),
            capitalizes(train, unless_shown=False),
        )
        for (src_lang, tgt_lang), train in (trains | by_direction(parts, "train")).items()
    ]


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
    text: ModelText, parts: Sequence[Part], sizes: Sequence[int], pairs: EncodedPairs
) -> ModelText:
    """Let each direction's length limit hold nearly all of its training targets, with a margin."""
    needed = (pairs.tgt.lengths - SPARE_TOKENS) / pairs.src.lengths
    ratios = {pipeline.direction: pipeline.length_ratio for pipeline in text.pipelines}
    for part, rows in zip(parts, np.split(needed, np.cumsum(sizes)), strict=False):
        if len(rows):
            ratio = round(LENGTH_MARGIN * float(np.quantile(rows, 0.995, method="higher")), 2)
            direction = text.for_direction(*part.direction).direction
            ratios[direction] = max(ratios[direction], ratio)
    pipelines = (replace(p, length_ratio=ratios[p.direction]) for p in text.pipelines)
    return replace(text, pipelines=tuple(pipelines))


def as_read(sources: Iterable[str], config: DataConfig) -> Iterable[str]:
    return map(fold_case, sources) if config.src_fold_case else sources


def learn_words(config: DataConfig, parts: Sequence[Tokenized]) -> list[Vocab]:
    vocabs = []
    for side, top_k, specials in (
        (0, config.src_top_k, source_specials(config.src_eos)),
        (1, config.tgt_top_k, SPECIALS),
    ):
        sentences = chain.from_iterable(part[side] for part in parts)
        words = frequent_tokens(sentences, config.min_freq, top_k, specials)
        if not top_k and len(words) > MAX_WORDS:
            log.info(f"Keeping the commonest {MAX_WORDS:,} of {len(words):,} words.")
            del words[MAX_WORDS:]
        if config.augment:
            words += [char for char in PLACEHOLDERS if char not in words]
        vocabs.append(Vocab.from_tokens(words))
    return vocabs


def learn_subwords(config: DataConfig, parts: Sequence[Part]) -> SubwordTokenizer:
    """Learn from a sample in which a corpus that is drawn less counts less."""
    rates = sampling_rates(parts, config.mix_temperature)
    sample = concatenate(
        part.corpus.train.sample(round(len(part.corpus.train) * min(rate, 1)))
        for part, rate in zip(parts, rates, strict=True)
    ).sample(SAMPLE_PAIRS)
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
