"""A command's output, which must never destroy its input."""

import os
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

from config import require
from utils.files import replacing


def is_same_file(*ends: Path | TextIO) -> bool:
    """Whether these names, or redirected standard streams, are one file on a disk."""
    try:
        first, second = (e.stat() if isinstance(e, Path) else os.fstat(e.fileno()) for e in ends)
    except OSError:
        return False
    return stat.S_ISREG(first.st_mode) and os.path.samestat(first, second)


def check_output(flag: str, path: Path | None, inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work is done, a file that cannot or must not be written."""
    if path:
        require(path.parent.is_dir(), f"{flag}: there is no folder {path.parent}; make it.")
        require(not path.is_dir(), f"{flag}: {path} is a folder; name a file.")
        is_read = any(is_same_file(path, other) for other in inputs if other)
        require(not is_read, "The output would overwrite the input; name another file.")


@contextmanager
def open_output(path: Path | None) -> Iterator[BinaryIO]:
    """Open a command's output file, or standard output."""
    if path is None or is_same_file(path, sys.stdout):
        yield sys.stdout.buffer
    elif is_same_file(path, sys.stderr) or is_descriptor(path):
        with path.open("ab") as file:  # the shell has opened it, and may be appending to a log
            yield file
    elif path.is_file():  # replaced only at the end, since a pipe may still be reading it
        with replacing(path.resolve()) as file:
            shutil.copymode(path, file.name)
            yield file
    else:
        with path.open("wb") as file:
            yield file


def is_descriptor(path: Path) -> bool:
    """Whether this is a name such as /dev/fd/3, or a link to one."""
    folder = path.parent.resolve()
    if folder.name == "fd" and folder.parts[1] in ("dev", "proc"):
        return True
    return path.is_symlink() and path.exists() and is_descriptor(folder / path.readlink())
