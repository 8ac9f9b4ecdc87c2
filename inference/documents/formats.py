"""Choosing a file's format, reading the file, and opening it as a Document."""

from importlib import import_module
from pathlib import Path

from data.text import decode_blocks, open_bytes
from inference.documents.document import Document
from utils.errors import DolmetschError

MAX_DOCUMENT_CHARACTERS = 10_000_000

# Each format is the module of that name here, which has `parse`.
SUFFIXES = {
    "html": ".html .htm .xhtml",
    "markdown": ".md .markdown .mdown .mkd",
    "po": ".po .pot",
    "xliff": ".xlf .xliff .sdlxliff .mqxliff",
    "srt": ".srt",
}
# Translating these line by line would destroy them.
REFUSED_SUFFIXES = """
    .doc .docx .odt .rtf .pdf .epub .pages .ppt .pptx .odp .xls .xlsx .ods .csv .tsv .parquet
    .json .jsonl .ndjson .arb .ipynb .yaml .yml .toml .ini .properties .strings .xcstrings .ftl
    .xml .tmx .tbx .sgm .sgml .svg .resx .plist .dita .idml .mo .qm .eml .mht .mhtml
    .vtt .ass .ssa .sbv .ttml .tex .rst .adoc .mdx .rmd .qmd .php .vue
    .zip .tar .tgz .bz2 .xz .zst .7z .png .jpg .jpeg .gif .webp .mp3 .mp4 .wav
"""


def choose_format(path: Path | None, wanted: str) -> str:
    """Return `wanted`, or for auto the format that the file's name stands for."""
    if wanted != "auto":
        return wanted
    if path is None:
        return "text"
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in REFUSED_SUFFIXES.split():
        raise DolmetschError(
            f"{path} is a {suffix} file, which cannot be translated into the same format. Convert "
            "it to HTML, Markdown, PO, XLIFF, SRT or plain text, or give --format text to "
            "translate each of its lines as it stands."
        )
    return next((name for name, known in SUFFIXES.items() if suffix in known.split()), "text")


def read_document(path: Path, encoding: str | None) -> str:
    """Return a whole file's text, of at most MAX_DOCUMENT_CHARACTERS."""
    blocks, size = [], 0
    with open_bytes(path) as stream:
        for block in decode_blocks(stream, str(path), encoding):
            blocks.append(block)
            size += len(block)
            if size > MAX_DOCUMENT_CHARACTERS:
                raise DolmetschError(
                    f"{path} is longer than the limit of {MAX_DOCUMENT_CHARACTERS:,} characters "
                    "for a document; split it into several files."
                )
    return "".join(blocks)


def open_document(content: str, format: str, src_lang: str, tgt_lang: str) -> Document:
    """Parse a document in one of SUFFIXES' formats. It keeps its line ends and byte order mark."""
    has_bom = content.startswith("\ufeff") and format != "po"  # msgfmt refuses one
    newline = "\r\n" if "\r\n" in content else "\n"
    content = content.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    template = import_module(f"{__package__}.{format}").parse(content, src_lang, tgt_lang)
    return Document(template, src_lang, tgt_lang, newline, "\ufeff" if has_bom else "")
