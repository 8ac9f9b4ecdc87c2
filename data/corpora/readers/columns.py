"""Which of a table's columns, or a record's keys, hold the source and the target."""

import re
from collections.abc import Sequence
from pathlib import Path

from config import DataConfig
from utils.errors import DolmetschError
from utils.languages import is_language, is_variant, other_names

ROLES = ({"source", "src"}, {"target", "tgt", "trg"})


class WrongColumns(DolmetschError):
    """The remedy is for a corpus. Another kind of table keeps only the cause."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause} {remedy}")
        self.cause = cause


class Columns:
    def __init__(self, path: Path, config: DataConfig) -> None:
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
        for matches in (self.is_exactly, self.mentions, lambda cell, side: cell in ROLES[side]):
            sources, targets = (
                [at for at, cell in enumerate(cells) if matches(cell, side)] for side in (0, 1)
            )
            if sources and targets and sources != targets:
                if len(sources + targets) > 2 and not self.numbers:
                    listed = ", ".join(row[at] for at in sources + targets)
                    raise WrongColumns(
                        f"{self.path} has several columns for one language ({listed}).",
                        "Choose two with --columns.",
                    )
                return self.numbers or sources + targets
        return []

    def is_exactly(self, cell: str, side: int) -> bool:
        is_code = re.fullmatch(r"[a-z]{2,3}(-[a-z0-9]{2,8}|_[a-z]{2})*", cell)
        return bool(is_code and is_variant(cell, self.langs[side])) or cell in self.names[side]

    def mentions(self, cell: str, side: int) -> bool:
        """As text_de, German (Austria) and Source [de] do."""
        parts = re.split(r" ?[_.:(\[] ?| (?=text$|sentence$)", cell.rstrip(")]"))
        return len(parts) <= 3 and any(self.is_exactly(part, side) for part in parts)

    def refuse_other_header(self, row: Sequence[str]) -> None:
        """Call it with the first row of a file in which no header was found."""
        codes = [cell.strip() for cell in row if is_language(cell.strip())]
        if not self.numbers and (self.given or len(set(codes)) > 1):
            raise self.absent_from(row)

    def absent_from(self, row: Sequence[str]) -> DolmetschError:
        return WrongColumns(
            f"{self.path} does not have both {' and '.join(self.given or self.langs)} among "
            f"{[cell[:30] for cell in row[:10]]}.",
            "Set --src-lang and --tgt-lang, or --columns.",
        )
