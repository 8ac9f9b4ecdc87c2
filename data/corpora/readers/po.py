"""Message catalogs in gettext's PO format."""

import gettext
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from data.compression import open_bytes
from data.corpora.corpus import Pair
from data.corpora.readers.pair_file import PairFile
from data.corpora.readers.po_syntax import tidy_lines
from data.text import BLOCK_BYTES, stream_lines
from utils.errors import DolmetschError
from utils.languages import base_language


def read_messages(file: PairFile) -> Iterator[tuple[Pair, str]]:
    """Yield each approved pair with its msgctxt, which is empty if it has none."""
    catalog, report = read_catalog(file.path, file.encoding), file.report
    declared = (catalog.metadata.get(name, "") for name in ("X-Source-Language", "Language"))
    msgid_lang, msgstr_lang = (re.sub(r"[.@].*", "", code) for code in declared)  # de_DE.UTF-8
    if not (msgid_lang or msgstr_lang) and base_language(file.langs[1]) == "en":
        msgid_lang = file.langs[1]  # by gettext's convention, msgid is English
    if not (order := file.in_bilingual_file(msgid_lang, msgstr_lang)):
        raise file.missing_error([lang for lang in (msgid_lang, msgstr_lang) if lang])
    source_field, target_field = (("msgid", "msgstr")[side] for side in order)
    report.notes.append(f"The source is {source_field} and the target {target_field}.")
    singular, plural = plural_indices(catalog.metadata.get("Plural-Forms", ""))
    for entry in catalog:
        pairs = [(entry.msgid, entry.msgstr)]
        if entry.msgid_plural:
            forms = entry.msgstr_plural
            pairs = [(entry.msgid, forms.get(singular)), (entry.msgid_plural, forms.get(plural))]
        for pair in pairs:
            faults = {"obsolete": entry.obsolete, "untranslated": not pair[1], "fuzzy": entry.fuzzy}
            if reason := next(filter(faults.get, faults), None):
                report.drop(reason, repr(entry.msgid[:80]))
            else:
                yield (pair[order[0]], pair[order[1]]), entry.msgctxt or ""


def read_catalog(path: Path, encoding: str) -> Any:
    import polib

    if encoding == "utf-8":  # the default, which leaves the choice to the file's header
        with open_bytes(path) as stream:
            encoding = polib.detect_encoding(stream.read(BLOCK_BYTES).decode("latin-1"))
    return parse_catalog(stream_lines(path, encoding), str(path))


def parse_catalog(lines: Iterable[str], name: str, rewrite: Callable[[str], str] = str) -> Any:
    """Return polib's POFile for these lines. Each quoted string passes through `rewrite` first.

    Its `footer` has the comments after the last entry, which polib itself would drop.
    """
    import polib

    try:
        tidy = tidy_lines(lines, rewrite)
    except ValueError as error:
        raise DolmetschError(f"{name} is not a valid PO file: {error}.") from None
    footer = list[str]()
    while tidy and tidy[-1].is_comment:
        footer.append(tidy.pop().text)
    # Given a string, polib would open it if it named a file, and end lines at U+2028.
    with TemporaryDirectory() as folder:
        path = Path(folder) / "messages.po"
        path.write_text("\n".join(line.text for line in tidy), encoding="utf-8")
        try:
            catalog = polib.pofile(str(path), encoding="utf-8")
        except (OSError, ValueError) as error:
            cause = str(error).replace(f"{path} ", "")
            cause = re.sub(r"(?<=line )\d+", lambda at: str(tidy[int(at[0]) - 1].number), cause)
            raise DolmetschError(f"{name} is not a valid PO file: {cause}.") from None
    catalog.footer = footer[::-1]
    return catalog


def plural_indices(plural_forms: str) -> tuple[int, int]:
    """Which msgstr[n] translate msgid and msgid_plural: the forms for one thing and for five."""
    try:
        index = gettext.c2py(plural_forms.partition("plural=")[2].strip("; "))
        return index(1), index(5)
    except (ValueError, ZeroDivisionError):  # no formula, or the template's stand-in for one
        return 0, 1
