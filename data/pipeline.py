"""One direction's tokenizers and vocabularies: the one way between text and indices."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

from config import BOS, EOS, SPECIALS, UNK
from data.masking.lexicon import Lexicon
from data.masking.placeholders import PLACEHOLDERS
from data.text import normalize
from data.tokenizers import PlainWordTokenizer, Tokenizer
from data.vocab import Vocab
from utils.languages import Direction

TEXT_SETTINGS = ("tokens", "join_marks", "src_inverse", "src_eos", "src_fold_case")  # stored
LONGEST_TOKEN = 20  # characters
LEAST_RATIO, SPARE_TOKENS = 2, 10  # a translation of n tokens may always have 2n + 10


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
    tags: tuple[str, ...] = ()  # read after each source, such as <2en> for the target language
    length_ratio: float = 0.0  # target tokens for each source token that its corpus may need
    max_tokens: int = 8192  # the network's positions; more than our own models ever need

    @property
    def direction(self) -> Direction:
        return self.src_lang, self.tgt_lang

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in TEXT_SETTINGS}

    @property
    def decoder_tags(self) -> int:
        """How many of an encoded source's first indices the decoder reads, and not the encoder."""
        return 0

    @property
    def banned(self) -> list[int]:
        """The indices that a search must not write. Subwords can spell anything."""
        return [] if self.is_word_level else [UNK]

    def length_limit(self, source_indices: int) -> int:
        """Return the most tokens of a translation. Characters vary more than words or subwords."""
        ratio = max(self.length_ratio, LEAST_RATIO * (2 if self.is_character_level else 1))
        return min(math.ceil(ratio * source_indices) + SPARE_TOKENS, self.max_tokens - 2)

    @property
    def phrase_tokens(self) -> int:
        """The fewest tokens that a search can forbid to recur, and still write any sentence."""
        return 12 if self.is_character_level else 3

    @property
    def tokens(self) -> str:
        return getattr(self.src_tokenizer, "kind", "words")

    @property
    def is_word_level(self) -> bool:
        """Whether a rare word is <UNK>. Otherwise it is spelled, in one shared vocabulary."""
        return self.src_tokenizer.is_word_level

    @property
    def is_character_level(self) -> bool:
        return self.src_tokenizer.is_character_level

    @property
    def join_marks(self) -> bool:
        return not isinstance(self.src_tokenizer, PlainWordTokenizer)

    @property
    def has_placeholders(self) -> bool:
        return all(char in self.src_vocab for char in PLACEHOLDERS)

    def is_one_token(self, text: str) -> bool:
        tokens = self.source_tokens(text) if len(text) < LONGEST_TOKEN else []
        return len(tokens) == 1 and tokens[0] in self.src_vocab

    def copies(self, text: str) -> bool:
        """Whether the model is likely to copy this number or acronym if it reads it."""
        tokens = self.source_tokens(text)
        return len(tokens) <= 2 and all(token in self.src_vocab for token in tokens)

    @property
    def stand_ins(self) -> list[str]:
        """What the model reads for each placeholder.

        A word model that has not learned them reads one as an unknown word, and copies it.
        """
        is_readable = self.is_word_level or self.has_placeholders
        return [placeholder if is_readable else "" for placeholder in PLACEHOLDERS]

    def unseen_characters(self, text: str) -> set[str]:
        """The characters that subwords would spell in bytes, to which training gave no meaning."""
        if self.is_word_level:
            return set()
        others = {char for char in set(text) if char != " " and char not in self.src_vocab}
        return {char for char in others if not set(char.casefold()) <= self.lexicon.characters}

    def source_tokens(self, text: str) -> list[str]:
        """Tokenize a source, in lower case if the model reads so."""
        return self.src_tokenizer(fold_case(text) if self.src_fold_case else text)

    def encode_source(self, tokens: Sequence[str]) -> list[int]:
        """The indices that the encoder reads: the tokens, perhaps reversed, the tags and <EOS>."""
        ordered = tokens[::-1] if self.src_inverse else tokens
        words = indices([*ordered, *self.tags], self.src_vocab)
        return [*words, EOS] if self.src_eos else words or [UNK]  # an encoder must read something

    def source_positions(self, tokens: Sequence[str]) -> list[int]:
        """Where `encode_source` puts each of these tokens."""
        return sorted(range(len(tokens)), reverse=self.src_inverse)

    def encode_target(self, tokens: Sequence[str]) -> list[int]:
        return [BOS, *indices(tokens, self.tgt_vocab), EOS]


def fold_case(text: str) -> str:
    """Put all of a text in lower case, so that a capital makes no other, rarer subword."""
    return normalize(text).casefold()


def source_specials(src_eos: bool) -> Sequence[str]:
    return SPECIALS if src_eos else SPECIALS[: UNK + 1]


def indices(tokens: Sequence[str], vocab: Vocab) -> list[int]:
    """Look tokens up. A word of the text that is spelled like a special is unknown."""
    return list(map(vocab.ordinary.get, tokens, repeat(UNK)))
