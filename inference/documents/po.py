"""gettext catalogues, by polib. Empty entries are filled and marked fuzzy for review."""

import gettext
import re
from collections import Counter
from functools import partial

import polib
import regex
from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from data.corpora.readers.po import parse_catalog
from inference.documents.document import Document, Filled, plain_segment
from inference.documents.formats import check_language
from utils.errors import DolmetschError
from utils.languages import base_language

ESCAPE = re.compile(r"(?:\\[0-7]{1,3}|\\x[0-9a-fA-F]{1,2}|\\a)+|\\.")
PLURAL_FORMS = re.compile(r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+)")
# A line feed within a sentence: between words, and before a small letter or after a long line.
# A line that begins with a label, as in `q - quit`, is a row of a table.
WRAP = regex.compile(
    r"""\n(?:(?<=\p{L} \S*[\w,;)] ?\n)(?=\p{Ll})|(?<=.{50}[\p{Ll},] ?\n)(?=[\w%("']))"""
    r"(?!\S*(?:: | - |\w  ))"
)
CREDITS = re.compile(r"translator[-_ ]credits|(NAME|EMAIL) OF TRANSLATORS")  # GNOME's and KDE's


def decode_escapes(match: re.Match[str]) -> str:
    """Resolve the numeric escapes and \\a, whose backslash polib would double."""
    if match[0][1] not in "01234567xa":
        return match[0]
    try:
        text = match[0].encode().decode("unicode_escape").encode("latin-1").decode()
    except ValueError:
        raise DolmetschError(f"The PO file's escape {match[0]} is not UTF-8; fix it.") from None
    return str(polib.escape(text))


def numbers_by_form(header: dict[str, str], tgt_lang: str) -> list[list[int]]:
    """Return the numbers below 200 of each plural form. A header without a rule gets Babel's."""
    if not PLURAL_FORMS.search(header.get("Plural-Forms", "")):
        try:
            header["Plural-Forms"] = get_plural(base_language(tgt_lang)).plural_forms
        except (UnknownLocaleError, ValueError):
            header["Plural-Forms"] = get_plural("en").plural_forms
    count, expression = PLURAL_FORMS.findall(header["Plural-Forms"])[0]
    try:
        forms = list(map(gettext.c2py(expression.strip()), range(200)))
    except (ValueError, ArithmeticError) as error:
        raise DolmetschError(f"The PO file's Plural-Forms is wrong ({error}); fix it.") from None
    return [[n for n, other in enumerate(forms) if other == form] for form in range(int(count))]


def source_of_form(entry: polib.POEntry, numbers: list[int]) -> str:
    """Return the singular or the plural, whichever a form for these numbers should translate."""
    # Russian's form for 1 is also that for 21, so "one dog" will not do for "%d dogs".
    shows_number = all(entry.msgid.count(sign) >= entry.msgid_plural.count(sign) for sign in "%{")
    is_singular = 1 in numbers and 2 not in numbers and (max(numbers) == 1 or shows_number)
    return str(entry.msgid if is_singular else entry.msgid_plural)


def rewrapped(text: str, source: str) -> str:
    """Break a translation's long lines at the width of the source's."""
    width = max(map(len, source.split("\n")))
    return regex.sub(rf"(?m)(?=.{{{width + 1}}})(.{{1,{width}}}) ", "\\1\n", text)


def fill(filled: Filled) -> None:
    """Write one form of an entry, and what its reviewer needs to know."""
    (entry, form, sources), text = filled.place, filled.text
    if WRAP.search(sources[form]) and not filled.is_approved:
        text = rewrapped(text, sources[form])
    if entry.msgid_plural:
        entry.msgstr_plural[form] = text
    else:
        entry.msgstr = text
    is_shared = sources.count(sources[form]) > 1  # a memory's one plural cannot be right for two
    if (is_shared or not filled.is_approved) and not entry.fuzzy:
        entry.flags.insert(0, "fuzzy")
    new = [doubt for doubt in filled.doubts if doubt not in entry.tcomment]
    entry.tcomment = "\n".join([*entry.tcomment.splitlines(), *new])


def parse(content: str, src_lang: str, tgt_lang: str) -> Document:
    catalogue = parse_catalog(content.split("\n"), "The input", partial(ESCAPE.sub, decode_escapes))
    left = Counter[str]()
    header = catalogue.metadata
    language = check_language("The PO file's Language", header.get("Language"), tgt_lang)
    header["Language"] = header.get("Language") or language.replace("-", "_")
    header["Content-Type"] = "text/plain; charset=UTF-8"
    entries = [entry for entry in catalogue if not entry.obsolete]
    has_plurals = any(entry.msgid_plural for entry in entries)
    forms = numbers_by_form(header, tgt_lang) if has_plurals else []
    fields = []
    for entry in entries:
        sources, targets = [entry.msgid], {0: entry.msgstr}
        if entry.msgid_plural:
            sources = [source_of_form(entry, numbers) for numbers in forms]
            written = {form: text for form, text in entry.msgstr_plural.items() if text}
            targets = entry.msgstr_plural = dict.fromkeys(range(len(forms)), "") | written
        for form in (form for form, text in targets.items() if not text):
            if any(map(CREDITS.fullmatch, (entry.msgid, entry.msgctxt or ""))):
                left["the entry for the translators' names"] += 1
            else:
                parts = plain_segment(WRAP.sub(" ", sources[form]), entry.msgctxt)
                fields.append(((entry, form, sources), parts))

    def write(filled: list[Filled]) -> str:
        for filled_entry in filled:
            fill(filled_entry)
        footer = "".join(f"{comment}\n" for comment in catalogue.footer)
        return f"{catalogue}\n{footer}" if footer else str(catalogue)

    return Document(fields, write, left, is_catalogue=True)
