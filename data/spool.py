"""Items in a temporary file, so that a corpus of any size is read or tokenized only once."""

import pickle
import tempfile
import weakref
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TypeVar

SPOOLED_AT_ONCE = 5000
BYTES_IN_MEMORY = 20_000_000  # a smaller spool never reaches the disk

T = TypeVar("T")


class Spool(Collection[T]):
    """A list that grows by blocks, and can then be passed over any number of times."""

    def __init__(self, folder: Path | None = None) -> None:
        directory = str(folder) if folder else None
        self.file = tempfile.SpooledTemporaryFile(BYTES_IN_MEMORY, dir=directory)  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        self.starts: list[int] = []
        self.count = 0

    def extend(self, items: Iterable[T]) -> None:
        block = list(items)
        self.starts.append(self.file.tell())
        self.count += len(block)
        pickle.dump(block, self.file)

    def read_block(self, start: int) -> list[T]:
        self.file.seek(start)
        block: list[T] = pickle.load(self.file)
        return block

    def __iter__(self) -> Iterator[T]:
        return chain.from_iterable(map(self.read_block, self.starts))

    def __len__(self) -> int:
        return self.count

    def __contains__(self, item: object) -> bool:
        return any(item == stored for stored in self)
