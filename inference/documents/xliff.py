"""XLIFF 1.2 and 2.x, by lxml. A segment without a translation gets one, marked for review."""

from collections import Counter
from collections.abc import Iterator
from xml.sax.saxutils import escape, unescape

from lxml import etree

from data.corpora.readers.xliff import MACHINE, NEW_STATES, Bitext, inherited, segments_of
from data.corpora.readers.xml_units import CONTROL, XML, Element, segment_text, tag_of
from inference.documents.document import Document, Filled, Piece, Role, build_parts
from inference.documents.formats import check_language
from utils.errors import DolmetschError

CONTAINERS = ("g", "pc", "mrk")  # these hold text; every other inline element holds code or nothing
OPENING, CLOSING = ("bpt", "bx", "sc", "sm"), ("ept", "ex", "ec", "em")
# The attributes of a new translation: if it is the model's, and if it is the memory's.
STATE_1 = (
    {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"},
    {"state": "translated", "state-qualifier": "exact-match"},
)
STATE_2 = [{"state": "translated", "subState": name} for name in (MACHINE, "dolmetsch:memory")]
TRADOS = {"conf": "Draft", "origin": "mt"}, {"conf": "Translated", "origin": "tm", "percent": "100"}


def load(content: str) -> Element:
    parser = etree.XMLParser(encoding="utf-8", resolve_entities="internal", strip_cdata=False)
    try:
        root = etree.fromstring(content.lstrip().encode(), parser)
    except etree.XMLSyntaxError as error:
        raise DolmetschError(f"Cannot read the XLIFF file: {error.msg}. Export it again.") from None
    if tag_of(root) != "xliff":
        raise DolmetschError(f"The file is not XLIFF: its root is <{tag_of(root)}>, not <xliff>.")
    return root


def read_inline(parent: Element) -> Iterator[Piece]:
    """Yield the pieces of a <source>, or of an inline element in it."""
    keeps_lines = inherited(parent, f"{XML}space") == "preserve"

    def read_text(source: str) -> str:
        return " " if "\n" in source and not keeps_lines else unescape(source)

    yield from Piece.of_text(escape(parent.text or ""), read_text)
    for child in parent:
        name, whole = tag_of(child), etree.tostring(child, encoding="unicode", with_tail=False)
        key = child.get("startRef") or child.get("rid") or child.get("id") or ""
        is_kept = child.get("translate") == "no" or child.get("mtype") == "protected"
        if name in CONTAINERS and not is_kept and (child.text or len(child)):
            is_segment = child.get("mtype") == "seg"
            start, end = whole[: whole.index(">") + 1], whole[whole.rindex("<") :]
            yield Piece(Role.BREAK if is_segment else Role.OPEN, [start], name)
            yield from read_inline(child)
            yield Piece(Role.BREAK if is_segment else Role.CLOSE, [end], name)
        elif name in OPENING + CLOSING:
            yield Piece(Role.OPEN if name in OPENING else Role.CLOSE, [whole], key)
        elif name == "it" or (name == "mrk" and not is_kept) or callable(child.tag):
            yield from Piece.empty_pair([whole])  # half of a pair, a bookmark or a comment
        else:
            yield Piece(Role.BREAK if child.get("ctype") == "lb" else Role.WORD, [whole])
        yield from Piece.of_text(escape(child.tail or ""), read_text)


def escape_text(text: str) -> str:
    return CONTROL.sub(" ", escape(text))


def needs_target(segment: Bitext, left: Counter[str]) -> bool:
    """Return whether a segment has no translation, or a copy of its source that is marked new."""
    source, target = segment_text(segment.source).strip(), segment_text(segment.target).strip()
    if target and target != source:
        return False
    inside = () if segment.target is None else segment.target.iterdescendants()
    is_empty = not target and all(tag_of(child) in CONTAINERS for child in inside)
    if segment.is_locked:
        left['a segment that is locked, or marked translate="no"'] += bool(source)
    elif is_empty or segment.state in NEW_STATES:
        return True
    else:
        left["a target that is a copy of its source, or mere tags, and is not new"] += bool(source)
    return False


def add_target(source: Element, holder: Element) -> Element:
    """Return a new element for the translation of a whole source, or of one of its segments."""
    if tag_of(source) == "mrk":
        return etree.SubElement(holder.find("{*}target"), source.tag, source.attrib)
    target = etree.SubElement(holder, etree.QName(source, "target"))
    source.addnext(target)
    target.tail, source.tail = source.tail, holder.text  # indented as the source is
    if space := source.get(f"{XML}space"):
        target.set(f"{XML}space", space)
    return target


def add_note(unit: Element, text: str) -> None:
    """Add a note where the schema of the unit's version wants it."""
    note = etree.SubElement(unit, etree.QName(unit, "note"))
    note.text = CONTROL.sub(" ", text)
    if tag_of(unit) == "trans-unit":
        unit.find("{*}target").addnext(note)
        return
    if unit.find("{*}notes") is None:
        first = next(unit.iterchildren("{*}originalData", "{*}segment", "{*}ignorable"))
        first.addprevious(etree.SubElement(unit, etree.QName(unit, "notes")))
    unit.find("{*}notes").append(note)


def fill(filled: Filled) -> None:
    """Write a segment's translation, its state, and the reasons to doubt it."""
    unit, source, target, *_, statuses = filled.place
    holder = next(source.iterancestors("{*}trans-unit", "{*}segment"))
    target = add_target(source, holder) if target is None else target
    parsed = etree.fromstring(f"<target>{filled.text}</target>")
    target.text, target[:] = parsed.text, list(parsed)
    if holder is not unit:
        holder.attrib.update(STATE_2[filled.is_approved])
    elif not filled.is_approved or holder.find("{*}target").get("state") != STATE_1[0]["state"]:
        holder.find("{*}target").attrib.update(STATE_1[filled.is_approved])
    for status in statuses:
        status.attrib.update(TRADOS[filled.is_approved])
    if filled.doubts:
        name = source.get("mid") if holder is unit else holder.get("id")
        add_note(unit, (f"Segment {name}. " if name else "") + "\n".join(filled.doubts))


def parse(content: str, src_lang: str, tgt_lang: str) -> Document:
    root, left = load(content), Counter[str]()
    is_version_2 = root.get("version", "").startswith("2")
    src, tgt = ("srcLang", "trgLang") if is_version_2 else ("source-language", "target-language")
    for element in [root] if is_version_2 else root.iter("{*}file"):
        check_language(f"The XLIFF file's {src}", element.get(src), src_lang)
        element.set(tgt, check_language(f"The XLIFF file's {tgt}", element.get(tgt), tgt_lang))
    segments = (s for unit in root.iter("{*}trans-unit", "{*}unit") for s in segments_of(unit))
    gaps = [segment for segment in segments if needs_target(segment, left)]

    def write(fields: list[Filled]) -> str:
        for filled in fields:
            fill(filled)
        body = etree.tostring(root.getroottree(), encoding="unicode")
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'

    fields = [(gap, build_parts(read_inline(gap.source), escape_text)) for gap in gaps]
    return Document(fields, write, left, is_catalogue=True)
