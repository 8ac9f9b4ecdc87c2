"""Translation memories in TMX. They are read unit by unit, since one can be very large."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import cast
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from config import DataConfig
from data.corpora.cleaning import Report
from data.corpora.readers.columns import Columns
from data.text import BLOCK_BYTES, decode_blocks, open_bytes
from utils.errors import DolmetschError
from utils.languages import is_variant

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
CODES = ("bpt", "ept", "it", "ph", "ut")  # these hold the original document's markup, not its text


def read_tmx(path: Path, config: DataConfig, report: Report) -> Iterator[tuple[str, str]]:
    columns = Columns(path, config)
    langs = columns.given or columns.langs
    seen: set[str] = set()
    for number, unit in enumerate(read_units(path, config.encoding), 1):
        segments = {
            variant.get(XML_LANG) or variant.get("lang", ""): segment
            for variant in unit.iterfind("{*}tuv")
            for segment in variant.iterfind("{*}seg")
        }
        seen.update(segments)
        sources, targets = (
            [segment for code, segment in segments.items() if is_variant(code, lang)]
            for lang in langs
        )
        if sources and targets:
            yield text_of(sources[0]), text_of(targets[0])
        else:
            report.drop("skipped for lack of a language", f"unit {number:,}")
    if not all(any(is_variant(code, lang) for code in seen) for lang in langs):
        raise columns.absent_from(sorted(seen))


def read_units(path: Path, encoding: str) -> Iterator[Element]:
    parser: XMLPullParser[Element] = XMLPullParser(("start", "end"))
    parents: list[Element] = []
    with open_bytes(path) as stream:
        blocks: Iterable[bytes | str] = iter(partial(stream.read, BLOCK_BYTES), b"")
        if encoding != DataConfig.encoding:  # otherwise the file declares its own
            blocks = decode_blocks(stream, str(path), encoding)
        try:
            for block in blocks:
                parser.feed(block)
                for event, element in cast(Iterator[tuple[str, Element]], parser.read_events()):
                    if event == "start":
                        parents.append(element)
                    elif tag_of(parents.pop()) == "tu" and parents:
                        yield element
                        parents[-1].remove(element)
            parser.close()
        except (ParseError, ValueError, LookupError) as error:
            raise DolmetschError(
                f"{path} is not well-formed XML ({error}). Export it again or, if it declares "
                "the wrong encoding, name the right one, as in --encoding utf-8-sig."
            ) from None


def tag_of(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def text_of(element: Element) -> str:
    text = element.text or ""
    for child in element:
        tail = child.tail or ""
        if tag_of(child) not in CODES:
            text += text_of(child)
        elif tag_of(child) == "ph" and text[-1:].isalnum() and tail[:1].isalnum():
            text += " "  # it was a line break, a tab or a picture
        text += tail
    return text
