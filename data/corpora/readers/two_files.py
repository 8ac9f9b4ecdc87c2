"""A file for each language: lines of text, or the segments of WMT's and IWSLT's SGML."""

import re
from collections.abc import Iterator
from itertools import chain, zip_longest
from pathlib import Path
from xml.sax.saxutils import unescape

from config import CorpusConfig
from data.corpora.cleaning import Report
from data.corpora.corpus import Pair, unequal_files
from data.corpora.named import NAMED_CORPORA
from data.text import stream_lines
from utils.errors import DolmetschError

MARKUP_START = re.compile(r"\s*<(\?xml|!doctype|mteval|(src|ref|tst)set|dataset|doc)[\s>]", re.I)
SEGMENT_START = re.compile(r"<seg\b[^<>]*>", re.IGNORECASE)
SEGMENT_END = re.compile(r"</seg>", re.IGNORECASE)
QUOTES = {"&quot;": '"', "&apos;": "'"}


def read_side(path: Path, config: CorpusConfig) -> Iterator[str]:
    """Yield a file's sentences. Its first line of text shows whether it is SGML."""
    lines = stream_lines(path, "utf-8" if config.data in NAMED_CORPORA else config.encoding)
    head = []
    for line in lines:
        head.append(line)
        if line.strip():
            break
    is_markup = head and MARKUP_START.match(head[-1]) and "sgml_as_text" not in config.early_rules
    return segments(path, chain(head, lines)) if is_markup else chain(head, lines)


def segments(path: Path, lines: Iterator[str]) -> Iterator[str]:
    """Yield the text of each <seg>. These files are often not well-formed, so no parser is used."""
    markup = " ".join(lines)
    *closed, rest = SEGMENT_END.split(markup)
    parts = [SEGMENT_START.split(part) for part in closed]
    is_paired = all(len(part) == 2 for part in parts) and not SEGMENT_START.search(rest)
    if not (closed and is_paired) or "<dataset" in markup:  # which has both languages
        raise DolmetschError(
            f"{path} is SGML or XML, but not a list of <seg> elements in one language. "
            "Save its text with one sentence on each line."
        )
    return (unescape(text, QUOTES) for _, text in parts)


def read_two_files(paths: list[Path], config: CorpusConfig, report: Report) -> Iterator[Pair]:
    """Pair the sentences of two files. Either may have extra blank lines at its end."""
    src_path, tgt_path = paths
    sources = 0
    targets = 0
    is_uneven = False
    for source, target in zip_longest(read_side(src_path, config), read_side(tgt_path, config)):
        sources += source is not None
        targets += target is not None
        if sources == targets:
            report.place = f"line {sources:,}"
            yield source, target
        elif (source or target or "").strip():
            is_uneven = True
    if is_uneven:
        raise unequal_files(src_path, sources, tgt_path, targets)
