"""Which of a folder's files hold which split, and reading a file for each language."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from config import CorpusConfig
from data.corpora.cleaning import Report
from data.corpora.corpus import Pair, unequal_files
from data.formats import CORPORA, format_of
from data.text import stream_lines
from utils.console import log
from utils.errors import DolmetschError
from utils.languages import Direction, matching_codes

STEMS = {"train": ("train",), "val": ("val", "valid", "dev", "validation"), "test": ("test",)}
BLIND_TEST = "blind_test"  # test sources without references
ENDINGS = ("", ".gz", ".txt")  # Notepad adds .txt to a name

Files = dict[str, list[Path]]  # for each split, one file of pairs or one for each language
Stems = dict[str, dict[str, Path]]  # for each stem, such as train, the file of each language


def listing(folder: Path) -> list[Path]:
    """The folder's files, without hidden ones such as macOS's ._train.de."""
    return sorted(path for path in folder.iterdir() if path.is_file() and path.name[0] != ".")


def split_named(path: Path) -> str | None:
    """The split that a word of a name such as dev.tsv or yor_train.json stands for."""
    words = re.findall("[a-z]+", path.name.lower())
    named = [split for split, stems in STEMS.items() if set(stems) & set(words)]
    return named[0] if len(named) == 1 else None


def files_by_stem(folder: Path, langs: Direction) -> Stems:
    """Find the files named STEM.LANG, in upper or lower case."""
    by_code: Stems = defaultdict(dict)
    for ending in ENDINGS:
        for path in listing(folder):
            if name := re.fullmatch(rf"(.+)\.([^.]+){re.escape(ending)}", path.name.lower()):
                by_code[name[1]].setdefault(name[2], path)
    splits = {}
    for stem, paths in by_code.items():
        matches = zip(langs, matching_codes(paths, langs), strict=True)
        splits[stem] = {lang: paths[codes[0]] for lang, codes in matches if codes}
    return {stem: files for stem, files in splits.items() if files}


def find_splits(folder: Path, config: CorpusConfig) -> Files:
    """Find the files of each split that the folder has."""
    langs, splits = config.direction, Files()
    stems = files_by_stem(folder, langs)
    paired = {path for files in stems.values() for path in files.values()}
    tables = [path for path in listing(folder) if format_of(path) in CORPORA and path not in paired]
    if "train" not in stems and "train" not in map(split_named, tables):
        stems = infer_split_names(stems, folder, langs)
    source, target = (stems.get("test", {}).get(lang) for lang in langs)
    if bool(source) != bool(target):
        del stems["test"]
    for split, names in STEMS.items():
        pairs = [both_files(stems[stem], folder, stem, langs) for stem in names if stem in stems]
        for left_out, _ in pairs[1:]:
            log.warning(f"Leaving out {left_out}, as {pairs[0][0].name} is there too.")
        files = [path for path in tables if split_named(path) == split]
        if pairs:
            splits[split] = pairs[0]
        elif files and "ignore_tables" not in config.early_rules:
            if files[1:]:
                raise DolmetschError(
                    f"{folder} has several files of a split: {', '.join(p.name for p in files)}. "
                    "Keep one, or name the files with --data, --val-data and --test-data."
                )
            splits[split] = files
    if source and "test" not in splits:
        splits[BLIND_TEST] = [source]
    elif target and "test" not in splits:
        log.warning(f"Leaving out {target}, as there is no test.{langs[0]} to translate.")
    return splits or {"train": both_files({}, folder, "train", langs)}


def infer_split_names(stems: Stems, folder: Path, langs: Direction) -> Stems:
    """Read fairseq's train.de-en as train, and else a lone pair such as OPUS's Books.de-en."""
    pair = rf"\.({langs[0]}-{langs[1]}|{langs[1]}-{langs[0]})$".lower()
    stems = {re.sub(pair, "", stem): files for stem, files in stems.items()} | stems
    if "train" in stems:
        return stems
    held_out = (*STEMS["val"], *STEMS["test"])
    candidates = {  # by the source's file; of its two stems, the later is the whole one
        files[langs[0]]: stem
        for stem, files in stems.items()
        if len(files) == 2 and re.sub(pair, "", stem) not in held_out
    }
    if len(candidates) > 1:
        prefixes = [path.name[: len(stem)] for path, stem in candidates.items()]
        raise DolmetschError(
            f"{folder} has no train.{langs[0]}, but several pairs of files: {', '.join(prefixes)}. "
            f"Choose one, as in --data {folder / prefixes[0]}, or name it train."
        )
    return stems | {"train": stems[candidates.popitem()[1]]} if candidates else stems


def find_pair(prefix: Path, langs: Direction) -> list[Path]:
    """Find PREFIX.de and PREFIX.en. Return nothing if neither is there."""
    folder = prefix.parent
    files = files_by_stem(folder, langs).get(prefix.name.lower()) if folder.is_dir() else None
    return both_files(files, folder, prefix.name, langs) if files else []


def both_files(files: dict[str, Path], folder: Path, stem: str, langs: Direction) -> list[Path]:
    """Return the source file and the target file, or say which is missing."""
    if missing := [lang for lang in langs if lang not in files]:
        names = [path.name for path in listing(folder)]
        raise DolmetschError(
            f"{folder} has no {stem}.{missing[0]}, only {', '.join(names[:10]) or 'no file'}. "
            "Add it, set --src-lang and --tgt-lang, or give --data one file of pairs."
        )
    return [files[lang] for lang in langs]


def read_parallel(src_path: Path, tgt_path: Path, encoding: str, report: Report) -> Iterator[Pair]:
    """Pair the lines of two files. Either may have extra blank lines at its end."""
    sources = targets = 0
    is_uneven = False
    lines = zip_longest(stream_lines(src_path, encoding), stream_lines(tgt_path, encoding))
    for source, target in lines:
        sources, targets = sources + (source is not None), targets + (target is not None)
        if sources == targets:
            report.place = f"line {sources:,}"
            yield source, target
        elif (source or target or "").strip():
            is_uneven = True
    if is_uneven:
        raise unequal_files(src_path, sources, tgt_path, targets)
