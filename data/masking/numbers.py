"""Numbers keep their value: German 1.234,5 is English 1,234.5, by Babel's locale data."""

from collections.abc import Iterator
from functools import cache

import regex

from data.masking.lexicon import Lexicon
from data.masking.placeholders import Span

SEPARATED_DIGITS = regex.compile(r"\d[.,'’ ]\d")
OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
IP_ADDRESS = regex.compile(rf"{OCTET}(?:\.{OCTET}){{3}}")
WORD_BEFORE = regex.compile(r"(?r)(\p{L}{1,40})\.? ?")
VERSION = regex.compile(r"(?i)\w*versi[oó]\w*|v|ver|release|build|rev|section|chapter|figure")
# The symbols of units are the same in all languages, and a model seldom knows them.
UNIT = regex.compile(
    r"(?<=\d )(?:km/h|m/s|[kcmµn]?m[²³]?|[km]?g|ml|[kKMGT]i?B|[kMG]?Hz|[kMG]?Wh?|ms|px|°[CF]|[€£])"
    r"(?![\w'’+-])"
)


def find_units(text: str) -> list[Span]:
    return [match.span() for match in UNIT.finditer(text)]


def find_numbers(text: str, src_lang: str, tgt_lang: str, lexicon: Lexicon) -> dict[Span, str]:
    """Return each number that the target language writes differently, as it writes it.

    Only separators change, so the length stays. A language without locale data changes nothing.
    """
    if not SEPARATED_DIGITS.search(text):
        return {}
    source, target = separators(src_lang), separators(tgt_lang)
    if not source or not target or source == target:
        return {}
    table = str.maketrans(dict.fromkeys(f" '’{source[1]}", target[1]) | {source[0]: target[0]})
    return {match.span(): match[0].translate(table) for match in quantities(text, source, lexicon)}


@cache
def separators(lang: str) -> str | None:
    """Return a language's decimal separator and its group separator."""
    from babel import Locale, UnknownLocaleError, numbers

    for code in (lang.replace("-", "_"), regex.split("[-_]", lang)[0]):
        try:
            locale = Locale.parse(code)
        except (UnknownLocaleError, ValueError):
            continue
        return numbers.get_decimal_symbol(locale) + numbers.get_group_symbol(locale)
    return None


def quantities(text: str, symbols: str, lexicon: Lexicon) -> Iterator[regex.Match[str]]:
    """Find well-formed numbers, but no part of a version, an address, a date or a code."""
    decimal = regex.escape(symbols[0])
    group = " " if symbols[1].isspace() else "['’]" if symbols[1] in "'’" else f"[{symbols[1]}]"
    number = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})++(?:{decimal}\d++)?|\d++{decimal}\d++"
    alone = rf"(?<![\w#§]|\w[.,:]|\p{{L}}[-/]|§ )(?:{number})(?![.,:]?\d|[-_.]?\p{{L}}+\d)"
    for match in regex.finditer(alone, text):
        if not IP_ADDRESS.fullmatch(match[0]) and not is_version(match, symbols[0], lexicon):
            yield match


def is_version(number: regex.Match[str], decimal: str, lexicon: Lexicon) -> bool:
    """Whether the word before a number makes it a version, as in `version 2.5` or `Python 3.10`."""
    before = WORD_BEFORE.match(number.string, 0, number.start())
    if not before or not regex.fullmatch(r"[\d.]+", number[0]):
        return False
    word = before[1]
    is_currency = len(word) == 3 and word.isupper()
    is_name = not word.islower() and (before.start() > 0 or bool(lexicon.words))
    is_product = decimal == "." and is_name and not is_currency and not lexicon.is_lower(word)
    return is_product or bool(VERSION.fullmatch(word))
