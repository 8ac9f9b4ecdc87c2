"""Where generated files go, and how they are written."""

import hashlib
import json
import os
import secrets
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from config import require

DRAFT_SUFFIX = ".dolmetsch.tmp"  # of a file that is being written, and of no file of a user's


def cache_dir() -> Path:
    return Path(os.environ.get("DOLMETSCH_CACHE") or "cache").expanduser()


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_json(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def hash_lines(lines: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for line in lines:
        digest.update(f"{line}\n".encode())
    return digest.hexdigest()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write by rename: a reader, or a crash, finds the old file or the new one, whole."""
    draft = path.with_name(f"{path.name}.{secrets.randbits(48)}{DRAFT_SUFFIX}")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)  # a full disk names no file
        raise
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    with replacing(path) as file:
        file.write(content)


def copy_atomically(source: Path, path: Path) -> None:
    """Copy a file's content. The copy's permissions follow the umask, unlike a temporary file's."""
    with replacing(path) as file, source.open("rb") as content:
        shutil.copyfileobj(content, file)


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_json(path: Path, value: object, *, compact: bool = False) -> None:
    layout: dict[str, Any] = {"separators": (",", ":")} if compact else {"indent": 1}
    write_atomically(path, (json.dumps(value, ensure_ascii=False, **layout) + "\n").encode())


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
