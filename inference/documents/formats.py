"""Choosing a file's format, opening the file as a Document, and the languages that it names."""

import io
import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from data.formats import DOCUMENTS, format_of, suffix_of
from data.text import decode_blocks
from inference.documents.document import Document, find_segments
from utils.errors import DolmetschError
from utils.languages import UNRELATED, base_language, closeness, parse_language

MAX_DOCUMENT_CHARACTERS = 10_000_000


def choose_format(path: Path | None, wanted: str, langs: Callable[[], list[str]] = list) -> str:
    """Return `wanted`, or for auto the format that the file's name stands for.

    `langs` gives the model's languages, since a name such as dev.mkd may end in one's code.
    """
    if wanted != "auto":
        return wanted
    if not path or format_of(path) in ("text", "txt") or format_of(path, *langs()) == "text":
        return "text"
    if format_of(path) not in DOCUMENTS:
        raise DolmetschError(
            f"{path} is a {suffix_of(path)} file, which cannot be translated into the same format. "
            "Convert it to HTML, Markdown, PO, XLIFF, SRT or plain text, or give --format text to "
            "translate it line by line."
        )
    return format_of(path)


def read_document(stream: io.BufferedIOBase, name: str, encoding: str | None) -> str:
    """Return a whole stream's text, of at most MAX_DOCUMENT_CHARACTERS."""
    blocks, size = [], 0
    for block in decode_blocks(stream, name, encoding):
        blocks.append(block)
        size += len(block)
        if size > MAX_DOCUMENT_CHARACTERS:
            limit = f"the limit of {MAX_DOCUMENT_CHARACTERS:,} characters for a document"
            raise DolmetschError(f"{name} is longer than {limit}; split it into several files.")
    return "".join(blocks)


def open_document(content: str, format: str, src_lang: str, tgt_lang: str) -> Document:
    """Parse a document in one of the formats. It keeps its line ends and byte order mark."""
    plain = content.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    document: Document = import_module(f"{__package__}.{format}").parse(plain, src_lang, tgt_lang)
    for segment in find_segments(part for _, parts in document.fields for part in parts):
        # Only with a context does a memory's match keep its line breaks.
        context = segment.request.context or ("" if document.is_catalogue else None)
        request = segment.request._replace(src_lang=src_lang, tgt_lang=tgt_lang, context=context)
        document.requests.append(request)
    document.newline = "\r\n" if "\r\n" in content else "\n"
    if content.startswith("\ufeff") and format != "po":  # msgfmt refuses one
        document.bom = "\ufeff"
    return document


def language_tag(lang: str) -> str:
    """Return a code as files write it: de for deu_Latn, and zh-Hant for zho_Hant."""
    base, rest = base_language(lang), re.split("[-_]", lang)[1:]
    return "-".join([base, *(tag for tag in rest if tag.lower() != parse_language(base).script)])


def check_language(field: str, declared: str | None, used: str) -> str:
    """Return the language for a file to declare. Refuse a file that declares another one."""
    if declared and closeness(re.split("[@.]", declared)[0], used) == UNRELATED:
        cause = f"{field} is {declared}, but this translation's is {used}."
        raise DolmetschError(f"{cause} Use a model for the file's languages, or correct the file.")
    return declared or language_tag(used)
