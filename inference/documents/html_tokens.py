"""HTML's tags and text with their offsets, by Python's tokenizer."""

import re
from html.parser import HTMLParser
from itertools import accumulate
from typing import NamedTuple


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


VOID = names("area base br col embed hr img input link meta param source track wbr")

Attributes = dict[str, str | None]


class Token(NamedTuple):
    start: int
    kind: str  # start, empty (<br/>), end, text or other
    tag: str
    attributes: Attributes


class Tokenizer(HTMLParser):
    """Lists a text's tokens with their offsets. Each token ends where the next starts."""

    def __init__(self, content: str) -> None:
        super().__init__()
        self.lines = [0, *accumulate(len(line) + 1 for line in content.split("\n"))]
        self.tokens = [Token(0, "other", "", {})]
        self.feed(content)
        # close() takes quadratic time on a tag that never ends, which no browser shows anyway.
        self.add("other" if re.match("<.", self.rawdata) else "text")

    def add(self, kind: str, tag: str = "", attributes: Attributes | None = None) -> None:
        line, column = self.getpos()
        self.tokens.append(Token(self.lines[line - 1] + column, kind, tag, attributes or {}))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.add("empty" if tag in VOID else "start", tag, dict(attrs))

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.add("empty", tag, dict(attrs))

    def handle_endtag(self, tag: str) -> None:
        self.add("end", tag)

    def handle_data(self, data: str) -> None:
        self.add("text")

    def handle_comment(self, data: str) -> None:
        self.add("other")

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        return self.parse_bogus_comment(i)  # as browsers do; the inherited method may raise
