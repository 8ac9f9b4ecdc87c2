"""Bilingual files in XLIFF 1.2 and 2."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from data.corpora.corpus import Pair
from data.corpora.readers.pair_file import PairFile
from data.corpora.readers.xml_units import XML, Element, read_units, segment_text
from utils.errors import DolmetschError

Languages = tuple[str | None, str | None]
MACHINE = "dolmetsch:machine"  # XLIFF 2 has no state for a translation that awaits review
NEW_STATES = ("new", "needs-translation", "initial")
# Beginnings of the states of XLIFF, and of those of Trados and memoQ.
UNFINISHED = (*NEW_STATES, "needs-", MACHINE, "Draft", "Rejected", "NotStarted", "Partially")


class Bitext(NamedTuple):
    """A segment of a unit."""

    unit: Element
    source: Element
    target: Element | None
    state: str
    is_locked: bool
    statuses: list[Element]  # in which Trados keeps its state


def read_xliff(file: PairFile) -> Iterator[Pair]:
    path, order_of, seen = file.path, cache(file.in_bilingual_file), set[Languages]()
    for number, unit in enumerate(read_units(path, file.encoding, "trans-unit", "unit"), 1):
        seen.add(langs := languages_of(unit))
        order, place = order_of(*langs), f"unit {number:,}"
        originals = {data.get("id"): data.text for data in unit.iterfind("{*}originalData/{*}data")}
        for _, source, target, state, *_ in segments_of(unit):
            sides = segment_text(source, originals), segment_text(target, originals)
            if not order:
                file.report.drop("in other languages", place)
            elif inherited(unit, "translate") == "no":
                file.report.drop("marked as not to be translated", place)
            elif not sides[1].strip():
                file.report.drop("untranslated", place)
            elif state.startswith(UNFINISHED):
                file.report.drop("marked as unfinished, rejected or in need of review", place)
            else:
                yield sides[order[0]], sides[order[1]]
    if not seen:
        raise DolmetschError(f"{path} has no translation unit; export it again as XLIFF 1.2 or 2.")
    if not any(order_of(*langs) for langs in seen):
        raise file.missing_error(sorted({lang for langs in seen for lang in langs if lang}))


def inherited(element: Element, *names: str) -> str | None:
    """The value of one of these attributes, on the element or its nearest ancestor that has it."""
    values = (node.get(name) for node in (element, *element.iterancestors()) for name in names)
    return next(filter(None, values), None)


def languages_of(unit: Element) -> Languages:
    target = unit.find("{*}target")
    declared = None if target is None else target.get(f"{XML}lang")
    source_lang = inherited(unit, "source-language", "srcLang")
    return source_lang, declared or inherited(unit, "target-language", "trgLang")


def segments_of(unit: Element) -> Iterator[Bitext]:
    """Yield the segments of a unit. In XLIFF 1.2 they are its marks, if its target has those."""
    trados = {segment.get("id"): segment for segment in unit.iterfind("{*}seg-defs/{*}seg")}
    for holder in unit.findall("{*}segment") or [unit]:
        whole = holder.findall("{*}seg-source") or holder.findall("{*}source")
        markers = (f"{{*}}{side}//*[@mtype='seg']" for side in ("seg-source", "target"))
        sources, targets = ({m.get("mid"): m for m in holder.iterfind(path)} for path in markers)
        if not (sources and targets):
            sources, targets = dict.fromkeys([None], *whole), {None: holder.find("{*}target")}
        for name, source in sources.items():
            # Trados escapes the space in a split segment's name, as in 12_x0020_a.
            definitions = [trados[k] for k in trados if name in (None, k.replace(" ", "_x0020_"))]
            is_locked = any(status.get("locked") == "true" for status in definitions)
            is_locked |= inherited(unit, "translate") == "no"
            state = definitions[0].get("conf", "new") if definitions else state_of(holder)
            if source is not None:
                yield Bitext(unit, source, targets.get(name), state, is_locked, definitions)


def state_of(holder: Element) -> str:
    """The state of XLIFF 2's <segment>, or of XLIFF 1.2's <trans-unit>."""
    if holder.get("subState") == MACHINE and holder.get("state") == "translated":
        return MACHINE
    states = holder.xpath("@state | *[local-name()='target']/@state") or [""]
    return str(holder.get("{MQXliff}status") or states[0])
