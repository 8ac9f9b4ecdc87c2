"""How far a translation can be trusted: its confidence, and its warnings."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import regex

from config import SPECIALS, UNK, SearchConfig
from data.masking.lexicon import key
from data.masking.names import FIRST_NAMES, find_names
from inference.engines.interface import Output
from inference.request import Translation
from inference.text.candidates import Candidate
from inference.text.preparation import Prepared, Sentence
from utils.languages import UNSPACED, english_name, same_language

SPELLED_WORD = regex.compile(rf"(?V1)[[\p{{L}}\p{{M}}]--[{UNSPACED}]]{{2,}}")
COPIED = 0.5  # the confidence in a sentence of numbers, code or names, which no model has judged
UNTRANSLATED = 0.1  # the most for a sentence that is in another language, or all left as it was
DOUBTFUL = 0.3  # below this confidence, a translation is reported
CUT_OFF = "Cut off at the length limit: the translation may be incomplete."
FOREIGN = 0.4  # with a greater share of unknown words, a sentence's language is looked up
MOST_WORDS = 10  # that a warning lists


class Evidence(NamedTuple):
    """What a sentence's confidence is computed from."""

    constant: float
    log_probability: float  # the mean of the translation's tokens
    unknown: float  # the share of the source's words that training never saw
    untranslated: float  # the share that was left as it was
    length: float  # the logarithm of the source's tokens
    shortfall: float  # the logarithm of the source's tokens over the translation's, if positive


# A logistic regression on chrF, from `python -m benchmarks.confidence`.
WEIGHTS = Evidence(1.0, 2.61, -0.93, 0.06, 0.24, -0.56)


def with_doubt(
    translation: Translation, prepared: Prepared, chosen: Sequence[Candidate], search: SearchConfig
) -> Translation:
    """Add the warnings, and the sentences' mean confidence, weighted by their lengths."""
    total, size, left, warnings = 0.0, 0, list[str](), list[str]()
    for sentence, candidate in zip(prepared.sentences, chosen, strict=True):
        confidence = 1.0
        if not sentence.approved:
            words = Words.of(sentence, candidate)
            language = other_language(sentence, words)
            confidence = sentence_confidence(sentence, candidate, words, search)
            confidence = min(confidence, UNTRANSLATED) if language else confidence
            left += words.untranslated
            warnings += sentence_warnings(sentence, candidate, language)
        total += confidence * len(sentence.plain.text)
        size += len(sentence.plain.text)
    if left := list(dict.fromkeys(left)):
        more = ", …" if left[MOST_WORDS:] else "."
        warnings.append(f"Left untranslated: {', '.join(w[:40] for w in left[:MOST_WORDS])}{more}")
    confidence = total / size if size else COPIED
    found = replace(translation, confidence=confidence, warnings=tuple(dict.fromkeys(warnings)))
    from_memory = bool(chosen) and all(sentence.approved for sentence in prepared.sentences)
    return replace(found, doubtful=is_doubtful(found), from_memory=from_memory)


def is_doubtful(translation: Translation) -> bool:
    return bool(translation.warnings) or translation.confidence < DOUBTFUL


class Words(NamedTuple):
    """A source sentence's words, without people's names and a glossary's terms."""

    total: int
    unknown: list[str]
    untranslated: list[str]

    @classmethod
    def of(cls, sentence: Sentence, candidate: Candidate) -> "Words":
        text, source = sentence.text, sentence.plain.text
        words = SPELLED_WORD.findall(source)
        if text.lexicon.words:
            ordinary = text.lexicon.ordinary
            unknown = [word for word in words if word not in ordinary and word not in text.lexicon]
        else:
            unknown = [word for word in words if not text.is_one_token(word)]
        if not unknown:
            return cls(len(words), [], [])
        settled = [*find_names(source, text.src_lang, text.lexicon), *sentence.terms]
        exempt = {word for span in settled for word in SPELLED_WORD.findall(source, *span)}
        unknown = [word for word in unknown if word not in exempt and word not in FIRST_NAMES]
        written = set(map(key, SPELLED_WORD.findall(candidate.plain.text)))
        left = [word for word in unknown if key(word) in written]
        if not text.lexicon.words and 2 * len(left) <= len(words):
            left = []  # without a lexicon, a few such words cannot be told from names and cognates
        return cls(len(words), unknown, left)


def sentence_confidence(
    sentence: Sentence, candidate: Candidate, words: Words, search: SearchConfig
) -> float:
    if words.untranslated and len(words.untranslated) == words.total:
        return UNTRANSLATED
    if not candidate.output:
        return COPIED
    found = evidence(sentence, candidate.output, words, search)
    logit = sum(weight * value for weight, value in zip(WEIGHTS, found, strict=True))
    confidence = 1 / (1 + math.exp(min(-logit, 50)))
    return confidence / 2 if candidate.output.is_cut_short else confidence


def evidence(sentence: Sentence, output: Output, words: Words, search: SearchConfig) -> Evidence:
    read, written = len(sentence.tokens) + 1, len(output.tokens) + 1
    length = (5 + written) / 6 if search.length_formula == "gnmt" else written
    return Evidence(
        1.0,
        output.score * length**search.length_penalty / written,  # the length penalty is undone
        len(words.unknown) / max(words.total, 1),
        len(words.untranslated) / max(words.total, 1),
        math.log(read),
        max(math.log(read / written), 0),
    )


def other_language(sentence: Sentence, words: Words) -> str | None:
    """Return the language that a sentence seems to be in, if it is not the model's.

    A guess that is not reliable counts only if the model's unknown words bear it out.
    """
    text = sentence.text
    if len(words.unknown) <= FOREIGN * words.total:
        return None
    from inference.text.language_id import can_identify, identify  # it is slow to load

    guess = identify(sentence.plain.text, text.src_lang)
    if not guess or same_language(guess.language, text.src_lang):
        return None
    if guess.is_reliable and can_identify(text.src_lang):
        return guess.language
    # A capital suggests a name, which says nothing about the language.
    is_strange = 2 * len(words.unknown) > words.total > 2 and any(map(str.islower, words.unknown))
    is_clear = guess.is_reliable or can_identify(text.src_lang)
    return guess.language if text.lexicon.words and is_strange and is_clear else None


def sentence_warnings(
    sentence: Sentence, candidate: Candidate, language: str | None
) -> Iterator[str]:
    if language:
        names = english_name(language), english_name(sentence.text.src_lang)
        yield f"Not in the model's language: the text looks like {names[0]}, not {names[1]}."
    if candidate.output and candidate.output.is_cut_short:
        yield CUT_OFF
    written = candidate.output.tokens if candidate.output else ()
    if sentence.text.tokens != "words" and SPECIALS[UNK] in written:  # a word would be copied
        yield "A character is missing: the model has no token for it."
    if candidate.faults:
        yield "A placeholder was mended: a name, number or code may be in the wrong place."
