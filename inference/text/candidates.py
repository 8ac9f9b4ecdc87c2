"""From an engine's outputs to a sentence's candidates: mended, ranked and unmasked."""

from collections.abc import Sequence
from typing import NamedTuple

import regex

from config import SPECIALS, UNK
from data.masking.placeholders import PLACEHOLDER, PLACEHOLDERS, mend, spaced
from inference.engines.interface import Output
from inference.engines.unknowns import with_unknowns_copied
from inference.text.find_markup import DOUBLE_QUOTE
from inference.text.preparation import Sentence
from inference.text.traced import Traced

FAULT_PENALTY = 1.0  # off the score, for each placeholder that is lost, repeated or invented
UNNUMBERED = regex.compile(r"%(?!\d+\$|\(|%|\d+(?![\d.a-zA-Z]))|\{(?:[:!][^{}]*)?\}")  # %s and {}
LABEL_END = regex.compile(r"(?r)(?:\.\.\.|…|:)")


class Candidate(NamedTuple):
    """One translation of a sentence."""

    text: str  # as it stands in the whole translation
    score: float
    plain: Traced  # without its marks
    marked: Traced  # with them, once `marks.with_marks` has put them in
    faults: int = 0  # placeholders that had to be mended
    output: Output | None = None  # None if the sentence was copied, or the memory holds it
    log_probabilities: Sequence[float] = ()  # of the output's tokens, if it is to be inspected


def as_candidates(
    sentence: Sentence, outputs: Sequence[Output], n_best: int, *, mbr: bool, keep_order: bool
) -> list[Candidate]:
    """Return the `n_best` best of a sentence's outputs, or with `keep_order` the first."""
    texts, faults = zip(*(mended(output, sentence) for output in outputs), strict=True)
    scores = [o.score - FAULT_PENALTY * count for o, count in zip(outputs, faults, strict=True)]
    order = list(range(len(outputs)))
    if mbr:
        from inference.search.mbr import expected_chrf

        scores, order = expected_chrf(texts), [texts.index(text) for text in dict.fromkeys(texts)]
    if not keep_order:
        order.sort(key=lambda at: -scores[at])
    return [
        as_candidate(sentence, unmasked(texts[at], sentence), scores[at], faults[at], outputs[at])
        for at in order[:n_best]
    ]


def copied(sentence: Sentence) -> Candidate:
    """Return the one candidate of a sentence that has no words, or an approved translation."""
    edits = [(*span, new) for span, new in zip(sentence.kept, sentence.restored, strict=True)]
    return as_candidate(sentence, sentence.approved or sentence.plain.replaced(edits), 0.0)


def written_tokens(output: Output, sentence: Sentence) -> list[str]:
    """Return an output's tokens, with a source word in place of each <UNK>."""
    if SPECIALS[UNK] not in output.tokens or sentence.text.tokens != "words":
        return output.tokens
    # A model without attention favours no word, so they are taken in order.
    width = len(sentence.text.encode_source(sentence.tokens))
    even = [[0.0] * width] * len(output.tokens)
    attention = even if output.attention is None else output.attention.tolist()
    return with_unknowns_copied(output.tokens, sentence.tokens, attention, sentence.text)


def mended(output: Output, sentence: Sentence) -> tuple[str, int]:
    """Return an output's text with each placeholder once, and the number of faults that it had."""
    text, source = sentence.text, sentence.masked
    written = text.tgt_tokenizer.detokenize(written_tokens(output, sentence))
    if text.capitalizes and (text.src_fold_case or not sentence.is_raw):
        written = with_capital(written, source)
    if sentence.is_raw:
        return PLACEHOLDER.sub("", written), 0
    written = text.find_placeholders(written, source)
    if sentence.markup.has_quotes and not DOUBLE_QUOTE.search(source):
        written = DOUBLE_QUOTE.sub("", written)  # the source's own come back as marks
    written, faults = mend(with_ending(written, source), source)
    if len(sentence.kept) > 1:
        ordered = in_format_order(written, sentence)
        return ordered, faults + (ordered != written)
    return written, faults


def with_capital(translation: str, source: str) -> str:
    """Begin with a capital if the source does, as the corpus does.

    A model that folds case cannot see it, and one that reads Hund alone writes dog.
    """
    if source[0].isupper() and translation[:2].islower():  # unlike iPhone
        return translation[0].title() + translation[1:]
    return translation


def with_ending(translation: str, source: str) -> str:
    """Give a label the colon or ellipsis of its source, which models of sentences tend to drop."""
    ending = LABEL_END.match(source)
    if not ending or translation.endswith((ending[0], ":")):
        return translation
    return translation.rstrip(" .,;:…") + ending[0]


def in_format_order(translation: str, sentence: Sentence) -> str:
    """Put unnumbered format fields in the source's order, in which a program fills them."""
    texts = (each.full_text(sentence.markup.objects) for each in sentence.restored)
    fields = [p for p, text in zip(PLACEHOLDERS, texts, strict=False) if UNNUMBERED.search(text)]
    in_order = iter(fields)
    return PLACEHOLDER.sub(lambda p: next(in_order) if p[0] in fields else p[0], translation)


def unmasked(translation: str, sentence: Sentence) -> Traced:
    if not sentence.kept:
        return Traced.written(translation)
    texts = [each.full_text(sentence.markup.objects) for each in sentence.restored]
    translation = spaced(translation, texts)
    return Traced.written(translation).replaced(
        (*match.span(), sentence.restored[PLACEHOLDERS.index(match[0])])
        for match in PLACEHOLDER.finditer(translation)
    )


def as_candidate(
    sentence: Sentence, plain: Traced, score: float, faults: int = 0, output: Output | None = None
) -> Candidate:
    return Candidate(plain.full_text(sentence.markup.objects), score, plain, plain, faults, output)
