"""Where generated files go, and how they are written."""

import hashlib
import json
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO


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
    draft = path.with_name(f"{path.name}.{secrets.randbits(48)}.tmp")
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


def remove_drafts(folder: Path, patterns: Iterable[str]) -> None:
    """Remove what a killed process left while `replacing` files whose names match `patterns`."""
    for pattern in patterns:
        for draft in folder.glob(f"{pattern}.*.tmp"):
            original = re.fullmatch(r"(.+)\.\d+\.tmp", draft.name)
            if original and Path(original[1]).match(pattern):
                draft.unlink()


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
