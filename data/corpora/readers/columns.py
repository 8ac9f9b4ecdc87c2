"""Which of a table's columns, or a record's keys, hold the source and the target."""

import re
from collections.abc import Sequence
from pathlib import Path

from config import CorpusConfig
from utils.errors import DolmetschError
from utils.languages import is_language, is_variant, matching_codes, other_names

ROLES = {"source": 0, "src": 0, "target": 1, "tgt": 1, "trg": 1}


class WrongColumns(DolmetschError):
    """A table lacks the wanted columns. `cause` is the message without the remedy for a corpus."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause} {remedy}")
        self.cause = cause


class Columns:
    """Finds the two columns by --columns, or else by the corpus's languages."""

    def __init__(self, path: Path, config: CorpusConfig) -> None:
        self.path, self.langs = path, (config.src_lang, config.tgt_lang)
        self.names = [other_names(lang, *self.langs) for lang in self.langs]
        self.given = [name.strip() for name in config.columns.split(",")] if config.columns else []
        is_numbered = self.given and all(name.isdecimal() and int(name) for name in self.given)
        self.numbers = [int(name) - 1 for name in self.given] if is_numbered else []

    def in_header(self, row: Sequence[str]) -> list[int]:
        """The source's and the target's position, or nothing if this row is no header."""
        cells = [cell.strip().casefold() for cell in row]
        if self.given and not self.numbers:
            names = [name.casefold() for name in self.given]
            return [cells.index(name) for name in names] if set(names) <= set(cells) else []
        for read in (self.language_named, self.language_mentioned, self.language_by_role):
            codes = [read(cell) for cell in cells]
            sources, targets = (
                [at for at, code in enumerate(codes) if code in matching]
                for matching in matching_codes(codes, self.langs)
            )
            if sources and targets:
                if len(sources + targets) > 2 and not self.numbers:
                    listed = ", ".join(row[at] for at in sources + targets)
                    raise WrongColumns(
                        f"{self.path} has several columns for one language ({listed}).",
                        "Choose two with --columns.",
                    )
                return self.numbers or sources + targets
        return []

    def language_named(self, cell: str) -> str:
        """The code of the corpus's language that a cell such as de-at or german names, or ""."""
        for lang, names in zip(self.langs, self.names, strict=True):
            if cell in names:
                return lang
        is_code = re.fullmatch(r"[a-z]{2,3}(-[a-z0-9]{2,8}|_[a-z]{2})*", cell)
        return cell if is_code and any(is_variant(cell, lang) for lang in self.langs) else ""

    def language_mentioned(self, cell: str) -> str:
        """The same for a cell such as text_de, german (austria) or source [de]."""
        parts = re.split(r" ?[_.:(\[] ?| (?=text$|sentence$)", cell.rstrip(")]"))
        codes = {self.language_named(part) for part in parts} - {""}
        return codes.pop() if len(codes) == 1 and len(parts) <= 3 else ""

    def language_by_role(self, cell: str) -> str:
        """The same for the cells source and target."""
        return self.langs[ROLES[cell]] if cell in ROLES else ""

    def in_bilingual_file(self, first: str | None, second: str | None) -> list[int]:
        """The source's and the target's position in a file that declares these two languages.

        An undeclared language fits either side. Return nothing if the languages do not fit.
        """
        if self.numbers:
            return self.numbers if sorted(self.numbers) == [0, 1] else []
        codes = [
            self.language_named(code.casefold()) or code for code in (first or "", second or "")
        ]
        sources, targets = matching_codes(codes, self.given or self.langs)
        for source, target in ((0, 1), (1, 0)):
            if codes[source] in (*sources, "") and codes[target] in (*targets, ""):
                return [source, target]
        return []

    def refuse_other_header(self, row: Sequence[str]) -> None:
        """Refuse a first row that names other languages, or lacks the names in --columns."""
        codes = [cell.strip() for cell in row if is_language(cell.strip())]
        if not self.numbers and (self.given or len(set(codes)) > 1):
            raise self.missing_error(row)

    def missing_error(self, names: Sequence[str]) -> DolmetschError:
        """The error for a file that has only these columns or languages."""
        return WrongColumns(
            f"{self.path} does not have both {' and '.join(self.given or self.langs)} among "
            f"{[name[:30] for name in names[:10]]}.",
            "Set --src-lang and --tgt-lang, or --columns.",
        )
