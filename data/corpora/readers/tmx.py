"""Translation memories in TMX."""

from collections.abc import Iterator
from pathlib import Path

from config import CorpusConfig
from data.corpora.cleaning import Report
from data.corpora.corpus import Pair
from data.corpora.readers.columns import Columns
from data.corpora.readers.xml_units import XML, read_units, segment_text
from utils.languages import matching_codes


def read_tmx(path: Path, config: CorpusConfig, report: Report) -> Iterator[Pair]:
    columns = Columns(path, config)
    langs = columns.given or columns.langs
    seen: set[str] = set()
    for number, unit in enumerate(read_units(path, config.encoding, "tu"), 1):
        segments = {
            variant.get(f"{XML}lang") or variant.get("lang", ""): segment
            for variant in unit.iterchildren("{*}tuv")
            for segment in variant.iterchildren("{*}seg")
        }
        seen.update(segments)
        sources, targets = matching_codes(segments, langs)
        if sources and targets:
            yield segment_text(segments[sources[0]]), segment_text(segments[targets[0]])
        else:
            report.drop("skipped for lack of a language", f"unit {number:,}")
    if not all(matching_codes(seen, langs)):
        raise columns.missing_error(sorted(seen))
