"""A model's tokenizers and vocabularies: the one way between text and indices."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from config import BOS, EOS, SPECIALS, UNK, CorpusConfig, length_limit
from data.masking.lexicon import Lexicon
from data.masking.placeholders import PLACEHOLDER, PLACEHOLDERS
from data.text import normalize
from data.tokenizers import PlainWordTokenizer, SubwordTokenizer, Tokenizer, WordTokenizer
from data.vocab import Vocab
from utils.errors import DolmetschError
from utils.files import write_atomically, write_json

SUBWORD_FILE = "sentencepiece.model"
VOCAB_FILES = ("src_vocab.json", "tgt_vocab.json")
LONGEST_TOKEN = 20  # characters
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
    max_tokens: int = 8192  # the network's positions; more than our own models ever need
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
            write_json(folder / name, asdict(each.lexicon), compact=True)
            stored = ("src_lang", "tgt_lang", "tags", "capitalizes")
            directions.append({key: getattr(each, key) for key in stored} | {"lexicon": name})
        return {
            "directions": directions,
            "tokenizer": self.settings(),
            "added_tokens": added_tokens,
        }

    def reopen(self, folder: Path, stored: Mapping[str, Any]) -> "TextPipeline":
        """Open what a pipeline with these tokenizers saved."""
        return TextPipeline.load(folder, stored)

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in STORED_SETTINGS}

    @property
    def directions(self) -> list[tuple[str, str]]:
        """Each source and target language that the model translates between, the default first."""
        return [(each.src_lang, each.tgt_lang) for each in (self, *self.others)]

    def offered(
        self, src_lang: str | None = None, tgt_lang: str | None = None
    ) -> list[tuple[str, str]]:
        """The directions that have these languages. None stands for any."""
        return [
            (s, t) for s, t in self.directions if src_lang in (None, s) and tgt_lang in (None, t)
        ]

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

    def for_fine_tuning(self, src_lang: str, tgt_lang: str) -> "TextPipeline | None":
        """The pipeline with which this direction is learned, unless that takes a new vocabulary."""
        is_known = (src_lang, tgt_lang) in self.directions
        return self.for_direction(src_lang, tgt_lang) if is_known else None

    def tags_for(self, corpus: CorpusConfig) -> tuple[str, ...]:
        """The corpus's tag, and the target language's if there are many (Johnson et al., 2017)."""
        tags = [f"<{corpus.tag.strip('<>')}>"] if corpus.tag else []
        if len({tgt_lang for _, tgt_lang in self.directions}) > 1:
            tags.append(f"<2{corpus.tgt_lang}>")
        return tuple(dict.fromkeys(tags))

    @property
    def decoder_tags(self) -> int:
        """How many of an encoded source's first indices the decoder reads, and not the encoder."""
        return 0

    @property
    def banned(self) -> list[int]:
        """The indices that a search must not write. Subwords can spell anything."""
        return [] if self.tokens == "words" else [UNK]

    def length_limit(self, source_indices: int) -> int:
        """The most tokens of a translation. In characters, languages differ far more in length."""
        limit: int = length_limit(source_indices * (2 if self.tokens == "chars" else 1))
        return min(limit, self.max_tokens - 2)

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

    def is_one_token(self, text: str) -> bool:
        tokens = self.source_tokens(text) if len(text) < LONGEST_TOKEN else []
        return len(tokens) == 1 and tokens[0] in self.src_vocab

    def reads_unmasked(self, span: str) -> bool:
        """Whether a model that has not learned placeholders does better with this span itself."""
        return self.is_one_token(span)

    def spell_placeholders(self, masked: str) -> str:
        """Write a source's placeholders as the model can take them.

        A word model that has not learned them reads one as an unknown word, and copies it.
        """
        is_readable = self.tokens == "words" or self.has_placeholders
        return masked if is_readable else PLACEHOLDER.sub("", masked)

    def find_placeholders(self, written: str, masked: str) -> str:
        """Undo `spell_placeholders` in the translation of `masked`."""
        return written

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
