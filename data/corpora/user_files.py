"""Finding a corpus's files, and reading their pairs."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from config import CorpusConfig
from data.corpora import multi30k
from data.corpora.cleaning import NOT_TEXT, Report, clean, quote
from data.corpora.low_resource import BENCHMARKS, benchmark_splits
from data.corpora.readers.jsonl import read_jsonl
from data.corpora.readers.parallel import (
    BLIND_TEST,
    files_by_stem,
    find_pair,
    find_splits,
    read_parallel,
)
from data.corpora.readers.po import read_po
from data.corpora.readers.table import read_table
from data.corpora.readers.tmx import read_tmx
from data.corpora.readers.xliff import read_xliff
from data.corpora.readers.xlsx import read_xlsx
from data.text import format_of, normalize
from utils.console import log
from utils.errors import DolmetschError

Pairs = Iterable[tuple[str, str]]
READERS: dict[str, Callable[[Path, CorpusConfig, Report], Pairs]] = {
    ".tsv": partial(read_table, is_csv=False),
    ".txt": partial(read_table, is_csv=False),
    ".csv": partial(read_table, is_csv=True),
    ".xlsx": read_xlsx,
    ".jsonl": read_jsonl,
    ".json": read_jsonl,
    ".tmx": read_tmx,
    ".xlf": read_xliff,
    ".xliff": read_xliff,
    ".po": read_po,
}


def find_files(config: CorpusConfig) -> dict[str, list[Path]]:
    """Find each split's files: one of pairs, or one for each language."""
    path, langs = Path(config.data).expanduser(), (config.src_lang, config.tgt_lang)
    if config.data in BENCHMARKS:
        splits = benchmark_splits(config.data, langs)
        return {split: [file.fetch() for file in files] for split, files in splits.items()}
    if path.is_dir():
        return find_splits(path, langs)
    if path.is_file() and format_of(path) in READERS:
        return {"train": [path]}
    if pair := find_pair(path, langs):
        return {"train": pair}
    if path.is_file():
        raise DolmetschError(
            f"{path} has no known format; save it as one of {', '.join(READERS)}. "
            "If each language has its own file, give their folder."
        )
    raise DolmetschError(
        f"There is no file or folder {path}. A corpus is one of those or, for --data, a name: "
        f"multi30k, {', '.join(BENCHMARKS)} or sample."
    )


def corpus_files(config: CorpusConfig) -> list[Path]:
    """List the files that belong to a corpus, so that no output replaces one. None is fetched."""
    path, langs = Path(config.data).expanduser(), (config.src_lang, config.tgt_lang)
    if config.data == "sample":
        return []
    if config.data == "multi30k":
        published = [multi30k.published_file(name) for name in multi30k.CHECKSUMS]
    elif config.data in BENCHMARKS:
        published = [f for files in benchmark_splits(config.data, langs).values() for f in files]
    elif path.is_dir():
        return [file for files in files_by_stem(path, langs).values() for file in files.values()]
    else:
        return [path] if path.is_file() else find_pair(path, langs)
    return [location for file in published for location in file.locations()]


def raw_pairs(paths: list[Path], config: CorpusConfig, report: Report) -> Pairs:
    """Read one split's pairs as they are written."""
    if len(paths) == 1:
        return READERS[format_of(paths[0])](paths[0], config, report)
    encoding = "utf-8" if config.data in BENCHMARKS else config.encoding
    return read_parallel(paths[0], paths[1], encoding)


def kept_pairs(
    split: str, paths: list[Path], config: CorpusConfig, report: Report
) -> Iterator[tuple[str, str]]:
    """Read, normalize and clean one split's pairs.

    A test split stays whole, so that its score and test.hyp are those of the user's file. So does
    a benchmark's validation split.
    """
    pairs, is_benchmark = raw_pairs(paths, config, report), config.data in BENCHMARKS
    if split == "test" or (split == "val" and is_benchmark):
        for number, pair in enumerate(pairs, 1):
            source, target = map(normalize, pair)
            if is_benchmark and not target:  # AmericasNLP's protocol
                report.drop("without a reference", f"line {number:,}")
            else:
                report.kept += 1
                yield source, target
    else:
        yield from clean(pairs, config, report)
    if split == "train" and not report.kept:
        raise DolmetschError(f"There is no pair to train on. {report.describe()}")


def all_kept_pairs(config: CorpusConfig) -> Iterator[tuple[str, str]]:
    """Yield the kept pairs of all splits, in the files' order."""
    for split, paths in find_files(config).items():
        if split != BLIND_TEST:
            yield from kept_pairs(split, paths, config, Report(paths[0].name))


def read_pairs(
    path: Path, src_lang: str, tgt_lang: str, encoding: str = "utf-8"
) -> Iterator[tuple[str, str]]:
    """Yield every pair of a corpus's file or folder as it is written, whatever its length.

    Pairs that lack a side are left out, and counted in the log.
    """
    data = str(path.expanduser().absolute())  # so that it is never taken for a corpus's name
    config = CorpusConfig(data=data, src_lang=src_lang, tgt_lang=tgt_lang, encoding=encoding)
    report = Report(str(path))
    for split, paths in find_files(config).items():
        if split == BLIND_TEST:
            continue
        for source, target in raw_pairs(paths, config, report):
            if not (normalize(source) and normalize(target)):
                report.drop("with an empty side", quote(source, target))
            elif NOT_TEXT.search(source + target):
                report.drop("not text", quote(source, target))
            else:
                report.kept += 1
                yield source, target
    if report.dropped:
        log.info(report.describe())
