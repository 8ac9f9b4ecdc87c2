"""A corpus of the user's own: read, cleaned and split once, then served from the cache."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import compress
from pathlib import Path

from config import DataConfig
from data.corpora.cleaning import Report, clean
from data.corpora.corpus import Corpus, Lines, Split
from data.corpora.low_resource import BENCHMARKS, benchmark_splits
from data.corpora.readers.jsonl import read_jsonl
from data.corpora.readers.parallel import find_splits, read_parallel
from data.corpora.readers.table import read_table
from data.corpora.readers.tmx import read_tmx
from data.corpora.splitting import choose_validation, overlaps
from data.text import normalize
from utils.cache import MANIFEST, cached_folder
from utils.console import log
from utils.errors import DolmetschError
from utils.files import cache_dir, hash_json, sha256, write_json

READING_VERSION = 1  # raise it when a change to the code changes which pairs are read
READING_SETTINGS = ("src_lang", "tgt_lang", "columns", "encoding", "max_characters", "max_ratio")
SUMMARY = "summary.json"
SPLITS, SIDES = ("train", "val", "test"), ("src", "tgt")

Pairs = Iterable[tuple[str, str]]
READERS: dict[str, Callable[[Path, DataConfig, Report], Pairs]] = {
    ".tsv": partial(read_table, is_csv=False),
    ".txt": partial(read_table, is_csv=False),
    ".csv": partial(read_table, is_csv=True),
    ".jsonl": read_jsonl,
    ".json": read_jsonl,
    ".tmx": read_tmx,
}


def load_own(config: DataConfig) -> Corpus:
    folder = prepared_folder(config)
    log_summary(folder)
    sizes = json.loads((folder / SUMMARY).read_bytes())["sizes"]
    checksums = json.loads((folder / MANIFEST).read_bytes())
    digest = hash_json([checksums[f"{split}.{side}"] for split in SPLITS for side in SIDES])
    return Corpus(*stored_splits(folder, sizes), checksum=digest)


def prepared_folder(config: DataConfig) -> Path:
    files = find_files(config)
    key = {
        "files": {split: [(p.name, sha256(p)) for p in paths] for split, paths in files.items()},
        "settings": [getattr(config, name) for name in READING_SETTINGS],
        "reading": READING_VERSION,
        "is_benchmark": config.data in BENCHMARKS,
    }
    return cached_folder(cache_dir() / "corpora", key, lambda draft: prepare(files, config, draft))


def log_summary(folder: Path) -> None:
    summary = json.loads((folder / SUMMARY).read_bytes())
    log.info(summary["report"])
    for warning in summary["warnings"]:
        log.warning(warning)


def find_files(config: DataConfig) -> dict[str, list[Path]]:
    if config.data in BENCHMARKS:
        splits = benchmark_splits(config.data, (config.src_lang, config.tgt_lang))
        return {split: [file.fetch() for file in files] for split, files in splits.items()}
    path = Path(config.data).expanduser()
    if path.is_dir():
        return find_splits(path, config)
    if not path.is_file():
        raise DolmetschError(
            f"There is no file or folder {path}; --data takes one of those, or a corpus's "
            f"name: multi30k, {', '.join(BENCHMARKS)} or sample."
        )
    if format_of(path) not in READERS:
        raise DolmetschError(
            f"{path} has no known format; save it as one of {', '.join(READERS)}. "
            "For one file a language, give --data their folder."
        )
    return {"train": [path]}


def format_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def kept_pairs(
    split: str, paths: list[Path], config: DataConfig, report: Report
) -> Iterator[tuple[str, str]]:
    """The test split is kept whole, so that its score and test.hyp are those of the user's file."""
    if len(paths) == 1:
        pairs = READERS[format_of(paths[0])](paths[0], config, report)
    else:
        pairs = read_parallel(paths[0], paths[1], config.encoding)
    is_benchmark = config.data in BENCHMARKS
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


def prepare(files: Mapping[str, list[Path]], config: DataConfig, folder: Path) -> None:
    """Fill `folder` with the splits, and a summary of how they came about."""
    sizes, reports = {}, []
    for split in SPLITS:
        paths = files.get(split, [])
        report = Report(" and ".join(path.name for path in paths))
        pairs = kept_pairs(split, paths, config, report) if paths else ()
        sizes[split] = write_split(folder, split, pairs)
        reports += [report.describe()] * bool(paths)
    if not sizes["val"]:
        sizes |= set_aside_validation(folder, sizes["train"])
        reports.append(
            f"{sizes['val']:,} set aside for validation, {sizes['train']:,} to train on."
        )
    text, warnings = "\n".join(reports), overlaps(Corpus(*stored_splits(folder, sizes)))
    write_json(folder / SUMMARY, {"sizes": sizes, "report": text, "warnings": warnings})


def set_aside_validation(folder: Path, size: int) -> dict[str, int]:
    paths = [(folder / f"train.{side}").rename(folder / f"all.{side}") for side in SIDES]
    everything = Split(*(Lines(path, size) for path in paths))
    aside = choose_validation(everything.sources)
    sizes = {
        split: write_split(folder, split, compress(everything.pairs(), chosen.tolist()))
        for split, chosen in (("train", ~aside), ("val", aside))
    }
    for path in paths:
        path.unlink()
    return sizes


def write_split(folder: Path, split: str, pairs: Pairs) -> int:
    count = 0
    src_path, tgt_path = (folder / f"{split}.{side}" for side in SIDES)
    with src_path.open("wb") as sources, tgt_path.open("wb") as targets:
        for source, target in pairs:
            sources.write(f"{source}\n".encode())
            targets.write(f"{target}\n".encode())
            count += 1
    return count


def stored_splits(folder: Path, sizes: Mapping[str, int]) -> tuple[Split, Split, Split]:
    train, val, test = (
        Split(*(Lines(folder / f"{split}.{side}", sizes[split]) for side in SIDES))
        for split in SPLITS
    )
    return train, val, test


def all_kept_pairs(config: DataConfig) -> Iterator[tuple[str, str]]:
    """In the files' order, as they are before any are set aside."""
    for split, paths in find_files(config).items():
        yield from kept_pairs(split, paths, config, Report(paths[0].name))
