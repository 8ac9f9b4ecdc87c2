"""A translation memory, and reading it or a glossary for each direction that it fits."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from config import CorpusConfig
from data.corpora.cleaning import Report
from data.formats import format_of
from data.masking.glossary import FaultyTerm, Glossary
from data.text import normalize
from utils.console import log
from utils.errors import DolmetschError
from utils.languages import Direction

LONGEST_ENTRY = 20_000  # characters

T = TypeVar("T")
Translations = str | Path | Mapping[str, str]  # a file, or each source with its translation


class TranslationMemory:
    """Approved translations, found by their exact source and its context. The later of two wins."""

    def __init__(self, pairs: Iterable[tuple[str, str]] = ()) -> None:
        self.targets: dict[str, dict[str, str]] = {}  # by source, and then by context
        self.wrapped: set[str] = set()  # the sources that have several lines
        for source, target in pairs:
            self.add(source, target)

    def add(self, source: str, target: str, context: str = "") -> None:
        if len(source) <= LONGEST_ENTRY and source.strip() and target.strip():
            self.targets.setdefault(normalize(source), {})[context] = target.strip()
            if "\n" in source.strip():
                self.wrapped.add(normalize(source))

    def __len__(self) -> int:
        return len(self.targets)

    def get(self, source: str, context: str | None = None) -> str | None:
        """Return the entry of this context, or else the one without a context.

        A source without a context also takes the entries of others, if they all agree.
        """
        key = normalize(source) if len(source) <= LONGEST_ENTRY else ""
        by_context = self.targets.get(key, {})
        target = by_context.get(context or "", by_context.get(""))
        if target is None and not context and len(set(by_context.values())) == 1:
            (target,) = set(by_context.values())
        if target is None or context is not None:
            return target
        # In plain text one line must give one line, and only several may give several.
        if "\n" in source.strip():
            return target if key in self.wrapped else None
        return " ".join(map(str.strip, target.splitlines()))


def attach(
    translators: Sequence[Any],
    glossary: Translations | None = None,
    memory: Translations | None = None,
    encoding: str = "utf-8",
) -> None:
    """Give a glossary and a memory to each direction of these Translators that they fit.

    A file that names its languages fits the directions between them, either way round, and it is
    an error if there is none. A mapping, or a file that names none, is taken as it is for all.
    """
    directions = [direction for translator in translators for direction in translator.directions]
    if isinstance(glossary, str | Path):
        glossaries = read_glossaries(Path(glossary), directions, encoding)
    else:
        glossaries = dict.fromkeys(directions, Glossary(glossary.items())) if glossary else {}
    if isinstance(memory, str | Path):
        memories = read_memories(Path(memory), directions, encoding)
    else:
        memories = dict.fromkeys(directions, TranslationMemory(memory.items())) if memory else {}
    for translator in translators:
        translator.glossaries |= glossaries
        translator.memories |= memories


def read_memories(
    path: Path, directions: Sequence[Direction], encoding: str
) -> dict[Direction, TranslationMemory]:
    from data.corpora.readers.po import read_messages
    from data.corpora.user_files import read_pairs

    def read(src_lang: str, tgt_lang: str) -> TranslationMemory:
        if format_of(path) == "po" and path.is_file():
            config = CorpusConfig(src_lang=src_lang, tgt_lang=tgt_lang, encoding=encoding)
            memory, report = TranslationMemory(), Report(str(path))
            for pair, context in read_messages(path, config, report):
                memory.add(*pair, context)
                report.kept += 1
            if report.dropped:
                log.info(report.describe())
        else:
            memory = TranslationMemory(read_pairs(path, src_lang, tgt_lang, encoding))
        if not memory:
            raise DolmetschError(f"{path} has no pairs from {src_lang} to {tgt_lang}.")
        return memory

    return for_each_direction(read, directions)


def read_glossaries(
    path: Path, directions: Sequence[Direction], encoding: str
) -> dict[Direction, Glossary]:
    def read(src_lang: str, tgt_lang: str) -> Glossary:
        # Two terms may share a translation, which is ambiguous when the file is read in reverse.
        is_two_way = (tgt_lang, src_lang) in directions
        return Glossary.read(path, src_lang, tgt_lang, encoding, first_wins=is_two_way)

    return for_each_direction(read, directions)


def for_each_direction(
    read: Callable[[str, str], T], directions: Sequence[Direction]
) -> dict[Direction, T]:
    """Read a file for each direction whose languages it has. If it has none, that is an error."""
    by_direction, errors = {}, []
    for direction in dict.fromkeys(directions):
        try:
            by_direction[direction] = read(*direction)
        except FaultyTerm:
            raise
        except DolmetschError as error:
            errors.append(error)
    if not by_direction:
        raise errors[0]
    return by_direction
