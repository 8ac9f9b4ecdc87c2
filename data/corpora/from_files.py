"""A corpus from a file or a folder. Its pairs are cleaned and split once, and then cached."""

from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np

from config import CORPUS_PATHS, CorpusConfig
from data.compression import is_folder, on_disk
from data.corpora.checking import refuse_swapped
from data.corpora.cleaning import Report, clean
from data.corpora.corpus import NO_PAIRS, SPLITS, TOO_SMALL, Corpus, Split, write_pairs
from data.corpora.downloads import naming_the_copy
from data.corpora.folders import BLIND_TEST, report_unused
from data.corpora.hub import pinned
from data.corpora.named import NAMED_CORPORA, published_files
from data.corpora.readers.two_files import read_side
from data.corpora.splitting import choose_validation
from data.corpora.user_files import find_files, location, read_whole, training_pairs
from data.text import TEXT_CODE, normalize
from utils.cache import cached_folder, code_digest
from utils.console import log
from utils.errors import DolmetschError
from utils.files import cache_dir, hash_json, read_json, sha256, write_json

REPORT_FILE = "report.json"


def load_split(config: CorpusConfig, split: str) -> Split:
    """Load this split of a folder, or all pairs of a lone file."""
    files = find_files(config)
    paths = files.get(split) or (len(files) == 1 and next(filter(None, map(files.get, SPLITS)), []))
    return read_whole(paths, config) if paths else NO_PAIRS


def load_files(config: CorpusConfig) -> Corpus:
    """Clean the training pairs. Given sets stay whole, and without one, validation is set aside."""
    config = pinned(config)
    files = find_files(config)
    is_named = config.data in NAMED_CORPORA
    if not is_named and is_folder(path := location(config)):
        report_unused(path, files)
    published = (published_files(config.data, config.direction, s) for s in SPLITS if is_named)
    with naming_the_copy([file for pair in published for file in pair]):
        splits = {s: read_whole(files[s], config) if s in files else NO_PAIRS for s in SPLITS[1:]}
        if "clean_validation" in config.early_rules and not is_named:
            splits["val"] = clean(Split.of(splits["val"].normalized()), config, Report("val"))
        if "train" in files:
            sets_aside = not (splits["val"] or config.val_data)
            folder = prepared_folder(files["train"], config, sets_aside)
            log.info(read_json(folder / REPORT_FILE))
            for name in ("train", "val") if sets_aside else ("train",):
                splits[name] = stored_split(folder, name)
    blind = []
    for path in files.get(BLIND_TEST, ()):
        blind = list(map(normalize, read_side(path, config)))
        log.info(f"{path.name}: {len(blind):,} lines without references, so without a score.")
    train, val, test = (splits.get(name, NO_PAIRS) for name in SPLITS)
    fingerprint = hash_json([*train.checksums(), *val.checksums(), *test.checksums()])
    return Corpus(train, val, test, fingerprint, blind)


def prepared_folder(paths: list[Path], config: CorpusConfig, sets_aside: bool) -> Path:
    """Return the cache's folder with these files' splits, which is built if it is not there."""
    files = [(path.name, sha256(on_disk(path))) for path in paths]
    unused = *CORPUS_PATHS, "weight", "tag", "both_directions", "stock_names"
    key = code_digest(*TEXT_CODE), files, asdict(config) | dict.fromkeys(unused), sets_aside
    return cached_folder(cache_dir() / "corpora", key, partial(prepare, paths, config, sets_aside))


def prepare(paths: list[Path], config: CorpusConfig, sets_aside: bool, folder: Path) -> None:
    """Fill `folder` with train and, if it `sets_aside`, val; and with a report."""
    report = Report.on(paths)
    pairs = training_pairs(paths, config, report, scratch=cache_dir())
    if not pairs:
        raise DolmetschError(f"There is no pair to train on. {report.describe()}")
    refuse_swapped(pairs, paths, config)
    lines = [report.describe()]
    if sets_aside:
        aside = choose_validation(pairs, config.early_rules)
        write_split(folder, "val", pairs.where(aside.tobytes()))
        pairs = pairs.where((~aside).tobytes())
        counts = f"{aside.sum():,} set aside for validation, {len(pairs):,} to train on."
        lines.append(counts if aside.any() else f"{TOO_SMALL}; training needs more.")
    write_split(folder, "train", pairs)
    write_json(folder / REPORT_FILE, "\n".join(lines))


def write_split(folder: Path, name: str, split: Split) -> None:
    write_pairs(split.pairs(), folder / f"{name}.src", folder / f"{name}.tgt")
    split.lines.tofile(folder / f"{name}.lines")


def stored_split(folder: Path, split: str) -> Split:
    lines = np.fromfile(folder / f"{split}.lines", np.int32)
    pairs = Split.cached(folder / f"{split}.src", folder / f"{split}.tgt", len(lines))
    return replace(pairs, kept_lines=lines)
