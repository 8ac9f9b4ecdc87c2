"""Pairs that a program passes to train(). They are written to the cache, and read like any files.

So they are cleaned and split as files are, and the run's settings stay plain text.
"""

import json
import os
import sys
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from config import CORPUS_PATHS, SettingError, require
from data.corpora.file_names import split_of
from data.corpora.readers.parquet import write_parquet
from utils.cache import cached_folder, checksums
from utils.files import cache_dir

FOLDER = "in-memory"  # in the cache


def with_stored_pairs(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Replace the pairs in `data`, `val_data` and `test_data` by the paths of their files."""
    stored = dict(settings)
    for name, split in zip(CORPUS_PATHS, ("train", "val", "test"), strict=True):
        value = settings.get(name)
        if isinstance(value, list | tuple) and all(map(is_corpus, value)):
            stored[name] = [store(corpus, name, split) for corpus in value]
        elif value is not None:
            stored[name] = store(value, name, split)
    return stored


def is_corpus(value: object) -> bool:
    return isinstance(value, str | os.PathLike) or is_dataset(value)


def is_dataset(value: object) -> bool:
    datasets = sys.modules.get("datasets")  # whoever has one has imported it
    if not datasets:
        return False
    splits = datasets.DatasetDict | datasets.IterableDatasetDict
    return isinstance(value, datasets.Dataset | datasets.IterableDataset | splits)


def is_stored(path: str) -> bool:
    return Path(path).parent.name == FOLDER


def store(value: Any, name: str, split: str) -> Any:
    """Write one corpus, which is a split or a dict of them. Its folder is named by its content."""
    if isinstance(value, str | os.PathLike):
        return value
    splits = value if isinstance(value, Mapping) else {split: value}
    is_named = any(split_of(str(key)) for key in splits)
    require(is_named, f"The keys of {name} must be splits, such as train, validation and test.")
    cache = cache_dir().absolute() / FOLDER
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="draft-", dir=cache) as scratch:
        for key, rows in splits.items():
            stem = Path(scratch, "".join(c if c.isalnum() else "_" for c in str(key)))
            if is_dataset(rows):
                write_parquet(rows, stem.with_suffix(".parquet"))
            else:
                write_json_lines(rows, stem.with_suffix(".jsonl"), name)

        def move_files(folder: Path) -> None:
            for path in Path(scratch).iterdir():
                path.rename(folder / path.name)

        return str(cached_folder(cache, checksums(Path(scratch)), move_files))


def write_json_lines(rows: Any, path: Path, name: str) -> None:
    """Write pairs, or dicts such as {"de": …, "en": …}."""
    if hasattr(rows, "iterrows"):  # a DataFrame, which would yield its columns' names
        rows = rows.to_dict("records")
    require(isinstance(rows, Iterable), f"{name} cannot be {rows!r}; give a path, or pairs.")
    encode = json.JSONEncoder(ensure_ascii=False).encode
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        for number, row in enumerate(rows):
            try:
                file.write(encode(as_record(row)) + "\n")
            except (TypeError, ValueError):
                cause = f"{name}[{number}] is {repr(row)[:100]}"
                raise SettingError(f"{cause}, but must be a source and its target.") from None


def as_record(row: Any) -> dict[str, Any]:
    if isinstance(row, Mapping):
        return dict(row)
    if isinstance(row, str | set):  # two letters would pass for a pair, and a set has no order
        raise TypeError
    source, target = row
    return {"source": source, "target": target}
