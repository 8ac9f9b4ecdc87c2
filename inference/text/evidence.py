"""A sentence's confidence: an estimate of its chrF, from the model's probabilities and lengths."""

import math
from typing import NamedTuple

from config import SearchConfig
from inference.engines.interface import AnyEngine, Output
from inference.inspection import with_probabilities
from inference.text.candidates import Beams, Candidate

DOUBTFUL = 0.47  # below this confidence, a sentence is reported
LEAST_SURPRISAL = 0.001


class Evidence(NamedTuple):
    """What a sentence's confidence is computed from."""

    constant: float
    surprisal: float  # the logarithm of the tokens' mean negative log-probability
    read: float  # the logarithm of the source's tokens
    written: float  # and that of the translation's bytes
    # 1 / tokens if the sentence is unfinished, and else 0. A short translation is suspect only if
    # it is meant to be a whole sentence.
    fragment: float


# A logistic regression on chrF, fitted by `python -m benchmarks.confidence`.
WEIGHTS = Evidence(-2.33, -0.95, -0.31, 0.63, 0.43)


def estimate(candidate: Candidate, output: Output, search: SearchConfig) -> float:
    features = evidence(candidate, output, search)
    logit = sum(weight * value for weight, value in zip(WEIGHTS, features, strict=True))
    return 1 / (1 + math.exp(min(-logit, 50)))


def evidence(candidate: Candidate, output: Output, search: SearchConfig) -> Evidence:
    sentence = candidate.sentence
    count = len(output.tokens) + 1
    length = (5 + count) / 6 if search.length_formula == "gnmt" else count
    log_probability = output.score * length**search.length_penalty  # without the length penalty
    surprisal = min(-log_probability / count, candidate.surprisal_of_words)
    return Evidence(
        constant=1.0,
        surprisal=math.log(max(surprisal, LEAST_SURPRISAL)),
        read=math.log(len(sentence.tokens) + 1),
        written=math.log(len(candidate.plain.text.encode(errors="replace")) + 1),
        fragment=1 / count if sentence.is_unfinished else 0.0,
    )


def with_endings_excused(beams: Beams, engine: AnyEngine, search: SearchConfig) -> Beams:
    """Judge the translations of unfinished sentences again, by their words alone.

    A model that has learned only whole sentences is surprised that a fragment ends, however sure
    it is of the words. Telling the two apart takes a pass, so only doubtful ones get it.
    """
    places = [
        (row, rank)
        for row, beam in enumerate(beams)
        for rank, candidate in enumerate(beam)
        if candidate.sentence.is_unfinished
        and candidate.output
        and estimate(candidate, candidate.output, search) < DOUBTFUL
    ]
    if not places:
        return beams
    (scored,) = with_probabilities([[beams[row][rank] for row, rank in places]], engine)
    beams = [list(beam) for beam in beams]
    for (row, rank), candidate in zip(places, scored, strict=True):
        beams[row][rank] = candidate._replace(surprisal_of_words=surprisal_of_words(candidate))
    return beams


def surprisal_of_words(candidate: Candidate) -> float:
    """Return the tokens' mean negative log-probability, without final punctuation and <EOS>."""
    tokens = candidate.output.tokens if candidate.output else []
    words = [at for at, token in enumerate(tokens) if any(map(str.isalnum, token))]
    if not words:
        return math.inf
    count = words[-1] + 1
    return -sum(candidate.log_probabilities[:count]) / count
