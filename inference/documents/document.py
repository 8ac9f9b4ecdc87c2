"""What every format shares: text and markup go into requests, and translations come back.

A format cuts its file into pieces. `build_parts` groups them into the segments to translate and
the markup between them, which is written back as it was read.

    <p>Ein <b>Hund</b></p>  →  "<p>", Segment("Ein <g1>Hund</g1>"), "</p>"
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from itertools import groupby
from typing import NamedTuple, TypeAlias

import regex

from inference.request import Request, Translation
from utils.errors import DolmetschError
from utils.languages import UNRELATED, closeness

Part: TypeAlias = "str | Segment"
Escape: TypeAlias = Callable[[str], str]
LAST_WORD = regex.compile(r"(?r)\S{1,40}")  # matched from the end


class Role(Enum):
    TEXT = auto()
    OPEN = auto()  # <b>
    CLOSE = auto()  # </b>
    WORD = auto()  # copied, and a word of its sentence: `code`
    BREAK = auto()  # no sentence goes across it: <p>


class Piece(NamedTuple):
    role: Role
    source: Sequence[Part]  # as in the file; a tag may hold a segment, such as an image's alt
    text: str = ""  # unescaped text, or the name by which an OPEN and its CLOSE match

    @property
    def is_blank(self) -> bool:
        return self.role is Role.TEXT and not self.text.strip()


def text_pieces(source: str, unescape: Escape = str) -> list[Piece]:
    """Return the pieces of a text in which a line break is only a blank."""
    return [
        Piece(Role.TEXT, [each], " " if index % 2 else unescape(each))
        for index, each in enumerate(re.split(r"([ \t\n]+)", source))
        if each
    ]


def empty_pair(source: Sequence[Part]) -> list[Piece]:
    """Return markup that is no word, such as a comment, as a pair that encloses nothing."""
    return [Piece(Role.OPEN, source), Piece(Role.CLOSE, [])]


class Segment:
    """The text of one request, and the markup that stands in it. Its pairs must nest."""

    def __init__(self, pieces: Iterable[Piece], escape: Escape) -> None:
        self.escape = escape
        self.marks: list[Sequence[Part]] = []
        spans: list[tuple[int, int]] = []
        texts, pairs, opened, at = [], [], [], 0
        for piece in pieces:
            # Markup gets a short stand-in, since it may hold line feeds or a whole image.
            text, index = piece.text, len(spans)
            if piece.role is Role.OPEN:
                opened.append(index)
                text = f"<g{index + 1}>"
            elif piece.role is Role.CLOSE:
                pairs.append((opened.pop(), index))
                text = f"</g{pairs[-1][0] + 1}>"
            elif piece.role is Role.WORD:
                text = f"<x{index + 1}/>"
            if piece.role is not Role.TEXT:
                spans.append((at, at + len(text)))
                self.marks.append(piece.source)
            texts.append(text)
            at += len(text)
        self.request = Request("".join(texts), protected=tuple(spans), pairs=tuple(sorted(pairs)))

    def render(self, translations: Mapping[Segment, Translation]) -> str:
        """Return the translation, escaped, with the markup in place of its stand-ins."""
        translation, written, at = translations[self], [], 0
        placed = zip(translation.protected, self.marks, strict=True)
        for (start, end), mark in sorted(placed, key=lambda each: each[0]):
            written += [self.escape(translation.text[at:start]), render_parts(mark, translations)]
            at = end
        return "".join(written) + self.escape(translation.text[at:])


def build_parts(pieces: Iterable[Piece], escape: Escape) -> list[Part]:
    """Make a segment of each run of pieces between two breaks, if it has a letter or a digit."""
    parts: list[Part] = []
    for is_break, group in groupby(pieces, lambda piece: piece.role is Role.BREAK):
        run = list(group)
        if is_break or not any(map(has_words, run)):
            parts += sources(run)
            continue
        run, partners = balance(join_words(run))
        start, end = inner_range(run, partners)
        parts += [
            *sources(run[:start]),
            Segment(tie_to_words(run[start:end]), escape),
            *sources(run[end:]),
        ]
    return parts


def has_words(piece: Piece) -> bool:
    return piece.role is Role.TEXT and any(map(str.isalnum, piece.text))


def sources(pieces: Iterable[Piece]) -> list[Part]:
    return [part for piece in pieces for part in piece.source]


def join_words(run: Sequence[Piece]) -> list[Piece]:
    """Make one piece of adjacent ones that are copied, such as <code>, its text and </code>."""
    joined: list[Piece] = []
    for role, group in groupby(run, lambda piece: piece.role):
        pieces = list(group)
        joined += [Piece(role, sources(pieces))] if role is Role.WORD else pieces
    return joined


def balance(run: Sequence[Piece]) -> tuple[list[Piece], dict[int, int]]:
    """Return a run whose pairs nest, and the index of each OPEN's CLOSE.

    A mark whose partner is missing, or lies beyond a break, gets a partner that writes nothing.
    """
    balanced: list[Piece] = []
    opened: list[int] = []
    partners: dict[int, int] = {}
    for piece in run:
        if piece.role is Role.CLOSE and not (opened and balanced[opened[-1]].text == piece.text):
            opened.append(len(balanced))
            balanced.append(Piece(Role.OPEN, []))
        if piece.role is Role.OPEN:
            opened.append(len(balanced))
        elif piece.role is Role.CLOSE:
            partners[opened.pop()] = len(balanced)
        balanced.append(piece)
    for index in reversed(opened):
        partners[index] = len(balanced)
        balanced.append(Piece(Role.CLOSE, []))
    return balanced, partners


def inner_range(run: Sequence[Piece], partners: Mapping[int, int]) -> tuple[int, int]:
    """Return the range of a run without the blanks and empty pairs at its ends, or pairs around."""
    start, end = 0, len(run)
    while True:
        if run[start].is_blank:
            start += 1
        elif run[end - 1].is_blank:
            end -= 1
        elif partners.get(start) == end - 1:
            start, end = start + 1, end - 1
        elif partners.get(start) == start + 1:
            start += 2
        elif partners.get(end - 2) == end - 1:
            end -= 2
        else:
            return start, end


def tie_to_words(run: Sequence[Piece]) -> list[Piece]:
    """Make an empty pair that touches the end of a word, as a footnote's sign does, follow it."""
    tied: list[Piece] = []
    for piece in run:
        tied.append(piece)
        if [each.role for each in tied[-3:]] == [Role.TEXT, Role.OPEN, Role.CLOSE]:
            before, opening, closing = tied[-3:]
            if word := LAST_WORD.match(before.text):
                tied[-3:] = [
                    Piece(Role.TEXT, [], before.text[: word.start()]),
                    Piece(Role.OPEN, []),
                    Piece(Role.TEXT, [], word[0]),
                    Piece(Role.CLOSE, sources([opening, closing])),
                ]
        elif [each.role for each in tied[-3:]] == [Role.CLOSE, Role.OPEN, Role.CLOSE]:
            tied[-3:] = [Piece(Role.CLOSE, sources(tied[-3:]))]
    return tied


def find_segments(parts: Iterable[Part]) -> Iterator[Segment]:
    for part in parts:
        if isinstance(part, Segment):
            yield part
            for mark in part.marks:
                yield from find_segments(mark)


def render_parts(parts: Iterable[Part], translations: Mapping[Segment, Translation]) -> str:
    return "".join(part if isinstance(part, str) else part.render(translations) for part in parts)


class Template(NamedTuple):
    """What a format makes of a file: fields to fill, and how to write the file from them."""

    fields: Sequence[Sequence[Part]]
    write: Callable[[list[str]], str] = "".join


class Document:
    """A file's `requests`, and the file again with their translations."""

    def __init__(
        self, template: Template, src_lang: str, tgt_lang: str, newline: str = "\n", bom: str = ""
    ) -> None:
        self.template, self.newline, self.bom = template, newline, bom
        self.segments = [segment for field in template.fields for segment in find_segments(field)]
        self.requests = [
            segment.request._replace(src_lang=src_lang, tgt_lang=tgt_lang)
            for segment in self.segments
        ]

    def render(self, translations: Sequence[Translation]) -> str:
        by_segment = dict(zip(self.segments, translations, strict=True))
        fields = [render_parts(field, by_segment) for field in self.template.fields]
        return self.bom + self.template.write(fields).replace("\n", self.newline)


def check_language(field: str, declared: str | None, used: str) -> None:
    """Refuse a file that declares another language than the one that is translated."""
    if declared and closeness(re.split("[@.]", declared)[0], used) == UNRELATED:
        raise DolmetschError(
            f"{field} is {declared}, but this translation's is {used}. "
            "Use a model for the file's languages, or correct the file."
        )
