"""Text that is in the target language already, and must stay as it is.

Two kinds of evidence are added up, as log-odds of the target language against the source language:
how common the words are in the model's lexicons, and py3langid's judgement of the letters. Most
sentences are settled by their words, so py3langid, which is slow to load, is seldom asked.
"""

import math
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence

import regex

from data.masking.lexicon import COMMON, LETTER, Lexicon
from data.masking.placeholders import OBJECT, Span
from data.model_text import ModelText
from data.pipeline import TextPipeline
from inference.text.find_markup import Markup
from inference.text.traced import Traced
from utils.language_id import can_identify, identify, log_odds
from utils.languages import same_language

LETTERS = re.compile(r"[^\W\d_]+")
QUOTATION_MARK = regex.compile(r"\s?\p{Quotation_Mark}\s?")
WITHIN_WORD = regex.compile(rf"(?V1)(?<={LETTER}){LETTER}")

# `python -m benchmarks.wrong_language` measures the effect of these log-odds.
SURE = 2.2  # a probability of 0.9
SURE_IF_QUOTED = 1.5  # a quotation is far more often in another language than a sentence is
CLEARLY_SOURCE = -0.4
CLEARLY_TARGET = 0.7  # for each word
UNKNOWN_WORD = 1.0  # what py3langid may add for a word that the source language's lexicon lacks

WORD_WEIGHT = 0.3  # less than 1, since the words of a sentence are not independent
RARE_RANK = 3 * COMMON
UNKNOWN_RANK = 15 * COMMON
TYPICAL_RANK = 2000  # stands in for each word's rank in a language that has no lexicon


def lexicons_by_language(text: ModelText) -> dict[str, Lexicon]:
    """Return a lexicon of each language that the model reads, or writes in whole words."""
    written = {}
    if text.default.is_word_level and len({target for _, target in text.directions}) == 1:
        written[text.default.tgt_lang] = Lexicon(list(text.tgt_vocab.itos))  # commonest first
    return written | {p.src_lang: p.lexicon for p in text.pipelines if p.lexicon.words}


def target_odds(sentence: str, text: TextPipeline, target: Lexicon | None) -> float:
    """Return the log-odds that a text is in the target language, whose lexicon is `target`."""
    words, source = LETTERS.findall(sentence.casefold()), text.lexicon
    odds = WORD_WEIGHT * (rarity(words, source) - rarity(words, target)) if source.words else 0.0
    unknown = sum(word not in source.spelling for word in words)
    may_be_false_friends = len(words) < 3 and all(word in source.common for word in words)
    if may_be_false_friends or odds + UNKNOWN_WORD * unknown < CLEARLY_SOURCE:
        return min(odds, 0.0)
    if same_language(text.src_lang, text.tgt_lang):
        return 0.0
    # From here on, words count only for the target language, and only if its lexicon is known.
    odds = max(odds, 0.0) if target else 0.0
    if odds > max(SURE, CLEARLY_TARGET * len(words)):
        return odds
    if not (can_identify(text.src_lang) and can_identify(text.tgt_lang)):
        return 0.0
    sentence = sentence.replace(OBJECT, "")
    odds += log_odds(sentence, text.tgt_lang, text.src_lang)
    guess = identify(sentence, text.tgt_lang) if odds > SURE_IF_QUOTED else None
    is_third_language = guess and not same_language(guess.language, text.tgt_lang)
    return 0.0 if is_third_language else odds


def are_in_target_language(odds: Sequence[float]) -> list[bool]:
    """Decide for each sentence of a paragraph. One that shows no language follows the others."""
    is_all_target = max(odds, default=0) > SURE and min(odds) > CLEARLY_SOURCE
    return [is_all_target or value > SURE for value in odds]


def quotations(sentence: Traced, marks: Sequence[int], markup: Markup) -> Iterator[Span]:
    """Find the outermost quotations in a sentence, from which `marks` have been taken out."""
    done = 0
    for mark in marks:
        if mark not in markup.partners or not QUOTATION_MARK.fullmatch(markup.objects[mark]):
            continue
        pair = mark, markup.partners[mark]
        start, end = sorted(bisect_left(sentence.origins, origin) for origin in pair)
        is_in_word = any(WITHIN_WORD.match(sentence.text, edge) for edge in (start, end))
        if done <= start < end and not is_in_word:
            done = end
            has_full_stop = end == len(sentence.text) and sentence.text.endswith(".")
            yield start, end - has_full_stop  # or the model would add a second one


def rarity(words: list[str], lexicon: Lexicon | None) -> float:
    """Return the words' negative log-probability, up to a constant.

    By Zipf's law, as Mandelbrot refined it, a word's probability falls as 1 / (rank + 10).
    """
    if not lexicon:
        return len(words) * math.log(TYPICAL_RANK + 10)
    common, known = lexicon.common, lexicon.spelling
    ranks = [common.get(word, RARE_RANK if word in known else UNKNOWN_RANK) for word in words]
    return sum([math.log(rank + 10) for rank in ranks])
