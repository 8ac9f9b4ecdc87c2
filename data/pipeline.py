"""A model's tokenizers and vocabularies: the one way between text and indices."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from config import BOS, EOS, SPECIALS, UNK
from data.masking.lexicon import Lexicon
from data.masking.placeholders import PLACEHOLDERS
from data.text import normalize
from data.tokenizers import PlainWordTokenizer, SubwordTokenizer, Tokenizer, WordTokenizer
from data.vocab import Vocab
from utils.errors import DolmetschError
from utils.files import write_atomically, write_json

SUBWORD_FILE = "sentencepiece.model"
VOCAB_FILES = ("src_vocab.json", "tgt_vocab.json")
STORED_SETTINGS = ("tokens", "join_marks", "src_inverse", "src_eos", "src_fold_case")


@dataclass(frozen=True)
class TextPipeline:
    """The text handling of a model's default direction. `for_direction` gives its others."""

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
    others: tuple["TextPipeline", ...] = ()  # the model's further directions

    @staticmethod
    def of_directions(directions: Sequence["TextPipeline"]) -> "TextPipeline":
        first, *others = (replace(each, others=()) for each in directions)
        return replace(first, others=tuple(others))

    @staticmethod
    def load(folder: Path, stored: Mapping[str, Any]) -> "TextPipeline":
        """Open what `save` wrote, given what it returned."""
        settings = dict(stored["tokenizer"])
        tokens, join_marks = settings.pop("tokens"), settings.pop("join_marks")
        subwords = None
        if tokens == "words":
            src_vocab, tgt_vocab = (
                Vocab.from_tokens(json.loads((folder / name).read_bytes())) for name in VOCAB_FILES
            )
        else:
            subwords = SubwordTokenizer((folder / SUBWORD_FILE).read_bytes())
            src_vocab = tgt_vocab = Vocab.from_tokens([*subwords.pieces(), *stored["added_tokens"]])

        def direction(entry: Mapping[str, Any]) -> TextPipeline:
            lexicon = (
                json.loads((folder / entry["lexicon"]).read_bytes()) if entry["lexicon"] else {}
            )
            return TextPipeline(
                entry["src_lang"],
                entry["tgt_lang"],
                subwords or word_tokenizer(entry["src_lang"], join_marks),
                subwords or word_tokenizer(entry["tgt_lang"], join_marks),
                src_vocab,
                tgt_vocab,
                **settings,
                lexicon=Lexicon(**lexicon),
                capitalizes=entry["capitalizes"],
                tags=tuple(entry["tags"]),
            )

        return TextPipeline.of_directions(list(map(direction, stored["directions"])))

    def save(self, folder: Path) -> dict[str, Any]:
        """Write the vocabularies and lexicons, and return the rest for a JSON file."""
        added_tokens, directions = [], []
        if isinstance(self.src_tokenizer, SubwordTokenizer):
            write_atomically(folder / SUBWORD_FILE, self.src_tokenizer.proto)
            added_tokens = self.src_vocab.itos[len(self.src_tokenizer.processor) :]
        else:
            for name, vocab in zip(VOCAB_FILES, (self.src_vocab, self.tgt_vocab), strict=True):
                write_json(folder / name, vocab.itos)
        for each in (self, *self.others):
            name = (
                "lexicon.json" if each is self else f"lexicon.{each.src_lang}-{each.tgt_lang}.json"
            )
            write_json(folder / name, asdict(each.lexicon))
            stored = ("src_lang", "tgt_lang", "tags", "capitalizes")
            directions.append({key: getattr(each, key) for key in stored} | {"lexicon": name})
        return {
            "directions": directions,
            "tokenizer": self.settings(),
            "added_tokens": added_tokens,
        }

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in STORED_SETTINGS}

    @property
    def directions(self) -> list[tuple[str, str]]:
        """Each source and target language that the model translates between, the default first."""
        return [(each.src_lang, each.tgt_lang) for each in (self, *self.others)]

    def for_direction(
        self, src_lang: str | None = None, tgt_lang: str | None = None
    ) -> "TextPipeline":
        """The pipeline of the first direction that has these languages. None stands for any."""
        for each in (self, *self.others):
            if src_lang in (None, each.src_lang) and tgt_lang in (None, each.tgt_lang):
                return each
        offered = ", ".join(map(" to ".join, self.directions))
        raise DolmetschError(
            f"The model translates only {offered}; set --src-lang and --tgt-lang to match, "
            "or choose another --model."
        )

    @property
    def tokens(self) -> str:
        if not isinstance(self.src_tokenizer, SubwordTokenizer):
            return "words"
        return "subwords" if self.src_tokenizer.has_merges else "chars"

    @property
    def join_marks(self) -> bool:
        return not isinstance(self.src_tokenizer, PlainWordTokenizer)

    @property
    def has_placeholders(self) -> bool:
        return all(char in self.src_vocab for char in PLACEHOLDERS)

    def unseen_characters(self, text: str) -> set[str]:
        """The characters that subwords would spell in bytes, to which training gave no meaning."""
        if self.tokens == "words":
            return set()
        others = {char for char in set(text) if char != " " and char not in self.src_vocab}
        return {char for char in others if not set(char.casefold()) <= self.lexicon.characters}

    def source_tokens(self, text: str) -> list[str]:
        """Tokenize a source, in lower case if the model reads so."""
        return self.src_tokenizer(fold_case(text) if self.src_fold_case else text)

    def encode_source(self, tokens: Sequence[str]) -> list[int]:
        """The indices that the encoder reads: the tokens, perhaps reversed, the tags and <EOS>."""
        words = indices(
            [*(tokens[::-1] if self.src_inverse else tokens), *self.tags], self.src_vocab
        )
        return [*words, EOS] if self.src_eos else words or [UNK]  # an encoder must read something

    def source_positions(self, tokens: Sequence[str]) -> list[int]:
        """Where `encode_source` puts each of these tokens."""
        return sorted(range(len(tokens)), reverse=self.src_inverse)

    def encode_target(self, tokens: Sequence[str]) -> list[int]:
        return [BOS, *indices(tokens, self.tgt_vocab), EOS]


def fold_case(text: str) -> str:
    """Put all of a text in lower case, so that a capital makes no other, rarer subword."""
    return normalize(text).casefold()


def word_tokenizer(lang: str, join_marks: bool) -> Tokenizer:
    return WordTokenizer(lang) if join_marks else PlainWordTokenizer(lang)


def source_specials(src_eos: bool) -> Sequence[str]:
    return SPECIALS if src_eos else SPECIALS[: UNK + 1]


def indices(tokens: Sequence[str], vocab: Vocab) -> list[int]:
    """Look tokens up. A word of the text that is spelled like a special is unknown."""
    return [UNK if token in SPECIALS else vocab[token] for token in tokens]
