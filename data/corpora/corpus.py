"""A parallel corpus, in memory or in files."""

import random
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, compress
from pathlib import Path
from typing import Any, NamedTuple, Self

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
        return cls(*(Lines(partial(stream_lines, path), count) for path in (src_path, tgt_path)))

    @classmethod
    def of(cls, pairs: Iterable[Pair]) -> Self:
        pairs = list(pairs)
        return cls([source for source, _ in pairs], [target for _, target in pairs])

    def __len__(self) -> int:
        return len(self.sources)

    @property
    def sides(self) -> tuple[Collection[str], Collection[str]]:
        return self.sources, self.targets

    def where(self, keep: Sequence[object]) -> Self:
        """The pairs whose entry in `keep` is true."""
        count = sum(map(bool, keep))
        return type(self)(*(Lines(partial(compress, side, keep), count) for side in self.sides))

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
    sources, targets = [split.sources for split in splits], [split.targets for split in splits]
    count = sum(map(len, splits))
    return Split(*(Lines(partial(chain.from_iterable, side), count) for side in (sources, targets)))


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
        train, val, test = (Split(split.targets, split.sources) for split in self.splits().values())
        return Corpus(train, val, test, checksum=f"reversed {self.digest()}")

    def digest(self) -> str:
        """A hash of the text of the three splits."""
        splits = self.splits().values()
        return self.checksum or hash_json([([*s.sources], [*s.targets]) for s in splits])
