"""Learning a ModelText from training pairs: vocabularies, lexicons and tags."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from config import SPECIALS, DataConfig
from data.batching import Sentences
from data.corpora.corpus import NO_PAIRS, Split, concatenate
from data.corpora.mixing import Parts, by_direction, sampling_rates
from data.masking.lexicon import Lexicon
from data.masking.placeholders import PLACEHOLDERS
from data.model_text import ModelText, new_pipeline
from data.parallel import Workers, in_lists
from data.pipeline import SPARE_TOKENS, TEXT_SETTINGS, TextPipeline, fold_case, source_specials
from data.spool import SPOOLED_AT_ONCE, Spool
from data.tokenizers import Tokenizer, tokenizer_class
from data.vocab import Vocab, frequent_tokens
from utils.console import log
from utils.languages import Direction

SAMPLE_PAIRS = 200_000  # more would make better subwords only at a great cost in memory
LENGTH_MARGIN = 1.5  # a new sentence may be more uneven than any in the corpus
MAX_WORDS = 50_000  # --min-freq alone would give a large corpus more than the memory can hold
FINE_TUNING_LONG_EXAMPLES = 500  # a few gentle epochs teach a model little of a new length

Tokenized = tuple[Iterable[list[str]], Iterable[list[str]]]  # sources and targets
Lexicons = dict[Direction, Lexicon]


def learn_lexicons(parts: Parts, workers: Workers, parent: ModelText | None) -> Lexicons:
    """Learn each direction's lexicon, or extend that of the `parent` which is fine-tuned."""
    lexicons = {part.direction: Lexicon.learn([]) for part in parts}
    for direction, train in by_direction(parts, "train").items():
        if parent:
            learned = Lexicon.learn(train.normalized(), FINE_TUNING_LONG_EXAMPLES, workers)
            lexicons[direction] = inherited(parent, direction).lexicon.merged(learned)
        else:
            lexicons[direction] = Lexicon.learn(train.normalized(), workers=workers)
    return lexicons


def learn_text(
    config: DataConfig, parts: Parts, lexicons: Lexicons, scratch: Path
) -> tuple[ModelText, list[Tokenized]]:
    """Learn a new model's tokenizer and vocabularies.

    Words must be tokenized to be counted. They are kept in `scratch` and returned for each part,
    so that encoding need not tokenize them again.
    """
    tokenizer = tokenizer_class(config.tokens).from_corpus(config, sample_lines(config, parts))
    words: list[Tokenized] = []
    if tokenizer.is_word_level:
        vocabs, words = learn_words(config, tokenizer, parts, scratch)
    else:
        vocabs = [vocab_with_placeholders(config, tokenizer.pieces())] * 2

    settings = {name: getattr(config, name) for name in TEXT_SETTINGS}
    trains = by_direction(parts, "train")
    pipelines = []
    for direction, lexicon in lexicons.items():
        pipeline = new_pipeline(direction, tokenizer, vocabs, settings)
        is_capitalized = capitalizes(trains.get(direction, NO_PAIRS), unless_shown=False)
        pipelines.append(replace(pipeline, lexicon=lexicon, capitalizes=is_capitalized))
    return with_tags(ModelText(tuple(pipelines)), parts), words


def extend_text(parent: ModelText, parts: Parts, lexicons: Lexicons) -> ModelText:
    """Extend the text handling of a model that is fine-tuned on these parts."""
    trains = by_direction(parts, "train")
    tuned = []
    for direction, train in trains.items():
        pipeline = inherited(parent, direction)
        is_capitalized = capitalizes(train, unless_shown=pipeline.capitalizes)
        tuned.append(replace(pipeline, lexicon=lexicons[direction], capitalizes=is_capitalized))
    kept = [pipeline for pipeline in parent.pipelines if pipeline.direction not in trains]
    return with_tags(replace(parent, pipelines=(*tuned, *kept)), parts)


def inherited(parent: ModelText, direction: Direction) -> TextPipeline:
    pipeline = parent.for_fine_tuning(direction)
    assert pipeline, "a parent whose text is kept can be fine-tuned in each direction"
    return pipeline


def with_tags(text: ModelText, parts: Parts) -> ModelText:
    """Add the parts' tags to the vocabulary. A direction gets the tags of its first corpus."""
    tags = dict.fromkeys(tag for part in parts for tag in text.tags_for(part.config))
    new_tags = [tag for tag in tags if tag not in text.src_vocab]
    src_vocab = Vocab.from_tokens([*text.src_vocab.itos, *new_tags])
    tgt_vocab = text.tgt_vocab if text.default.is_word_level else src_vocab
    default_tags = {part.direction: text.tags_for(part.config) for part in reversed(parts)}
    text = text.with_each(lambda p: replace(p, src_vocab=src_vocab, tgt_vocab=tgt_vocab))
    return text.with_each(lambda p: replace(p, tags=default_tags.get(p.direction, p.tags)))


def capitalizes(train: Split, unless_shown: bool) -> bool:
    """Whether most targets begin with a capital where their source does."""
    firsts = [target[:1] for source, target in train.sample(10_000).pairs() if source[:1].isupper()]
    upper, lower = sum(map(str.isupper, firsts)), sum(map(str.islower, firsts))
    return upper > lower if firsts else unless_shown


def with_length_ratios(
    text: ModelText, parts: Parts, sizes: list[int], src: Sentences, tgt: Sentences
) -> ModelText:
    """Let each direction's length limit hold nearly all of its training targets, with a margin."""
    needed = (tgt.lengths - SPARE_TOKENS) / src.lengths
    ratios = {pipeline.direction: pipeline.length_ratio for pipeline in text.pipelines}
    for part, rows in zip(parts, np.split(needed, np.cumsum(sizes)), strict=False):
        if len(rows):
            ratio = round(LENGTH_MARGIN * float(np.quantile(rows, 0.995, method="higher")), 2)
            direction = text.for_direction(*part.direction).direction
            ratios[direction] = max(ratios[direction], ratio)
    return text.with_each(lambda p: replace(p, length_ratio=ratios[p.direction]))


def as_read(sources: Iterable[str], config: DataConfig) -> Iterable[str]:
    return map(fold_case, sources) if config.src_fold_case else sources


def learn_words(
    config: DataConfig, tokenizer: Tokenizer, parts: Parts, scratch: Path
) -> tuple[list[Vocab], list[Tokenized]]:
    """Return each side's vocabulary of words, and each part's training pairs as words."""
    src_counts: Counter[str] = Counter()
    tgt_counts: Counter[str] = Counter()
    words: list[Tokenized] = []
    for part in parts:
        src_tokenizer, tgt_tokenizer = map(tokenizer.for_language, part.direction)
        train = part.corpus.train
        sources = counted(map(src_tokenizer, as_read(train.sources, config)), src_counts, scratch)
        targets = counted(map(tgt_tokenizer, train.targets), tgt_counts, scratch)
        words.append((sources, targets))
    src_vocab = word_vocab(config, src_counts, config.src_top_k, source_specials(config.src_eos))
    tgt_vocab = word_vocab(config, tgt_counts, config.tgt_top_k, SPECIALS)
    return [src_vocab, tgt_vocab], words


def counted(sentences: Iterable[list[str]], counts: Counter[str], folder: Path) -> Spool[list[str]]:
    """Add the sentences' tokens to `counts`, and keep the sentences."""
    spool = Spool[list[str]](folder)
    for block in in_lists(sentences, SPOOLED_AT_ONCE):
        counts.update(chain.from_iterable(block))
        spool.extend(block)
    return spool


def word_vocab(
    config: DataConfig, counts: Counter[str], top_k: int | None, specials: Sequence[str]
) -> Vocab:
    words = frequent_tokens(counts, config.min_freq, top_k, specials)
    if not top_k and len(words) > MAX_WORDS:
        log.info(f"Keeping the commonest {MAX_WORDS:,} of {len(words):,} words.")
        del words[MAX_WORDS:]
    return vocab_with_placeholders(config, words)


def vocab_with_placeholders(config: DataConfig, tokens: list[str]) -> Vocab:
    """Return a vocabulary of these tokens, and of the placeholders if the run teaches them."""
    lacking = [char for char in PLACEHOLDERS if config.augment and char not in tokens]
    return Vocab.from_tokens([*tokens, *lacking])


def sample_lines(config: DataConfig, parts: Parts) -> Iterator[str]:
    """Yield both sides of a sample of the pairs. A corpus that is drawn less counts less."""
    rates = sampling_rates(parts, config.mix_temperature)
    samples = []
    for part, rate in zip(parts, rates, strict=True):
        train = part.corpus.train
        samples.append(train.sample(round(len(train) * min(rate, 1))))
    sample = concatenate(samples).sample(SAMPLE_PAIRS)
    yield from as_read(sample.sources, config)
    yield from sample.targets
