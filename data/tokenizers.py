"""Text to tokens and back.

Except for PlainWordTokenizer, detokenize(tokenize(text)) == normalize(text).
"""

import io
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property, lru_cache
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, Protocol, Self

import regex
import sentencepiece

from config import BOS, EOS, PAD, SPECIALS, UNK
from data.masking.placeholders import PLACEHOLDERS
from data.text import normalize
from utils.errors import DolmetschError
from utils.languages import UNSPACED, UNSPACED_CHARACTER, base_language, subtags

JOINER = "￭"  # marks the side on which a word touches its neighbour
BLANK = "▁"  # SentencePiece's sign for a space
# Stands in for a JOINER or BLANK that is part of the text. It counts as white space,
# so normalised text never holds one of its own.
ESCAPE = "\x1f"
# spaCy needs a further package for each of these. Its presence must not change a model's tokens.
NEEDS_A_SEGMENTER = ("ja", "ko", "th", "vi")
REMEMBERED_CHUNKS = 100_000
LONGEST_LINE = 1000  # characters; SentencePiece skips a line of over 4,192 bytes
# Each opening quotation mark, with those that close it in one language or another.
QUOTES = {"„": "“”", "‚": "‘’", "“": "”", "‘": "’", "«": "»", "»": "«", "‹": "›", "›": "‹"}
ALONE = regex.compile(rf"([{UNSPACED}{PLACEHOLDERS}]\p{{M}}*)")  # each is a word of its own
HANGUL = regex.compile(r"\p{Hangul}")
UNSPACED_GAP = regex.compile(rf"(?<=[{UNSPACED}]\p{{M}}*) (?=[{UNSPACED}])")


class Tokenizer(Protocol):
    def __call__(self, text: str) -> list[str]: ...

    def detokenize(self, tokens: Sequence[str]) -> str: ...


@cache  # making one takes most of a second
def spacy_tokenizer(lang: str) -> Any:
    """The rules for this language or, if spaCy has none, those that it has for any."""
    import spacy

    lang = subtags(lang)[0]
    try:
        return spacy.blank("xx" if lang in NEEDS_A_SEGMENTER else lang).tokenizer
    except ImportError:
        return spacy.blank("xx").tokenizer


def word_tokenizer(lang: str, join_marks: bool) -> Tokenizer:
    """Return the tokenizer of a language's words, as spaCy splits them."""
    return WordTokenizer(lang) if join_marks else PlainWordTokenizer(lang)


def split_words(lang: str, text: str) -> list[tuple[str, bool]]:
    """Return each word of a normalised text, and whether a blank follows it."""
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


def by_chunks(lang: str, split: Callable[[str], list[str]]) -> Callable[[str], list[str]]:
    """Speed up a tokenizer by remembering how it splits each stretch between two blanks."""
    remembered = lru_cache(REMEMBERED_CHUNKS)(split)

    def tokenize(text: str) -> list[str]:
        text = normalize(text)
        if has_words_with_blanks(lang) or UNSPACED_CHARACTER.search(text):
            return split(text)
        return list(chain.from_iterable(map(remembered, text.split())))

    return tokenize


class PlainWordTokenizer:
    """spaCy's words as they are: `a t-shirt.` is `a t - shirt .`

    Where the blanks were is lost, so Moses' rules for the language guess it.
    """

    def __init__(self, lang: str) -> None:
        from sacremoses import MosesDetokenizer

        self.split = by_chunks(lang, lambda text: [word for word, _ in split_words(lang, text)])
        self.moses = MosesDetokenizer(base_language(lang))
        self.korean_moses = MosesDetokenizer("ko")  # any other removes the blanks between Hangul
        self.splits_hyphens = "-" in self("t-shirt")

    def __call__(self, text: str) -> list[str]:
        return self.split(text)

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
        moses = self.korean_moses if HANGUL.search(text) else self.moses
        joined = UNSPACED_GAP.sub("", moses.detokenize(brackets, unescape=False))
        return re.sub("[()]", lambda _: next(marks), joined)

    def quotes_as_brackets(self, tokens: Sequence[str]) -> list[str]:
        result, awaited = [], [""]
        for token in tokens:
            if self.moses.lang == "fr" and token in ("«", "»"):  # which French sets apart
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


class WordTokenizer:
    """spaCy's words, marked where they touch each other: `a t-shirt.` is `a t ￭-￭ shirt ￭.`

    The model learns the marks with the words, so detokenizing needs no rules for any language.
    They go on the punctuation where there is any, which keeps a word one vocabulary entry.
    """

    def __init__(self, lang: str) -> None:
        self.lang, self.split = lang, by_chunks(lang, self.marked_words)

    def __call__(self, text: str) -> list[str]:
        return self.split(text)

    def marked_words(self, text: str) -> list[str]:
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


class SubwordTokenizer:
    """Byte-pair encoding (Sennrich et al., 2016), by SentencePiece; without merges, characters.

    A character that training never saw is spelled in bytes, so no token is unknown.
    """

    def __init__(self, proto: bytes) -> None:
        self.proto = proto  # the content of a SentencePiece .model file
        self.processor = sentencepiece.SentencePieceProcessor()
        self.processor.load_from_serialized_proto(proto)

    @classmethod
    def learn(
        cls, lines: Iterable[str], vocab_size: int, symbols: str = "", *, merge: bool = True
    ) -> Self:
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
                model_type="bpe" if merge else "char",
                vocab_size=vocab_size,
                hard_vocab_limit=False,  # a small corpus may have fewer pieces to give
                character_coverage=1.0,
                byte_fallback=True,
                user_defined_symbols=list(symbols),
                normalization_rule_name="identity",
                minloglevel=2,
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
        return [self.processor.id_to_piece(index) for index in range(len(self.processor))]

    @cached_property
    def has_merges(self) -> bool:
        return any(len(piece) > 1 and not re.fullmatch("<.*>", piece) for piece in self.pieces())

    def __call__(self, text: str) -> list[str]:
        return list(self.processor.encode(normalize(text).replace(BLANK, ESCAPE), out_type=str))

    def detokenize(self, tokens: Sequence[str]) -> str:
        pieces = [token for token in tokens if self.processor.piece_to_id(token) != UNK]  # no tags
        # A model can spell any byte, a line feed too, so its output is normalised as well.
        return normalize(self.processor.decode_pieces(pieces).replace(ESCAPE, BLANK))


class TokenFile:
    """Tokenized lines in a file, so that a corpus of any size is tokenized only once."""

    def __init__(self, folder: Path, lines: Iterable[list[str]]) -> None:
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
            self.path = Path(file.name)
            file.writelines(("\t".join(tokens) + "\n").encode() for tokens in lines)

    def __iter__(self) -> Iterator[list[str]]:
        with self.path.open("rb") as file:
            for line in file:
                yield line[:-1].decode().split("\t") if line[:-1] else []
