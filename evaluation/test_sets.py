"""What systems are scored against: a corpus's split, or files of references."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from config import CorpusConfig, SettingError, require
from data.corpora import multi30k
from data.corpora.corpus import Corpus, Split, unequal_files
from data.corpora.low_resource import BENCHMARKS
from data.corpora.prepared import READING_SETTINGS
from data.corpora.readers.parallel import find_pair, read_parallel
from data.corpora.sources import NAMED_CORPORA, load_corpus
from data.corpora.user_files import find_files
from data.text import format_of, normalize, read_lines

MULTI30K_TESTS = [name for name in multi30k.SPLITS if name not in ("train", "val")]
STRUCTURED_FORMATS = {
    extension: name
    for name, extensions in {
        "XML": ".xml .tmx .xlf .xliff",
        "SGML": ".sgm .sgml",
        "HTML": ".html .htm",
        "JSON": ".json .jsonl",
        "a PO file": ".po",
        "a file of subtitles": ".srt .vtt",
        "an office document": ".xlsx .docx .ods .odt .pdf",
    }.items()
    for extension in extensions.split()
}
XML_START = re.compile(r"<(\?xml|!doctype|dataset|mteval|(src|ref|tst)set)\b", re.IGNORECASE)


@dataclass(frozen=True)
class TestSet:
    name: str
    references: list[list[str]]  # one list of lines for each reference translation
    sources: list[str] | None = None
    training_targets: Sequence[Collection[str]] = ()  # one collection for each corpus
    skipped: Collection[int] = ()  # the rows of a benchmark's file that have no reference


def corpus_config(settings: Mapping[str, Any]) -> CorpusConfig:
    """Build a corpus's config from those of these settings that say how it is read."""
    names = ("data", "test_set", "reverse", *READING_SETTINGS)
    return CorpusConfig(**{name: settings[name] for name in names if settings.get(name)})


def load_test_set(configs: Sequence[CorpusConfig], split: str | None) -> TestSet:
    """Join a split of those corpora that have it: by default test or, if none has one, val.

    `split` may also be train, one of Multi30k's test sets, or NAME for a folder's NAME.<lang>.
    """
    corpora = [(config, load_corpus(config)) for config in configs]
    wanted = split or ("test" if any(corpus.test for _, corpus in corpora) else "val")
    found = [
        (config, part) for config, corpus in corpora if (part := find_split(config, corpus, wanted))
    ]
    if not found:
        config, corpus = corpora[0]
        names = [name for name, part in corpus.splits().items() if part]
        names += MULTI30K_TESTS if config.data == "multi30k" else []
        lack = "references for" if wanted == "test" and corpus.blind_test else "split"
        raise SettingError(
            f"{config.data} has no {lack} {wanted!r}; --split can be {', '.join(names)}."
        )
    name = " and ".join(
        f"{config.test_set if (config.data, wanted) == ('multi30k', 'test') else wanted} "
        f"of {config.data}"
        for config, _ in found
    )
    if not split and wanted == "val":
        name += " (the validation split, as there is no test split with references)"
    sources, targets = zip(*(pair for _, part in found for pair in part.normalized()), strict=True)
    training_targets = [corpus.train.targets for _, corpus in corpora]
    skipped = rows_without_reference(found[0][0], wanted) if len(found) == 1 else ()
    return TestSet(name, [list(targets)], list(sources), training_targets, skipped)


def find_split(config: CorpusConfig, corpus: Corpus, name: str) -> Split | None:
    langs = config.src_lang, config.tgt_lang
    if name in corpus.splits():
        return corpus.splits()[name]
    if config.data == "multi30k" and name in MULTI30K_TESTS:
        return Split.read(*(file.fetch() for file in multi30k.multi30k_split(name, langs)))
    if config.data in NAMED_CORPORA:
        return None
    paths = find_pair(Path(config.data).expanduser() / name, langs)
    pairs = list(read_parallel(paths[0], paths[1], config.encoding)) if paths else []
    return Split(*zip(*pairs, strict=True)) if pairs else None


def rows_without_reference(config: CorpusConfig, split: str) -> set[int]:
    if config.data not in BENCHMARKS or split == "train":
        return set()
    lines = read_lines(find_files(config)[split][1])
    return {row for row, line in enumerate(lines) if not normalize(line)}


def read_test_set(references: Sequence[Path], sources: Path | None, encoding: str) -> TestSet:
    first = TestSet(str(references[0]), [read_sentences(references[0], encoding)])
    require(any(first.references[0]), f"{first.name} is empty; it must hold a sentence a line.")
    others = [read_aligned(path, first, encoding) for path in references[1:]]
    read = read_aligned(sources, first, encoding) if sources else None
    return TestSet(" and ".join(map(str, references)), first.references + others, read)


def read_aligned(path: Path, test: TestSet, encoding: str) -> list[str]:
    """Read a file that matches the test set line by line, but for blank lines at the end."""
    lines, first = read_sentences(path, encoding), test.references[0]
    if len(lines) >= len(first) + len(test.skipped) and any(lines[len(first) :]):
        lines = [line for row, line in enumerate(lines) if row not in test.skipped]
    if any(lines[len(first) :]) or any(first[len(lines) :]):
        raise unequal_files(path, len(lines), test.name, len(first))
    return (lines + [""] * len(first))[: len(first)]


def read_sentences(path: Path, encoding: str) -> list[str]:
    """Read a sentence from each line, and refuse a format whose lines are something else."""
    kind = STRUCTURED_FORMATS.get(format_of(path))
    lines = [] if kind else read_lines(path, encoding)
    filled = [line.strip() for line in lines if line.strip()]
    if filled and XML_START.match(filled[0]):
        kind = "XML"
    elif filled and format_of(path) == ".tsv" and all("\t" in line for line in filled):
        kind = "a table"
    require(
        not kind,
        f"{path} is {kind}, so its lines are not sentences. Save its text with one sentence on "
        "each line or, if it is a corpus that train.py reads, give it to --data.",
    )
    return list(map(normalize, lines))
