"""A command's output, which must never destroy its input."""

import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

from utils.files import replacing


def is_same_file(*ends: Path | TextIO) -> bool:
    """Whether these names, or redirected standard streams, are one file on a disk."""
    try:
        first, second = (e.stat() if isinstance(e, Path) else os.fstat(e.fileno()) for e in ends)
    except OSError:
        return False
    return stat.S_ISREG(first.st_mode) and os.path.samestat(first, second)


@contextmanager
def open_output(path: Path | None) -> Iterator[BinaryIO]:
    """A file that exists is replaced only at the end, since a pipe may still be reading it."""
    if path is None or is_same_file(path, sys.stdout):
        yield sys.stdout.buffer
    elif path.is_file():
        with replacing(path.resolve()) as file:
            shutil.copymode(path, file.name)
            yield file
    else:
        with path.open("wb") as file:
            yield file
