"""A parallel corpus, in memory or in files."""

import random
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from data.text import normalize, read_lines, stream_lines
from utils.errors import DolmetschError
from utils.files import hash_json


@dataclass(frozen=True)
class Lines(Collection[str]):
    """A file's lines, read anew on each pass, since there may be millions."""

    path: Path
    count: int

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[str]:
        return stream_lines(self.path)

    def __contains__(self, line: object) -> bool:
        return any(line == own for own in self)


def unequal_files(
    src_path: Path | str, sources: int, tgt_path: Path | str, targets: int
) -> DolmetschError:
    return DolmetschError(
        f"{src_path} has {sources:,} lines but {tgt_path} has {targets:,}; "
        "the files must match line by line."
    )


@dataclass(frozen=True)
class Split:
    """Sentences and their translations, as they were written."""

    sources: Collection[str]
    targets: Collection[str]

    @classmethod
    def read(cls, src_path: Path, tgt_path: Path) -> Self:
        sources, targets = read_lines(src_path), read_lines(tgt_path)
        if len(sources) != len(targets):
            raise unequal_files(src_path, len(sources), tgt_path, len(targets))
        if not sources:
            raise DolmetschError(f"{src_path} is empty; it must hold one sentence on each line.")
        return cls(sources, targets)

    def __len__(self) -> int:
        return len(self.sources)

    def pairs(self) -> Iterator[tuple[str, str]]:
        return zip(self.sources, self.targets, strict=True)

    def normalized(self) -> Iterator[tuple[str, str]]:
        return ((normalize(source), normalize(target)) for source, target in self.pairs())

    def sample(self, count: int) -> Self:
        """Draw at most this many pairs, in order. The seed is fixed."""
        if len(self) <= count:
            return self
        rows = set(random.Random(1).sample(range(len(self)), count))
        sides = self.sources, self.targets
        return type(self)(*([line for row, line in enumerate(s) if row in rows] for s in sides))


@dataclass(frozen=True)
class Corpus:
    train: Split
    val: Split
    test: Split  # may be empty
    checksum: str | None = None  # the digest, if it is known without reading the text
    blind_test: Collection[str] = ()  # test sources without references; `test` is then empty

    def splits(self) -> dict[str, Split]:
        return {"train": self.train, "val": self.val, "test": self.test}

    def reversed(self) -> "Corpus":
        train, val, test = (Split(split.targets, split.sources) for split in self.splits().values())
        return Corpus(train, val, test, checksum=f"reversed {self.digest()}")

    def digest(self) -> str:
        """A hash of the text of the three splits."""
        splits = self.splits().values()
        return self.checksum or hash_json([([*s.sources], [*s.targets]) for s in splits])
