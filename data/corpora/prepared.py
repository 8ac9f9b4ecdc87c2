"""Training pairs are read, cleaned and split once, and then served from the cache."""

from collections.abc import Iterable
from dataclasses import asdict
from functools import partial
from pathlib import Path

from config import CORPUS_PATHS, CorpusConfig
from data.corpora.checking import refuse_swapped
from data.corpora.cleaning import Report
from data.corpora.corpus import TOO_SMALL, Lines, Pair, Split
from data.corpora.splitting import choose_validation
from data.corpora.user_files import training_pairs
from data.text import TEXT_CODE, stream_lines
from utils.cache import MANIFEST, cached_folder, code_digest
from utils.errors import DolmetschError
from utils.files import cache_dir, read_json, sha256, write_json

SIDES = ("src", "tgt")
REPORT_FILE = "report.json"


def prepared_folder(paths: list[Path], config: CorpusConfig, sets_aside: bool) -> Path:
    """Return the cache's folder with these files' splits, which is built if it is not there."""
    files = [(path.name, sha256(path)) for path in paths]
    unused = *CORPUS_PATHS, "weight", "tag", "both_directions", "stock_names"
    key = code_digest(*TEXT_CODE), files, asdict(config) | dict.fromkeys(unused), sets_aside
    return cached_folder(cache_dir() / "corpora", key, partial(prepare, paths, config, sets_aside))


def prepare(paths: list[Path], config: CorpusConfig, sets_aside: bool, folder: Path) -> None:
    """Fill `folder` with train and, if it `sets_aside`, val; and with a report."""
    report = Report.on(paths)
    write_split(folder, "train", training_pairs(paths, config, report))
    if not report.kept:
        raise DolmetschError(f"There is no pair to train on. {report.describe()}")
    refuse_swapped(stored_split(folder, "train"), paths, config)
    lines = [report.describe()]
    if sets_aside:
        drafts = [path.rename(path.with_stem("all")) for path in list(folder.glob("train.*"))]
        everything = stored_split(folder, "all")
        aside = choose_validation(everything, "split_by_sources" in config.early_rules)
        for split, chosen in (("train", ~aside), ("val", aside)):
            write_split(folder, split, everything.where(chosen.tolist()).pairs())
        for path in drafts:
            path.unlink()
        counts = f"{aside.sum():,} set aside for validation, {(~aside).sum():,} to train on."
        lines.append(counts if aside.any() else f"{TOO_SMALL}; training needs more.")
    write_json(folder / REPORT_FILE, "\n".join(lines))


def write_split(folder: Path, split: str, pairs: Iterable[Pair]) -> None:
    count = 0
    src_path, tgt_path = (folder / f"{split}.{side}" for side in SIDES)
    with src_path.open("wb") as sources, tgt_path.open("wb") as targets:
        for source, target in pairs:
            sources.write(f"{source}\n".encode())
            targets.write(f"{target}\n".encode())
            count += 1
    write_json(folder / f"{split}.count", count)


def stored_split(folder: Path, split: str) -> Split:
    count = read_json(folder / f"{split}.count")
    return Split(*(Lines(partial(stream_lines, folder / f"{split}.{s}"), count) for s in SIDES))


def stored_checksums(folder: Path, split: str) -> list[str]:
    return [read_json(folder / MANIFEST)[f"{split}.{side}"] for side in SIDES]
