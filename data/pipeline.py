"""The tokenizers and vocabularies of a language pair: the one way between text and indices."""

import json
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, Self

from config import BOS, EOS, SPECIALS, UNK, DataConfig
from data.corpora.corpus import Split
from data.masking.lexicon import Lexicon
from data.masking.placeholders import PLACEHOLDERS
from data.text import normalize
from data.tokenizers import PlainWordTokenizer, SubwordTokenizer, Tokenizer, WordTokenizer
from data.vocab import Vocab, frequent_tokens
from utils.console import log
from utils.errors import DolmetschError
from utils.files import write_atomically, write_json

SUBWORD_FILE = "sentencepiece.model"
VOCAB_FILES = ("src_vocab.json", "tgt_vocab.json")
LEXICON_FILE = "lexicon.json"
STORED_SETTINGS = ("tokens", "join_marks", "src_inverse", "src_eos", "src_fold_case")
SAMPLE_PAIRS = 200_000  # more would make better subwords only at a great cost in memory
FIXED_PIECES = 256 + len(SPECIALS) + len(PLACEHOLDERS) + 1  # with the bytes and the blank
CHARACTERS_PER_PIECE = 100
MAX_WORDS = 50_000  # --min-freq alone would give a large corpus more than the memory can hold


@dataclass(frozen=True)
class TextPipeline:
    src_lang: str
    tgt_lang: str
    src_tokenizer: Tokenizer
    tgt_tokenizer: Tokenizer
    src_vocab: Vocab
    tgt_vocab: Vocab
    src_inverse: bool = False
    src_eos: bool = True
    src_fold_case: bool = False
    lexicon: Lexicon = field(default_factory=Lexicon)
    capitalizes: bool = True  # whether the corpus's targets begin with a capital if sources do

    @classmethod
    def learn(cls, config: DataConfig, sources: Collection[str], targets: Collection[str]) -> Self:
        lexicon = Lexicon.learn(Split(sources, targets).normalized())
        if config.tokens == "subwords":
            return cls._joint(config, learn_subwords(config, Split(sources, targets)), lexicon)
        src, tgt = word_tokenizers(config)
        read = map(fold_case, sources) if config.src_fold_case else sources
        specials = source_specials(config.src_eos)
        entries = [
            frequent_tokens(map(src, read), config.min_freq, config.src_top_k, specials),
            frequent_tokens(map(tgt, targets), config.min_freq, config.tgt_top_k),
        ]
        for words, top_k in zip(entries, (config.src_top_k, config.tgt_top_k), strict=True):
            if not top_k and len(words) > MAX_WORDS:
                log.info(f"Keeping the commonest {MAX_WORDS:,} of {len(words):,} words.")
                del words[MAX_WORDS:]
            words += [char for char in PLACEHOLDERS if config.augment and char not in words]
        return cls._of(config, (src, tgt), list(map(Vocab.from_tokens, entries)), lexicon)

    @classmethod
    def load(cls, folder: Path, src_lang: str, tgt_lang: str, tokens: Any, **settings: Any) -> Self:
        """Open what `save` wrote, given the STORED_SETTINGS by name."""
        config = DataConfig(src_lang=src_lang, tgt_lang=tgt_lang, tokens=tokens, **settings)
        lexicon = Lexicon()
        if "src_fold_case" in settings:  # the formats before that setting have no lexicon
            lexicon = Lexicon(**json.loads((folder / LEXICON_FILE).read_bytes()))
        if tokens == "subwords":
            tokenizer = SubwordTokenizer((folder / SUBWORD_FILE).read_bytes())
            return cls._joint(config, tokenizer, lexicon)
        vocabs = [Vocab.from_tokens(json.loads((folder / n).read_bytes())) for n in VOCAB_FILES]
        return cls._of(config, word_tokenizers(config), vocabs, lexicon)

    @classmethod
    def _joint(cls, config: DataConfig, tokenizer: SubwordTokenizer, lexicon: Lexicon) -> Self:
        vocab = Vocab.from_tokens(tokenizer.pieces())
        return cls._of(config, [tokenizer] * 2, [vocab] * 2, lexicon)

    @classmethod
    def _of(
        cls,
        config: DataConfig,
        tokenizers: Sequence[Tokenizer],
        vocabs: Sequence[Vocab],
        lexicon: Lexicon,
    ) -> Self:
        (src, tgt), (src_vocab, tgt_vocab) = tokenizers, vocabs
        reading = config.src_inverse, config.src_eos, config.src_fold_case
        return cls(
            config.src_lang, config.tgt_lang, src, tgt, src_vocab, tgt_vocab, *reading, lexicon
        )

    def save(self, folder: Path) -> None:
        write_json(folder / LEXICON_FILE, asdict(self.lexicon))
        if isinstance(self.src_tokenizer, SubwordTokenizer):
            write_atomically(folder / SUBWORD_FILE, self.src_tokenizer.proto)
        else:
            for name, vocab in zip(VOCAB_FILES, (self.src_vocab, self.tgt_vocab), strict=True):
                write_json(folder / name, vocab.itos)

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in STORED_SETTINGS}

    @property
    def directions(self) -> list[tuple[str, str]]:
        """Each source and target language that the model translates between, the default first."""
        return [(self.src_lang, self.tgt_lang)]

    def for_direction(self, src_lang: str | None = None, tgt_lang: str | None = None) -> Self:
        """The pipeline of the first direction that has these languages. None stands for any."""
        if src_lang not in (None, self.src_lang) or tgt_lang not in (None, self.tgt_lang):
            raise DolmetschError(f"The model translates only {self.src_lang} to {self.tgt_lang}.")
        return self

    @property
    def tokens(self) -> str:
        return "subwords" if isinstance(self.src_tokenizer, SubwordTokenizer) else "words"

    @property
    def join_marks(self) -> bool:
        return not isinstance(self.src_tokenizer, PlainWordTokenizer)

    @property
    def has_placeholders(self) -> bool:
        return all(char in self.src_vocab for char in PLACEHOLDERS)

    def unseen_characters(self, text: str) -> set[str]:
        """Those that subwords would spell in bytes, to which training gave no meaning."""
        if self.tokens != "subwords":
            return set()
        others = {char for char in set(text) if char != " " and char not in self.src_vocab}
        return {char for char in others if not set(char.casefold()) <= self.lexicon.characters}

    def source_tokens(self, text: str) -> list[str]:
        """The one place where a source's case is folded."""
        return self.src_tokenizer(fold_case(text) if self.src_fold_case else text)

    def encode_source(self, tokens: Sequence[str]) -> list[int]:
        """The one place where a source is reversed, so that no caller can forget it."""
        words = indices(tokens[::-1] if self.src_inverse else tokens, self.src_vocab)
        return [*words, EOS] if self.src_eos else words or [UNK]  # an encoder must read something

    def source_positions(self, tokens: Sequence[str]) -> list[int]:
        """Where `encode_source` puts each of these tokens."""
        return sorted(range(len(tokens)), reverse=self.src_inverse)

    def encode_target(self, tokens: Sequence[str]) -> list[int]:
        return [BOS, *indices(tokens, self.tgt_vocab), EOS]


def fold_case(text: str) -> str:
    """The first letter too: in subwords, a word with a capital would be another, rarer word."""
    return normalize(text).casefold()


def learn_subwords(config: DataConfig, train: Split) -> SubwordTokenizer:
    sample = train.sample(SAMPLE_PAIRS)
    sources = map(fold_case, sample.sources) if config.src_fold_case else sample.sources
    lines, size = [*sources, *sample.targets], config.vocab_size
    if (alphabet := len(set(chain.from_iterable(lines)))) > size / 2:
        log.info(f"The corpus has {alphabet:,} characters, which come on top of --vocab-size.")
        size += alphabet
    # A small corpus would get a piece for each word or clause that it has once.
    size = min(size, FIXED_PIECES + alphabet + sum(map(len, lines)) // CHARACTERS_PER_PIECE)
    return SubwordTokenizer.learn(lines, size, PLACEHOLDERS if config.augment else "")


def word_tokenizers(config: DataConfig) -> tuple[Tokenizer, Tokenizer]:
    kind = WordTokenizer if config.join_marks else PlainWordTokenizer
    return kind(config.src_lang), kind(config.tgt_lang)


def source_specials(src_eos: bool) -> Sequence[str]:
    return SPECIALS if src_eos else SPECIALS[: UNK + 1]


def indices(tokens: Sequence[str], vocab: Vocab) -> list[int]:
    """A word of the text that is spelled like a special is only an unknown word."""
    return [UNK if token in SPECIALS else vocab[token] for token in tokens]
