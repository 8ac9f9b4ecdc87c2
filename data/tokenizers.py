"""Text to tokens and back.

To add a kind, subclass `Tokenizer`, list it in `TOKENIZERS`, and add its name to --tokens.
Except for PlainWordTokenizer, detokenize(tokenize(text)) == normalize(text).
"""

import io
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import regex
import sentencepiece

from config import BOS, EOS, PAD, SPECIALS, UNK, DataConfig, SettingError
from data.masking.placeholders import PLACEHOLDERS
from data.parallel import in_lists
from data.sentencepiece_files import with_case_folding, with_symbols
from data.text import ByChunks, normalize
from utils.console import log
from utils.errors import DolmetschError
from utils.files import write_atomically
from utils.languages import UNSPACED, base_language, subtags

JOINER = "￭"  # marks the side on which a word touches its neighbour
BLANK = "▁"  # SentencePiece's sign for a space
# Stands in for a JOINER or BLANK that is part of the text. It counts as white space,
# so normalised text never holds one of its own.
ESCAPE = "\x1f"
# spaCy needs a further package for each of these. Its presence must not change a model's tokens.
NEEDS_A_SEGMENTER = ("ja", "ko", "th", "vi")
SUBWORD_FILE = "sentencepiece.model"
FIXED_PIECES = 256 + len(SPECIALS) + len(PLACEHOLDERS) + 1  # with the bytes and the blank
CHARACTERS_PER_PIECE = 100
LONGEST_LINE = 1000  # characters; SentencePiece skips a line of over 4,192 bytes
# Each opening quotation mark, with those that close it in one language or another.
QUOTES = {"„": "“”", "‚": "‘’", "“": "”", "‘": "’", "«": "»", "»": "«", "‹": "›", "›": "‹"}
ALONE = regex.compile(rf"([{UNSPACED}{PLACEHOLDERS}]\p{{M}}*)")  # each is a word of its own
HANGUL = regex.compile(r"\p{Hangul}")
UNSPACED_GAP = regex.compile(rf"(?<=[{UNSPACED}]\p{{M}}*) (?=[{UNSPACED}])")
CJK = r"\p{Han}\p{Hiragana}\p{Katakana}\u3001-\u303f\uff01-\uff1f"  # with its punctuation
CJK_GAP = regex.compile(rf"(?<=[{CJK}]) | (?=[{CJK}])")
# In Chinese, a number or a word of another script, or else any one character.
FOREIGN_LETTER = rf"[\p{{L}}\p{{M}}\d--[{UNSPACED}]]"
CHINESE_TOKEN = regex.compile(rf"(?V1)\d+(?:[.,:]\d+)+|{FOREIGN_LETTER}+|\S")


class Tokenizer(ABC):
    """Splits text into tokens, and joins them again.

    With the defaults, a tokenizer learns and stores nothing, and each side gets a vocabulary of the
    corpus's frequent tokens. One that has its own vocabulary sets `is_word_level` to False, and
    lists it in `pieces`.
    """

    kind: str  # its value of --tokens
    is_word_level = True  # a rare word becomes <UNK>, instead of being spelled in smaller tokens
    files: tuple[str, ...] = ()  # the names of the files that `save` writes

    @abstractmethod
    def __call__(self, text: str) -> list[str]: ...

    @abstractmethod
    def detokenize(self, tokens: Sequence[str]) -> str: ...

    @classmethod
    def from_corpus(cls, config: DataConfig, lines: Iterable[str]) -> "Tokenizer":
        """Make the tokenizer of a new model. `lines` is a sample of all its training text."""
        return cls()

    @classmethod
    def load(cls, folder: Path, stored: Mapping[str, Any]) -> "Tokenizer":
        """Open what `save` wrote. `stored` is the model's description of its text."""
        return cls()

    def save(self, folder: Path) -> None:  # noqa: B027
        """Write what the tokenizer has learned into `files`."""

    def options(self) -> dict[str, Any]:
        """Return what `load` is to find in `stored["tokenizer"]`, beside the run's settings."""
        return {}

    def export(self, folder: Path, folds_case: bool) -> None:
        """Write the files with which another program tokenizes a source as the model reads it."""
        self.save(folder)

    def for_language(self, lang: str) -> "Tokenizer":
        """Return the tokenizer for one of the model's languages."""
        return self

    def pieces(self) -> list[str]:
        """Return the vocabulary that both sides share, with the specials first."""
        raise NotImplementedError("A tokenizer that is not word-level must list its pieces.")

    def scores(self) -> dict[str, float]:
        """Return how much each piece of text is preferred to others, for --subword-dropout."""
        raise SettingError("--subword-dropout cannot segment this model's tokens; leave it out.")

    @property
    def is_character_level(self) -> bool:
        """Whether each token is a character or a byte, which makes sentences far longer."""
        return False


@cache  # making one takes most of a second
def spacy_tokenizer(lang: str) -> Any:
    """The rules for this language or, if spaCy has none, those that it has for any."""
    import spacy

    lang = subtags(lang)[0]
    try:
        return spacy.blank("xx" if lang in NEEDS_A_SEGMENTER else lang).tokenizer
    except ImportError:
        return spacy.blank("xx").tokenizer


@cache
def moses_detokenizer(lang: str) -> Any:
    from sacremoses import MosesDetokenizer

    return MosesDetokenizer(lang)


def is_one_word(lang: str, text: str) -> bool:
    """Whether none of spaCy's rules applies to these letters. It would store each new word."""
    rules = spacy_tokenizer(lang)
    if not text.isalpha() or has_words_with_blanks(lang) or text in rules.rules:
        return False
    return not (rules.find_prefix(text) or rules.find_suffix(text) or rules.find_infix(text))


def split_words(lang: str, text: str) -> list[tuple[str, bool]]:
    """Return each word of a normalised text, and whether a blank follows it."""
    if is_one_word(lang, text):
        words = [(text, False)]
    else:
        words = [(word.text, bool(word.whitespace_)) for word in spacy_tokenizer(lang)(text)]
    if not ALONE.search(text):
        return words
    split = []
    for word, blank in words:
        *others, last = filter(None, ALONE.split(word))
        split += [*((part, False) for part in others), (last, blank)]
    return split


@cache
def has_words_with_blanks(lang: str) -> bool:
    """Whether spaCy keeps some abbreviations whole across a blank, as in Spanish `EE. UU.`"""
    rules = getattr(spacy_tokenizer(lang), "rules", None)  # Chinese has a tokenizer of its own
    return rules is None or any(" " in rule.strip() for rule in rules)


class SpacyTokenizer(Tokenizer):
    """Words, by spaCy's rules for one language."""

    kind = "words"

    def __init__(self, lang: str = "xx") -> None:
        self.lang = lang
        self.split_by_chunks = ByChunks(self.split)

    def __call__(self, text: str) -> list[str]:
        split = self.split if has_words_with_blanks(self.lang) else self.split_by_chunks
        return split(normalize(text))

    @abstractmethod
    def split(self, text: str) -> list[str]:
        """Tokenize a normalized text."""

    @classmethod
    def from_corpus(cls, config: DataConfig, lines: Iterable[str]) -> Tokenizer:
        if config.join_marks:
            return WordTokenizer()
        return PlainWordTokenizer(spells="spelled_words" in config.corpora[0].early_rules)

    @classmethod
    def load(cls, folder: Path, stored: Mapping[str, Any]) -> Tokenizer:
        if stored["tokenizer"]["join_marks"]:
            return WordTokenizer()
        return PlainWordTokenizer(spells=stored["tokenizer"]["spells"])

    def for_language(self, lang: str) -> Self:
        return type(self)(lang)


class PlainWordTokenizer(SpacyTokenizer):
    """spaCy's words as they are: `a t-shirt.` is `a t - shirt .`

    Where the blanks were is lost, so Moses' rules for the language guess it.
    """

    def __init__(self, lang: str = "xx", spells: bool = False) -> None:
        """spaCy `spells` all of a Chinese text, also iPhone, which could not be joined again."""
        super().__init__(lang)
        self.spells = spells

    def for_language(self, lang: str) -> Self:
        return type(self)(lang, self.spells)

    def options(self) -> dict[str, Any]:
        return {"spells": self.spells}

    def split(self, text: str) -> list[str]:
        if base_language(self.lang) == "zh" and not self.spells:
            return CHINESE_TOKEN.findall(text)
        return [word for word, _ in split_words(self.lang, text)]

    @cached_property
    def splits_hyphens(self) -> bool:
        return "-" in self("t-shirt")

    def detokenize(self, tokens: Sequence[str]) -> str:
        # Moses itself splits neither at a hyphen nor before n't, so it would not join there.
        text = re.sub(r"(?<=\w) (?=n['’]t\b|’(?:s|re|ve|ll|d|m)\b)", "", " ".join(tokens))
        if self.splits_hyphens:
            text = re.sub(r"(?<=\w) - (?=\w)", "-", text)
        tokens = text.split()
        # Moses spaces brackets correctly, so they stand in for the curly quotation marks.
        brackets = self.quotes_as_brackets(tokens)
        marks = (
            mark
            for token, bracket in zip(tokens, brackets, strict=True)
            for mark in (re.findall("[()]", token) if token == bracket else [token])
        )
        # The rules of any other language would remove the blanks between Hangul.
        moses = moses_detokenizer("ko" if HANGUL.search(text) else base_language(self.lang))
        joined = UNSPACED_GAP.sub("", moses.detokenize(brackets, unescape=False))
        if base_language(self.lang) in ("zh", "ja"):
            joined = CJK_GAP.sub("", joined)
        return re.sub("[()]", lambda _: next(marks), joined)

    def quotes_as_brackets(self, tokens: Sequence[str]) -> list[str]:
        result, awaited = [], [""]
        for token in tokens:
            if base_language(self.lang) == "fr" and token in ("«", "»"):  # which French sets apart
                result.append(token)
            elif len(token) == 1 and token in awaited[-1]:
                result.append(")")
                awaited.pop()
            elif token in QUOTES:
                result.append("(")
                awaited.append(QUOTES[token])
            else:
                result.append(")" if token in ("”", "’") else token)
        return result


class WordTokenizer(SpacyTokenizer):
    """spaCy's words, marked where they touch each other: `a t-shirt.` is `a t ￭-￭ shirt ￭.`

    The model learns the marks with the words, so detokenizing needs no rules for any language.
    They go on the punctuation where there is any, which keeps a word one vocabulary entry.
    """

    def split(self, text: str) -> list[str]:
        words = split_words(self.lang, text)
        tokens = [word.replace(JOINER, ESCAPE) for word, _ in words]
        for index, ((left, blank), (right, _)) in enumerate(pairwise(words)):
            if blank:
                continue
            if is_wordlike(right[0]) and not is_wordlike(left[-1]):
                tokens[index] += JOINER
            else:
                tokens[index + 1] = JOINER + tokens[index + 1]
        return tokens

    def detokenize(self, tokens: Sequence[str]) -> str:
        return re.sub(f" ?{JOINER} ?", "", " ".join(tokens)).replace(ESCAPE, JOINER)


def is_wordlike(char: str) -> bool:
    return char.isalnum() or char in PLACEHOLDERS


class SubwordTokenizer(Tokenizer):
    """Byte-pair encoding (Sennrich et al., 2016), by SentencePiece.

    A character that training never saw is spelled in bytes, so no token is unknown. A model of
    --tokenizer may be of any other kind, and have its own specials at any ids.
    """

    kind = "subwords"
    is_word_level = False
    files = (SUBWORD_FILE,)
    algorithm = "bpe"  # SentencePiece's model_type

    def __init__(self, proto: bytes, added: str = "") -> None:
        """`proto` is the content of a .model file. Each `added` character is a further piece."""
        self.proto = proto
        self.added = added
        self.processor = sentencepiece.SentencePieceProcessor()
        self.processor.load_from_serialized_proto(with_symbols(proto, added))
        self.split_by_chunks = ByChunks(self.split)

    @classmethod
    def from_corpus(cls, config: DataConfig, lines: Iterable[str]) -> Self:
        symbols = PLACEHOLDERS if config.augment else ""
        if config.tokenizer:
            return cls.from_file(Path(config.tokenizer), symbols)
        lines = list(lines)
        return cls.learn(lines, cls.size_for(lines, config.vocab_size), symbols)

    @classmethod
    def from_file(cls, path: Path, symbols: str = "") -> Self:
        """Open a user's model, and add those of the `symbols` that it lacks."""
        try:
            given = cls(path.read_bytes())
        except (RuntimeError, OSError):
            cause = f"--tokenizer {path} is no SentencePiece model"
            raise SettingError(f"{cause}; give the .model file that spm_train wrote.") from None
        unknown = given.processor.unk_id()
        lacking = (char for char in symbols if given.processor.piece_to_id(char) == unknown)
        return cls(given.proto, "".join(lacking))

    @staticmethod
    def size_for(lines: list[str], vocab_size: int) -> int:
        """Fit the size of the vocabulary to the text's alphabet and length."""
        alphabet = count_characters(lines)
        if alphabet > vocab_size / 2:
            log.info(f"The corpus has {alphabet:,} characters, which come on top of --vocab-size.")
            vocab_size += alphabet
        # A small corpus would get a piece for each word or clause that it has once.
        merges = sum(map(len, lines)) // CHARACTERS_PER_PIECE
        return min(vocab_size, FIXED_PIECES + alphabet + merges)

    @classmethod
    def load(cls, folder: Path, stored: Mapping[str, Any]) -> Self:
        added = (token for token in stored["added_tokens"] if token in set(PLACEHOLDERS))
        return cls((folder / SUBWORD_FILE).read_bytes(), "".join(added))

    def save(self, folder: Path) -> None:
        write_atomically(folder / SUBWORD_FILE, self.proto)

    def export(self, folder: Path, folds_case: bool) -> None:
        proto = with_symbols(self.proto, self.added)
        write_atomically(folder / SUBWORD_FILE, with_case_folding(proto) if folds_case else proto)

    @classmethod
    def learn(cls, lines: Iterable[str], vocab_size: int, symbols: str = "") -> Self:
        """Learn at most `vocab_size` pieces. Each of `symbols` is one, and part of no other."""
        escaped = (normalize(line).replace(BLANK, ESCAPE) for line in lines)
        stretches = (
            line[start : start + LONGEST_LINE]
            for line in escaped
            for start in range(0, len(line), LONGEST_LINE)
        )
        proto = io.BytesIO()
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=stretches,
                model_writer=proto,
                model_type=cls.algorithm,
                vocab_size=vocab_size,
                hard_vocab_limit=False,  # a small corpus may have fewer pieces to give
                character_coverage=1.0,
                byte_fallback=True,
                user_defined_symbols=list(symbols),
                normalization_rule_name="identity",
                minloglevel=2,
                num_threads=1,  # more make it no faster
                pad_id=PAD,
                unk_id=UNK,
                bos_id=BOS,
                eos_id=EOS,
                pad_piece=SPECIALS[PAD],
                unk_piece=SPECIALS[UNK],
                bos_piece=SPECIALS[BOS],
                eos_piece=SPECIALS[EOS],
            )
        except (RuntimeError, ValueError) as error:
            raise DolmetschError(
                f"SentencePiece cannot learn {vocab_size} subwords. --vocab-size must have room "
                f"for 256 bytes, 4 specials and each character of the corpus. ({error})"
            ) from None
        return cls(proto.getvalue())

    def pieces(self) -> list[str]:
        """The model's own specials are replaced by ours, and the `added` pieces are left out."""
        processor = self.processor
        pieces = list(SPECIALS)
        for index in range(len(processor) - len(self.added)):
            piece = processor.id_to_piece(index)
            if not (
                processor.is_control(index) or processor.is_unknown(index) or piece in SPECIALS
            ):
                pieces.append(piece)
        return pieces

    def scores(self) -> dict[str, float]:
        processor = self.processor
        ids = {piece: processor.piece_to_id(piece) for piece in self.pieces()[len(SPECIALS) :]}
        return {
            piece: processor.get_score(index)
            for piece, index in ids.items()
            if not (processor.is_byte(index) or processor.is_unused(index))
        }

    @cached_property
    def splits_at_blanks(self) -> bool:
        """Whether a word gets the same pieces alone as in any sentence."""
        has_phrases = any(BLANK in piece.lstrip(BLANK) for piece in self.pieces())
        return self.processor.normalize("a") == f"{BLANK}a" and not has_phrases

    @cached_property
    def is_character_level(self) -> bool:
        return all(len(piece) == 1 or re.fullmatch("<.*>", piece) for piece in self.pieces())

    def __call__(self, text: str) -> list[str]:
        split = self.split_by_chunks if self.splits_at_blanks else self.split
        return split(normalize(text))

    def split(self, text: str) -> list[str]:
        """Tokenize a normalized text."""
        return list(self.processor.encode(text.replace(BLANK, ESCAPE), out_type=str))

    def detokenize(self, tokens: Sequence[str]) -> str:
        unknown = self.processor.unk_id()  # as tags are
        pieces = [token for token in tokens if self.processor.piece_to_id(token) != unknown]
        # A model can spell any byte, a line feed too, so its output is normalised as well.
        return normalize(self.processor.decode_pieces(pieces).replace(ESCAPE, BLANK))


class CharacterTokenizer(SubwordTokenizer):
    """Each character is a token. It is SentencePiece without any merge."""

    kind = "chars"
    algorithm = "char"

    @staticmethod
    def size_for(lines: list[str], vocab_size: int) -> int:
        return FIXED_PIECES + 2 * count_characters(lines)  # with room for what normalizing makes


def count_characters(lines: Iterable[str]) -> int:
    """Count the different characters."""
    import numpy as np  # only here, since translating starts faster without it

    characters: set[int] = set()
    for block in in_lists(lines, 1000):
        codes = np.frombuffer("".join(block).encode("utf-32-le", "surrogatepass"), np.uint32)
        characters.update(np.flatnonzero(np.bincount(codes)).tolist())
    return len(characters)


TOKENIZERS: tuple[type[Tokenizer], ...] = (SpacyTokenizer, SubwordTokenizer, CharacterTokenizer)


def tokenizer_class(kind: str) -> type[Tokenizer]:
    """Return the class for a value of --tokens."""
    for tokenizer in TOKENIZERS:
        if tokenizer.kind == kind:
            return tokenizer
    raise SettingError(f"--tokens {kind} has no tokenizer; add one to data/tokenizers.py.")
