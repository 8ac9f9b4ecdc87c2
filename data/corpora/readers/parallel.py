"""A folder with a file for each split and language, which match line by line."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

from data.corpora.corpus import unequal_files
from data.text import stream_lines
from utils.console import log
from utils.errors import DolmetschError

STEMS = {"train": ("train",), "val": ("val", "valid", "dev"), "test": ("test",)}
BLIND_TEST = "blind_test"  # test sources without references
ENDINGS = ("", ".gz", ".txt")  # Notepad adds .txt to a name


def files_by_stem(folder: Path, langs: Sequence[str]) -> dict[str, dict[str, Path]]:
    """Find the files named STEM.LANG, in any case, as {stem: {lang: path}}."""
    found: dict[str, dict[str, Path]] = {}
    paths = sorted(path for path in folder.iterdir() if path.is_file())
    for ending in ENDINGS:
        for path in paths:
            for lang in langs:
                name, suffix = path.name.lower(), f".{lang.lower()}{ending}"
                if name.endswith(suffix) and not name.startswith("."):  # as macOS's ._train.de
                    found.setdefault(name.removesuffix(suffix), {}).setdefault(lang, path)
    return found


def find_splits(folder: Path, langs: Sequence[str]) -> dict[str, list[Path]]:
    """Find the source file and the target file of each split that the folder has."""
    stems = files_by_stem(folder, langs)
    if "train" not in stems:
        stems = infer_split_names(stems, folder, langs)
    splits: dict[str, list[Path]] = {}
    for split in ("train", "val"):
        for stem in STEMS[split]:
            if stem in stems or split == "train":
                paths = both_files(stems.get(stem, {}), folder, stem, langs)
                if splits.setdefault(split, paths) != paths:
                    log.warning(f"Leaving out {paths[0]}, as {splits[split][0].name} is there too.")
    source, target = (stems.get("test", {}).get(lang) for lang in langs)
    if source and target:
        splits["test"] = [source, target]
    elif source:
        splits[BLIND_TEST] = [source]
    elif target:
        log.warning(f"Leaving out {target}, as there is no test.{langs[0]} to translate.")
    return splits


def infer_split_names(
    stems: dict[str, dict[str, Path]], folder: Path, langs: Sequence[str]
) -> dict[str, dict[str, Path]]:
    """Read fairseq's train.de-en as train, and else a lone pair such as OPUS's Books.de-en."""
    pair = rf"\.({langs[0]}-{langs[1]}|{langs[1]}-{langs[0]})$".lower()
    stems = {re.sub(pair, "", stem): files for stem, files in stems.items()} | stems
    if "train" in stems:
        return stems
    held_out = (*STEMS["val"], *STEMS["test"])
    candidates = {
        files[langs[0]]: files
        for stem, files in stems.items()
        if len(files) == 2 and re.sub(pair, "", stem) not in held_out
    }
    if len(candidates) > 1:
        prefixes = [
            path.name[: path.name.lower().rindex(f".{langs[0].lower()}")] for path in candidates
        ]
        raise DolmetschError(
            f"{folder} has no train.{langs[0]}, but several pairs of files: {', '.join(prefixes)}. "
            f"Choose one, as in --data {folder / prefixes[0]}, or name it train."
        )
    return stems | {"train": next(iter(candidates.values()), {})}


def find_pair(prefix: Path, langs: Sequence[str]) -> list[Path]:
    """Find PREFIX.de and PREFIX.en. Return nothing if neither is there."""
    folder = prefix.parent
    files = files_by_stem(folder, langs).get(prefix.name.lower()) if folder.is_dir() else None
    return both_files(files, folder, prefix.name, langs) if files else []


def both_files(files: dict[str, Path], folder: Path, stem: str, langs: Sequence[str]) -> list[Path]:
    """Return the source file and the target file, or say which is missing."""
    if missing := [lang for lang in langs if lang not in files]:
        names = sorted(path.name for path in folder.iterdir() if path.is_file())
        raise DolmetschError(
            f"{folder} has no {stem}.{missing[0]}, but {', '.join(names[:10]) or 'no file'}. "
            "Add it, set --src-lang and --tgt-lang, or give --data one file of pairs."
        )
    return [files[lang] for lang in langs]


def read_parallel(src_path: Path, tgt_path: Path, encoding: str) -> Iterator[tuple[str, str]]:
    """Pair the lines of two files. Either may have extra blank lines at its end."""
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
