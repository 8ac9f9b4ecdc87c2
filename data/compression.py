"""Reading compressed files, and the files in a zip archive.

An archive counts as a folder, so its files have paths such as de-en.txt.zip/Books.de-en.de.
Nothing is unpacked to the disk.
"""

import bz2
import gzip
import io
import lzma
import re
import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from utils.errors import DolmetschError

MAX_RATIO = 1000  # of the unpacked size to the packed one; text reaches about 5
SMALL_BYTES = 10_000_000  # up to here, any ratio is harmless
PAPERWORK = re.compile(r"(readme|licen[cs]e|citation)\b", re.IGNORECASE)

Stream = io.BufferedIOBase


def open_zstd(file: Stream | Path, mode: Literal["rb", "wb"] = "rb") -> Any:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd.open(file, mode)


UNPACKERS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": open_zstd,
}
COMPRESSIONS = (*UNPACKERS, ".zip")


def unpacked_name(path: Path) -> str:
    """Return a file's name without the suffix of its compression."""
    return path.stem if path.suffix.lower() in COMPRESSIONS else path.name


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def is_folder(path: Path) -> bool:
    return path.is_dir() or is_archive(path)


def on_disk(path: Path) -> Path:
    """Return the archive that holds this file, or else the file itself."""
    return path.parent if is_archive(path.parent) else path


def listing(folder: Path) -> list[Path]:
    """List a folder's or an archive's files, without hidden ones and those such as README."""
    if is_archive(folder):
        with open_archive(folder) as archive:
            paths = [folder / name for name in members(archive)]
    else:
        paths = [path for path in folder.iterdir() if path.is_file()]
    return sorted(path for path in paths if path.name[0] != "." and not PAPERWORK.match(path.name))


def members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    """Return an archive's files by their names, in whichever of its folders they are."""
    files: dict[str, zipfile.ZipInfo] = {}
    for member in archive.infolist():
        name = PurePosixPath(member.filename.replace("\\", "/")).name
        if member.is_dir() or name[:1] in ("", ".") or PAPERWORK.match(name):
            continue
        if files.setdefault(name, member) is not member:
            raise DolmetschError(f"{archive.filename} has several files named {name}; unpack it.")
    return files


def open_archive(path: Path) -> zipfile.ZipFile:
    with reporting_damage(path):
        return zipfile.ZipFile(path)


@contextmanager
def open_bytes(path: Path) -> Iterator[Stream]:
    """Open a file, and unpack it as it is read if its suffix says that it is compressed."""
    packed = on_disk(path)
    with ExitStack() as stack:
        name = path.name
        stream: Any
        if is_archive(packed):
            archive = stack.enter_context(open_archive(packed))
            name = only_member(packed) if packed == path else name
            if not (member := members(archive).get(name)):
                raise DolmetschError(f"{packed} has no file {name}.")
            with reporting_damage(path):
                stream = stack.enter_context(archive.open(member))
        else:
            stream = stack.enter_context(path.open("rb"))
        if unpack := UNPACKERS.get(Path(name).suffix.lower()):
            stream = stack.enter_context(unpack(stream))
        if unpack or is_archive(packed):
            stream = io.BufferedReader(Unpacked(stream, path))
        yield stream


def only_member(archive: Path) -> str:
    names = [path.name for path in listing(archive)]
    if len(names) != 1:
        cause = f"{archive} holds {len(names)} files ({', '.join(names[:10])})"
        raise DolmetschError(f"{cause}, but one is needed; name it, as in {archive / 'NAME'}.")
    return names[0]


class Unpacked(io.RawIOBase):
    """A library's stream, which names the file if it is damaged or unpacks beyond the limit."""

    def __init__(self, stream: Stream, path: Path) -> None:
        self.stream = stream
        self.path = path
        self.limit = max(MAX_RATIO * on_disk(path).stat().st_size, SMALL_BYTES)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self.stream.seekable()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with reporting_damage(self.path):
            return self.stream.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        with reporting_damage(self.path):
            count = self.stream.readinto(buffer)
        if self.stream.tell() > self.limit:
            cause = f"{self.path} unpacks to more than the limit of {MAX_RATIO:,} times its size"
            raise DolmetschError(f"{cause}; if it is what you expect, unpack it yourself.")
        return count


@contextmanager
def reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the libraries' errors have no base class in common
        raise DolmetschError(f"{path} is damaged ({error}); download or copy it again.") from None
