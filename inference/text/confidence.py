"""How far a translation can be trusted: its confidence, its warnings, and whether to doubt it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import regex

from config import SPECIALS, UNK, SearchConfig
from data.masking.lexicon import key
from data.masking.names import FIRST_NAMES, find_names
from inference.request import Translation
from inference.text.candidates import Candidate, written_tokens
from inference.text.evidence import DOUBTFUL, estimate
from inference.text.preparation import Sentence
from utils.language_id import can_identify, identify
from utils.languages import UNSPACED, base_language, english_name, same_language

SPELLED_WORD = regex.compile(rf"(?V1)[[\p{{L}}\p{{M}}]--[{UNSPACED}]]{{2,}}")
COPIED = 0.5  # the confidence in a sentence of numbers, code or names, which no model has judged
UNTRANSLATED = 0.1  # the most for a sentence that is in another language, or all left as it was
CUT_OFF = "Cut off at the length limit: the translation may be incomplete."
FOREIGN = 0.4  # with a greater share of unknown words, a sentence's language is looked up
MOST_WORDS = 10  # that a warning lists


class Words(NamedTuple):
    """A source sentence's words, without people's names and a glossary's terms."""

    total: int
    unknown: list[str]
    untranslated: list[str]

    @classmethod
    def of(cls, candidate: Candidate) -> "Words":
        sentence = candidate.sentence
        text, source = sentence.text, sentence.plain.text
        words = SPELLED_WORD.findall(source)
        if text.lexicon.words:
            ordinary = text.lexicon.ordinary
            unknown = [word for word in words if word not in ordinary and word not in text.lexicon]
        else:
            unknown = [word for word in words if not text.is_one_token(word)]
        if len(words) > 3 and candidate.plain.text == source and not sentence.kept[1:]:
            return cls(len(words), unknown, words)
        if not unknown:
            return cls(len(words), [], [])
        exempt = names_and_terms(sentence)
        unknown = [word for word in unknown if word not in exempt and word not in FIRST_NAMES]
        written = set(map(key, SPELLED_WORD.findall(candidate.plain.text)))
        left = [word for word in unknown if key(word) in written]
        if not text.lexicon.words and 2 * len(left) <= len(words):
            left = []  # without a lexicon, a few such words cannot be told from names and cognates
        return cls(len(words), unknown, left)


def names_and_terms(sentence: Sentence) -> set[str]:
    """Return the words of people's names and of a glossary's terms, which need no translation."""
    text, source = sentence.text, sentence.plain.text
    spans = [*find_names(source, text.src_lang, text.lexicon), *sentence.terms]
    return {word for span in spans for word in SPELLED_WORD.findall(source, *span)}


def with_doubt(whole: Translation, chosen: list[Candidate], search: SearchConfig) -> Translation:
    """Add the warnings, and the sentences' mean confidence, weighted by their lengths.

    A word that is left untranslated is named, but is no reason for doubt: most are names.
    """
    total, size, left, reasons = 0.0, 0, list[str](), list[str]()
    for candidate in chosen:
        sentence, confidence = candidate.sentence, 1.0
        if sentence.is_in_target_language:
            confidence = UNTRANSLATED
            reasons += faults(candidate)
        elif not sentence.approved:
            words = Words.of(candidate)
            confidence = sentence_confidence(candidate, words, search)
            left += words.untranslated
            reasons += faults(candidate)
            if language := other_language(sentence, words):
                confidence = min(confidence, UNTRANSLATED)
                seen, expected = english_name(language), english_name(sentence.text.src_lang)
                cause = f"the text looks like {seen}, not {expected}"
                reasons.append(f"Not in the model's language: {cause}.")
            elif confidence < DOUBTFUL:
                reasons.append(f"Low confidence: {cause_of_doubt(sentence, words)}")
        total += confidence * len(sentence.plain.text)
        size += len(sentence.plain.text)
    notes = [f"Left untranslated: {listed(left)}"] if left else []
    return replace(
        whole,
        confidence=total / size if size else COPIED,
        warnings=(*dict.fromkeys(reasons), *notes),
        doubtful=bool(reasons),
        from_memory=bool(chosen) and all(part.sentence.approved for part in chosen),
    )


def listed(words: Iterable[str]) -> str:
    different = [word[:40] for word in dict.fromkeys(words)]
    return ", ".join(different[:MOST_WORDS]) + (", …" if different[MOST_WORDS:] else ".")


def sentence_confidence(candidate: Candidate, words: Words, search: SearchConfig) -> float:
    if words.untranslated and len(words.untranslated) == words.total:
        return UNTRANSLATED
    if not candidate.output:
        return COPIED
    confidence = estimate(candidate, candidate.output, search)
    return confidence / 2 if candidate.output.is_cut_short else confidence


def cause_of_doubt(sentence: Sentence, words: Words) -> str:
    lexicon = sentence.text.lexicon
    if len(words.untranslated) == words.total > 0:
        return "no word was translated."
    if lexicon.words and words.unknown:
        return f"the model has never seen {listed(words.unknown)}"
    known = (word for word in SPELLED_WORD.findall(sentence.masked) if word in lexicon)
    if rare := [word for word in known if key(word) not in lexicon.common]:
        return f"the model has seldom seen {listed(rare)}"
    return "the model was unsure which words to choose."


def other_language(sentence: Sentence, words: Words) -> str | None:
    """Return the language that a sentence seems to be in, if it is not the model's.

    A guess that is not reliable counts only if the model's unknown words bear it out.
    """
    text = sentence.text
    if len(words.unknown) <= FOREIGN * words.total:
        return None
    guess = identify(sentence.plain.text, text.src_lang)
    if not guess or same_language(guess.language, text.src_lang):
        return None
    if guess.is_reliable and can_identify(text.src_lang):
        return guess.language
    # A capital suggests a name, which says nothing about the language.
    is_strange = 2 * len(words.unknown) > words.total > 2 and any(map(str.islower, words.unknown))
    is_clear = guess.is_reliable or can_identify(text.src_lang)
    return guess.language if text.lexicon.words and is_strange and is_clear else None


def copied_words(candidate: Candidate) -> list[str]:
    """Return the words that a word model has copied for <UNK>, unless they are surely names."""
    sentence, output, text = candidate.sentence, candidate.output, candidate.sentence.text
    if not text.is_word_level or not output:
        return []
    tokens = zip(output.tokens, written_tokens(output, sentence), strict=True)
    if not (copies := [word for token, word in tokens if token == SPECIALS[UNK]] + sentence.given):
        return []
    source, names = sentence.plain.text, names_and_terms(sentence)
    # Where nouns have no capital, one within a sentence shows a name. Acronyms are names anywhere.
    has_capital_nouns = base_language(text.src_lang) == "de"
    return [
        word
        for word in SPELLED_WORD.findall(" ".join(copies))
        if not (word in names or word in FIRST_NAMES or word in text.lexicon.names)
        and (word.islower() or (word.istitle() and (has_capital_nouns or source.startswith(word))))
    ]


def faults(candidate: Candidate) -> Iterator[str]:
    """Yield a warning for each thing that is known to have gone wrong."""
    sentence = candidate.sentence
    yield from sentence.warnings
    if sentence.is_in_target_language:
        language = english_name(sentence.text.tgt_lang)
        yield f"Not translated: a sentence is in {language} already, so it is copied."
    if copied := copied_words(candidate):
        yield f"Not translated: the model does not know {listed(copied)}"
    yield from (fault.warning for fault in candidate.faults if fault.warning)
    if candidate.left_out:
        yield f"Left out: {listed(candidate.left_out)}"
    if candidate.is_cut_short:
        yield CUT_OFF
    written = candidate.output.tokens if candidate.output else ()
    if not sentence.text.is_word_level and SPECIALS[UNK] in written:  # a word model copies a word
        yield "A character is missing: the model has no token for it."
