"""Terms that must be translated in one way. They pass through a model as placeholders."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from config import CorpusConfig
from data.corpora.cleaning import Report, quote
from data.corpora.corpus import Pair
from data.corpora.readers.pair_file import PairFile, WrongColumns
from data.corpora.readers.table import TOO_WIDE, pairs_in_rows, table_rows
from data.formats import CORPORA, TABLES, format_of
from data.masking.lexicon import WORD, key
from data.masking.placeholders import Span
from data.text import normalize
from utils.console import log
from utils.errors import DolmetschError

LONGEST_TERM = 200  # characters
COMMENT = re.compile(r"\s*#(?:[ #]|[^\t,;]*$)")  # unlike a term, such as #neu


class FaultyTerm(DolmetschError):
    """A glossary has the right languages, but a term that cannot be used."""


def words_of(text: str) -> list[tuple[str, Span]]:
    """Return each word and its span, in lower case and with one kind of apostrophe."""
    return [(key(word[0]).replace("’", "'"), word.span()) for word in WORD.finditer(text)]


def read_terms(path: Path, config: CorpusConfig) -> list[Pair]:
    """Read the rows of a TSV or CSV file, without its comments."""
    file = PairFile(path, config, report := Report(str(path)))
    file.comment = COMMENT
    try:
        rows, delimiter = table_rows(file, ".tsv" not in path.name.lower())
        # After a tab, a further cell is a note. After a comma, it may be the rest of a term.
        terms = list(pairs_in_rows(rows, file, "line", delimiter.strip("\t")))
    except WrongColumns as error:
        raise DolmetschError(
            f"{error.cause} A glossary has a term and its translation in each row, separated by a "
            f"tab or, in a CSV file, a comma. A header may name them {' and '.join(file.langs)}."
        ) from None
    if place := report.first_dropped.get(TOO_WIDE):
        cause = f"{path} has more cells in {place} than in the others"
        raise FaultyTerm(f"{cause}; put a term with a comma in quotation marks.")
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
        self, pairs: Iterable[Pair] = (), name: str = "The glossary", first_wins: bool = False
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
                cause = f"{name} has a term of over {LONGEST_TERM} characters, at {source[:30]!r}"
                raise FaultyTerm(f"{cause}; shorten it.")
            words = tuple(word for word, _ in words_of(source))
            earlier = self.entries[words].setdefault(source, target)
            if earlier != target and not first_wins:
                cause = f"{name} translates {source!r} as both {earlier!r} and {target!r}"
                raise FaultyTerm(f"{cause}; keep one.")
            self.lengths[words[0]].add(len(words))

    @classmethod
    def read(
        cls, path: Path, src: str, tgt: str, encoding: str = "utf-8", first_wins: bool = False
    ) -> "Glossary":
        """Read a table's first two columns, or those of these languages, or any corpus file."""
        if format_of(path) in set(CORPORA) - set(TABLES):
            from data.corpora.user_files import read_entries

            rows = [pair for pair, _ in read_entries(path, src, tgt, encoding)]
        else:
            rows = read_terms(path, CorpusConfig(src_lang=src, tgt_lang=tgt, encoding=encoding))
        glossary = cls(rows, str(path), first_wins)
        if not glossary.entries:
            raise DolmetschError(f"{path} has no terms; each row needs a term and its translation.")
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
        taken, spans = set[int](), []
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
