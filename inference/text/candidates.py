"""From an engine's outputs to a sentence's candidates: checked, ranked and unmasked."""

import html
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import regex

from data.masking.placeholders import PLACEHOLDER, PLACEHOLDERS
from inference.engines.interface import Output
from inference.plain import as_text, with_first_capital, with_unknowns_copied
from inference.text.check import RAMBLES, SWALLOWED_WORDS, TOO_SHORT, Fault, checked
from inference.text.find_markup import DOUBLE_QUOTE
from inference.text.masked_sentence import split_open_end
from inference.text.preparation import Sentence
from inference.text.traced import Traced
from inference.text.unknown_names import with_names_respelled

FAULT_PENALTY = 1.0  # off the score, for each placeholder or number that is lost or invented
ENTITY = regex.compile(r"&(?:amp|lt|gt|quot|apos)\b;?")


class Candidate(NamedTuple):
    """One translation of a sentence."""

    sentence: Sentence  # as the model read it for this translation
    score: float
    plain: Traced  # without its marks
    marked: Traced  # with them, once `restore_markup.aligned` has put them in
    faults: Sequence[Fault] = ()
    output: Output | None = None  # None if the sentence was copied, or the memory holds it
    log_probabilities: Sequence[float] = ()  # of the output's tokens, if it is to be inspected
    left_out: Sequence[str] = ()  # source words that were found to have no counterpart
    surprisal_of_words: float = math.inf  # without its ending, if that has been measured

    @property
    def text(self) -> str:
        """As it stands in the whole translation."""
        return self.marked.full_text(self.sentence.markup.objects)

    @property
    def is_cut_short(self) -> bool:
        return bool(self.output and self.output.is_cut_short)

    @property
    def weight(self) -> int:
        return sum(fault.weight for fault in self.faults)


Beams = list[list[Candidate]]  # the candidates of each sentence


def as_candidates(sentence: Sentence, outputs: Sequence[Output], enough: int) -> list[Candidate]:
    """Check a sentence's outputs in order, until `enough` of them have passed."""
    beam, passed = list[Candidate](), 0
    has_placeholders = any(map(PLACEHOLDER.match, sentence.stand_ins))
    for output in outputs:
        written, faults = finished(output, sentence)
        if beam and beam[0].weight and output.is_cut_short > outputs[0].is_cut_short:
            faults.append(RAMBLES)
        plain = unmasked(written, sentence)
        score = output.score - FAULT_PENALTY * sum(fault.weight == 1 for fault in faults)
        beam.append(Candidate(sentence, score, plain, plain, faults, output))
        passed += not beam[-1].weight
        # Where a placeholder has taken a word along, the beam's others fill the gap at random.
        is_lost = has_placeholders and beam[0].weight >= SWALLOWED_WORDS.weight
        if (len(beam) if is_lost else passed) == enough:
            break
    return beam


def needs_alignment(candidate: Candidate, finds_doubt: bool) -> bool:
    """Whether it has marks to place, or is so short that words may be missing."""
    is_short = TOO_SHORT in candidate.faults or SWALLOWED_WORDS in candidate.faults
    return bool(candidate.sentence.marks) or (finds_doubt and is_short)


def copied(sentence: Sentence) -> Candidate:
    """Return the one candidate of a sentence that has no words, or an approved translation."""
    plain = unmasked(sentence.masked, sentence) if sentence.kept else sentence.plain
    return Candidate(sentence, 0.0, sentence.approved or plain, sentence.approved or plain)


def written_tokens(output: Output, sentence: Sentence) -> list[str]:
    """Return an output's tokens, with a source word in place of each <UNK>."""
    return with_unknowns_copied(output, sentence.tokens, sentence.text)


def finished(output: Output, sentence: Sentence) -> tuple[str, list[Fault]]:
    """Return an output's text with each placeholder once, and the faults that it had."""
    text, source = sentence.text, sentence.masked
    if sentence.is_raw:
        return as_text(output, source, sentence.tokens, text), []
    written = text.tgt_tokenizer.detokenize(written_tokens(output, sentence))
    if "&" in written:  # a corpus may teach &amp;, but the source's own entities are placeholders
        written = ENTITY.sub(lambda entity: html.unescape(entity[0]), written)
    written = with_first_capital(written, source, text)  # for Hund, a model writes dog
    if sentence.target_lexicon and not text.is_word_level:
        written = with_names_respelled(written, source, text, sentence.target_lexicon)
    if sentence.markup.has_quotes and not DOUBLE_QUOTE.search(source):
        written = DOUBLE_QUOTE.sub("", written)  # the source's own come back as marks
    _, ending = split_open_end(source)
    if ending:  # which the model has not read
        written = written.rstrip(" .,;:…") + ending
    may_loop = len(set(pairwise(output.tokens))) < len(output.tokens) - 2  # a quick first test
    return checked(written, sentence, may_loop)


def unmasked(translation: str, sentence: Sentence) -> Traced:
    matches = PLACEHOLDER.finditer(translation) if sentence.kept else ()
    edits = ((*match.span(), sentence.restored[PLACEHOLDERS.index(match[0])]) for match in matches)
    return Traced.written(translation).replaced(edits)
