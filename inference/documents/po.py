"""gettext catalogues, by polib. Empty entries are filled and marked fuzzy for review."""

import gettext
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import polib
from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from inference.documents.document import Piece, Role, Segment, Template, check_language
from utils.errors import DolmetschError
from utils.languages import base_language

ESCAPE = re.compile(r"(?:\\[0-7]{1,3}|\\x[0-9a-fA-F]{1,2}|\\a)+|\\.")
PLURAL_FORMS = re.compile(r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+)")


def load(content: str) -> polib.POFile:
    def decode(match: re.Match[str]) -> str:
        """Resolve the numeric escapes and \\a, whose backslash polib would double."""
        if match[0][1] not in "01234567xa":
            return match[0]
        data = match[0].encode().decode("unicode_escape").encode("latin-1")
        return str(polib.escape(data.decode()))

    # Given a string, polib would open it if it named a file, and end lines at U+2028.
    with TemporaryDirectory() as folder:
        path = Path(folder) / "messages.po"
        try:
            lines = content.split("\n")
            lines = [line if line.startswith("#") else ESCAPE.sub(decode, line) for line in lines]
            path.write_text("\n".join(lines), encoding="utf-8")
            return polib.pofile(str(path), encoding="utf-8")
        except (OSError, ValueError) as error:
            cause = str(error).replace(f"{path} ", "")
            raise DolmetschError(
                f"Cannot read the PO file: {cause}. Check it with msgfmt."
            ) from None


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
        raise DolmetschError(f"The PO file's Plural-Forms is wrong ({error}); mend it.") from None
    return [[n for n, own in enumerate(forms) if own == form] for form in range(int(count))]


def source_of_form(entry: polib.POEntry, numbers: list[int]) -> str:
    """Return the singular or the plural, whichever a form for these numbers should translate."""
    # Russian's form for 1 is also that for 21, so "one dog" will not do for "%d dogs".
    shows_number = all(entry.msgid.count(sign) >= entry.msgid_plural.count(sign) for sign in "%{")
    is_singular = 1 in numbers and 2 not in numbers and (max(numbers) == 1 or shows_number)
    return str(entry.msgid if is_singular else entry.msgid_plural)


def parse(content: str, src_lang: str, tgt_lang: str) -> Template:
    catalogue = load(content)
    header = catalogue.metadata
    check_language("The PO file's Language", header.get("Language"), tgt_lang)
    header["Language"] = header.get("Language") or tgt_lang.replace("-", "_")
    header["Content-Type"] = "text/plain; charset=UTF-8"
    entries = [entry for entry in catalogue if not entry.obsolete]
    has_plurals = any(entry.msgid_plural for entry in entries)
    forms = numbers_by_form(header, tgt_lang) if has_plurals else []
    gaps: list[tuple[polib.POEntry, int | None, str]] = []  # an entry, its plural form, the source
    for entry in entries:
        if entry.msgid_plural:
            entry.msgstr_plural = {form: text for form, text in entry.msgstr_plural.items() if text}
            missing = [form for form in range(len(forms)) if form not in entry.msgstr_plural]
            gaps += [(entry, form, source_of_form(entry, forms[form])) for form in missing]
        elif not entry.msgstr:
            gaps.append((entry, None, entry.msgid))

    def write(texts: list[str]) -> str:
        for (entry, form, _), text in zip(gaps, texts, strict=True):
            if form is None:
                entry.msgstr = text
            else:
                entry.msgstr_plural[form] = text
            if not entry.fuzzy:
                entry.flags.insert(0, "fuzzy")
        return str(catalogue)

    return Template([[Segment([Piece(Role.TEXT, [], source)], str)] for *_, source in gaps], write)
