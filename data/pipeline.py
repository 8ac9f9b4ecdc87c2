"""The tokenizers and vocabularies of a language pair: the one way between text and indices."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from config import BOS, EOS, SPECIALS, UNK, DataConfig
from data.tokenizers import SubwordTokenizer, Tokenizer, WordTokenizer
from data.vocab import Vocab, frequent_tokens
from utils.files import write_atomically, write_json

SUBWORD_FILE = "sentencepiece.model"
VOCAB_FILES = ("src_vocab.json", "tgt_vocab.json")


@dataclass(frozen=True)
class TextPipeline:
    src_lang: str
    tgt_lang: str
    src_tokenizer: Tokenizer
    tgt_tokenizer: Tokenizer
    src_vocab: Vocab
    tgt_vocab: Vocab

    @classmethod
    def learn(cls, config: DataConfig, sources: Sequence[str], targets: Sequence[str]) -> Self:
        langs = config.src_lang, config.tgt_lang
        if config.tokens == "subwords":
            return cls._joint(
                *langs, SubwordTokenizer.learn([*sources, *targets], config.vocab_size)
            )
        src, tgt = map(WordTokenizer, langs)
        src_words = frequent_tokens(map(src, sources), config.min_freq, config.src_top_k)
        tgt_words = frequent_tokens(map(tgt, targets), config.min_freq, config.tgt_top_k)
        return cls(*langs, src, tgt, Vocab.from_tokens(src_words), Vocab.from_tokens(tgt_words))

    @classmethod
    def load(cls, folder: Path, src_lang: str, tgt_lang: str, tokens: str) -> Self:
        if tokens == "subwords":
            proto = (folder / SUBWORD_FILE).read_bytes()
            return cls._joint(src_lang, tgt_lang, SubwordTokenizer(proto))
        src, tgt = (Vocab.from_tokens(json.loads((folder / f).read_bytes())) for f in VOCAB_FILES)
        return cls(src_lang, tgt_lang, WordTokenizer(src_lang), WordTokenizer(tgt_lang), src, tgt)

    @classmethod
    def _joint(cls, src_lang: str, tgt_lang: str, tokenizer: SubwordTokenizer) -> Self:
        vocab = Vocab.from_tokens(tokenizer.pieces())
        return cls(src_lang, tgt_lang, tokenizer, tokenizer, vocab, vocab)

    def save(self, folder: Path) -> None:
        if isinstance(self.src_tokenizer, SubwordTokenizer):
            write_atomically(folder / SUBWORD_FILE, self.src_tokenizer.proto)
        else:
            for name, vocab in zip(VOCAB_FILES, (self.src_vocab, self.tgt_vocab), strict=True):
                write_json(folder / name, vocab.itos)

    @property
    def tokens(self) -> str:
        return "subwords" if isinstance(self.src_tokenizer, SubwordTokenizer) else "words"

    def unseen_characters(self, text: str) -> set[str]:
        """Those that subwords would spell in bytes, to which training gave no meaning."""
        if self.tokens != "subwords":
            return set()
        return {char for char in text if char != " " and char not in self.src_vocab}

    def encode_source(self, tokens: Sequence[str]) -> list[int]:
        return [*indices(tokens, self.src_vocab), EOS]

    def encode_target(self, tokens: Sequence[str]) -> list[int]:
        return [BOS, *indices(tokens, self.tgt_vocab), EOS]


def indices(tokens: Sequence[str], vocab: Vocab) -> list[int]:
    """A word of the text that is spelled like a special is only an unknown word."""
    return [UNK if token in SPECIALS else vocab[token] for token in tokens]
