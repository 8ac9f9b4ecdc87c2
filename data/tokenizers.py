"""Text to tokens and back.

Except for PlainWordTokenizer, detokenize(tokenize(text)) == normalize(text).
"""

import io
import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise
from typing import Any, Protocol, Self

import regex
import sentencepiece

from config import BOS, EOS, PAD, SPECIALS, UNK
from data.masking.placeholders import PLACEHOLDERS
from data.text import normalize
from utils.errors import DolmetschError
from utils.languages import UNSPACED, base_language

JOINER = "￭"  # marks the side on which a word touches its neighbour
BLANK = "▁"  # SentencePiece's sign for a blank
# Stands in for a JOINER or BLANK that is part of the text. It counts as white space,
# so normalised text never holds one of its own.
ESCAPE = "\x1f"
# spaCy needs a further package for each of these. Its presence must not change a model's tokens.
NEEDS_A_SEGMENTER = ("ja", "ko", "th", "vi")
ALONE = regex.compile(rf"([{UNSPACED}{PLACEHOLDERS}]\p{{M}}*)")  # each is a word of its own


class Tokenizer(Protocol):
    def __call__(self, text: str) -> list[str]: ...

    def detokenize(self, tokens: Sequence[str]) -> str: ...


@cache  # making one takes most of a second
def spacy_tokenizer(lang: str) -> Any:
    """The rules for this language or, if spaCy has none, those that it has for any."""
    import spacy

    lang = base_language(lang)
    try:
        return spacy.blank("xx" if lang in NEEDS_A_SEGMENTER else lang).tokenizer
    except ImportError:
        return spacy.blank("xx").tokenizer


def split_words(tokenizer: Any, text: str) -> list[tuple[str, bool]]:
    """Each word, and whether a blank follows it."""
    words = [(word.text, bool(word.whitespace_)) for word in tokenizer(normalize(text))]
    if not ALONE.search(text):
        return words
    split = []
    for word, blank in words:
        *others, last = filter(None, ALONE.split(word))
        split += [*((part, False) for part in others), (last, blank)]
    return split


class PlainWordTokenizer:
    """spaCy's words as they are: `a t-shirt.` is `a t - shirt .`

    Where the blanks were is lost, so Moses' rules for the language guess it.
    """

    def __init__(self, lang: str) -> None:
        from sacremoses import MosesDetokenizer

        self.split = spacy_tokenizer(lang)
        self.moses = MosesDetokenizer(base_language(lang))
        self.splits_hyphens = "-" in self("t-shirt")

    def __call__(self, text: str) -> list[str]:
        return [word for word, _ in split_words(self.split, text)]

    def detokenize(self, tokens: Sequence[str]) -> str:
        # Moses itself splits neither at a hyphen nor before n't, so it would not join there.
        text = re.sub(r"(?<=\w) (?=n['’]t\b)", "", " ".join(tokens))
        if self.splits_hyphens:
            text = re.sub(r"(?<=\w) - (?=\w)", "-", text)
        return str(self.moses.detokenize(text.split(), unescape=False))


class WordTokenizer:
    """spaCy's words, marked where no blank parts them: `a t-shirt.` is `a t ￭-￭ shirt ￭.`

    The model learns the marks with the words, so detokenizing needs no rules for any language.
    They go on the punctuation where there is any, which keeps a word one vocabulary entry.
    """

    def __init__(self, lang: str) -> None:
        self.lang = lang

    def __call__(self, text: str) -> list[str]:
        words = split_words(spacy_tokenizer(self.lang), text)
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
    """Byte-pair encoding (Sennrich et al., 2016), by SentencePiece.

    A character that training never saw is spelled in bytes, so no token is unknown.
    """

    def __init__(self, proto: bytes) -> None:
        self.proto = proto  # the content of a SentencePiece .model file
        self.processor = sentencepiece.SentencePieceProcessor()
        self.processor.load_from_serialized_proto(proto)

    @classmethod
    def learn(cls, lines: Iterable[str], vocab_size: int, symbols: str = "") -> Self:
        """Each of `symbols` is a piece, and never part of another."""
        proto = io.BytesIO()
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=(normalize(line).replace(BLANK, ESCAPE) for line in lines),
                model_writer=proto,
                model_type="bpe",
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

    def __call__(self, text: str) -> list[str]:
        return list(self.processor.encode(normalize(text).replace(BLANK, ESCAPE), out_type=str))

    def detokenize(self, tokens: Sequence[str]) -> str:
        # A model can spell any byte, a line feed too, so its output is normalised as well.
        return normalize(self.processor.decode_pieces(list(tokens)).replace(ESCAPE, BLANK))
