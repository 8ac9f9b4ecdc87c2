"""What systems are scored against: a corpus's split, or files of references."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from config import DataConfig, require
from data.corpora.corpus import Split, unequal_files
from data.corpora.multi30k import SPLITS
from data.corpora.readers.parallel import find_pair, read_parallel
from data.corpora.sources import NAMED_CORPORA, load_corpus
from data.text import normalize, read_lines


@dataclass(frozen=True)
class TestSet:
    name: str
    references: list[list[str]]  # one whole translation of it, or several
    sources: list[str] | None = None
    training_targets: Collection[str] | None = None


def load_test_set(
    data: str, split: str, src_lang: str, tgt_lang: str, columns: str | None, encoding: str
) -> TestSet:
    """Besides train, val and test, `split` may be one of Multi30k's, or a folder's NAME.<lang>."""
    is_named = data == "multi30k" and split in SPLITS and split not in ("train", "val")
    chosen = {"test_set": split} if is_named else {}
    config = DataConfig(data, src_lang, tgt_lang, columns=columns, encoding=encoding, **chosen)  # type: ignore[arg-type]
    corpus = load_corpus(config)
    found = corpus.splits().get("test" if is_named else split)
    if found is None and data not in NAMED_CORPORA and Path(data).is_dir():
        found = split_in_folder(Path(data), split, config)
    others = [name for name in SPLITS if name not in ("train", "val")] * (data == "multi30k")
    names = ", ".join([*(name for name, own in corpus.splits().items() if own), *others])
    require(found, f"{data} has no split {split!r}; --split can be {names}.")
    assert found
    name = config.test_set if (data, split) == ("multi30k", "test") else split
    sources, targets = zip(*found.normalized(), strict=True)
    return TestSet(f"{name} of {data}", [list(targets)], list(sources), corpus.train.targets)


def split_in_folder(folder: Path, name: str, config: DataConfig) -> Split | None:
    paths = find_pair(folder / name, (config.src_lang, config.tgt_lang))
    pairs = list(read_parallel(paths[0], paths[1], config.encoding)) if paths else []
    return Split(*zip(*pairs, strict=True)) if pairs else None


def read_test_set(references: Sequence[Path], sources: Path | None, encoding: str) -> TestSet:
    first = TestSet(str(references[0]), [clean_lines(references[0], encoding)])
    require(any(first.references[0]), f"{first.name} is empty; it must hold a sentence a line.")
    others = [read_aligned(path, first, encoding) for path in references[1:]]
    read = read_aligned(sources, first, encoding) if sources else None
    return TestSet(first.name, first.references + others, read)


def read_aligned(path: Path, test: TestSet, encoding: str) -> list[str]:
    """Blank lines at the end of one file misalign nothing, so they are allowed."""
    lines, first = clean_lines(path, encoding), test.references[0]
    if any(lines[len(first) :]) or any(first[len(lines) :]):
        raise unequal_files(path, len(lines), test.name, len(first))
    return (lines + [""] * len(first))[: len(first)]


def clean_lines(path: Path, encoding: str) -> list[str]:
    return list(map(normalize, read_lines(path, encoding)))
