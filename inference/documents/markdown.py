"""CommonMark with GitHub's extensions. pulldown-cmark tells where each of its events stands."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyromark
import regex
from pyromark import Options

from inference.documents import html
from inference.documents.document import Document, Filled, Part, Piece, Role, build_parts

OPTIONS = Options.ENABLE_TABLES | Options.ENABLE_FOOTNOTES | Options.ENABLE_STRIKETHROUGH
OPTIONS |= Options.ENABLE_TASKLISTS | Options.ENABLE_HEADING_ATTRIBUTES
OPTIONS |= Options.ENABLE_MATH | Options.ENABLE_GFM
FRONT_MATTER = re.compile(
    r"(?s)---[ \t]*\n(?!\s*\n).*?\n(?:---|\.\.\.)[ \t]*(?:\n|$)|\+\+\+\n.*?\n\+\+\+"
)
INLINE = {"Emphasis": "em", "Strong": "strong", "Strikethrough": "s", "Link": "a", "Image": "img"}
# What would be read as markup. An address or a template's variable is matched first, and is kept.
SPECIAL = re.compile(
    r"""(?x) (?P<kept> \b(?:https?://|www\.)[^\s<>|*`\[\]\\]++ | \{[{%][^{}]{0,500}+\}\}?
                     | (?<=\ )[*_~](?=\ ) | (?<=[^\W_])_++(?=[^\W_]) )
    | [*_`|~] | \\(?![\w\ ]) | <(?![\ \d=]) | &(?=\#?\w+;) | \$(?=[^\s\d]) | !$ | (?<=\ )\#(?=\#*$)
    | ^(?: [>] | [-+](?=\ |$|-) | \#(?=\#*(?:\ |$)) ) | (?P<bracket>[\[\]])
    """
)
DIRECTIVE = re.compile(r":::.*|\{(?:[%:]|\{[<%])[^{}]*\}\}?|\[TOC\]")
ADMONITION = re.compile(rb'(?m)^( *+)((?:!!!|\?\?\?\+?|===) [\w -]*+"?)(?:(.*)"(?= *$)|$)')
PRICES = re.compile(rb"\$[^$]*\$\d|(?<=\d)\$[^$^_\\]*\d\$")  # $5-$10 and 5$-10$ are no formulas
DOLLAR = "\x01"  # what the parser sees for the $ of a price
PLAIN = str.maketrans({DOLLAR: "$", "\n": " "})
HEADING = re.compile(r'(?s)<h[1-6](?: id="([^"]*)")?[^<>]*>(.*?)(?:</h[1-6]>|\Z)')
# Code is matched first, so that no link is found in it.
FRAGMENT = regex.compile(r"""(?s)```.*?```|`[^`\n]*+`|(?<=\]\(#|\]: #|href=["']#)[^\s"')]+""")
LIST_NUMBER = re.compile(r"^(\d{1,9})([.)](?: |$))")


class Event(NamedTuple):
    kind: str  # Start, End, Text, Code, SoftBreak and so on
    name: str  # of what starts or ends, or the unescaped text
    details: Any
    start: int  # in bytes
    end: int


def read_events(content: str) -> Iterator[Event]:
    def split(value: Any) -> tuple[Any, Any]:
        return next(iter(value.items())) if isinstance(value, dict) else (value, None)

    for event, span in pyromark.events_with_range(content, options=OPTIONS):
        kind, value = split(event)
        yield Event(kind, *split(value), span["start"], span["end"])


def disguised(data: bytes) -> str:
    """Return the file for the parser, with what it would misread overwritten, byte for byte."""

    def as_list_item(head: re.Match[bytes]) -> bytes:
        """Make `- # Title` of `!!! note "Title"`, so that its indented text is not read as code."""
        return (head[1] + b"- #".ljust(len(head[2])) + (head[3] or b"")).ljust(len(head[0]))

    copy = bytearray(ADMONITION.sub(as_list_item, data))
    for event in read_events(copy.decode()):
        if event.kind == "InlineMath" and PRICES.match(data, event.start):
            copy[event.start] = copy[event.end - 1] = ord(DOLLAR)
    return copy.decode()


class MarkdownReader:
    """Walks through the events, and gives every byte of the file to one piece."""

    def __init__(self, content: str, src_lang: str, tgt_lang: str) -> None:
        self.data, self.at = content.encode(), 0
        self.events = read_events(disguised(self.data))
        self.html = html.HtmlReader(src_lang, tgt_lang)
        self.parts: list[Part] = []
        self.pieces: list[Piece] = []
        self.spans: list[tuple[int, str]] = []  # each open one's first piece, and any label
        for event in self.events:
            self.read(event)
        self.end_block(len(self.data))

    def take(self, end: int) -> str:
        """Return the source from where the last call ended."""
        start, self.at = self.at, max(self.at, end)
        return self.data[start : self.at].decode()

    def skip(self, event: Event) -> list[Event]:
        """Consume and return the events inside a block or link that holds no other of its kind."""
        inside = []
        while (inner := next(self.events))[:2] != ("End", event.name):
            inside.append(inner)
        return inside

    def add(self, role: Role, source: str, text: str = "") -> None:
        self.pieces.append(Piece(role if self.html.is_translating else Role.WORD, [source], text))

    def end_block(self, end: int) -> None:
        """Turn the pieces so far into parts, and copy the source up to `end`."""
        self.parts += [*markdown_parts(self.pieces), self.take(end)]
        self.pieces = []

    def read(self, event: Event) -> None:
        kind, name = event.kind, event.name
        if kind in ("Start", "End") and name not in INLINE:
            self.read_block(event)
        elif kind in ("Rule", "TaskListMarker", "HardBreak"):
            self.pieces.append(Piece(Role.BREAK, [self.take(event.end)]))
        elif kind == "End":
            self.close_span(event)
        else:
            is_escaped = kind == "Text" and self.data[self.at : event.start].endswith(b"\\")
            if indent := self.take(event.start - 1 if is_escaped else event.start):
                self.add(Role.TEXT, indent)
            self.read_inline(event)

    def read_block(self, event: Event) -> None:
        self.end_block(event.start if event.kind == "Start" else self.at)
        if event.name == "CodeBlock":
            self.skip(event)
        elif event.name == "HtmlBlock":
            # The HTML reader sees blanks in place of the > that begins a quotation's lines.
            lines = [(self.take(line.start), self.take(line.end)) for line in self.skip(event)]
            content = "".join(" " * len(prefix) + line for prefix, line in lines)
            pieces = self.html.read(content, "".join(prefix + line for prefix, line in lines))
            self.parts += build_parts(html.separate_links(pieces), html.escape_text)
        elif event.kind == "End":  # a paragraph's end closes its inline elements
            while self.html.stack[-1].tag in html.INLINE:
                self.html.close(self.html.stack[-1].tag)

    def read_inline(self, event: Event) -> None:
        if event.kind in ("Text", "SoftBreak"):
            source, text = self.take(event.end), (event.name or " ").translate(PLAIN)
            if source == text and self.html.is_translating:
                self.pieces += Piece.of_text(text)
            else:
                self.add(Role.TEXT, source, text)
        elif event.kind == "InlineHtml":
            self.pieces += self.html.read(self.take(event.end))
        elif event.kind == "FootnoteReference":
            self.pieces += Piece.empty_pair([self.take(event.end)])
        elif event.kind == "Start":
            self.open_span(event)
        else:  # code and formulas
            self.add(Role.WORD, self.take(event.end))

    def open_span(self, event: Event) -> None:
        link_type = event.details["link_type"] if event.details else None
        if link_type in ("Autolink", "Email"):
            self.skip(event)
            self.add(Role.WORD, self.take(event.end))
            return
        # The text of [Hund] is also its label, so it becomes [dog][Hund].
        is_own_label = link_type in ("Shortcut", "Collapsed")
        self.spans.append((len(self.pieces), f"[{event.details['id']}]" if is_own_label else ""))
        is_double = event.name in ("Strong", "Image") or self.data.startswith(b"~~", event.start)
        self.add(Role.OPEN, self.take(event.start + (2 if is_double else 1)), INLINE[event.name])

    def close_span(self, event: Event) -> None:
        source, (start, label) = self.take(event.end), self.spans.pop()
        if label and self.data.startswith(b"[]", self.at):  # [Hund][] ends before its []
            self.take(self.at + 2)
        source = source.removesuffix("[]") + label if label else source
        self.add(Role.CLOSE, source, INLINE[event.name])
        if event.name == "Image":  # its description is no part of the sentence around it
            self.pieces[start:] = Piece.empty_pair(markdown_parts(self.pieces[start:]))


def keep_directives(pieces: Sequence[Piece]) -> list[Piece]:
    """Make breaks of a paragraph's lines that belong to a site generator, such as `::: tip`."""
    kept = list(pieces)
    wraps = [at for at, piece in enumerate(pieces) if piece.source == ["\n"]]
    for start, end in pairwise([0, *wraps, len(pieces)]):
        line = pieces[start : end + 1]
        if DIRECTIVE.fullmatch("".join(piece.text for piece in line).strip()):
            kept[start : end + 1] = [piece._replace(role=Role.BREAK) for piece in line]
    return kept


def markdown_parts(pieces: Sequence[Piece]) -> list[Part]:
    texts = "".join(str(piece.source[0]) for piece in pieces if piece.role is Role.TEXT)
    # Brackets that were bare stay bare: other dialects use them, as in [[page]] and [@cite].
    keeps_brackets = "[" in texts and not re.search(r"\\[\[\]]|&#", texts)
    escaped = partial(escape, keeps_brackets=keeps_brackets)
    return build_parts(html.separate_links(keep_directives(pieces)), escaped)


def escape(text: str, keeps_brackets: bool) -> str:
    def replace(match: re.Match[str]) -> str:
        is_kept = match["kept"] or (match["bracket"] and keeps_brackets)
        return match[0] if is_kept else "\\" + match[0]

    return LIST_NUMBER.sub(r"\1\\\2", SPECIAL.sub(replace, text)).replace("\xa0", "&nbsp;")


def anchors(content: str) -> Iterator[str]:
    """Yield each heading's anchor: the one that it states, or else GitHub's, made of its words."""
    seen = Counter[str]()
    for stated, text in HEADING.findall(pyromark.html(content, options=OPTIONS)):
        anchor = regex.sub(r"<[^>]*>|&\w+;|[^\w -]", "", text.lower()).replace(" ", "-")
        yield stated or (f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
        seen[anchor] += 1


def parse(content: str, src_lang: str, tgt_lang: str) -> Document:
    header = FRONT_MATTER.match(content)
    front_matter = header[0] if header else ""
    body = content.removeprefix(front_matter)

    def write(fields: list[Filled]) -> str:
        """Point the links to the file's own headings at their translations."""
        new = dict(zip(anchors(body), anchors(fields[0].text), strict=False))
        text = FRAGMENT.sub(lambda link: new.get(unquote(link[0]), link[0]), fields[0].text)
        return front_matter + text

    reader = MarkdownReader(body, src_lang, tgt_lang)
    return Document([(None, reader.parts)], write, reader.html.left)
