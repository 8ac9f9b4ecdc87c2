"""A parallel corpus, in memory or in files."""

import random
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, compress
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from data.text import normalize, read_lines, stream_lines
from utils.errors import DolmetschError
from utils.files import hash_json, hash_lines

Pair = tuple[str, str]  # a sentence and its translation

SPLITS = ("train", "val", "test")
TOO_SMALL = "All pairs of the corpus share a sentence, so none can be set aside for validation"


@dataclass(frozen=True)
class Lines(Collection[str]):
    """Lines that are produced anew on each pass, since there may be millions."""

    produce: Callable[[], Iterator[str]]
    count: int

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[str]:
        return self.produce()

    def __contains__(self, line: object) -> bool:
        return any(line == stored for stored in self)


def unequal_files(src: Path | str, sources: int, tgt: Path | str, targets: int) -> DolmetschError:
    counts = f"{src} has {sources:,} lines but {tgt} has {targets:,}"
    return DolmetschError(f"{counts}; the files must match line by line.")


@dataclass(frozen=True)
class Split:
    """Sentences and their translations, as they were written."""

    sources: Collection[str]
    targets: Collection[str]
    kept_lines: NDArray[np.int32] | None = field(default=None, compare=False, repr=False)

    @classmethod
    def read(cls, src_path: Path, tgt_path: Path) -> Self:
        sources, targets = read_lines(src_path), read_lines(tgt_path)
        if len(sources) != len(targets):
            raise unequal_files(src_path, len(sources), tgt_path, len(targets))
        if not sources:
            raise DolmetschError(f"{src_path} is empty; it must have one sentence on each line.")
        return cls(sources, targets)

    @classmethod
    def streamed(cls, src_path: Path, tgt_path: Path, count: int) -> Self:
        sources = Lines(partial(stream_lines, src_path), count)
        targets = Lines(partial(stream_lines, tgt_path), count)
        return cls(sources, targets)

    @classmethod
    def of(cls, pairs: Iterable[Pair]) -> Self:
        pairs = list(pairs)
        return cls([source for source, _ in pairs], [target for _, target in pairs])

    def __len__(self) -> int:
        return len(self.sources)

    @property
    def sides(self) -> tuple[Collection[str], Collection[str]]:
        return self.sources, self.targets

    @property
    def lines(self) -> NDArray[np.int32]:
        """Each pair's position in its file, counted from 0 before any pair was dropped."""
        return np.arange(len(self), dtype=np.int32) if self.kept_lines is None else self.kept_lines

    def where(self, keep: Sequence[object]) -> Self:
        """Return the pairs whose entry in `keep` is true."""
        lines = self.lines[np.fromiter(keep, bool)]
        sources = Lines(partial(compress, self.sources, keep), len(lines))
        targets = Lines(partial(compress, self.targets, keep), len(lines))
        return type(self)(sources, targets, lines)

    def reversed(self) -> Self:
        return type(self)(self.targets, self.sources, self.kept_lines)

    def pairs(self) -> Iterator[Pair]:
        return zip(self.sources, self.targets, strict=True)

    def normalized(self) -> Iterator[Pair]:
        return ((normalize(source), normalize(target)) for source, target in self.pairs())

    def checksums(self) -> list[str]:
        return [hash_lines(map(normalize, side)) for side in self.sides]

    def sample(self, count: int) -> Self:
        """Draw at most this many pairs, in order. The seed is fixed."""
        if len(self) <= count:
            return self
        rows = set(random.Random(1).sample(range(len(self)), count))
        return self.of(pair for row, pair in enumerate(self.pairs()) if row in rows)


class CorpusSize(NamedTuple):
    """The training pairs of all corpora and directions. Bytes compare across scripts best."""

    pairs: int
    source_bytes: int
    target_bytes: int
    directions: int = 1

    @property
    def megabytes(self) -> float:
        return (self.source_bytes + self.target_bytes) / 1e6


NO_PAIRS = Split([], [])


def write_pairs(pairs: Iterable[Pair], src_path: Path, tgt_path: Path) -> int:
    """Write each side into its file, and return the number of pairs."""
    count = 0
    with src_path.open("wb") as sources, tgt_path.open("wb") as targets:
        for source, target in pairs:
            sources.write(f"{source}\n".encode())
            targets.write(f"{target}\n".encode())
            count += 1
    return count


def concatenate(splits: Iterable[Split]) -> Split:
    splits = list(splits)
    count = sum(map(len, splits))
    sources = Lines(partial(chain.from_iterable, [split.sources for split in splits]), count)
    targets = Lines(partial(chain.from_iterable, [split.targets for split in splits]), count)
    return Split(sources, targets)


@dataclass(frozen=True)
class Corpus:
    train: Split
    val: Split
    test: Split  # may be empty
    checksum: str | None = None  # the digest, if it is known without reading the text
    blind_test: Collection[str] = ()  # test sources without references; `test` is then empty

    def splits(self) -> dict[str, Split]:
        return {"train": self.train, "val": self.val, "test": self.test}

    def with_split(self, name: str, split: Split, change: str) -> "Corpus":
        """The corpus with other pairs in one split. `change` tells its checksum from this one's."""
        changed: dict[str, Any] = {name: split, "checksum": f"{self.digest()} {change}"}
        return replace(self, **changed, blind_test=() if name == "test" else self.blind_test)

    def reversed(self) -> "Corpus":
        train, val, test = (split.reversed() for split in self.splits().values())
        return Corpus(train, val, test, checksum=f"reversed {self.digest()}")

    def digest(self) -> str:
        """A hash of the text of the three splits."""
        splits = self.splits().values()
        return self.checksum or hash_json([([*s.sources], [*s.targets]) for s in splits])
