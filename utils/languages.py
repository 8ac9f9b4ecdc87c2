"""Languages' codes, names and scripts."""

import unicodedata
from collections.abc import Collection, Iterable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import regex

# The scripts that put no blanks between words, as the content of a character class.
UNSPACED = (
    r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\p{Yi}"
    r"\u3001-\u303f\uff01-\uff0f\uff1a-\uff1f"  # and the punctuation of Chinese and Japanese
)
UNSPACED_CHARACTER = regex.compile(f"[{UNSPACED}]")

# How close two names of a language are. From VARIANT on, they name one language.
UNRELATED, OTHER_REGION, VARIANT, EQUAL, SAME_CODE, SAME_SPELLING = range(6)

# Where CLDR's aliases fall short: text that is called Norwegian is in Bokmål, Twi is one variety of
# Akan, OPUS has a code for Brazil's Portuguese, and NLLB names the variety that it has learned.
ALIASES = {"no": "nb", "nor": "nb", "tw": "ak_twi", "twi": "ak_twi", "pob": "pt_BR"}
ALIASES |= {"quy": "qu_quy", "pbt": "ps_pbt", "fuv": "ff_fuv"}
# Korean's and Japanese's usual mixtures of scripts are also named by their main part.
SCRIPTS = {"hang": "kore", "hira": "jpan", "hrkt": "jpan"}

Direction = tuple[str, str]  # the source and the target language
Code = str | None  # of a language; None stands for any


class Language(NamedTuple):
    code: str  # CLDR's, such as de for deu
    script: str  # as stated, or else the usual one; empty if that is unknown
    region: frozenset[str]  # with any further subtags
    is_bare: bool  # it states neither script nor region


def closeness(first: str, second: str) -> int:
    """Rank how well two codes or names agree. This alone decides if they are one language.

    Beside de-DE, deu_Latn_DE is EQUAL, de and German are a VARIANT, and de-AT is an OTHER_REGION.
    """
    if subtags(first) == subtags(second):
        return SAME_SPELLING
    one, other = parse_language(first), parse_language(second)
    if one.code != other.code:
        return UNRELATED
    is_one_script = one.script == other.script or not (one.script and other.script)
    if is_one_script and one.region == other.region:
        return SAME_CODE if subtags(first)[0] == subtags(second)[0] else EQUAL
    if one.is_bare or other.is_bare:
        return VARIANT
    if not is_one_script:
        return UNRELATED
    return VARIANT if one.region < other.region or other.region < one.region else OTHER_REGION


def same_language(first: str, second: str) -> bool:
    return closeness(first, second) >= VARIANT


def fitting_directions(
    directions: Iterable[Direction], src_lang: Code, tgt_lang: Code, least: int = VARIANT
) -> list[Direction]:
    """The directions that are closest to these languages. None stands for any."""
    directions, wanted = list(directions), (src_lang, tgt_lang)
    if exact := [(s, t) for s, t in directions if src_lang in (None, s) and tgt_lang in (None, t)]:
        return exact  # which spares loading CLDR's tables
    fits = {}
    for offered in directions:
        fits[offered] = [closeness(a, b) for a, b in zip(wanted, offered, strict=True) if a]
    best = max((fit for fit in fits.values() if min(fit, default=least) >= least), default=None)
    return [offered for offered in directions if fits[offered] == best]


def describe_directions(directions: Iterable[Direction]) -> str:
    return ", ".join(map(" to ".join, directions))


def matching_codes(codes: Collection[str], langs: Sequence[str]) -> list[list[str]]:
    """For each of two languages, list the codes that are closest to it.

    No code serves both: from pt-BR to pt, the code pt-BR is only the source's.
    """
    parsed = []
    for lang, other in (langs, langs[::-1]):
        fits = {c: closeness(c, lang) for c in codes if closeness(c, lang) > closeness(c, other)}
        best = max([VARIANT, *fits.values()])
        parsed.append([code for code in fits if fits[code] == best])
    return parsed


@lru_cache(4096)
def subtags(code: str) -> tuple[str, ...]:
    return tuple(code.strip().replace("_", "-").lower().split("-"))


@lru_cache(4096)
def parse_language(text: str) -> Language:
    from babel.core import get_global

    code, *stated = subtags((len(text) > 3 and code_of_name(text)) or text)
    code, *implied = subtags(ALIASES.get(code) or get_global("language_aliases").get(code, code))
    parts = [*stated, *implied]
    script = next((part for part in parts if len(part) == 4 and part.isalpha()), "")
    region = frozenset(parts) - {script, "xx"}  # mBART's en_XX has none
    likely = get_global("likely_subtags")
    usual = likely.get("_".join([code, *map(str.upper, region)])) or likely.get(code, "_")
    script = script or subtags(usual)[1]
    return Language(code, SCRIPTS.get(script, script), region, not parts)


def code_of_name(name: str, *spoken: str) -> str | None:
    """The code of the language that has this name in English, or in one of the `spoken` ones."""
    tables = (names_in(lang) for lang in ("en", *map(base_language, spoken)))
    return next(filter(None, (names.get(plain_letters(name)) for names in tables)), None)


@cache
def names_in(lang: str) -> dict[str, str]:
    """The code of each language, by its name in this one."""
    from babel import Locale, localedata

    names = Locale(lang).languages if localedata.exists(lang) else {}
    return {plain_letters(name): code for code, name in names.items()}


def plain_letters(name: str) -> str:
    return regex.sub(r"\p{Mn}", "", unicodedata.normalize("NFD", name.strip().casefold()))


def base_language(code: str) -> str:
    """The usual code, without a region or script: pt for pt-BR, and de for deu_Latn."""
    first = subtags(code)[0]
    return first if len(first) == 2 else parse_language(code).code


def has_locale(code: str) -> bool:
    """Whether CLDR knows how this language writes."""
    from babel import localedata

    return len(base_language(code)) == 2 and localedata.exists(base_language(code))


def english_name(code: str) -> str:
    """The language's name, with the code if that has a region or script. Else the code."""
    from babel import Locale

    name = Locale("en").languages.get(base_language(code), code)
    return name if name == code or not subtags(code)[1:] else f"{name} ({code})"
