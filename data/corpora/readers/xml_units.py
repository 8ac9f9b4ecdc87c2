"""What TMX and XLIFF share: streaming a file's units, and the text of a segment."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from data.compression import open_bytes
from data.text import decode_blocks
from utils.errors import DolmetschError

Element = Any  # lxml has no type annotations

XML = "{http://www.w3.org/XML/1998/namespace}"
MAX_UNIT_BYTES = 8_000_000  # below libxml2's own limit for one text
MAX_DEPTH = 256  # libxml2's limit

# XML 1.0 forbids these, but translation tools export them, such as Word's line break &#xB;.
CONTROL = re.compile(
    r"[\x01-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
    r"|&#(?:x0*(?:[0-8bcef]|1[0-9a-f]|fff[ef])|0*(?:[0-8]|1[124-9]|2[0-9]|3[01]));",
    re.IGNORECASE,
)

# Inline codes stand for the original document's markup or variables, and are not its text.
STANDALONE_CODES = ("ph", "x")
CODES = (*STANDALONE_CODES, "ut", "bpt", "ept", "it", "bx", "ex", "sc", "ec")
VARIABLE = re.compile(r"[%$][^<>\\]+|[#@]?\{[^<>\\]*\}|[:@]\w+")  # %s, ${HOME}, {folder}, :name
BLOCK_MARKUP = re.compile(r"</?(br|p|div|li|t[dhr]|h[1-6r])\b|\\(par|line|tab)\b", re.IGNORECASE)
BREAK = "\0"  # marks a removed line break, tab or picture; XML cannot hold this character
BREAK_BETWEEN_WORDS = re.compile(r"(?<=[\w.,;:!?…})])\0+(?=[\w%${(„“«¿¡])")


def read_units(path: Path, encoding: str, *tags: str) -> Iterator[Element]:
    """Yield each element with one of these tags, and then free it, as a file can be very large."""
    from lxml import etree

    parser = etree.XMLPullParser(
        tag=[f"{{*}}{tag}" for tag in tags],
        encoding="utf-8",
        resolve_entities="internal",
        remove_comments=True,
        remove_pis=True,
        collect_ids=False,
    )
    count = unit_bytes = 0
    try:
        for block in utf8_blocks(path, encoding):
            unit_bytes += len(block)
            if unit_bytes > MAX_UNIT_BYTES:
                raise DolmetschError(
                    f"Unit {count + 1:,} of {path}, or what precedes it, is larger than the limit "
                    f"of {MAX_UNIT_BYTES // 10**6} MB; remove it, or split it into sentences."
                )
            parser.feed(block)
            for _, unit in parser.read_events():
                yield unit
                count, unit_bytes = count + 1, 0
                # Innermost first, since lxml takes quadratic time to detach a large subtree.
                for element in reversed(list(unit.iter())):
                    element.clear(keep_tail=True)
                while unit.getprevious() is not None:
                    del unit.getparent()[0]
        parser.close()
    except etree.XMLSyntaxError as error:
        if "Excessive depth" in error.msg:
            raise DolmetschError(
                f"Line {error.lineno:,} of {path} has tags nested deeper than the limit of "
                f"{MAX_DEPTH}; remove that unit."
            ) from None
        raise DolmetschError(
            f"{path} is not well-formed XML ({error.msg}). Export it again or, if it declares "
            "the wrong encoding, name the right one, as in --encoding utf-8-sig."
        ) from None


def utf8_blocks(path: Path, encoding: str) -> Iterator[bytes]:
    """Yield the file as UTF-8, with a space for each control character."""
    if encoding == "utf-8":  # the default, which leaves the choice to the file
        encoding = declared_encoding(path)
    rest = ""
    with open_bytes(path) as stream:
        for block in decode_blocks(stream, str(path), encoding):
            text = rest + block
            cut = text.find("&", -12)  # a reference such as &#xB; may end in the next block
            text, rest = (text[:cut], text[cut:]) if block and cut >= 0 else (text, "")
            yield CONTROL.sub(" ", text).encode()
    yield rest.encode()


def declared_encoding(path: Path) -> str:
    """The encoding that the XML declaration names, or else the UTF that the first bytes show."""
    with open_bytes(path) as stream:
        head = stream.read(200)
    named = re.match(rb"""<\?xml[^>]*encoding\s*=\s*["'](?!(?i:utf))([\w.-]+)""", head)
    encoding = named[1].decode() if named else json.detect_encoding(head)
    try:
        "".encode(encoding)
    except LookupError:
        cause = f"{path} declares the unknown encoding {encoding}"
        raise DolmetschError(f"{cause}; name the right one with --encoding.") from None
    return encoding


def tag_of(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def segment_text(segment: Element | None, originals: Mapping[str, str] | None = None) -> str:
    """Return a segment's text, with its variables and without its formatting.

    `originals` is XLIFF 2's table of what the inline codes stood for in the original document.
    """

    def code_of(code: Element) -> str:
        original = code.text or (originals or {}).get(code.get("dataRef"))
        return str(original or code.get("equiv-text") or code.get("equiv") or code.get("disp", ""))

    def parts(element: Element) -> Iterator[str]:
        yield element.text or ""
        for child in element:
            tag = tag_of(child)
            if callable(child.tag) or child.get("mtype") == "x-sdl-deleted":
                pass  # a comment, or what Trados has tracked as deleted
            elif tag not in CODES:
                yield from parts(child)
            elif tag in (*STANDALONE_CODES, "ut") and VARIABLE.fullmatch(code_of(child).strip()):
                yield code_of(child)
            elif tag in STANDALONE_CODES or BLOCK_MARKUP.search(code_of(child)):
                yield BREAK
            if tag == "cp":  # a control character in XLIFF 2
                yield " "
            yield child.tail or ""

    text = "" if segment is None else "".join(parts(segment))
    return BREAK_BETWEEN_WORDS.sub(" ", text).replace(BREAK, "")
