"""The time to read a corpus in each format, at Multi30k's size and at ten times that.

    python -m benchmarks.readers

Needs Multi30k and the extra `datasets`. The checks that follow reading are the same for all.
"""

import bz2
import gzip
import lzma
import os
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import datasets

from benchmarks.scale import grown_corpus
from config import CorpusConfig
from data.compression import open_zstd
from data.corpora.cleaning import Report
from data.corpora.in_memory import store
from data.corpora.user_files import find_files, raw_pairs

SIZES = (29_000, 290_000)
PACKERS: dict[str, Callable[..., Any]] = {
    "": open,
    ".gz": partial(gzip.open, compresslevel=1),
    ".bz2": bz2.open,
    ".xz": partial(lzma.open, preset=0),
    ".zst": open_zstd,
}


def corpora(lines: list[str], folder: Path) -> Iterator[tuple[str, object]]:
    """Yield each format's name, and the corpus in that format."""
    for suffix, open_packed in PACKERS.items():
        with open_packed(path := folder / f"pairs.tsv{suffix}", "wb") as file:
            file.write("".join(lines).encode())
        yield f"TSV{suffix}", path
    scored = folder / "scored.tsv"
    scored.write_text("".join(f"1.25\t{line}" for line in lines), "utf-8")
    yield "TSV with scores", scored

    pairs = [line.rstrip("\n").split("\t") for line in lines]
    with zipfile.ZipFile(path := folder / "de-en.txt.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for lang, side in zip(("de", "en"), zip(*pairs, strict=True), strict=True):
            archive.writestr(f"Books.de-en.{lang}", "\n".join(side))
            segments = (f"<seg>{escape(line)}</seg>\n" for line in side)
            (folder / f"news.{lang}.sgm").write_text("<srcset>\n" + "".join(segments), "utf-8")
    yield "OPUS's zip", path
    yield "SGML", folder / "news"

    dataset = datasets.Dataset.from_list(
        [{"translation": {"de": de, "en": en}} for de, en in pairs]
    )
    dataset.to_parquet(folder / "pairs.parquet")
    yield "Parquet", folder / "pairs.parquet"
    yield "a Dataset", dataset
    yield "a list", pairs


def main() -> None:
    datasets.disable_progress_bars()
    for size in SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["DOLMETSCH_CACHE"] = str(Path(scratch, "cache"))
            for name, corpus in corpora(list(grown_corpus(size)), Path(scratch)):
                started = time.perf_counter()
                config = CorpusConfig(str(store(corpus, "data", "train")))
                count = sum(1 for _ in raw_pairs(find_files(config)["train"], config, Report(name)))
                print(f"{name}: {count:,} pairs in {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    main()
