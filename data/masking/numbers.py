"""Numbers keep their value, sign, currency and unit, by Babel's locale data.

German 1.234,5 is English 1,234.5, and 3 Billionen is 3 trillion.
"""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import regex

from data.masking.lexicon import Lexicon
from data.masking.placeholders import Span
from utils.languages import base_language

if TYPE_CHECKING:  # a sentence without digits never loads it
    from babel import Locale

OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
IP_ADDRESS = regex.compile(rf"{OCTET}(?:\.{OCTET}){{3}}")
WORD_BEFORE = regex.compile(r"(?r)(\p{L}{1,40})\.? ?")
VERSION = regex.compile(r"(?i)\w*versi[oó]\w*|v|ver|release|build|rev|section|chapter|figure")
CURRENCY_BEFORE = regex.compile(r"(?r)(?:\p{Sc}|\b([A-Z]{3})|\bRs\.?) ?")
# What makes a number a part of a code. A word and its punctuation do not: ca.1.500 lacks a blank.
CODE_BEFORE = regex.compile(r"(?r)[\w#]|§ ?|\p{L}[-/=&]|(?:\b\p{L}|\d)[.:]")
CODE_AFTER = regex.compile(r":\d|[-_.]?\p{L}+\d")
TIME_OR_PHONE = regex.compile(r"(?:[1-9]|[01]\d|2[0-3])\.[0-5]\d|\d{3}\.\d{4}")
# With the other separators, such a number has a value that is a thousand times as large or small.
THOUSANDS = regex.compile(r"(?<!\d)\d{1,3}[.,]\d{3}(?!\d)")
IN_A_LIST = regex.compile(r",? (?:(?:and|or|to) )?|[-–/]")  # what parts 3.8, 3.9 and 3.10
UNIT = (
    r"(?:km/h|m/s|mph|[kcmµn]?m[²³23]?|[km]?g|ml|[kKMGT]i?B|[kMG]?Hz|[kMG]?Wh?|ms|px|°[CF])"
    r"(?![\w'’+-])"
)
UNIT_AFTER = regex.compile(rf" ?(?:{UNIT}|[\p{{Sc}}%‰°]|[x×] ?\d)")
TIMES_BEFORE = regex.compile(r"(?r)\d[x×]")  # in 1,5x2,5m
# What belongs to a number, and is the same in all languages: a currency, a sign or a unit's symbol.
SYMBOL = regex.compile(
    r"(?:\b[A-Z]{1,3})?\p{Sc}|\bRs\.?(?= ?\d)|(?<![^\s(])[-+−±.](?=\p{Sc}?\d)|(?<=\d ?)°"
    rf"|(?<=\d ){UNIT}"
)
TIME = regex.compile(  # in English
    r"(?i)(?<![\w.,:])(1[0-2]|0?[1-9])(?:[.:]([0-5]\d))? ?([ap])\.?m\b(?:(?<=\.m)\.(?=.))?"
)
RANGE = regex.compile(r"(?r)\d(?: ?[-–] ?| \p{L}{2,7} )")  # in 9 to 11 pm, the pm is that of both
WORD_AFTER_NUMBER = regex.compile(r"(?<=\d )\p{L}{3,20}\b")
PERCENT = regex.compile(r"(?<=\d ?)[%‰]")
LENGTHS = "mile", "kilometer", "meter", "foot", "inch"

Match = regex.Match[str]


class Kind(Enum):
    AMOUNT = auto()  # it gets the target language's separators
    AMBIGUOUS = auto()  # an amount, or else a time or a version: Python 3.10
    IN_CODE = auto()  # it stays as it is, though it may be an amount: XK-1.500
    LABEL = auto()  # it stays as it is: version 2.5


class Numbers(NamedTuple):
    localized: dict[Span, str]  # those that the target language writes differently, as it does
    ambiguous: set[Span]


def find_numbers(text: str, src_lang: str, tgt_lang: str, lexicon: Lexicon) -> Numbers:
    """Give each number the target language's form. A language without locale data changes nothing.

    A number that may also be a time or a version stays as it is, unless the target language would
    then read another value: English 2.500 is two and a half, but German 2.500 is 2,500. A
    number within a code is never changed, and counts as ambiguous if it has that form.
    """
    numbers = Numbers(dict(times(text, tgt_lang)) if base_language(src_lang) == "en" else {}, set())
    if not regex.search(r"\d[.,'’ ]\d|\.\d|\d[.,][-–]", text):
        return numbers
    source, target = separators(src_lang), separators(tgt_lang)
    if source and target and source != target:
        table = str.maketrans(dict.fromkeys(f" '’{source[1]}", target[1]) | {source[0]: target[0]})
        clock = {start for start, _ in numbers.localized}
        for match, kind in quantities(text, source, lexicon):
            if match.start() in clock:
                continue
            is_misread = THOUSANDS.search(match[0])  # if it is left as it is
            if kind is Kind.AMBIGUOUS or (kind is Kind.IN_CODE and is_misread):
                numbers.ambiguous.add(match.span())
            if kind is Kind.AMOUNT or (kind is Kind.AMBIGUOUS and is_misread):
                number = match[0].rstrip(".,-–").translate(table)
                numbers.localized[match.span()] = "0" * match[0].startswith(".") + number
    return numbers


def times(text: str, tgt_lang: str) -> Iterator[tuple[Span, str]]:
    """Find each time such as 9.15 pm, which is 21:15 where the clock has 24 hours."""
    for match in TIME.finditer(text):
        locale, time = locale_of(tgt_lang), match[0]
        has_24_hours = locale and "H" in locale.time_formats["short"].pattern
        if has_24_hours and not RANGE.match(text, 0, match.start()):
            time = f"{int(match[1]) % 12 + 12 * (match[3] in 'pP')}:{match[2] or '00'}"
        yield match.span(), time


def find_unit_words(text: str, src_lang: str, tgt_lang: str) -> dict[Span, str]:
    """Return the translation of what follows a number and sets its value, as % or billion does."""
    symbols = {match.span(): match[0] for match in PERCENT.finditer(text)}
    for match in WORD_AFTER_NUMBER.finditer(text):
        source, target = unit_words(src_lang), unit_words(tgt_lang)
        is_one = regex.search(r"(?<![\d.,])1 $", text[max(match.start() - 3, 0) : match.start()])
        for unit in source.keys() & target.keys():
            if match[0] in source[unit]:
                symbols[match.span()] = target[unit][0 if is_one else 1]
    return symbols


@cache
def locale_of(lang: str) -> Locale | None:
    from babel import Locale, UnknownLocaleError

    for code in (lang.replace("-", "_"), base_language(lang)):
        try:
            return Locale.parse(code)
        except (UnknownLocaleError, ValueError):
            continue
    return None


@cache
def separators(lang: str) -> str | None:
    """Return a language's decimal separator and its group separator."""
    from babel.numbers import get_decimal_symbol, get_group_symbol

    locale = locale_of(lang)
    return get_decimal_symbol(locale) + get_group_symbol(locale) if locale else None


@cache
def unit_words(lang: str) -> dict[str | int, list[str]]:
    """Return the singular and plural of lengths, and of a million, a billion and a trillion."""
    from babel.numbers import format_compact_decimal
    from babel.units import format_unit

    groups: dict[str | int, list[str]] = {}
    for count in (1, 5) if (locale := locale_of(lang)) else ():
        phrases = dict[str | int, str]()
        for name in LENGTHS:
            phrases[name] = format_unit(count, f"length-{name}", locale=locale)
        for power in (6, 9, 12):
            size = count * 10**power
            phrases[power] = format_compact_decimal(size, format_type="long", locale=locale)
        for unit, phrase in phrases.items():
            if word := regex.fullmatch(rf"{count}\s(\p{{L}}{{3,}})", phrase):
                groups.setdefault(unit, []).append(word[1])
    return {unit: words for unit, words in groups.items() if len(words) == 2}


def quantities(text: str, symbols: str, lexicon: Lexicon) -> Iterator[tuple[Match, Kind]]:
    """Find the numbers that are written with a language's separators, whatever they touch."""
    decimal = regex.escape(symbols[0])
    group = " " if symbols[1].isspace() else "['’]" if symbols[1] in "'’" else f"[{symbols[1]}]"
    fraction = rf"{decimal}(?:\d++|[-–]{{1,2}}(?!\w))"  # 12,- is a round price
    number = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})++(?:{fraction})?|\d++{fraction}"
    number += r"|(?<![^\s(\p{Sc}])\.\d++" if symbols[0] == "." else ""
    several = r"(?P<several>\d++(?:[.,]\d++){2,}+)"  # a date, a version or a list without blanks
    last_end, last_kind = 0, Kind.AMOUNT
    for match in regex.finditer(rf"(?<!\d[.,]?)(?:(?:{number})(?![.,]?\d)|{several})", text):
        if match["several"] or IP_ADDRESS.fullmatch(match[0]):
            kind = Kind.IN_CODE if "," in match[0] else Kind.LABEL
        elif is_measured(match):
            kind = Kind.AMOUNT
        elif last_kind is not Kind.AMOUNT and IN_A_LIST.fullmatch(text, last_end, match.start()):
            kind = last_kind
        else:
            kind = kind_of(match, symbols[0], lexicon)
        last_end, last_kind = match.end(), kind
        yield match, kind


def is_measured(number: Match) -> bool:
    """Whether a number has a currency, a unit or a factor beside it."""
    from babel.numbers import is_currency

    text, (start, end) = number.string, number.span()
    currency = CURRENCY_BEFORE.match(text, 0, start)
    if currency and (not currency[1] or is_currency(currency[1])):
        return True
    if TIMES_BEFORE.match(text, 0, start):
        return True
    return bool(UNIT_AFTER.match(text, end)) and not CODE_BEFORE.match(text, 0, start)


def kind_of(number: Match, decimal: str, lexicon: Lexicon) -> Kind:
    """Tell what a number without a unit is, by its neighbours."""
    text, (start, end) = number.string, number.span()
    before = WORD_BEFORE.match(text, 0, start)
    has_only_points = regex.fullmatch(r"[\d.]+", number[0])
    if has_only_points and before and VERSION.fullmatch(before[1]):
        return Kind.LABEL
    if CODE_BEFORE.match(text, 0, start) or CODE_AFTER.match(text, end):
        return Kind.IN_CODE
    if decimal != "." or not has_only_points:
        return Kind.AMOUNT
    is_capital = before and not before[1].islower() and (before.start() or lexicon.words)
    is_after_name = before and is_capital and not lexicon.is_lower(before[1])
    return Kind.AMBIGUOUS if is_after_name or TIME_OR_PHONE.fullmatch(number[0]) else Kind.AMOUNT
