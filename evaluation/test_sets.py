"""What systems are scored against: a corpus's split, or files of references."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from config import CORPUS_PATHS, CorpusConfig, SettingError, require
from data.corpora.corpus import Split, concatenate, unequal_files
from data.corpora.folders import find_pair
from data.corpora.mixing import Part, without_repeated_sets
from data.corpora.named import NAMED_CORPORA
from data.corpora.sources import load_corpus
from data.corpora.user_files import find_files, read_whole
from data.formats import format_of
from data.text import normalize, read_lines

# The formats whose lines are no sentences.
STRUCTURED = {"html": "HTML", "json": "JSON", "po": "a PO file"}
STRUCTURED |= dict.fromkeys(("xml", "tmx", "xliff"), "XML")
STRUCTURED |= dict.fromkeys(("srt", "vtt"), "a file of subtitles")
STRUCTURED |= dict.fromkeys(("xlsx", "office"), "an office document")
XML_START = re.compile(r"<(\?xml|!doctype|dataset|mteval|(src|ref|tst)set)\b", re.IGNORECASE)


@dataclass(frozen=True)
class TestSet:
    name: str
    references: list[list[str]]  # one list of lines for each reference translation
    sources: list[str] | None = None
    training_targets: Sequence[Collection[str]] = ()  # one collection for each corpus
    skipped: Collection[int] = ()  # the rows of a benchmark's file that have no reference
    caption: str = ""  # its name without any folder


def load_whole(config: CorpusConfig) -> TestSet | None:
    """Take all pairs of a corpus that is only a file, and has no splits."""
    files = {} if config.data in NAMED_CORPORA else find_files(config)
    if list(files) != ["train"]:
        return None
    pairs = read_whole(files["train"], config)
    require(pairs, f"{config.data} has no pairs.")
    return TestSet(
        f"all of {config.data}",
        [list(pairs.targets)],
        list(pairs.sources),
        caption=Path(config.data).name,
    )


def load_test_set(configs: Sequence[CorpusConfig], split: str | None) -> TestSet:
    """Join a split of those corpora that have it: by default test or, if none has one, val.

    `split` may also be train, one of Multi30k's test sets, or NAME for a folder's NAME.<lang>.
    """
    parts = list(without_repeated_sets(Part(config, load_corpus(config)) for config in configs))
    wanted = split or ("test" if any(part.corpus.test for part in parts) else "val")
    splits = [(part.config, pairs) for part in parts if (pairs := find_split(part, wanted))]
    if not splits:
        config = parts[0].config
        corpus = parts[0].corpus
        names = [name for name, pairs in corpus.splits().items() if pairs]
        lack = "references for" if wanted == "test" and corpus.blind_test else "split"
        choices = ", ".join([*names, *further_tests(config)])
        raise SettingError(f"{config.data} has no {lack} {wanted!r}; --split can be {choices}.")
    name = " and ".join(split_name(config, wanted) for config, _ in splits)
    caption = " and ".join(split_name(without_folders(config), wanted) for config, _ in splits)
    if not split and wanted == "val":
        name += " (the validation split, as there is no test split with references)"
    pairs = concatenate(split_pairs for _, split_pairs in splits)
    training_targets = [part.corpus.train.targets for part in parts if part.corpus.train]
    skipped = rows_without_reference(splits[0][0], wanted) if len(splits) == 1 else ()
    return TestSet(
        name, [list(pairs.targets)], list(pairs.sources), training_targets, skipped, caption
    )


def test_sources(configs: tuple[CorpusConfig, ...]) -> list[str]:
    """Return the sentences that a run on these corpora has translated into its test.hyp."""
    parts = list(without_repeated_sets(Part(config, load_corpus(config)) for config in configs))
    sides = [part.corpus.test.sources for part in parts] + [p.corpus.blind_test for p in parts]
    return [normalize(line) for side in sides for line in side]


def further_tests(config: CorpusConfig) -> tuple[str, ...]:
    return NAMED_CORPORA[config.data].test_sets if config.data in NAMED_CORPORA else ()


def split_name(config: CorpusConfig, split: str) -> str:
    test_name = config.test_set if split == "test" and further_tests(config) else split
    return getattr(config, f"{split}_data", None) or f"{test_name} of {config.data}"


def without_folders(config: CorpusConfig) -> CorpusConfig:
    paths = {name: getattr(config, name) for name in CORPUS_PATHS}
    names: dict[str, Any] = {name: Path(path).name for name, path in paths.items() if path}
    return replace(config, **names)


def find_split(part: Part, name: str) -> Split | None:
    config, splits = part.config, part.corpus.splits()
    if name in splits:
        return splits[name]
    if name in further_tests(config):
        return load_corpus(replace(config, test_set=name, test_data=None)).test  # type: ignore[arg-type]
    if config.data in NAMED_CORPORA:
        return None
    paths = find_pair(Path(config.data).expanduser() / name, config.direction)
    return read_whole(paths, config) if paths else None


def rows_without_reference(config: CorpusConfig, split: str) -> set[int]:
    named = NAMED_CORPORA.get(config.data)
    if not (named and named.is_cleaned) or split == "train" or getattr(config, f"{split}_data"):
        return set()
    config = config.reversed() if config.reverse else config
    lines = read_lines(find_files(config)[split][1])
    return {row for row, line in enumerate(lines) if not normalize(line)}


def read_test_set(references: Sequence[Path], sources: Path | None, encoding: str) -> TestSet:
    first = TestSet(str(references[0]), [read_sentences(references[0], encoding)])
    require(any(first.references[0]), f"{first.name} is empty; it needs one sentence on each line.")
    others = [read_aligned(path, first, encoding) for path in references[1:]]
    read = read_aligned(sources, first, encoding) if sources else None
    name = " and ".join(map(str, references))
    caption = " and ".join(path.name for path in references)
    return TestSet(name, first.references + others, read, caption=caption)


def read_aligned(path: Path, test: TestSet, encoding: str) -> list[str]:
    """Read a file that matches the test set line by line, but for blank lines at the end."""
    lines, first = read_sentences(path, encoding), test.references[0]
    if len(lines) >= len(first) + len(test.skipped) and any(lines[len(first) :]):
        lines = [line for row, line in enumerate(lines) if row not in test.skipped]
    if any(lines[len(first) :]) or any(first[len(lines) :]):
        raise unequal_files(path, len(lines), test.name, len(first))
    return (lines + [""] * len(first))[: len(first)]


def read_sentences(path: Path, encoding: str) -> list[str]:
    """Read the lines as they are written, and refuse a format whose lines are no sentences."""
    kind = STRUCTURED.get(format_of(path))
    lines = [] if kind else read_lines(path, encoding)
    filled = [line.strip() for line in lines if line.strip()]
    if filled and XML_START.match(filled[0]):
        kind = "XML"
    elif 2 * sum("\t" in line for line in filled) > len(filled):
        raise SettingError(
            f"{path} is a table, since tabs split its lines. Save each column, such as a further "
            "reference, in a file of its own or, if it is a corpus, give it to --data."
        )
    require(
        not kind,
        f"{path} is {kind}, so its lines are not sentences. Save its text with one sentence on "
        "each line or, if it is a corpus that train.py reads, give it to --data.",
    )
    return [" ".join(line.split()) for line in lines]
