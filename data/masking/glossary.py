"""Terms that must be translated in one way. They pass through a model as placeholders."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

from config import DataConfig
from data.corpora.cleaning import Report, quote
from data.corpora.readers.columns import WrongColumns
from data.corpora.readers.table import TOO_WIDE, read_table
from data.masking.lexicon import WORD, key
from data.masking.placeholders import Span
from data.text import normalize
from utils.console import log
from utils.errors import DolmetschError

LONGEST_TERM = 200  # characters


def words_of(text: str) -> list[tuple[str, Span]]:
    """Each as it is compared: without its case, and with one kind of apostrophe."""
    return [(key(word[0]).replace("’", "'"), word.span()) for word in WORD.finditer(text)]


class Glossary:
    """A term matches whole words. Its small letters match capitals too, but not the other way
    round, since Weg is not weg. Of two terms that differ only so, the exact one wins."""

    def __init__(
        self,
        pairs: Iterable[tuple[str, str]] = (),
        name: str = "The glossary",
        first_wins: bool = False,
    ) -> None:
        self.entries: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
        self.lengths: dict[str, set[int]] = defaultdict(set)  # of the terms, by their first word
        for pair in pairs:
            source, target = map(normalize, pair)
            if not (source and target):
                raise DolmetschError(
                    f"{name} has only one side of {source or target!r}; add the other."
                )
            if max(len(source), len(target)) > LONGEST_TERM:
                raise DolmetschError(
                    f"{name} has a term of over {LONGEST_TERM} characters, at {source[:30]!r}; "
                    "shorten it."
                )
            words = tuple(word for word, _ in words_of(source))
            earlier = self.entries[words].setdefault(source, target)
            if earlier != target and not first_wins:
                raise DolmetschError(
                    f"{name} translates {source!r} as both {earlier!r} and {target!r}; keep one."
                )
            self.lengths[words[0]].add(len(words))

    @classmethod
    def read(
        cls,
        path: Path,
        src_lang: str,
        tgt_lang: str,
        encoding: str = "utf-8",
        first_wins: bool = False,
    ) -> Self:
        """A TSV or CSV file: its first two columns, or those that a header gives the languages."""
        config = DataConfig(src_lang=src_lang, tgt_lang=tgt_lang, encoding=encoding)
        report = Report(str(path))
        try:
            rows = list(read_table(path, config, report, is_csv=".tsv" not in path.name.lower()))
        except WrongColumns as error:
            raise DolmetschError(
                f"{error.cause} A glossary has a term and its translation in each row, parted by a "
                f"tab or, in a CSV file, a comma. A header may name them {src_lang} and {tgt_lang}."
            ) from None
        rows = [row for row in rows if any(map(str.strip, row))]
        glossary = cls(rows, str(path), first_wins)
        if place := report.first_dropped.get(TOO_WIDE):
            raise DolmetschError(
                f"{path} has more cells in {place} than in the others; "
                "put a term with a comma in quotation marks."
            )
        if report.dropped:
            log.warning(f"{path} has a header, so the rows above it are not read as terms.")
        if not glossary.entries:
            raise DolmetschError(f"{path} has no terms; give it a term and its translation a row.")
        log.info(f"The glossary begins with {quote(*rows[0])}.")  # so that swapped columns are seen
        return glossary

    def get(self, text: str) -> str | None:
        """The translation of this text, if it is a term."""
        if not self.entries:
            return None
        entries = self.entries.get(tuple(word for word, _ in words_of(text)), {})
        fitting = [source for source in entries if source == source.lower() or not text.islower()]
        best = max(fitting, key=lambda term: (term == text, term[0] == text[0]), default=None)
        return entries[best] if best else None

    def find(self, text: str) -> list[Span]:
        """The terms in a text, in order. Of two that overlap, the longer wins."""
        taken: set[int] = set()
        spans = []
        for start, end in sorted(self.matches(text), key=lambda span: span[0] - span[1]):
            if taken.isdisjoint(range(start, end)):
                taken.update(range(start, end))
                spans.append((start, end))
        return sorted(spans)

    def matches(self, text: str) -> Iterator[Span]:
        words = words_of(text) if self.entries else []
        for first, (word, (start, _)) in enumerate(words):
            for length in self.lengths.get(word, ()):
                if first + length <= len(words):
                    end = words[first + length - 1][1][1]
                    if self.get(text[start:end]):
                        yield start, end
