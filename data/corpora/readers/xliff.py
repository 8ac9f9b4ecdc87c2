"""Bilingual files in XLIFF 1.2 and 2."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from config import CorpusConfig
from data.corpora.cleaning import Report
from data.corpora.corpus import Pair
from data.corpora.readers.columns import Columns
from data.corpora.readers.xml_units import XML_LANG, Element, read_units, segment_text
from utils.errors import DolmetschError

Languages = tuple[str | None, str | None]
UNFINISHED_STATES = ("new", "needs-", "initial")  # or their beginnings, as of needs-translation


def read_xliff(path: Path, config: CorpusConfig, report: Report) -> Iterator[Pair]:
    columns = Columns(path, config)
    order_of = cache(columns.in_bilingual_file)
    seen: set[Languages] = set()
    for number, unit in enumerate(read_units(path, config.encoding, "trans-unit", "unit"), 1):
        seen.add(langs := languages_of(unit))
        order = order_of(*langs)
        originals = {data.get("id"): data.text for data in unit.iterfind("{*}originalData/{*}data")}
        for source, target, state in segments_of(unit):
            sides = [segment_text(s, originals) if s is not None else "" for s in (source, target)]
            if not order:
                report.drop("in other languages", f"unit {number:,}")
            elif inherited(unit, "translate") == "no":
                report.drop("marked as not to be translated", f"unit {number:,}")
            elif not sides[1].strip():
                report.drop("untranslated", f"unit {number:,}")
            elif state.startswith(UNFINISHED_STATES):
                report.drop("marked as unfinished or in need of review", f"unit {number:,}")
            else:
                yield sides[order[0]], sides[order[1]]
    if not seen:
        raise DolmetschError(f"{path} has no translation unit; export it again as XLIFF 1.2 or 2.")
    if not any(order_of(*langs) for langs in seen):
        raise columns.missing_error(sorted({lang for langs in seen for lang in langs if lang}))


def inherited(element: Element, *names: str) -> str | None:
    """The value of one of these attributes, on the element or its nearest ancestor that has it."""
    values = (each.get(name) for each in (element, *element.iterancestors()) for name in names)
    return next(filter(None, values), None)


def languages_of(unit: Element) -> Languages:
    target = unit.find("{*}target")
    own = None if target is None else target.get(XML_LANG)
    source_lang = inherited(unit, "source-language", "srcLang")
    return source_lang, own or inherited(unit, "target-language", "trgLang")


def segments_of(unit: Element) -> Iterator[tuple[Element, Element, str]]:
    """Yield the source, the target (or None) and the state of each of a unit's segments."""
    if unit.find("{*}source") is None:  # XLIFF 2
        for segment in unit.iterchildren("{*}segment"):
            yield segment.find("{*}source"), segment.find("{*}target"), segment.get("state", "")
        return
    target = unit.find("{*}target")
    state = "" if target is None else target.get("state", "")
    sources, targets = (
        {mark.get("mid"): mark for mark in unit.iterfind(f"{{*}}{side}//{{*}}mrk[@mtype='seg']")}
        for side in ("seg-source", "target")
    )
    if sources and targets:
        yield from ((source, targets.get(name), state) for name, source in sources.items())
    else:
        yield unit.find("{*}source"), target, state
