"""What every format shares: text and markup go into requests, and translations come back.

A format cuts its file into pieces. `build_parts` groups them into the segments to translate and
the markup between them, which is written back as it was read.

    <p>Ein <b>Hund</b></p>  →  "<p>", Segment("Ein <g1>Hund</g1>"), "</p>"
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import lru_cache
from itertools import accumulate, groupby
from typing import Any, NamedTuple, TypeAlias

import regex

from inference.request import Request, Translation
from utils.console import log

Part: TypeAlias = "str | Segment"
Run = list["Piece"]
Escape = Callable[[str], str]

# Blanks, a character reference, a word or number, or one sign.
TEXT_PIECE = regex.compile(r"(?s)[ \t\n]+|&#?\w+;?|(?:\w|[.,](?=\d))+|.")
ORDINARY_WORD = regex.compile(r"\p{Ll}{2}|\p{Lo}")
# Markup in a word is found by patterns over the pieces, each of which `shape` makes one character.
FORMULA = regex.compile(r"(?:s|[<^]s>|<[<^]s>>|\^<s>>){2,}")  # H<sub>2</sub>O, 12<sup>.99</sup>
FOOTNOTE = regex.compile(r"\^(?:[s._]|<[s._]*+>)*+>")  # <sup><a>[1]</a></sup>
COPIED = regex.compile("xx+")  # <code>, its text and </code> are one word
AFTER_WORD = regex.compile(r"(?:[ws.]{1,9}+|>)(?:<>)+")
ICU_MESSAGE = regex.compile(r"\{\s*+\w++\s*+,\s*+(?:plural|select|selectordinal)\s*+,")


class Role(Enum):
    TEXT = "."
    OPEN = "<"  # <b>
    CLOSE = ">"  # </b>
    WORD = "x"  # copied, and a word of its sentence: `code`
    BREAK = "|"  # no sentence goes across it: <p>


class Piece(NamedTuple):
    role: Role
    source: Sequence[Part]  # as in the file; a tag may hold a segment, such as an image's alt
    text: str = ""  # unescaped text, or the name by which an OPEN and its CLOSE match

    @classmethod
    def of_text(cls, source: str, unescape: Escape = str) -> Run:
        return [cls(Role.TEXT, [piece], unescape(piece)) for piece in TEXT_PIECE.findall(source)]

    @classmethod
    def empty_pair(cls, source: Sequence[Part]) -> Run:
        """Return markup that is no word, such as a comment, as a pair that encloses nothing."""
        return [cls(Role.OPEN, source), cls(Role.CLOSE, [])]

    @property
    def shape(self) -> str:
        """Return w for a word, s for a symbol such as H or 2, _ for a blank, and ^ for a script."""
        if self.role is Role.TEXT:
            return shape_of_text(self.text)
        return "^" if self.role is Role.OPEN and self.text in ("sup", "sub") else self.role.value


@lru_cache(4096)
def shape_of_text(text: str) -> str:
    if any(map(str.isalnum, text)):
        return "w" if ORDINARY_WORD.search(text) else "s"
    return "." if text.strip() else "_"


class Segment:
    """The text of one request, and the markup that stands in it. Its pairs must nest."""

    translation: Translation

    def __init__(self, pieces: Iterable[Piece], escape: Escape, context: str | None = None) -> None:
        self.escape = escape
        self.marks: list[Sequence[Part]] = []
        text, spans, pairs, opened = "", list[tuple[int, int]](), [], []
        for piece in pieces:
            if piece.role is Role.TEXT:
                text += piece.text
                continue
            # Markup gets a short stand-in, since it may hold line feeds or a whole image.
            start, index = len(text), len(spans)
            if piece.role is Role.OPEN:
                opened.append(index)
                text += f"<g{index + 1}>"
            elif piece.role is Role.CLOSE:
                pairs.append((opened.pop(), index))
                text += f"</g{pairs[-1][0] + 1}>"
            else:
                text += f"<x{index + 1}/>"
            spans.append((start, len(text)))
            self.marks.append(piece.source)
        self.request = Request(text, None, None, tuple(spans), tuple(sorted(pairs)), context)

    def __str__(self) -> str:
        """Return the translation, escaped, with the markup in place of its stand-ins."""
        text, written, at = self.translation.text, "", 0
        placed = zip(self.translation.protected, self.marks, strict=True)
        for (start, end), mark in sorted(placed, key=lambda item: item[0]):
            written += self.escape(text[at:start]) + "".join(map(str, mark))
            at = end
        return written + self.escape(text[at:])


def plain_segment(text: str, context: str | None = None) -> list[Part]:
    """Return a text whose markup, if it has any, is left for the Translator to find."""
    return [Segment([Piece(Role.TEXT, [], text)], str, context)]


def build_parts(pieces: Iterable[Piece], escape: Escape) -> list[Part]:
    """Make a segment of each run of pieces between two breaks, if it has a letter or a digit."""
    parts: list[Part] = []
    for _, group in groupby(pieces, lambda piece: piece.role is Role.BREAK):
        run = replaced(balanced(group), FORMULA, copy_formula)
        run = replaced(run, FOOTNOTE, lambda sign: Piece.empty_pair(sources(sign)))
        run = replaced(run, COPIED, lambda words: [Piece(Role.WORD, sources(words))])
        if any(piece.shape in "ws" for piece in run):
            start, end = inner_range(run)
            segment = Segment(replaced(run[start:end], AFTER_WORD, tie_to_word), escape)
            parts += [*sources(run[:start]), segment, *sources(run[end:])]
        else:
            parts += sources(run)
    return parts


def sources(pieces: Iterable[Piece]) -> list[Part]:
    return [part for piece in pieces for part in piece.source]


def replaced(run: Run, pattern: regex.Pattern[str], new: Callable[[Run], Run]) -> Run:
    """Replace each stretch of pieces whose shapes match the pattern, as re.sub does in a text."""
    result, at = [], 0
    for match in pattern.finditer("".join(piece.shape for piece in run)):
        result += run[at : match.start()] + new(run[match.start() : match.end()])
        at = match.end()
    return result + run[at:]


def copy_formula(run: Run) -> Run:
    """Make one copied word of symbols with markup between them, if one is a number or a script."""
    is_formula = any(piece.shape == "^" or regex.search(r"\d", piece.text) for piece in run)
    return [Piece(Role.WORD, sources(run))] if is_formula else run


def tie_to_word(run: Run) -> Run:
    """Make empty pairs that touch the end of a word, as a footnote's sign does, follow it."""
    word = [piece for piece in run if piece.role is Role.TEXT]
    closing = Piece(Role.CLOSE, sources(run[len(word) :]))
    return [Piece(Role.OPEN, []), *word, closing] if word else [closing]


def balanced(run: Iterable[Piece]) -> Run:
    """Give a mark whose partner is missing, or lies beyond a break, one that writes nothing."""
    result, opened = [], []
    for piece in run:
        if piece.role is Role.OPEN:
            opened.append(piece.text)
        elif piece.role is Role.CLOSE and opened[-1:] == [piece.text]:
            opened.pop()
        elif piece.role is Role.CLOSE:
            result.append(Piece(Role.OPEN, []))
        result.append(piece)
    return result + [Piece(Role.CLOSE, [])] * len(opened)


def inner_range(run: Sequence[Piece]) -> tuple[int, int]:
    """Return the shortest range of a run that holds all of its words and signs, and whole pairs."""
    content = [at for at, piece in enumerate(run) if piece.shape not in "_<^>"]
    steps = ((piece.role is Role.OPEN) - (piece.role is Role.CLOSE) for piece in run)
    depths = [0, *accumulate(steps)]
    first, last = content[0], content[-1] + 1
    lowest = min(depths[first : last + 1])
    return first - depths[first::-1].index(lowest), depths.index(lowest, last)


def find_segments(parts: Iterable[Part]) -> Iterator[Segment]:
    for part in parts:
        if isinstance(part, Segment):
            yield part
            for mark in part.marks:
                yield from find_segments(mark)


class Filled(NamedTuple):
    """A field of a document, translated."""

    place: Any  # as its format gave it
    text: str
    doubts: list[str]  # a note for each reason, if it is doubtful
    is_approved: bool  # all of it comes from the memory


@dataclass
class Document:
    """A file's `requests`, and the file again with their translations."""

    fields: Sequence[tuple[Any, Sequence[Part]]]  # each one's place, and its content
    write: Callable[[list[Filled]], str]
    left: Counter[str] = field(default_factory=Counter)  # what is not translated, by reason
    is_catalogue: bool = False  # its fields are messages, which may stay empty
    requests: list[Request] = field(default_factory=list)
    newline: str = "\n"
    bom: str = ""

    def render(
        self, translations: Sequence[Translation], warn: Callable[[str], None] = log.warning
    ) -> str:
        """Return the translated file, and `warn` of what has been left untranslated."""
        remaining, filled, left = iter(translations), [], +self.left
        for place, parts in self.fields:
            segments = list(find_segments(parts))
            parts_done = [next(remaining) for _ in segments]
            for segment, translation in zip(segments, parts_done, strict=True):
                segment.translation = translation
            doubts = [f"Doubtful: {why}" for t in parts_done if t.doubtful for why in t.warnings]
            is_approved = {t.from_memory for t in parts_done} == {True} and not doubts
            # Its branches are parts of sentences, and another language may need other ones.
            is_icu = any(ICU_MESSAGE.search(segment.request.text) for segment in segments)
            if self.is_catalogue and is_icu and not is_approved:
                left["an ICU message with plural or select, which a person must translate"] += 1
            else:
                filled.append(Filled(place, "".join(map(str, parts)), doubts, is_approved))
        if self.is_catalogue and not (self.fields or left):
            warn("Nothing was translated, since no translation is missing.")
        for reason, count in left.items():
            warn(f"Left as it is ({count:,}): {reason}.")
        return self.bom + self.write(filled).replace("\n", self.newline)
