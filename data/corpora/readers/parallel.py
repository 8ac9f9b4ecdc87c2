"""A file for each language, which match line by line."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from data.corpora.corpus import Pair, unequal_files
from data.text import stream_lines


def read_parallel(src_path: Path, tgt_path: Path, encoding: str) -> Iterator[Pair]:
    """Pair the lines of two files. Either may have extra blank lines at its end."""
    sources = targets = 0
    is_uneven = False
    lines = zip_longest(stream_lines(src_path, encoding), stream_lines(tgt_path, encoding))
    for source, target in lines:
        sources, targets = sources + (source is not None), targets + (target is not None)
        if sources == targets:
            yield source, target
        elif (source or target or "").strip():
            is_uneven = True
    if is_uneven:
        raise unequal_files(src_path, sources, tgt_path, targets)
