"""Message catalogs in gettext's PO format."""

import gettext
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from config import CorpusConfig
from data.corpora.cleaning import Report
from data.corpora.corpus import Pair
from data.corpora.readers.columns import Columns
from data.text import BLOCK_BYTES, open_bytes, stream_lines
from utils.errors import DolmetschError
from utils.languages import base_language

COMMENT_MARK = re.compile(r"#(?:~\||[~|.:,=]|#*)")


def read_po(path: Path, config: CorpusConfig, report: Report) -> Iterator[Pair]:
    return (pair for pair, _ in read_messages(path, config, report))


def read_messages(path: Path, config: CorpusConfig, report: Report) -> Iterator[tuple[Pair, str]]:
    """Yield each approved pair with its msgctxt, which is empty if it has none."""
    catalog, columns = parse_catalog(path, config.encoding), Columns(path, config)
    msgid_lang, msgstr_lang = (
        re.sub(r"[.@].*", "", catalog.metadata.get(name, "")) or None  # as in de_DE.UTF-8
        for name in ("X-Source-Language", "Language")
    )
    if not (msgid_lang or msgstr_lang) and base_language(config.tgt_lang) == "en":
        msgid_lang = config.tgt_lang  # by gettext's convention, msgid is English
    order = columns.in_bilingual_file(msgid_lang, msgstr_lang)
    if not order:
        raise columns.missing_error([lang for lang in (msgid_lang, msgstr_lang) if lang])
    source_field, target_field = (("msgid", "msgstr")[side] for side in order)
    report.notes.append(f"The source is {source_field} and the target {target_field}.")
    singular, plural = plural_indices(catalog.metadata.get("Plural-Forms", ""))
    for entry in catalog:
        pairs = [(entry.msgid, entry.msgstr)]
        if entry.msgid_plural:
            forms = entry.msgstr_plural
            pairs = [(entry.msgid, forms.get(singular)), (entry.msgid_plural, forms.get(plural))]
        for pair in pairs:
            if entry.obsolete:
                report.drop("obsolete", repr(entry.msgid[:80]))
            elif not pair[1]:
                report.drop("untranslated", repr(entry.msgid[:80]))
            elif entry.fuzzy:
                report.drop("fuzzy", repr(entry.msgid[:80]))
            else:
                yield (pair[order[0]], pair[order[1]]), entry.msgctxt or ""


def as_polib_comment(line: str) -> str:
    """Add the blank that polib needs after a comment's mark. `#=` is gettext's newer `#,`."""
    mark = COMMENT_MARK.match(line)
    return f"{mark[0].replace('=', ',')} {line[mark.end() :].removeprefix(' ')}" if mark else line


def parse_catalog(path: Path, encoding: str) -> Any:
    import polib

    if encoding == "utf-8":  # the default, which leaves the choice to the file's header
        with open_bytes(path) as stream:
            encoding = polib.detect_encoding(stream.read(BLOCK_BYTES).decode("latin-1"))
    # polib would end a line at U+2028 or a form feed too.
    lines = [" ".join(line.splitlines()).strip() for line in stream_lines(path, encoding)]
    lines = list(map(as_polib_comment, lines))
    for number, line in enumerate(lines, 1):
        if line and line[0] != "#" and line[-1] != '"':  # polib would drop its last character
            raise DolmetschError(
                f"{path} is no valid PO file: line {number:,} must end with a quotation mark."
            )
    try:
        return polib.pofile("\n".join(lines) + "\n", encoding="utf-8")
    except OSError as error:
        raise DolmetschError(f"{path} is no valid PO file ({error}); mend that line.") from None


def plural_indices(plural_forms: str) -> tuple[int, int]:
    """Which msgstr[n] translate msgid and msgid_plural: the forms for one thing and for five."""
    try:
        index = gettext.c2py(plural_forms.partition("plural=")[2].strip("; "))
        return index(1), index(5)
    except (ValueError, ZeroDivisionError):  # no formula, or the template's stand-in for one
        return 0, 1
