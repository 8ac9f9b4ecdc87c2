"""A parallel corpus in memory."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from data.text import read_lines
from utils.errors import DolmetschError
from utils.files import hash_json


@dataclass(frozen=True)
class Split:
    """Sentences and their translations, as they were written."""

    sources: list[str]
    targets: list[str]

    @classmethod
    def read(cls, src_path: Path, tgt_path: Path) -> Self:
        sources, targets = read_lines(src_path), read_lines(tgt_path)
        if len(sources) != len(targets):
            raise DolmetschError(
                f"{src_path} has {len(sources):,} lines but {tgt_path} has {len(targets):,}; "
                "the files must match line by line."
            )
        if not sources:
            raise DolmetschError(f"{src_path} is empty; it must hold one sentence on each line.")
        return cls(sources, targets)

    def __len__(self) -> int:
        return len(self.sources)


@dataclass(frozen=True)
class Corpus:
    train: Split
    val: Split
    test: Split

    def splits(self) -> dict[str, Split]:
        return {"train": self.train, "val": self.val, "test": self.test}

    def digest(self) -> str:
        """A hash of all the text."""
        return hash_json([(split.sources, split.targets) for split in self.splits().values()])
