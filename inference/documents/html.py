"""HTML pages and fragments. Only text is rewritten; all other markup stays as it was typed."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from html import escape, unescape
from itertools import groupby
from typing import NamedTuple

from inference.documents.document import (
    Escape,
    Part,
    Piece,
    Role,
    Template,
    build_parts,
    empty_pair,
    has_words,
    sources,
    text_pieces,
)
from inference.documents.html_tokens import Token, Tokenizer, names
from utils.languages import UNRELATED, closeness

INLINE = names(
    "a abbr acronym b bdi bdo big cite code data del dfn em font i img ins kbd mark math nobr q rp "
    "rt ruby s samp small span strike strong sub sup svg time tt u var wbr"
)
CODE = names("code kbd math pre rp rt samp script style svg textarea tt var xmp")
# End tags that may be left out, and the start tags that imply them.
ENDED_BY = {
    "p": names("blockquote dd div dl dt form h1 h2 h3 h4 h5 h6 hr li ol p pre table td th tr ul"),
    "li": names("li"),
    "option": names("option optgroup"),
    "tr": names("tr tbody tfoot"),
    "head": names("body"),
    **dict.fromkeys(("dt", "dd"), names("dt dd")),
    **dict.fromkeys(("td", "th"), names("td th tr tbody tfoot")),
}
TEXT_ATTRIBUTES = names("alt title placeholder label aria-label aria-description")
TEXT_META = names("description keywords og:title og:description twitter:title twitter:description")
ATTRIBUTE = re.compile(r"""(?<=[\s"'/])([^\s"'/=]++)\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s>]*+)""")
CHARSET = re.compile(r"""(?i)(\b(?:charset|encoding)\s*=\s*["']?)(?!utf-8)[\w-]+""")
LETTER = re.compile(r"[^\W\d]")


class Element(NamedTuple):
    tag: str
    is_translated: bool


class HtmlReader:
    """Cuts HTML into pieces. It remembers the open elements from one call to the next."""

    def __init__(self, src_lang: str, tgt_lang: str) -> None:
        self.src_lang, self.tgt_lang = src_lang, tgt_lang
        self.stack = [Element("", True)]
        self.open_tags = Counter[str]()

    @property
    def is_translating(self) -> bool:
        return self.stack[-1].is_translated

    def read(self, content: str, source: str | None = None) -> Iterator[Piece]:
        """Yield the pieces of `content`. Those that stay are copied from `source`, if given."""
        tokens = Tokenizer(content).tokens
        ends = [token.start for token in tokens[1:]] + [len(content)]
        for token, end in zip(tokens, ends, strict=True):
            raw = (source or content)[token.start : end]
            if token.tag:
                yield from self.read_tag(token, raw)
            elif raw and not self.is_translating:
                yield Piece(Role.WORD, [raw])
            elif token.kind == "text":
                at = 0
                for piece in text_pieces(content[token.start : end], unescape):
                    size = len(str(piece.source[0]))
                    yield piece._replace(source=[raw[at : at + size]])
                    at += size
            elif raw:
                yield from empty_pair([with_utf8(raw) if raw.startswith("<?xml") else raw])

    def read_tag(self, token: Token, raw: str) -> list[Piece]:
        is_inline = token.tag in INLINE or self.open_tags["svg"] or self.open_tags["math"]
        source: list[Part] = [raw]
        if token.kind == "end":
            is_translated = self.close(token.tag)
            is_in_kept_text = not self.is_translating
        else:
            while token.tag in ENDED_BY.get(self.stack[-1].tag, ()):
                self.close(self.stack[-1].tag)
            is_wanted, is_in_kept_text = self.is_wanted(token), not self.is_translating
            if is_wanted:
                source = self.rewrite_tag(token, raw)
            is_translated = is_wanted and token.tag not in CODE
            if token.kind == "start":
                self.stack.append(Element(token.tag, is_translated))
                self.open_tags[token.tag] += 1
        if not is_inline or (is_translated and is_in_kept_text):
            return [Piece(Role.BREAK, source)]
        if not is_translated:
            return [Piece(Role.WORD, source)]
        if token.kind == "empty":
            return empty_pair(source)
        return [Piece(Role.OPEN if token.kind == "start" else Role.CLOSE, source, token.tag)]

    def close(self, tag: str) -> bool:
        """Close an element and those inside it. Return whether its text was translated."""
        element = self.stack[-1]
        if self.open_tags[tag]:
            while (element := self.stack.pop()).tag != tag:
                self.open_tags[element.tag] -= 1
            self.open_tags[tag] -= 1
        return element.is_translated

    def close_inline(self) -> None:
        """Close the inline elements that are still open, as the end of a paragraph does."""
        while self.stack[-1].tag in INLINE:
            self.close(self.stack[-1].tag)

    def is_wanted(self, token: Token) -> bool:
        """Return whether an element is to be translated, by its attributes or else its parent."""
        get = token.attributes.get
        if token.tag in ("html", "body"):  # what they say is meant for browsers' own translators
            return True
        if get("translate"):
            return str(get("translate")).lower() != "no"
        is_foreign = closeness(get("lang") or self.src_lang, self.src_lang) == UNRELATED
        if is_foreign or "notranslate" in (get("class") or "").split():
            return False
        return self.is_translating

    def rewrite_tag(self, token: Token, raw: str) -> list[Part]:
        """Return a start tag with segments for its text, and the new language and encoding."""
        get, wanted = token.attributes.get, set(TEXT_ATTRIBUTES)
        if token.tag == "input" and (get("type") or "").lower() in ("button", "submit", "reset"):
            wanted.add("value")
        if token.tag == "meta" and (get("name") or get("property") or "").lower() in TEXT_META:
            wanted.add("content")
        elif token.tag == "meta":
            raw = with_utf8(raw)
        parts, at = list[Part](), 0
        for match in ATTRIBUTE.finditer(raw):
            name, value = match[1].lower(), match[2]
            quote, value = (value[0], value[1:-1]) if value[:1] in ("'", '"') else ('"', value)
            if name in wanted:
                new = build_parts(text_pieces(value, unescape), partial(escape_value, quote=quote))
            elif name in ("lang", "xml:lang"):
                new = [escape(self.tgt_lang.replace("_", "-"))]
            else:
                continue
            parts += [raw[at : match.start(2)], quote, *new, quote]
            at = match.end()
        return [*parts, raw[at:]]


def with_utf8(tag: str) -> str:
    return CHARSET.sub(r"\1utf-8", tag)


def escape_text(text: str) -> str:
    return escape(text, quote=False).replace("\xa0", "&nbsp;")


def escape_value(text: str, quote: str) -> str:
    return escape_text(text).replace(quote, escape(quote))


def join_superscripts(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """Make a <sup> or <sub> without letters an empty pair, lest `Park<sup>1</sup>` be one word."""
    held: list[Piece] = []
    for piece in pieces:
        is_script = piece.text in ("sup", "sub")
        if held or (piece.role is Role.OPEN and is_script):
            held.append(piece)
        else:
            yield piece
        if held and piece.role is Role.CLOSE and is_script:
            yield from empty_pair(sources(held))
            held = []
        elif piece.role is Role.BREAK or (piece.role is Role.TEXT and LETTER.search(piece.text)):
            yield from held
            held = []
    yield from held


def separate_links(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """Put breaks around each link of a run that has no words outside links, such as a menu."""
    for _, group in groupby(pieces, lambda piece: piece.role is Role.BREAK):
        run, is_in_link, is_menu = list(group), False, True
        for piece in run:
            if piece.role is not Role.TEXT and piece.text == "a":
                is_in_link = piece.role is Role.OPEN
            is_menu = is_menu and (is_in_link or not has_words(piece))
        for piece in run:
            is_link = piece.role is not Role.TEXT and piece.text == "a"
            yield piece._replace(role=Role.BREAK) if is_menu and is_link else piece


def html_parts(pieces: Iterable[Piece], escape: Escape = escape_text) -> list[Part]:
    return build_parts(separate_links(join_superscripts(pieces)), escape)


def parse(content: str, src_lang: str, tgt_lang: str) -> Template:
    fields = [html_parts(HtmlReader(src_lang, tgt_lang).read(content))]
    if content.isascii() and "<html" in content.lower() and "charset" not in content.lower():
        # A browser would guess this page's encoding, so it stays ASCII.
        return Template(fields, lambda page: page[0].encode("ascii", "xmlcharrefreplace").decode())
    return Template(fields)
