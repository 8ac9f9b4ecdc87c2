"""HTML pages and fragments. Only text is rewritten; all other markup stays as it was typed."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from html import escape, unescape
from itertools import groupby
from typing import NamedTuple

from data.masking.names import words_in
from inference.documents.document import Document, Filled, Part, Piece, Role, build_parts
from inference.documents.formats import language_tag
from inference.text.find_markup import CODE_ELEMENTS
from utils.languages import UNRELATED, closeness, parse_language

INLINE = words_in(
    "a abbr acronym b bdi bdo big cite code data del dfn em font i img ins kbd mark math nobr q rp "
    "rt ruby s samp small span strike strong sub sup svg time tt u var wbr"
)
VOID = words_in("area base br col embed hr img input link meta param source track wbr")
# End tags that may be left out, and the start tags that imply them.
ENDED_BY = {
    "p": words_in(
        "blockquote dd div dl dt form h1 h2 h3 h4 h5 h6 hr li ol p pre table td th tr ul"
    ),
    "li": words_in("li"),
    "option": words_in("option optgroup"),
    "tr": words_in("tr tbody tfoot"),
    "head": words_in("body"),
    **dict.fromkeys(("dt", "dd"), words_in("dt dd")),
    **dict.fromkeys(("td", "th"), words_in("td th tr tbody tfoot")),
}
TEXT_ATTRIBUTES = words_in("alt title placeholder label aria-label aria-description")
TEXT_META = words_in(
    "description keywords og:title og:description twitter:title twitter:description"
)
RIGHT_TO_LEFT = words_in("adlm arab hebr nkoo rohg syrc thaa")  # scripts
LANGS = "lang", "xml:lang"

# HTML is cut as a browser cuts it. The parsers at hand do not tell where their tokens stand.
TOKEN = re.compile(
    r"""(?isx) <(?P<code>script|style)(?=[\s>]) [^>]*+ (?<!/)> (?=.) .*? (?:</(?P=code)[^>]*+>|\Z)
    | <(?P<end>/?) (?P<tag>[a-z][^\s/>]*+) (?: =\s*+(?:"[^"]*+"|'[^']*+') | [^>] )*+ (?:>|\Z)
    | (?P<text> (?: [^<] | <(?![a-z/!?]) )++ )
    | <!(?=--) .*? (?:--!?>|\Z) | <[^>]*+>?  # comments and declarations
    """
)
ATTRIBUTE = re.compile(r"""(?<=[\s"'/])([^\s"'/=]++)\s*+=\s*+(?:(["'])(?s:(.*?))\2|([^\s>]*+))""")
CHARSET = re.compile(r"""(?i)(\b(?:charset|encoding)\s*=\s*["']?)(?!utf-8)[\w-]+""")
# Python's int refuses thousands of digits. Eight are beyond Unicode as well.
LONG_REFERENCE = re.compile(r"&#(?=\d{9})0*(\d{1,8})\d*")

Token = re.Match[str]


class Element(NamedTuple):
    tag: str
    is_translated: bool


class HtmlReader:
    """Cuts HTML into pieces. It remembers the open elements from one call to the next."""

    def __init__(self, src_lang: str, tgt_lang: str) -> None:
        self.src_lang, self.tgt_lang = src_lang, tgt_lang
        self.stack = [Element("", True)]
        self.open_tags, self.left = Counter[str](), Counter[str]()

    @property
    def is_translating(self) -> bool:
        return self.stack[-1].is_translated

    def read(self, content: str, source: str | None = None) -> Iterator[Piece]:
        """Yield the pieces of `content`. Those that stay are copied from `source`, if given."""
        source = source or content
        for token in TOKEN.finditer(content):
            at, raw = token.start(), source[token.start() : token.end()]
            if token["tag"] and raw.endswith(">"):
                yield from self.read_tag(token["tag"].lower(), token, raw)
            elif not self.is_translating:
                yield Piece(Role.WORD, [raw])
            elif token["text"]:
                for piece in Piece.of_text(token[0], read_text):
                    start, at = at, at + len(str(piece.source[0]))
                    yield piece._replace(source=[source[start:at]])
            elif token["code"]:
                yield Piece(Role.BREAK, [raw])
            else:
                yield from Piece.empty_pair([with_utf8(raw) if raw.startswith("<?xml") else raw])

    def read_tag(self, tag: str, token: Token, raw: str) -> list[Piece]:
        is_inline = tag in INLINE or self.open_tags["svg"] or self.open_tags["math"]
        is_empty = not token["end"] and (tag in VOID or raw.endswith("/>"))
        source: list[Part] = [raw]
        if token["end"]:
            is_translated = self.close(tag)
            is_in_kept_text = not self.is_translating
        else:
            while tag in ENDED_BY.get(self.stack[-1].tag, ()):
                self.close(self.stack[-1].tag)
            values = {m[1].lower(): m[3] or m[4] or "" for m in ATTRIBUTE.finditer(token[0])}
            is_wanted, is_in_kept_text = self.is_wanted(tag, values), not self.is_translating
            if is_wanted:
                source = self.rewrite_tag(tag, values, token, raw)
            is_translated = is_wanted and tag not in CODE_ELEMENTS
            if not is_empty:
                self.stack.append(Element(tag, is_translated))
                self.open_tags[tag] += 1
        if not is_inline or (is_translated and is_in_kept_text):
            return [Piece(Role.BREAK, source)]
        if not is_translated:
            return [Piece(Role.WORD, source)]
        if is_empty:
            return Piece.empty_pair(source)
        return [Piece(Role.CLOSE if token["end"] else Role.OPEN, source, tag)]

    def close(self, tag: str) -> bool:
        """Close an element and those inside it. Return whether its text was translated."""
        element = self.stack[-1]
        if self.open_tags[tag]:
            while (element := self.stack.pop()).tag != tag:
                self.open_tags[element.tag] -= 1
            self.open_tags[tag] -= 1
        return element.is_translated

    def is_wanted(self, tag: str, values: dict[str, str]) -> bool:
        """Return whether an element is to be translated, by its attributes or else its parent."""
        if tag in ("html", "body"):  # what they say is meant for browsers' own translators
            return True
        if values.get("translate"):
            return values["translate"].lower() != "no"
        if closeness(values.get("lang") or self.src_lang, self.src_lang) == UNRELATED:
            self.left["an element whose lang is another language"] += 1
            return False
        return self.is_translating and "notranslate" not in values.get("class", "").split()

    def rewrite_tag(self, tag: str, values: dict[str, str], token: Token, raw: str) -> list[Part]:
        """Return a start tag with segments for its text, and the new language and encoding."""
        wanted, new = set(TEXT_ATTRIBUTES), {}
        if tag == "input" and values.get("type", "").lower() in ("button", "submit", "reset"):
            if "name" in values and values["type"].lower() == "submit":
                self.left["the value of a button, which its form submits"] += 1
            else:
                wanted.add("value")
        elif tag == "meta" and values.get("name", values.get("property", "")).lower() in TEXT_META:
            wanted.add("content")
        elif tag == "meta":
            raw = with_utf8(raw)
        elif tag == "option" and "value" not in values:  # the form would submit the translation
            following = TOKEN.match(token.string, token.end())
            if following and following["text"]:
                new["value"] = read_text(following[0]).strip(" ")
        new |= dict.fromkeys(filter(values.__contains__, LANGS), language_tag(self.tgt_lang))
        if "dir" in values or "lang" in values or tag == "html":
            before, after = map(direction_of, (self.src_lang, self.tgt_lang))
            if before != after and values.get("dir", before).lower() == before:
                new["dir"] = after
        at, added = len(tag) + 1, [name for name in new if name not in values]
        parts: list[Part] = [raw[:at], *(f' {name}="{escape(new[name])}"' for name in added)]
        for match in ATTRIBUTE.finditer(raw):
            name, quote, value = match[1].lower(), match[2] or '"', match[3] or match[4] or ""
            if name in wanted or name in new:
                pieces, escaped = Piece.of_text(value, read_text), partial(escape_text, quote=quote)
                written = [escaped(new[name])] if name in new else build_parts(pieces, escaped)
                parts += [raw[at : match.start(2 if match[2] else 4)], quote, *written, quote]
                at = match.end()
        return [*parts, raw[at:]]


def direction_of(lang: str) -> str:
    return "rtl" if parse_language(lang).script in RIGHT_TO_LEFT else "ltr"


def with_utf8(tag: str) -> str:
    return CHARSET.sub(r"\1utf-8", tag)


def read_text(source: str) -> str:
    """Return text as a browser shows it."""
    return unescape(LONG_REFERENCE.sub(r"&#\1", re.sub(r"[ \t\n]+", " ", source)))


def escape_text(text: str, quote: str = "") -> str:
    return escape(text, quote=False).replace("\xa0", "&nbsp;").replace(quote, escape(quote))


def separate_links(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """Put breaks around each link of a run that has no words outside links, such as a menu."""
    for _, group in groupby(pieces, lambda piece: piece.role is Role.BREAK):
        run, is_in_link, is_menu = list(group), False, True
        for piece in run:
            if piece.role is not Role.TEXT and piece.text == "a":
                is_in_link = piece.role is Role.OPEN
            is_menu = is_menu and (is_in_link or piece.shape not in "ws")
        for piece in run:
            is_link = piece.role is not Role.TEXT and piece.text == "a"
            yield piece._replace(role=Role.BREAK) if is_menu and is_link else piece


def parse(content: str, src_lang: str, tgt_lang: str) -> Document:
    def write(fields: list[Filled]) -> str:
        if content.isascii() and "<html" in content.lower() and "charset" not in content.lower():
            # A browser would guess this page's encoding, so it stays ASCII.
            return fields[0].text.encode("ascii", "xmlcharrefreplace").decode()
        return fields[0].text

    reader = HtmlReader(src_lang, tgt_lang)
    parts = build_parts(separate_links(reader.read(content)), escape_text)
    return Document([(None, parts)], write, reader.left)
