"""Which language a text is in, by CLD2, which starts in a millisecond and knows about 160."""

from functools import lru_cache
from typing import NamedTuple

import pycld2
import regex

from utils.languages import base_language

LONGEST_SAMPLE = 10_000  # characters
NOT_TEXT = regex.compile(r"[\p{Cc}\p{Cs}\p{Cn}]")  # CLD2 refuses these
CLD2_CODES = {"he": "iw", "jv": "jw", "nb": "no"}  # where they differ from today's
USUAL_CODES = {old: code for code, old in CLD2_CODES.items()}
KNOWN = {code for name, code in pycld2.LANGUAGES if name in pycld2.DETECTED_LANGUAGES}


class Guess(NamedTuple):
    language: str  # a code such as de
    confidence: float  # the share of the text in it, and half of that if the guess is not reliable
    is_reliable: bool  # a guess at a few words is not


def identify(text: str, expected: str | None = None) -> Guess | None:
    """Return a text's likeliest language, or None if there is no sign of any.

    A close call goes to the `expected` language.
    """
    sample = text[:LONGEST_SAMPLE]
    if not sample.isprintable():
        sample = NOT_TEXT.sub(" ", sample)
    hint = {"hintLanguage": cld2_code(expected)} if expected and can_identify(expected) else {}
    for best_effort in (False, True):
        is_sure, _, found = pycld2.detect(sample, isPlainText=True, bestEffort=best_effort, **hint)
        _, code, percent, _ = found[0]
        if code != "un" and not code.startswith("xx"):
            is_reliable = is_sure and not best_effort
            language = USUAL_CODES.get(code, base_language(code))
            return Guess(language, percent / (100 if is_reliable else 200), is_reliable)
    return None


def can_identify(lang: str) -> bool:
    return cld2_code(lang) in KNOWN


@lru_cache
def cld2_code(lang: str) -> str:
    return CLD2_CODES.get(base_language(lang), base_language(lang))
