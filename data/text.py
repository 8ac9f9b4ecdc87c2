"""Lines of text: reading them, and the one normal form of training and translation."""

import codecs
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from config import SettingError
from data.compression import Stream, open_bytes
from utils.errors import DolmetschError

MAX_LINE_CHARACTERS = 1_000_000
BYTES_PER_TOKEN = 4  # about, in any script
TEXT_CODE = "data/**/*.py", "utils/language*.py"  # after an edit there, a corpus is prepared anew
BLOCK_BYTES = 1 << 18
REMEMBERED_CHUNKS = 150_000
LONGEST_CHUNK = 40  # a longer one, such as a sentence of Chinese, will hardly recur
INVISIBLE = re.compile("[\u00ad\u2060\ufeff]")  # soft hyphen, word joiner, byte order mark


class NotText(DolmetschError):
    """A file is in another encoding, or no text at all."""


def normalize(text: str) -> str:
    """Compose accents, drop typesetting hints, and make each run of white space one space.

    This is NFC and not NFKC, which would turn m² into m2 and ½ into 1/2.
    """
    is_spaced_well = text.isprintable() and "  " not in text  # no hint is printable, nor a tab
    if is_spaced_well and unicodedata.is_normalized("NFC", text):  # as nearly every line is
        return text.strip(" ")
    return " ".join(unicodedata.normalize("NFC", INVISIBLE.sub("", text)).split())


def loose_form(line: str) -> str:
    """Return the form in which normalized lines are equal, whatever their case and blanks."""
    return line.casefold().replace(" ", "")


class ByChunks(dict[str, Sequence[str]]):
    """Speeds up a function that splits text, by remembering its result for each chunk.

    A chunk is what stands between two blanks. The function must not look across a blank.
    """

    def __init__(self, split: Callable[[str], Sequence[str]]) -> None:
        self.split = split

    def __missing__(self, chunk: str) -> Sequence[str]:
        tokens = tuple(self.split(chunk))
        if len(self) >= REMEMBERED_CHUNKS:
            self.clear()
        if len(chunk) <= LONGEST_CHUNK:
            self[chunk] = tokens
        return tokens

    def __call__(self, text: str) -> list[str]:
        tokens: list[str] = []
        for chunk in text.split():
            tokens += self[chunk]
        return tokens


def check_encoding(name: str) -> None:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        remedy = "use one such as utf-8, utf-16 or cp1252"
        raise SettingError(f"There is no --encoding {name}; {remedy}.") from None


def decode_blocks(stream: Stream, name: str, encoding: str | None) -> Iterator[str]:
    """Decode a stream block by block, as its bytes arrive.

    `encoding` is the value of --encoding. A command without that flag passes None, for UTF-8.
    """
    decoder, line = codecs.getincrementaldecoder(encoding or "utf-8")(), 1
    remedy = "save it as UTF-8 text"
    if encoding:
        remedy += ", or name its encoding, as in --encoding cp1252 or --encoding utf-16"
    while True:
        block = stream.read1(BLOCK_BYTES)
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeError as error:
            line += block.count(b"\n", 0, getattr(error, "start", 0))
            expected = (encoding or "utf-8").upper()
            raise NotText(f"{name} is not {expected} (line {line:,}); {remedy}.") from None
        if "\0" in text:
            line += text.count("\n", 0, text.index("\0"))
            cause = f"{name} has a NUL byte in line {line:,}."
            raise NotText(f"{cause} Remove it or, if the file is UTF-16, {remedy}.")
        yield text
        if not block:
            return
        line += text.count("\n")


def line_blocks(stream: Stream, name: str, encoding: str | None = None) -> Iterator[list[str]]:
    """Yield the complete lines that have arrived, without waiting for more.

    Only a line feed ends a line, so that a stray CR or U+2028 cannot misalign two files.
    """
    count, rest = 0, ""
    for text in decode_blocks(stream, name, encoding):
        block = rest + text
        *lines, rest = block.split("\n")
        if len(lines[0] if lines else rest) > MAX_LINE_CHARACTERS:  # the others fit in a block
            raise line_too_long(f"Line {count + 1:,} of {name}")
        count += len(lines)
        if "\ufeff" in block or "\r" in block:
            lines = [line.removeprefix("\ufeff").removesuffix("\r") for line in lines]
        if lines:
            yield lines
    if not count and "\r" in rest.strip():
        raise DolmetschError(f"{name} ends its lines with CR alone; save it with LF or CRLF.")
    if rest := rest.removeprefix("\ufeff"):
        yield [rest.removesuffix("\r")]


def line_too_long(line: str) -> DolmetschError:
    limit = f"the limit of {MAX_LINE_CHARACTERS:,} characters"
    return DolmetschError(f"{line} is longer than {limit}; break it up with line feeds.")


def stream_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    with open_bytes(path) as stream:
        for lines in line_blocks(stream, str(path), encoding):
            yield from lines


def read_lines(path: Path, encoding: str | None = None) -> list[str]:
    return list(stream_lines(path, encoding))
