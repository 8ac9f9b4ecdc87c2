"""Unknown names, which a subword model spells piece by piece, and sometimes misspells."""

from difflib import get_close_matches

import regex

from data.masking.lexicon import Lexicon
from data.masking.names import AFTER_ARTICLE
from data.masking.placeholders import is_name
from data.pipeline import TextPipeline
from utils.languages import base_language

CAPITALIZED = regex.compile(r"\b\p{Lu}\p{Ll}{2,60}\b")
LETTERS = regex.compile(r"\p{L}+")
SIMILARITY = 0.5  # of a misspelling and its name


def is_after_article(source: str, start: int, text: TextPipeline) -> bool:
    """Whether a German word has an article, and so owes its capital to being a noun."""
    return base_language(text.src_lang) == "de" and bool(AFTER_ARTICLE.match(source, 0, start))


def with_names_respelled(translation: str, source: str, text: TextPipeline, target: Lexicon) -> str:
    """Restore a missing name, if the translation has a similar word that exists nowhere."""
    for match in CAPITALIZED.finditer(source):
        name = match[0]
        if name in text.lexicon.ordinary or name in translation:
            continue
        if not is_name(name, text.lexicon, False) or is_after_article(source, match.start(), text):
            continue
        new_words = set(LETTERS.findall(translation)) - set(LETTERS.findall(source))
        invented = {word.lower(): word for word in sorted(new_words) if word not in target}
        for spelling in get_close_matches(name.lower(), invented, 1, SIMILARITY):
            translation = regex.sub(rf"\b{invented[spelling]}\b", name, translation, count=1)
    return translation
