"""The tokenizers and vocabularies of a language pair: the one way between text and indices."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from config import BOS, EOS, SPECIALS, UNK, DataConfig
from data.tokenizers import PlainWordTokenizer, SubwordTokenizer, Tokenizer, WordTokenizer
from data.vocab import Vocab, frequent_tokens
from utils.files import write_atomically, write_json

SUBWORD_FILE = "sentencepiece.model"
VOCAB_FILES = ("src_vocab.json", "tgt_vocab.json")
STORED_SETTINGS = ("tokens", "join_marks", "src_inverse", "src_eos")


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

    @classmethod
    def learn(cls, config: DataConfig, sources: Sequence[str], targets: Sequence[str]) -> Self:
        if config.tokens == "subwords":
            tokenizer = SubwordTokenizer.learn([*sources, *targets], config.vocab_size)
            return cls._joint(config, tokenizer)
        src, tgt = word_tokenizers(config)
        specials = source_specials(config.src_eos)
        src_words = frequent_tokens(map(src, sources), config.min_freq, config.src_top_k, specials)
        tgt_words = frequent_tokens(map(tgt, targets), config.min_freq, config.tgt_top_k)
        return cls._of(config, (src, tgt), (src_words, tgt_words))

    @classmethod
    def load(cls, folder: Path, src_lang: str, tgt_lang: str, tokens: Any, **settings: Any) -> Self:
        """Open what `save` wrote, given the STORED_SETTINGS by name."""
        config = DataConfig(src_lang=src_lang, tgt_lang=tgt_lang, tokens=tokens, **settings)
        if tokens == "subwords":
            return cls._joint(config, SubwordTokenizer((folder / SUBWORD_FILE).read_bytes()))
        entries = [json.loads((folder / name).read_bytes()) for name in VOCAB_FILES]
        return cls._of(config, word_tokenizers(config), entries)

    @classmethod
    def _joint(cls, config: DataConfig, tokenizer: SubwordTokenizer) -> Self:
        return cls._of(config, [tokenizer] * 2, [tokenizer.pieces()] * 2)

    @classmethod
    def _of(
        cls, config: DataConfig, tokenizers: Sequence[Tokenizer], entries: Sequence[list[str]]
    ) -> Self:
        src, tgt = tokenizers
        src_vocab, tgt_vocab = map(Vocab.from_tokens, entries)
        langs, order = (config.src_lang, config.tgt_lang), (config.src_inverse, config.src_eos)
        return cls(*langs, src, tgt, src_vocab, tgt_vocab, *order)

    def save(self, folder: Path) -> None:
        if isinstance(self.src_tokenizer, SubwordTokenizer):
            write_atomically(folder / SUBWORD_FILE, self.src_tokenizer.proto)
        else:
            for name, vocab in zip(VOCAB_FILES, (self.src_vocab, self.tgt_vocab), strict=True):
                write_json(folder / name, vocab.itos)

    @property
    def tokens(self) -> str:
        return "subwords" if isinstance(self.src_tokenizer, SubwordTokenizer) else "words"

    @property
    def join_marks(self) -> bool:
        return not isinstance(self.src_tokenizer, PlainWordTokenizer)

    def unseen_characters(self, text: str) -> set[str]:
        """Those that subwords would spell in bytes, to which training gave no meaning."""
        if self.tokens != "subwords":
            return set()
        return {char for char in text if char != " " and char not in self.src_vocab}

    def encode_source(self, tokens: Sequence[str]) -> list[int]:
        """The one place where a source is reversed, so that no caller can forget it."""
        words = indices(tokens[::-1] if self.src_inverse else tokens, self.src_vocab)
        return [*words, EOS] if self.src_eos else words or [UNK]  # an encoder must read something

    def source_positions(self, tokens: Sequence[str]) -> list[int]:
        """Where `encode_source` puts each of these tokens."""
        return sorted(range(len(tokens)), reverse=self.src_inverse)

    def encode_target(self, tokens: Sequence[str]) -> list[int]:
        return [BOS, *indices(tokens, self.tgt_vocab), EOS]


def word_tokenizers(config: DataConfig) -> tuple[Tokenizer, Tokenizer]:
    kind = WordTokenizer if config.join_marks else PlainWordTokenizer
    return kind(config.src_lang), kind(config.tgt_lang)


def source_specials(src_eos: bool) -> Sequence[str]:
    return SPECIALS if src_eos else SPECIALS[: UNK + 1]


def indices(tokens: Sequence[str], vocab: Vocab) -> list[int]:
    """A word of the text that is spelled like a special is only an unknown word."""
    return [UNK if token in SPECIALS else vocab[token] for token in tokens]
