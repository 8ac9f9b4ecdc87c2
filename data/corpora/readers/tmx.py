"""Translation memories in TMX."""

from collections.abc import Iterator

from data.corpora.corpus import Pair
from data.corpora.readers.pair_file import PairFile
from data.corpora.readers.xml_units import XML, read_units, segment_text
from utils.languages import matching_codes


def read_tmx(file: PairFile) -> Iterator[Pair]:
    langs, seen = file.given or file.langs, set[str]()
    for number, unit in enumerate(read_units(file.path, file.encoding, "tu"), 1):
        segments = {}
        for variant in unit.iterchildren("{*}tuv"):
            for segment in variant.iterchildren("{*}seg"):
                segments[variant.get(f"{XML}lang") or variant.get("lang", "")] = segment
        seen.update(segments)
        sources, targets = matching_codes(segments, langs)
        if sources and targets:
            yield segment_text(segments[sources[0]]), segment_text(segments[targets[0]])
        else:
            file.report.drop("skipped for lack of a language", f"unit {number:,}")
    if not all(matching_codes(seen, langs)):
        raise file.missing_error(sorted(seen))
