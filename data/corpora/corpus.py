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

from data.parallel import in_lists
from data.text import normalize, read_lines, stream_lines
from utils.cache import MANIFEST
from utils.errors import DolmetschError
from utils.files import hash_json, hash_lines, read_json

Pair = tuple[str, str]  # a sentence and its translation

SPLITS = ("train", "val", "test")
WRITTEN_PAIRS = 2000  # at a time
TOO_SMALL = "All pairs of the corpus share a sentence, so none can be set aside for validation"


@dataclass(frozen=True)
class Lines(Collection[str]):
    """Lines that are produced anew on each pass, since there may be millions."""

    produce: Callable[[], Iterator[str]]
    count: int
    checksum: str | None = None  # of the normalized lines, if it is known without reading them

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[str]:
        return self.produce()

    def __contains__(self, line: object) -> bool:
        return any(line == stored for stored in self)


def normalized(lines: Collection[str]) -> Iterable[str]:
    """Normalize lines, unless they come from the cache, which has them so."""
    return lines if isinstance(lines, Lines) and lines.checksum else map(normalize, lines)


def known_checksums(folder: Path) -> dict[str, str]:
    """Return the checksums of a cached folder's files, or none while it is being built."""
    manifest = folder / MANIFEST
    return dict(read_json(manifest)) if manifest.exists() else {}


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
    def cached(cls, src_path: Path, tgt_path: Path, count: int) -> Self:
        """Stream two files of normalized lines from a folder of the cache."""
        checksums = known_checksums(src_path.parent)
        sources = Lines(partial(stream_lines, src_path), count, checksums.get(src_path.name))
        targets = Lines(partial(stream_lines, tgt_path), count, checksums.get(tgt_path.name))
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
        if len(lines) == len(self):
            return self
        sources = Lines(partial(compress, self.sources, keep), len(lines))
        targets = Lines(partial(compress, self.targets, keep), len(lines))
        return type(self)(sources, targets, lines)

    def blanked(self, texts: Collection[str]) -> Self:
        """Return the pairs with each of these texts replaced by an empty one."""

        def blank(side: Collection[str]) -> Lines:
            return Lines(lambda: ("" if line in texts else line for line in side), len(side))

        return (
            replace(self, sources=blank(self.sources), targets=blank(self.targets))
            if texts
            else self
        )

    def reversed(self) -> Self:
        return type(self)(self.targets, self.sources, self.kept_lines)

    def pairs(self) -> Iterator[Pair]:
        return zip(self.sources, self.targets, strict=True)

    def normalized(self) -> Iterator[Pair]:
        return zip(normalized(self.sources), normalized(self.targets), strict=True)

    def checksums(self) -> list[str]:
        """Hash each side's normalized lines."""
        return [
            getattr(side, "checksum", None) or hash_lines(map(normalize, side))
            for side in self.sides
        ]

    def sample(self, count: int) -> Self:
        """Draw at most this many pairs, in order. The seed is fixed."""
        if len(self) <= count:
            return self
        rows = set(random.Random(1).sample(range(len(self)), count))
        return self.of(compress(self.pairs(), map(rows.__contains__, range(len(self)))))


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
        for block in in_lists(pairs, WRITTEN_PAIRS):
            for file, lines in zip((sources, targets), zip(*block, strict=True), strict=True):
                file.write(("\n".join(lines) + "\n").encode())
            count += len(block)
    return count


def concatenate(splits: Iterable[Split]) -> Split:
    splits = list(splits)
    if len(splits) == 1:
        return splits[0]
    count = sum(map(len, splits))
    sources = Lines(partial(chain.from_iterable, [split.sources for split in splits]), count)
    targets = Lines(partial(chain.from_iterable, [split.targets for split in splits]), count)
    return Split(sources, targets)


@dataclass(frozen=True)
class Corpus:
    train: Split
    val: Split
    test: Split  # may be empty
    checksum: str | None = None  # the fingerprint, if it is known without reading the text
    blind_test: Collection[str] = ()  # test sources without references; `test` is then empty

    def splits(self) -> dict[str, Split]:
        return {"train": self.train, "val": self.val, "test": self.test}

    def with_split(self, name: str, split: Split, change: str) -> "Corpus":
        """Return the corpus with other pairs in one split. `change` goes into its fingerprint."""
        changed: dict[str, Any] = {name: split, "checksum": f"{self.fingerprint()} {change}"}
        return replace(self, **changed, blind_test=() if name == "test" else self.blind_test)

    def reversed(self) -> "Corpus":
        train, val, test = (split.reversed() for split in self.splits().values())
        return Corpus(train, val, test, checksum=f"reversed {self.fingerprint()}")

    def digest(self) -> str:
        """Hash the content of the three splits, whatever files or objects they came from."""
        return hash_json([split.checksums() for split in self.splits().values()])

    def fingerprint(self) -> str:
        """Identify the text together with the way in which it was derived. Checkpoints store this.

        Unlike `digest`, it needs no pass over a corpus that was filtered or renamed.
        """
        splits = self.splits().values()
        return self.checksum or hash_json([([*s.sources], [*s.targets]) for s in splits])
