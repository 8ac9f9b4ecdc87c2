"""Sentences that are in the target language already, and must stay as they are."""

import re

from data.masking.lexicon import COMMON, Lexicon
from data.model_text import ModelText
from data.pipeline import TextPipeline
from utils.language_id import can_identify, identify
from utils.languages import same_language

LETTERS = re.compile(r"[^\W\d_]+")
FEWEST_WORDS = 3  # fewer are too often a name or a loan


def lexicons_by_language(text: ModelText) -> dict[str, Lexicon]:
    """Return a lexicon of each language that the model reads, or writes in whole words."""
    written = {}
    if text.default.tokens == "words" and len({target for _, target in text.directions}) == 1:
        written[text.default.tgt_lang] = Lexicon(text.tgt_vocab.itos[:COMMON])  # commonest first
    return written | {p.src_lang: p.lexicon for p in text.pipelines if p.lexicon.words}


def is_in_target_language(sentence: str, text: TextPipeline, target: Lexicon | None) -> bool:
    """Decide by the `target` language's lexicon if the model has one, and else by py3langid."""
    words = LETTERS.findall(sentence.casefold())
    if len(words) < FEWEST_WORDS:
        return False
    if target and target.words and text.lexicon.words:
        # A word votes for the language in which it is clearly more common.
        pairs = [(text.lexicon.common.get(w, COMMON), target.common.get(w, COMMON)) for w in words]
        for_target = sum(3 * there < here for here, there in pairs)
        return 2 * for_target > len(words) and not any(3 * here < there for here, there in pairs)
    if 3 * sum(word in text.lexicon for word in words) > len(words):
        return False
    guess = identify(sentence, text.src_lang)
    is_sure = guess and guess.is_reliable and can_identify(text.src_lang)
    return bool(guess and is_sure and same_language(guess.language, text.tgt_lang))
