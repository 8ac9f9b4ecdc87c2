"""Finding a corpus's files, and reading their pairs."""

from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from config import CORPUS_PATHS, CorpusConfig
from data.compression import is_archive, is_folder, listing, on_disk
from data.corpora import folders
from data.corpora.checking import refuse_swapped
from data.corpora.cleaning import NOT_TEXT, Report, clean, quote
from data.corpora.corpus import SPLITS, Pair, Split
from data.corpora.file_names import is_two_sided
from data.corpora.fillers import find_fillers
from data.corpora.hub import fetch_folder, is_on_hub
from data.corpora.in_memory import is_stored
from data.corpora.named import NAMED_CORPORA, published_files
from data.corpora.readers.jsonl import read_json_pairs
from data.corpora.readers.pair_file import PairFile
from data.corpora.readers.parquet import read_parquet
from data.corpora.readers.po import read_messages
from data.corpora.readers.table import read_table
from data.corpora.readers.tmx import read_tmx
from data.corpora.readers.two_files import read_two_files
from data.corpora.readers.xliff import read_xliff
from data.corpora.readers.xlsx import read_xlsx
from data.corpora.realigning import realigned
from data.formats import CORPORA, SUFFIXES, TABLES, format_of
from data.parallel import current_workers, in_lists, worker_pool
from data.spool import SPOOLED_AT_ONCE, Spool
from data.text import normalize
from utils.console import log
from utils.errors import DolmetschError

READERS: dict[str, Callable[[PairFile], Iterable[Pair]]] = {
    **dict.fromkeys(TABLES, read_table),
    "xlsx": read_xlsx,
    "json": read_json_pairs,
    "parquet": read_parquet,
    "tmx": read_tmx,
    "xliff": read_xliff,
    "po": lambda file: (pair for pair, _ in read_messages(file)),
}
# These formats bind the two sides into one record, so one side cannot have lost a line.
RECORDS = "json", "parquet", "po", "tmx", "xliff"

Entry = tuple[Pair, str]  # a pair, and its context in a catalogue


def location(config: CorpusConfig) -> Path:
    """Return the path of a corpus that is not named. A data set of the hub is fetched."""
    return fetch_folder(config) if is_on_hub(config.data) else Path(config.data).expanduser()


def find_files(config: CorpusConfig) -> folders.Files:
    """Find the files of `config.data`. A lone file, or a lone pair of files, is "train"."""
    if config.data in NAMED_CORPORA:
        list_published = partial(published_files, config.data, config.direction)
        return {split: [file.fetch() for file in list_published(split)] for split in SPLITS}
    path = location(config)
    if is_folder(path):
        return folders.find_splits(path, config)
    is_member = is_archive(path.parent) and path in listing(path.parent)
    if (path.is_file() or is_member) and format_of(path) in CORPORA:
        return {"train": [path]}
    if pair := folders.find_pair(path, config.direction):
        return {"train": pair}
    if path.is_file():
        known = ", ".join(SUFFIXES[name].split()[0] for name in CORPORA)
        remedy = "If each language has its own file, give their folder."
        raise DolmetschError(f"{path} has no known format; save it as one of {known}. {remedy}")
    if is_stored(config.data):
        cause = f"The pairs that were given in memory are no longer in {path}"
        raise DolmetschError(f"{cause}; give --data the run's copy, RUN/in-memory/{path.name}.")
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
            paths = folders.searched_files(path, config)
            yield from (file for file in paths if format_of(file) in CORPORA)
            for pair in folders.files_by_stem(paths, config.direction).values():
                yield from pair.values()
        elif on_disk(path).is_file():
            yield on_disk(path)
        else:
            yield from folders.find_pair(path, config.direction)


def raw_pairs(paths: list[Path], config: CorpusConfig, report: Report) -> Iterator[Pair]:
    """Read one split's pairs as they are written."""
    if is_two_sided(paths):
        for pair in read_two_files(paths, config, report):
            report.read += 1
            yield pair
        return
    for path in paths:
        file = PairFile(path, config, report)
        file.judges_content = "first_columns" not in config.early_rules
        for pair in READERS[format_of(path)](file):
            report.read += 1
            if paths[1:] and report.place:
                report.place = f"{report.place} of {path.name}"
            yield pair


def spooled(
    pairs: Iterable[Pair],
    report: Report,
    folder: Path | None = None,
    form: Callable[[str], str] = normalize,
) -> Split:
    """Read all pairs into this `form`. Their places in the user's file go into `report.places`."""
    sources = Spool[str](folder)
    targets = Spool[str](folder)
    places = report.places = Spool[str](folder)
    lines = array("i")
    rows = ((source, target, report.place, report.read - 1) for source, target in pairs)
    for block in in_lists(rows, SPOOLED_AT_ONCE):
        block_sources, block_targets, block_places, block_lines = zip(*block, strict=True)
        sources.extend(map(form, block_sources))
        targets.extend(map(form, block_targets))
        places.extend(block_places)
        lines.extend(block_lines)
        if workers := current_workers.get():
            workers.start_for(len(lines))
    return Split(sources, targets, np.array(lines, np.int32))


@worker_pool()
def training_pairs(
    paths: list[Path], config: CorpusConfig, report: Report, scratch: Path | None = None
) -> Split:
    """Read the pairs that are fit to train on. A large corpus is kept in the folder `scratch`."""
    pairs = spooled(raw_pairs(paths, config, report), report, scratch)
    fillers = set() if "keep_placeholders" in config.early_rules else find_fillers(pairs, report)
    is_record = not is_two_sided(paths) and format_of(paths[0]) in RECORDS
    is_bound = is_record and "realign_freely" not in config.early_rules
    warning = []
    if config.realign and is_bound:
        warning = misaligned_lines(pairs.blanked(fillers), config, report, "is used")
    elif config.realign:
        pairs = realigned(pairs, config, report, ignored=fillers)
    pairs = clean(pairs, config, report, fillers)
    report.notes += warning
    return pairs


def misaligned_lines(pairs: Split, config: CorpusConfig, report: Report, fate: str) -> list[str]:
    """Return the lines of a warning about pairs that look wrong, but are left as they are."""
    trial = Report(report.name, places=report.places)
    realigned(pairs, config, trial)
    warning = f"warning: {report.name} {fate} as it is, but these lines look wrong:"
    return [*([warning] if trial.shifts else []), *trial.shifts, *trial.describe_unrelated()]


def read_whole(paths: list[Path], config: CorpusConfig) -> Split:
    """Read a validation or test set whole and as it is written, so that its score is the file's."""
    report = Report.on(paths)
    written = spooled(raw_pairs(paths, config, report), report, form=single_spaced)
    keep = []
    for number, (source, target) in enumerate(written.pairs(), 1):
        if NOT_TEXT.search(source + target):
            raise DolmetschError(f"Pair {number:,} of {report.name} is not text; fix or remove it.")
        is_skipped = config.data in NAMED_CORPORA and not normalize(target)  # as AmericasNLP does
        if is_skipped:
            report.discard("without a reference", f"line {number:,}")
        keep.append(not is_skipped)
    kept = written.where(keep)
    pairs = Split(list(kept.sources), list(kept.targets), kept.lines)
    report.kept = len(pairs)
    log.info(report.describe())
    refuse_swapped(pairs, paths, config)
    normalized = Split.of(written.normalized())
    if fillers := find_fillers(normalized, Report(report.name)):
        count = sum(not fillers.isdisjoint(pair) for pair in normalized.pairs())
        cause = f"{count:,} pairs of {report.name} have a placeholder such as {min(fillers)[:40]!r}"
        log.warning(f"warning: {cause}, and are scored all the same. Remove them.")
    if config.realign and (warning := misaligned_lines(normalized, config, report, "is scored")):
        log.warning("\n  ".join(warning))
    return pairs


def single_spaced(text: str) -> str:
    return " ".join(text.split())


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
