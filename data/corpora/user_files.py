"""Finding a corpus's files, and reading their pairs."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from config import CORPUS_PATHS, CorpusConfig
from data.corpora import folders
from data.corpora.checking import realigned, refuse_swapped
from data.corpora.cleaning import NOT_TEXT, Report, clean, quote
from data.corpora.corpus import SPLITS, Pair, Split
from data.corpora.named import NAMED_CORPORA, published_files
from data.corpora.readers.jsonl import read_json_pairs
from data.corpora.readers.pair_file import PairFile
from data.corpora.readers.po import read_messages
from data.corpora.readers.table import read_table
from data.corpora.readers.tmx import read_tmx
from data.corpora.readers.xliff import read_xliff
from data.corpora.readers.xlsx import read_xlsx
from data.formats import CORPORA, SUFFIXES, TABLES, format_of
from data.text import normalize
from utils.console import log
from utils.errors import DolmetschError

READERS: dict[str, Callable[[PairFile], Iterable[Pair]]] = {
    **dict.fromkeys(TABLES, read_table),
    "xlsx": read_xlsx,
    "json": read_json_pairs,
    "tmx": read_tmx,
    "xliff": read_xliff,
    "po": lambda file: (pair for pair, _ in read_messages(file)),
}
# These formats bind the two sides into one record, so one side cannot have lost a line.
RECORDS = "json", "po", "tmx", "xliff"

Entry = tuple[Pair, str]  # a pair, and its context in a catalogue


def find_files(config: CorpusConfig) -> folders.Files:
    """Find the files of `config.data`. A lone file, or a lone pair of files, is "train"."""
    path = Path(config.data).expanduser()
    if config.data in NAMED_CORPORA:
        list_published = partial(published_files, config.data, config.direction)
        return {split: [file.fetch() for file in list_published(split)] for split in SPLITS}
    if path.is_dir():
        return folders.find_splits(path, config)
    if path.is_file() and format_of(path) in CORPORA:
        return {"train": [path]}
    if pair := folders.find_pair(path, config.direction):
        return {"train": pair}
    if path.is_file():
        known = ", ".join(SUFFIXES[name].split()[0] for name in CORPORA)
        remedy = "If each language has its own file, give their folder."
        raise DolmetschError(f"{path} has no known format; save it as one of {known}. {remedy}")
    names = ", ".join(NAMED_CORPORA)
    raise DolmetschError(f"There is no file or folder {path}. --data also takes a name: {names}.")


def corpus_files(config: CorpusConfig) -> Iterator[Path]:
    """Yield the files that belong to a corpus, so that no output replaces one. None is fetched."""
    for name in filter(None, (getattr(config, key) for key in CORPUS_PATHS)):
        path = Path(name).expanduser()
        if named := NAMED_CORPORA.get(name):
            for split in ("train", "val", *(named.test_sets or ["test"])):
                with suppress(DolmetschError):  # not every test set has every language
                    files = published_files(name, config.direction, split)
                    yield from (location for file in files for location in file.locations())
        elif path.is_dir():
            yield from (file for file in folders.listing(path) if format_of(file) in CORPORA)
            for pair in folders.files_by_stem(path, config.direction).values():
                yield from pair.values()
        else:
            yield from [path] if path.is_file() else folders.find_pair(path, config.direction)


def raw_pairs(paths: list[Path], config: CorpusConfig, report: Report) -> Iterator[Pair]:
    """Read one split's pairs as they are written."""
    if len(paths) == 1:
        pairs = READERS[format_of(paths[0])](PairFile(paths[0], config, report))
    else:
        encoding = "utf-8" if config.data in NAMED_CORPORA else config.encoding
        pairs = folders.read_parallel(paths[0], paths[1], encoding, report)
    for pair in pairs:
        report.line = report.read
        report.read += 1
        yield pair


def training_pairs(paths: list[Path], config: CorpusConfig, report: Report) -> Iterator[Pair]:
    """Read the pairs that are fit to train on."""
    pairs = raw_pairs(paths, config, report)
    is_record = len(paths) == 1 and format_of(paths[0]) in RECORDS
    is_bound = is_record and "realign_freely" not in config.early_rules
    if config.realign and not is_bound:
        pairs = realigned(pairs, config, report)
    yield from clean(pairs, config, report)
    if config.realign and is_bound:
        report.notes += misaligned_lines(paths, config, "is used")


def misaligned_lines(paths: list[Path], config: CorpusConfig, fate: str) -> list[str]:
    """Return the lines of a warning about pairs that look wrong, but are left as they are."""
    report = Report.on(paths)
    deque(realigned(raw_pairs(paths, config, report), config, report), 0)
    warning = f"warning: {report.name} {fate} as it is, but these lines look wrong:"
    return [*([warning] if report.shifts else []), *report.shifts, *report.describe_unrelated()]


def read_whole(paths: list[Path], config: CorpusConfig) -> Split:
    """Read a validation or test set whole and as it is written, so that its score is the file's."""
    report = Report.on(paths)
    pairs = []
    lines = []
    for number, (source, target) in enumerate(raw_pairs(paths, config, report), 1):
        if NOT_TEXT.search(source + target):
            raise DolmetschError(f"Pair {number:,} of {report.name} is not text; fix or remove it.")
        if config.data in NAMED_CORPORA and not normalize(target):  # AmericasNLP's protocol
            report.discard("without a reference", f"line {number:,}")
        else:
            pairs.append((" ".join(source.split()), " ".join(target.split())))
            lines.append(report.line)
    report.kept = len(pairs)
    log.info(report.describe())
    refuse_swapped(Split.of(pairs), paths, config)
    if config.realign and (warning := misaligned_lines(paths, config, "is scored")):
        log.warning("\n  ".join(warning))
    return replace(Split.of(pairs), kept_lines=np.array(lines, np.int32))


def read_entries(path: Path, src: str, tgt: str, encoding: str = "utf-8") -> Iterator[Entry]:
    """Yield every pair of a corpus's file or folder as it is written, with its context.

    Only a PO file has contexts. Pairs that lack a side are left out, and counted in the log.
    """
    data = str(path.expanduser().absolute())  # so that it is never taken for a corpus's name
    config = CorpusConfig(data=data, src_lang=src, tgt_lang=tgt, encoding=encoding)
    report, files = Report(str(path)), find_files(config)
    for paths in filter(None, map(files.get, SPLITS)):
        if format_of(paths[0]) == "po" and not paths[1:]:
            entries = read_messages(PairFile(paths[0], config, report))
        else:
            entries = ((pair, "") for pair in raw_pairs(paths, config, report))
        for pair, context in entries:
            if not all(map(normalize, pair)):
                report.drop("with an empty side", quote(*pair))
            elif NOT_TEXT.search("".join(pair)):
                report.drop("not text", quote(*pair))
            else:
                report.kept += 1
                yield pair, context
    if report.dropped:
        log.info(report.describe())
