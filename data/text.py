"""Lines of text: reading them, and the one normal form of training and translation."""

import gzip
import unicodedata
import zlib
from pathlib import Path

from utils.errors import DolmetschError


def normalize(text: str) -> str:
    """Compose accents and make each run of white space one blank; no other character changes.

    This is NFC and not NFKC, which would turn m² into m2 and ½ into 1/2.
    """
    return " ".join(unicodedata.normalize("NFC", text).split())


def decode_lines(content: bytes, name: str) -> list[str]:
    """Only a line feed ends a line, so that a stray CR or U+2028 cannot misalign two files."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DolmetschError(f"{name} is not UTF-8 (line {line}); save it as UTF-8.") from None
    if "\0" in text:
        raise DolmetschError(f"{name} holds NUL bytes, as UTF-16 does; save it as UTF-8 text.")
    if "\r" in text.strip() and "\n" not in text:
        raise DolmetschError(f"{name} ends its lines with CR alone; save it with LF or CRLF.")
    lines = text.removesuffix("\n").split("\n") if text else []
    return [line.removesuffix("\r") for line in lines]


def read_lines(path: Path) -> list[str]:
    """The lines of a UTF-8 file, which is unpacked if its name ends in .gz."""
    content = path.read_bytes()
    if path.suffix == ".gz":
        try:
            content = gzip.decompress(content)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise DolmetschError(f"{path} is damaged ({error}); fetch it again.") from None
    return decode_lines(content, str(path))
