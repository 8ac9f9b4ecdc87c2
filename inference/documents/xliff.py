"""XLIFF 1.2 and 2.x, by lxml. A unit without a translation gets one, marked for review."""

import re
from collections.abc import Iterator
from xml.sax.saxutils import escape

from lxml import etree
from lxml.etree import _Element as Element

from inference.documents.document import (
    Piece,
    Role,
    Template,
    build_parts,
    check_language,
    empty_pair,
)
from utils.errors import DolmetschError

XML = "{http://www.w3.org/XML/1998/namespace}"
CONTAINERS = ("g", "pc", "mrk")  # these hold text; every other inline element holds code or nothing
OPENING, CLOSING = ("bpt", "bx", "sc", "sm"), ("ept", "ex", "ec", "em")
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def load(content: str) -> Element:
    parser = etree.XMLParser(encoding="utf-8", resolve_entities="internal", strip_cdata=False)
    try:
        root = etree.fromstring(content.lstrip().encode(), parser)
    except etree.XMLSyntaxError as error:
        raise DolmetschError(f"Cannot read the XLIFF file: {error.msg}. Export it again.") from None
    if name_of(root) != "xliff":
        raise DolmetschError(f"The file is no XLIFF: its root is <{name_of(root)}>, not <xliff>.")
    return root


def name_of(element: Element) -> str:
    return etree.QName(element).localname if isinstance(element.tag, str) else ""


def inherited(element: Element, attribute: str) -> str | None:
    values = (each.get(attribute) for each in (element, *element.iterancestors()))
    return next(filter(None, values), None)


def read_text(text: str | None, keeps_lines: bool) -> Iterator[Piece]:
    for index, each in enumerate(re.split(r"([ \t\n]+)", text or "")):
        is_wrap = index % 2 and "\n" in each and not keeps_lines
        yield Piece(Role.TEXT, [escape(each)], " " if is_wrap else each)


def read_inline(parent: Element, keeps_lines: bool) -> Iterator[Piece]:
    """Yield the pieces of a <source>, or of an inline element in it."""
    yield from read_text(parent.text, keeps_lines)
    for child in parent:
        name, whole = name_of(child), etree.tostring(child, encoding="unicode", with_tail=False)
        key = child.get("startRef") or child.get("rid") or child.get("id") or ""
        is_kept = child.get("translate") == "no" or child.get("mtype") == "protected"
        if name in CONTAINERS and not is_kept and (child.text or len(child)):
            is_segment = child.get("mtype") == "seg"
            start, end = whole[: whole.index(">") + 1], whole[whole.rindex("<") :]
            yield Piece(Role.BREAK if is_segment else Role.OPEN, [start], name)
            yield from read_inline(child, keeps_lines)
            yield Piece(Role.BREAK if is_segment else Role.CLOSE, [end], name)
        elif name in OPENING + CLOSING:
            yield Piece(Role.OPEN if name in OPENING else Role.CLOSE, [whole], key)
        elif name in ("", "it"):  # a comment, or half of a pair
            yield from empty_pair([whole])
        else:
            yield Piece(Role.BREAK if child.get("ctype") == "lb" else Role.WORD, [whole])
        yield from read_text(child.tail, keeps_lines)


def needs_target(unit: Element, source: Element) -> bool:
    """Return whether a unit has no target, an empty one, or a copy that is marked as new."""
    if inherited(unit, "translate") == "no":
        return False
    target = unit.find("{*}target")
    if target is None:
        return True
    text = "".join(target.itertext())
    is_new = (target.get("state") or unit.get("state")) in ("new", "needs-translation", "initial")
    is_empty = not text.strip() and all(name_of(each) == "mrk" for each in target)
    return is_empty or (is_new and text == "".join(source.itertext()))


def set_target(source: Element, content: str) -> None:
    unit = next(source.iterancestors())
    target = unit.find("{*}target")
    if target is None:
        target = etree.SubElement(unit, etree.QName(etree.QName(source).namespace, "target"))
        source.addnext(target)
        target.tail, source.tail = source.tail, unit.text  # indented as the source is
        if space := source.get(f"{XML}space"):
            target.set(f"{XML}space", space)
    parsed = etree.fromstring(f"<target>{content}</target>")
    target.text, target[:] = parsed.text, list(parsed)
    if name_of(unit) == "segment":
        unit.set("state", "translated")
    else:
        target.set("state", "needs-review-translation")
        target.set("state-qualifier", "mt-suggestion")


def parse(content: str, src_lang: str, tgt_lang: str) -> Template:
    root = load(content)
    is_version_2 = root.get("version", "").startswith("2")
    src, tgt = ("srcLang", "trgLang") if is_version_2 else ("source-language", "target-language")
    for element in [root] if is_version_2 else root.iter("{*}file"):
        check_language(f"The XLIFF file's {src}", element.get(src), src_lang)
        check_language(f"The XLIFF file's {tgt}", element.get(tgt), tgt_lang)
        element.set(tgt, element.get(tgt) or tgt_lang.replace("_", "-"))
    sources, fields = [], []
    for unit in root.iter("{*}segment" if is_version_2 else "{*}trans-unit"):
        found = unit.findall("{*}seg-source") or unit.findall("{*}source")
        if found and needs_target(unit, found[0]):
            pieces = read_inline(found[0], inherited(found[0], f"{XML}space") == "preserve")
            sources.append(found[0])
            fields.append(build_parts(pieces, lambda text: escape(NOT_XML.sub("", text))))

    def write(targets: list[str]) -> str:
        for source, target in zip(sources, targets, strict=True):
            set_target(source, target)
        body = etree.tostring(root.getroottree(), encoding="unicode")
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'

    return Template(fields, write)
