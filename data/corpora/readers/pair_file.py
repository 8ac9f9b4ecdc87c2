"""A file of pairs, and which of its columns or keys hold the source and the target."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from config import CorpusConfig
from data.corpora.cleaning import Report
from data.formats import format_of
from data.text import stream_lines
from utils.errors import DolmetschError
from utils.languages import Code, code_of_name, english_name, matching_codes, same_language

ROLES = {"source": 0, "src": 0, "target": 1, "tgt": 1, "trg": 1}
LONGEST_NAME = 40  # of a language


class WrongColumns(DolmetschError):
    """A table lacks the wanted columns. `cause` is the message without the remedy for a corpus."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause} {remedy}")
        self.cause = cause


class PairFile:
    """What a reader is given. It finds the two columns by --columns, or else by the languages."""

    comment: re.Pattern[str] | None = None  # the lines that match it are read as empty
    judges_content = False  # whether a table's other rows help to find its header and its columns

    def __init__(self, path: Path, config: CorpusConfig, report: Report) -> None:
        self.path = path
        self.langs = config.direction
        self.encoding = config.encoding
        self.report = report  # a reader counts the pairs that it drops here
        self.has_header = config.header or format_of(path) in ("json", "parquet")  # they have keys
        self.given = [name.strip() for name in config.columns.split(",")] if config.columns else []
        is_numbered = self.given and all(name.isdecimal() and int(name) for name in self.given)
        self.numbers = [int(name) - 1 for name in self.given] if is_numbered else []

    def lines(self) -> Iterator[str]:
        lines, comment = stream_lines(self.path, self.encoding), self.comment
        return ("" if comment.match(line) else line for line in lines) if comment else lines

    def in_header(self, row: Sequence[str]) -> list[int]:
        """The source's and the target's position, or nothing if this row is no header."""
        cells = [cell.strip().casefold() for cell in row if self.has_header]
        if self.given and not self.numbers:
            names = [name.casefold() for name in self.given]
            return [cells.index(name) for name in names] if set(names) <= set(cells) else []
        for read in (self.language_named, self.language_mentioned, self.language_by_role):
            codes = [read(cell) for cell in cells]
            sides = matching_codes(codes, self.langs)
            sources, targets = ([at for at, c in enumerate(codes) if c in side] for side in sides)
            if sources and targets:
                if len(sources + targets) > 2 and not self.numbers:
                    listed = ", ".join(row[at] for at in sources + targets)
                    cause = f"{self.path} has several columns for one language ({listed})."
                    raise WrongColumns(cause, "Choose two with --columns.")
                return self.numbers or sources + targets
        return []

    def language_named(self, cell: str) -> str:
        """The code of the language that a cell such as de-at, deu or german names, or ""."""
        is_code = re.fullmatch(r"[a-z]{2,3}(-[a-z0-9]{2,8}|_[a-z]{2}|_[a-z]{4})*", cell)
        if is_code and (self.is_wanted(cell) or english_name(cell) != cell):
            return cell
        return (len(cell) < LONGEST_NAME and code_of_name(cell, *self.langs)) or ""

    def is_wanted(self, code: str) -> bool:
        return any(same_language(code, lang) for lang in self.langs)

    def language_mentioned(self, cell: str) -> str:
        """Return the code in a cell such as text_de, german (austria) or source [de], or ""."""
        parts = re.split(r" ?[_.:(\[] ?| (?=text$|sentence$)", cell.rstrip(")]"))
        codes = set(filter(self.is_wanted, map(self.language_named, parts[:4])))
        return codes.pop() if len(codes) == 1 and len(parts) <= 3 else ""

    def language_by_role(self, cell: str) -> str:
        """Return the code that a cell such as source or target stands for, or ""."""
        return self.langs[ROLES[cell]] if cell in ROLES else ""

    def in_bilingual_file(self, first: Code, second: Code) -> list[int]:
        """The source's and the target's position in a file that declares these two languages.

        An undeclared language fits either side. Return nothing if the languages do not fit.
        """
        if self.numbers:
            return self.numbers if sorted(self.numbers) == [0, 1] else []
        codes = [self.language_named(c.casefold()) or c for c in (first or "", second or "")]
        sources, targets = matching_codes(codes, self.given or self.langs)
        for source, target in ((0, 1), (1, 0)):
            if codes[source] in (*sources, "") and codes[target] in (*targets, ""):
                return [source, target]
        return []

    def is_other_header(self, row: Sequence[str]) -> bool:
        """Whether a first row that `in_header` has not taken names languages all the same."""
        codes = [self.language_named(c.strip().casefold()) for c in row if c.strip()]
        named = list(filter(None, codes))
        is_mixed = any(not same_language(code, named[0]) for code in named)
        is_half_known = len(named) == 1 and len(codes) == 2 and self.is_wanted(named[0])
        return self.has_header and (is_mixed or is_half_known)

    def missing_error(self, names: Sequence[str], note: str = "") -> DolmetschError:
        """The error for a file that has only these columns or languages."""
        wanted, found = " and ".join(self.given or self.langs), [name[:30] for name in names[:10]]
        cause = f"{self.path} does not have both {wanted} among {found}."
        return WrongColumns(cause, f"Set --src-lang and --tgt-lang, or --columns.{note}")
