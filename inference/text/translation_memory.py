"""A translation memory, and reading it or a glossary for each direction that it fits."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from data.masking.glossary import FaultyTerm, Glossary
from data.text import normalize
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
    directions = list(dict.fromkeys(directions))

    def read_glossary(path: Path, src_lang: str, tgt_lang: str) -> Glossary:
        # Two terms may share a translation, which is ambiguous when the file is read in reverse.
        is_two_way = (tgt_lang, src_lang) in directions
        return Glossary.read(path, src_lang, tgt_lang, encoding, first_wins=is_two_way)

    read_pairs = partial(read_memory, encoding=encoding)
    glossaries = for_each_direction(glossary, read_glossary, Glossary, directions)
    memories = for_each_direction(memory, read_pairs, TranslationMemory, directions)
    for translator in translators:
        translator.glossaries |= glossaries
        translator.memories |= memories


def read_memory(path: Path, src_lang: str, tgt_lang: str, encoding: str) -> TranslationMemory:
    from data.corpora.user_files import read_entries

    memory = TranslationMemory()
    for pair, context in read_entries(path, src_lang, tgt_lang, encoding):
        memory.add(*pair, context)
    if not memory:
        raise DolmetschError(f"{path} has no pairs from {src_lang} to {tgt_lang}.")
    return memory


def for_each_direction(
    source: Translations | None,
    read: Callable[..., T],
    build: Callable[..., T],
    directions: list[Direction],
) -> dict[Direction, T]:
    """Build from a mapping, or read a file for each direction whose languages it has."""
    if not isinstance(source, str | Path):
        return dict.fromkeys(directions, build(source.items())) if source else {}
    by_direction, errors = {}, []
    for direction in directions:
        try:
            by_direction[direction] = read(Path(source), *direction)
        except FaultyTerm:
            raise
        except DolmetschError as error:
            errors.append(error)
    if not by_direction:
        raise errors[0]
    return by_direction
