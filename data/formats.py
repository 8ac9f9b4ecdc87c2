"""What a file's suffix means, for corpora, memories, documents and test sets."""

from pathlib import Path

from data.compression import unpacked_name
from utils.languages import same_language

SUFFIXES = {
    "txt": ".txt",
    "tsv": ".tsv",
    "csv": ".csv",
    "xlsx": ".xlsx",
    "json": ".json .jsonl .ndjson",
    "parquet": ".parquet",
    "tmx": ".tmx",
    "xliff": ".xlf .xliff .sdlxliff .mqxliff",
    "po": ".po .pot",
    "html": ".html .htm .xhtml",
    "markdown": ".md .markdown .mdown .mkd",
    "srt": ".srt",
    # Nothing reads the rest, and treating them line by line would destroy them.
    "xml": ".xml .tbx .sgm .sgml .svg .resx .plist .dita .idml .ttml",
    "office": ".doc .docx .odt .rtf .pdf .epub .pages .ppt .pptx .odp .xls .ods",
    "vtt": ".vtt",
    "other": """
        .arb .ipynb .yaml .yml .toml .ini .properties .strings .xcstrings .ftl .mo .qm
        .eml .mht .mhtml .ass .ssa .sbv .tex .rst .adoc .mdx .rmd .qmd .php .vue
        .zip .tar .tgz .7z .png .jpg .jpeg .gif .webp .mp3 .mp4 .wav
    """,
}
FORMATS = {suffix: name for name, suffixes in SUFFIXES.items() for suffix in suffixes.split()}
TABLES = ("txt", "tsv", "csv")
CORPORA = (*TABLES, "xlsx", "json", "parquet", "tmx", "xliff", "po")  # each has a reader of pairs
DOCUMENTS = ("html", "markdown", "po", "xliff", "srt")  # each is a module of inference/documents


def suffix_of(path: Path) -> str:
    """Return a file's suffix in lower case, without its compression: .tsv for Pairs.TSV.gz."""
    return (Path(unpacked_name(path)).suffix or path.suffix).lower()


def format_of(path: Path, *langs: str) -> str:
    """A key of SUFFIXES, or "text" for any other suffix and for one of these languages' codes."""
    suffix = suffix_of(path)
    if suffix not in FORMATS or any(same_language(suffix[1:], lang) for lang in langs):
        return "text"
    return FORMATS[suffix]
