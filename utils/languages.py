"""Languages' codes, names and scripts."""

from collections.abc import Collection, Sequence

import regex

# The scripts that put no blanks between words, as the content of a character class.
UNSPACED = (
    r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\p{Yi}"
    r"\u3001-\u303f\uff01-\uff0f\uff1a-\uff1f"  # and the punctuation of Chinese and Japanese
)
UNSPACED_CHARACTER = regex.compile(f"[{UNSPACED}]")


def base_language(code: str) -> str:
    """The code without its region or script: pt for pt-BR."""
    return code.replace("_", "-").split("-")[0].lower()


def is_variant(code: str, wanted: str) -> bool:
    """Whether `code` is `wanted` or a variant of it: de-AT and DE are de, but de is not de-AT."""
    code, wanted = (f"{text.replace('_', '-').lower()}-" for text in (code, wanted))
    return code.startswith(wanted)


def matching_codes(codes: Collection[str], langs: Sequence[str]) -> list[list[str]]:
    """For each of two languages, list the codes that are exactly it, or else its variants.

    No code serves both: from pt-BR to pt, the code pt-BR is only the source's.
    """
    found = []
    for lang, other in (langs, langs[::-1]):
        variants = [code for code in codes if is_variant(code, lang)]
        if is_variant(other, lang):
            variants = [code for code in variants if not is_variant(code, other)]
        found.append([code for code in variants if is_variant(lang, code)] or variants)
    return found


def is_language(code: str) -> bool:
    """Whether this is the two-letter code of a known language, with or without a region."""
    from babel import localedata

    is_code = regex.fullmatch(r"[A-Za-z]{2}([-_][A-Za-z0-9]{2,4})*", code)
    return bool(is_code) and localedata.exists(base_language(code))


def english_name(code: str) -> str:
    from babel import Locale

    name = Locale("en").languages.get(base_language(code), code)
    return name if code in (name, base_language(code)) else f"{name} ({code})"


def other_names(code: str, *in_languages: str) -> set[str]:
    """A language's other codes and its names, in lower case: deu, ger, german, deutsch for de."""
    from babel import Locale, core, localedata

    aliases = core.get_global("language_aliases")
    names = {alias for alias, meant in aliases.items() if meant == code}
    for lang in map(base_language, ("en", code, *in_languages)):
        if localedata.exists(lang):
            names.add(Locale(lang).languages.get(code, code))
    return {name.casefold() for name in names}
