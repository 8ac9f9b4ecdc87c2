"""A corpus in files is read, cleaned and split once, and then served from the cache."""

import json
from collections.abc import Mapping
from itertools import compress
from pathlib import Path

from config import CorpusConfig
from data.corpora.cleaning import Report
from data.corpora.corpus import Corpus, Lines, Split
from data.corpora.low_resource import BENCHMARKS
from data.corpora.readers.parallel import BLIND_TEST
from data.corpora.splitting import choose_validation, overlap_warnings
from data.corpora.user_files import Pairs, find_files, kept_pairs
from data.text import normalize, stream_lines
from utils.cache import MANIFEST, cached_folder
from utils.console import log
from utils.errors import DolmetschError
from utils.files import cache_dir, hash_json, sha256, write_json

READING_VERSION = 2  # raise it when a change to the code changes which pairs are read
READING_SETTINGS = ("src_lang", "tgt_lang", "columns", "encoding", "max_characters", "max_ratio")
SUMMARY = "summary.json"
SPLITS, SIDES = ("train", "val", "test"), ("src", "tgt")
TOO_SMALL = "The corpus has only one source sentence, so none can be set aside for validation"


def load_prepared(config: CorpusConfig) -> Corpus:
    folder = prepared_folder(config)
    sizes = json.loads((folder / SUMMARY).read_bytes())["sizes"]
    if not sizes["val"]:
        raise DolmetschError(f"{TOO_SMALL}; add more pairs.")
    log_summary(folder)
    checksums = json.loads((folder / MANIFEST).read_bytes())
    digest = hash_json([checksums[f"{split}.{side}"] for split in SPLITS for side in SIDES])
    blind_test = Lines(folder / BLIND_TEST, sizes[BLIND_TEST]) if sizes.get(BLIND_TEST) else ()
    return Corpus(*stored_splits(folder, sizes), checksum=digest, blind_test=blind_test)


def prepared_folder(config: CorpusConfig) -> Path:
    """Return the corpus's folder in the cache, which is built if it is not there."""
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


def prepare(files: Mapping[str, list[Path]], config: CorpusConfig, folder: Path) -> None:
    """Fill `folder` with the splits, and a summary of what was kept and dropped."""
    sizes, reports = {}, []
    for split in SPLITS:
        if paths := files.get(split):
            report = Report(" and ".join(path.name for path in paths))
            sizes[split] = write_split(folder, split, kept_pairs(split, paths, config, report))
            reports.append(report.describe())
        else:
            sizes[split] = write_split(folder, split, ())
    if BLIND_TEST in files:
        (path,) = files[BLIND_TEST]
        lines = [f"{normalize(line)}\n" for line in stream_lines(path, config.encoding)]
        (folder / BLIND_TEST).write_bytes("".join(lines).encode())
        sizes[BLIND_TEST] = len(lines)
        reports.append(f"{path.name}: {len(lines):,} lines without references, so without a score.")
    if not sizes["val"]:
        sizes |= set_aside_validation(folder, sizes["train"])
        counts = f"{sizes['val']:,} set aside for validation, {sizes['train']:,} to train on."
        reports.append(counts if sizes["val"] else f"{TOO_SMALL}; training needs more.")
    text, warnings = "\n".join(reports), overlap_warnings(Corpus(*stored_splits(folder, sizes)))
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
