"""A folder with a file for each split and language, which match line by line."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from config import DataConfig
from data.corpora.corpus import unequal_files
from data.text import stream_lines
from utils.console import log
from utils.errors import DolmetschError

STEMS = {"train": ("train",), "val": ("val", "valid", "dev"), "test": ("test",)}


def find_splits(folder: Path, config: DataConfig) -> dict[str, list[Path]]:
    """The source's and the target's file, for each split that is there."""
    splits: dict[str, list[Path]] = {}
    for split, stems in STEMS.items():
        for stem in stems:
            paths = find_split(folder, stem, config, is_needed=split == "train")
            if paths and splits.setdefault(split, paths) != paths:
                log.warning(f"Leaving out {paths[0]}, as {splits[split][0].name} is there too.")
    return splits


def find_split(folder: Path, stem: str, config: DataConfig, *, is_needed: bool) -> list[Path]:
    files = {path.name.lower(): path for path in folder.iterdir() if path.is_file()}
    langs = config.src_lang, config.tgt_lang
    found = [find_file(files, f"{stem}.{lang}".lower()) for lang in langs]
    paths = [path for path in found if path]
    if len(paths) < 2 and (paths or is_needed):
        listed = ", ".join(sorted(path.name for path in files.values())[:10]) or "no file"
        raise DolmetschError(
            f"{folder} has no {stem}.{langs[found.index(None)]}, but {listed}. Add it, "
            "set --src-lang and --tgt-lang, or give --data one file of pairs."
        )
    return paths


def find_file(files: dict[str, Path], name: str) -> Path | None:
    """Notepad adds .txt to a name."""
    return next((files[name + end] for end in ("", ".gz", ".txt") if name + end in files), None)


def read_parallel(src_path: Path, tgt_path: Path, encoding: str) -> Iterator[tuple[str, str]]:
    """Blank lines at the end of one file misalign nothing, so they are allowed."""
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
