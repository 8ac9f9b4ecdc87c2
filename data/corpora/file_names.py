"""What the name of a corpus's file says: its split, its language, and whether it is a shard."""

import re
from pathlib import Path
from typing import NamedTuple

from data.compression import unpacked_name
from data.formats import format_of

# A name that is just one of these is surely that split.
STEMS = {"train": ("train",), "val": ("val", "valid", "dev", "validation"), "test": ("test",)}
# The further words by which WMT, IWSLT and FLORES name their splits.
OTHER_WORDS = {"train": "training", "val": "news[a-z]*dev", "test": "news[a-z]*test|devtest|tst"}
TEXT_ENDING = re.compile(r"\.(txt|sgml?|xml)$")  # Notepad adds .txt to a name
SGML_ROLE = re.compile(r"[-.](src|ref)$")
# As in train-00000-of-00003.parquet, perhaps with a hash, or in 0000.parquet. A year is no shard.
SHARD = re.compile(r"[-_.]?\d+-of-(\d+)(-[0-9a-f]{16})?|(^|[-_.])(0\d*|\d{1,3})(?=\.parquet$)")


class SideName(NamedTuple):
    """The name of a file with one language, such as train.de or FLORES's deu_Latn.dev."""

    stem: str
    code: str  # or whatever stands in a language's place
    role: str = ""  # in WMT's SGML, src or ref


def side_name(path: Path) -> SideName | None:
    name = unpacked_name(path).lower()
    stem, _, code = TEXT_ENDING.sub("", name).rpartition(".")
    if not stem:
        return None
    if split_of(code) and not TEXT_ENDING.search(name):
        stem, code = code, stem
    role = SGML_ROLE.search(stem) if format_of(path) == "xml" else None
    return SideName(stem[: role.start()], code, role[1]) if role else SideName(stem, code)


def split_named(path: Path) -> str | None:
    """Return the split of which a name such as dev.tsv or yor_train.json has one of the STEMS."""
    words = re.findall("[a-z]+", path.name.lower())
    named = [split for split, stems in STEMS.items() if set(stems) & set(words)]
    return named[0] if len(named) == 1 else None


def split_of(name: str) -> str | None:
    """Return the one split that the words of a name stand for, also as in newstest2014."""
    words = re.findall("[a-z]+", name.lower())
    named = []
    for split, stems in STEMS.items():
        pattern = "|".join([*stems, OTHER_WORDS[split]])
        if any(re.fullmatch(pattern, word) for word in words):
            named.append(split)
    return named[0] if len(named) == 1 else None


def without_shard(path: Path) -> Path:
    """Return the name that all shards of a file share: train.parquet for train-00000-of-00002."""
    return path.parent / SHARD.sub("", path.name)


def is_two_sided(paths: list[Path]) -> bool:
    """Whether a split has a file for each language. Otherwise, each of its files has pairs."""
    return len(paths) == 2 and without_shard(paths[0]) != without_shard(paths[1])
