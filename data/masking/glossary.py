"""Terms that must be translated in one way. They pass through a model as placeholders."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

from config import CorpusConfig
from data.corpora.cleaning import Report, quote
from data.corpora.readers.columns import Columns, WrongColumns
from data.corpora.readers.table import (
    HEAD,
    TOO_WIDE,
    choose_delimiter,
    has_quoted_cells,
    pairs_in_rows,
    read_rows,
)
from data.formats import CORPORA, TABLES, format_of
from data.masking.lexicon import WORD, key
from data.masking.placeholders import Span
from data.text import normalize, read_lines
from utils.console import log
from utils.errors import DolmetschError

LONGEST_TERM = 200  # characters
COMMENT = re.compile(r"\s*#(?:[ #]|[^\t,;]*$)")  # unlike a term, such as #neu


class FaultyTerm(DolmetschError):
    """A glossary has the right languages, but a term that cannot be used."""


def words_of(text: str) -> list[tuple[str, Span]]:
    """Return each word and its span, in lower case and with one kind of apostrophe."""
    return [(key(word[0]).replace("’", "'"), word.span()) for word in WORD.finditer(text)]


def read_terms(path: Path, config: CorpusConfig) -> list[tuple[str, str]]:
    """Read the rows of a TSV or CSV file, without its comments."""
    columns, report = Columns(path, config), Report(str(path))
    lines = read_lines(path, config.encoding)
    comments = {number for number, line in enumerate(lines, 1) if COMMENT.match(line)}
    head = [line for line in lines if line.strip() and not COMMENT.match(line)][:HEAD]
    try:
        delimiter = choose_delimiter(head, columns, is_csv=".tsv" not in path.name.lower())
        quoted = delimiter != "\t" or has_quoted_cells(path, config.encoding)
        rows = read_rows(path, config.encoding, delimiter, quoted)
        # After a tab, a further cell is a note. After a comma, it may be the rest of a term.
        parted_by = None if delimiter == "\t" else delimiter
        kept = (row for row in rows if row[0] not in comments)
        terms = list(pairs_in_rows(kept, columns, report, "line", parted_by))
    except WrongColumns as error:
        raise DolmetschError(
            f"{error.cause} A glossary has a term and its translation in each row, parted by a tab "
            f"or, in a CSV file, a comma. A header may name them {config.src_lang} and "
            f"{config.tgt_lang}."
        ) from None
    if place := report.first_dropped.get(TOO_WIDE):
        raise FaultyTerm(
            f"{path} has more cells in {place} than in the others; "
            "put a term with a comma in quotation marks."
        )
    if report.dropped:
        log.warning(f"{path} has a header, so the rows above it are not read as terms.")
    return [term for term in terms if any(map(str.strip, term))]


class Glossary:
    """Terms with their translations, and the search for them in a text.

    A term matches whole words. Its small letters match capitals too, but not the other way round,
    since Weg is not weg. Of two terms that differ only so, the exact one wins. A term with two
    translations is an error, unless `first_wins`.
    """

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
                raise FaultyTerm(
                    f"{name} has only one side of {source or target!r}; add the other."
                )
            if max(len(source), len(target)) > LONGEST_TERM:
                raise FaultyTerm(
                    f"{name} has a term of over {LONGEST_TERM} characters, at {source[:30]!r}; "
                    "shorten it."
                )
            words = tuple(word for word, _ in words_of(source))
            earlier = self.entries[words].setdefault(source, target)
            if earlier != target and not first_wins:
                raise FaultyTerm(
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
        """Read a table's first two columns, or those of these languages, or any corpus file."""
        if format_of(path) in set(CORPORA) - set(TABLES):
            from data.corpora.user_files import read_pairs

            rows = list(read_pairs(path, src_lang, tgt_lang, encoding))
        else:
            rows = read_terms(
                path, CorpusConfig(src_lang=src_lang, tgt_lang=tgt_lang, encoding=encoding)
            )
        glossary = cls(rows, str(path), first_wins)
        if not glossary.entries:
            raise DolmetschError(f"{path} has no terms; give it a term and its translation a row.")
        log.info(f"The glossary begins with {quote(*rows[0])}.")  # so that swapped columns are seen
        return glossary

    def get(self, text: str) -> str | None:
        """Return the translation of this text, if it is a term."""
        if not self.entries:
            return None
        entries = self.entries.get(tuple(word for word, _ in words_of(text)), {})
        fitting = [source for source in entries if source == source.lower() or not text.islower()]
        best = max(fitting, key=lambda term: (term == text, term[0] == text[0]), default=None)
        return entries[best] if best else None

    def find(self, text: str) -> list[Span]:
        """Find the terms in a text, in order. Of two that overlap, the longer wins."""
        if not self.entries:
            return []
        taken: set[int] = set()
        spans = []
        for start, end in sorted(self.matches(text), key=lambda span: span[0] - span[1]):
            if taken.isdisjoint(range(start, end)):
                taken.update(range(start, end))
                spans.append((start, end))
        return sorted(spans)

    def matches(self, text: str) -> Iterator[Span]:
        words = words_of(text)
        for first, (word, (start, _)) in enumerate(words):
            for length in self.lengths.get(word, ()):
                if first + length <= len(words):
                    end = words[first + length - 1][1][1]
                    if self.get(text[start:end]):
                        yield start, end
