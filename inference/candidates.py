"""From an engine's outputs to each sentence's candidates, and from those to a line's."""

import heapq
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from data.masking.placeholders import mend, unmask
from data.pipeline import TextPipeline
from inference.engines.interface import Output
from inference.sentences import Sentence, join, with_capital

FAULT_PENALTY = 1.0  # off the score, for each placeholder that is lost, repeated or invented


class Candidate(NamedTuple):
    """A sentence's translation, with its placeholders."""

    text: str
    score: float
    output: Output | None = None  # a sentence without words is copied


class Choice(NamedTuple):
    """A line's translation, made of a candidate for each of its sentences."""

    text: str = ""
    score: float = 0.0
    parts: tuple[tuple[Sentence, Candidate], ...] = ()

    def followed_by(self, sentence: Sentence, candidate: Candidate) -> "Choice":
        text = join(self.text, unmask(candidate.text, sentence.restored))
        return Choice(text, self.score + candidate.score, (*self.parts, (sentence, candidate)))


def as_candidates(outputs: Iterable[Output], masked: str, text: TextPipeline) -> list[Candidate]:
    candidates = []
    for output in outputs:
        written = text.tgt_tokenizer.detokenize(output.tokens)
        mended, faults = mend(
            with_capital(written, masked) if text.src_fold_case else written, masked
        )
        candidates.append(Candidate(mended, output.score - FAULT_PENALTY * faults, output))
    return candidates


def by_agreement(candidates: Sequence[Candidate]) -> list[Candidate]:
    """The different ones, each scored by its expected chrF."""
    from inference.search.mbr import expected_chrf

    scores = expected_chrf([candidate.text for candidate in candidates])
    scored = (old._replace(score=new) for old, new in zip(candidates, scores, strict=True))
    return list({candidate.text: candidate for candidate in scored}.values())


def best_choices(parts: Iterable[tuple[Sentence, list[Candidate]]], n_best: int) -> list[Choice]:
    """Best first. The sentences' scores add up."""
    best = [Choice()]
    for sentence, candidates in parts:
        ranked = sorted(candidates, key=lambda candidate: -candidate.score)
        pairs = ((a, b) for i, a in enumerate(best, 1) for b in ranked[: n_best // i])
        chosen = heapq.nlargest(n_best, pairs, key=lambda pair: pair[0].score + pair[1].score)
        best = [choice.followed_by(sentence, candidate) for choice, candidate in chosen]
    return best


def drawn_choices(parts: Iterable[tuple[Sentence, list[Candidate]]], count: int) -> list[Choice]:
    """The nth sample of a line is made of the nth sample of each of its sentences."""
    drawn = [Choice()] * count
    for sentence, samples in parts:
        drawn = [
            choice.followed_by(sentence, samples[at % len(samples)])
            for at, choice in enumerate(drawn)
        ]
    return sorted(drawn, key=lambda choice: -choice.score)
