"""A translation memory, and reading it or a glossary for each direction that it fits."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from data.masking.glossary import FaultyTerm, Glossary
from data.text import normalize
from utils.errors import DolmetschError
from utils.languages import Direction

LONGEST_ENTRY = 20_000  # characters

T = TypeVar("T")


class TranslationMemory:
    """Approved translations, found by their exact source. Of two for one source, the later wins."""

    def __init__(self, pairs: Iterable[tuple[str, str]] = ()) -> None:
        self.targets: dict[str, str] = {}
        for source, target in pairs:
            if len(source) <= LONGEST_ENTRY and source.strip() and target.strip():
                # One line must give one line, so only a source of several keeps its line feeds.
                self.targets[normalize(source)] = " ".join(
                    map(str.strip, target.strip().splitlines())
                )
                if "\n" in source.strip():
                    self.targets[key(source)] = target.strip()

    def __len__(self) -> int:
        return len(self.targets)

    def get(self, source: str) -> str | None:
        return self.targets.get(key(source)) if len(source) <= LONGEST_ENTRY else None


def key(source: str) -> str:
    return "\n".join(map(normalize, source.strip().split("\n")))


def read_memories(
    path: Path, directions: Sequence[Direction], encoding: str
) -> dict[Direction, TranslationMemory]:
    from data.corpora.user_files import read_pairs

    def read(src_lang: str, tgt_lang: str) -> TranslationMemory:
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
    found, errors = {}, []
    for direction in dict.fromkeys(directions):
        try:
            found[direction] = read(*direction)
        except FaultyTerm:
            raise
        except DolmetschError as error:
            errors.append(error)
    if not found:
        raise errors[0]
    return found
