"""From each sentence's candidates to the translations of a whole request."""

import heapq
from collections.abc import Sequence
from itertools import accumulate

import regex

from data.masking.placeholders import OBJECT, Span
from inference.request import Translation
from inference.text.candidates import Candidate
from inference.text.preparation import Prepared
from inference.text.traced import Traced

NO_BLANK_AFTER = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\u3001-\u303f\uff01-\uff1f]")

Candidates = Sequence[Sequence[Candidate]]  # for each sentence


def best_combinations(candidates: Candidates, n_best: int) -> list[list[Candidate]]:
    """Return the `n_best` ways to take one candidate of each sentence. Their scores add up."""
    if n_best == 1:
        return [[beam[0] for beam in candidates]]
    scores, steps = [0.0], []
    for beam in candidates:
        kept = ((rank, c) for rank in range(len(scores)) for c in beam[: n_best // (rank + 1)])
        options = [(scores[rank] + candidate.score, rank, candidate) for rank, candidate in kept]
        steps.append(heapq.nlargest(n_best, options, key=lambda option: option[0]))
        scores = [score for score, _, _ in steps[-1]]
    combinations = []
    for rank in range(len(scores)):
        chosen = []
        for step in reversed(steps):
            _, rank, candidate = step[rank]
            chosen.append(candidate)
        combinations.append(chosen[::-1])
    return combinations


def drawn_combinations(candidates: Candidates, n_best: int) -> list[list[Candidate]]:
    """Make the nth sample of a text of the nth sample of each sentence, and sort them by score."""
    count = min(n_best, max(map(len, candidates), default=1))
    drawn = [[beam[at % len(beam)] for beam in candidates] for at in range(count)]
    return sorted(drawn, key=lambda chosen: -sum(candidate.score for candidate in chosen))


def join(prepared: Prepared, chosen: Sequence[Candidate]) -> Translation:
    """Put one candidate of each sentence between the frames."""
    objects, parts = prepared.markup.objects, [prepared.frames[0]]
    for number, candidate in enumerate(chosen, 1):
        frame = prepared.frames[number]
        if number < len(chosen) and frame.text in ("", " "):
            is_unspaced = NO_BLANK_AFTER.match(candidate.plain.text[-1:])
            frame = Traced.written("" if is_unspaced else " ")
        parts += [candidate.marked, frame]
    texts = [part.full_text(objects) for part in parts]
    edges = list(accumulate(map(len, texts)))
    targets = zip(edges[::2], edges[1::2], strict=False)
    return Translation(
        "".join(texts),
        sum((candidate.score for candidate in chosen), 0.0),
        protected=protected_spans(prepared, parts) if prepared.request.protected else (),
        sentence_spans=tuple(zip((s.span for s in prepared.sentences), targets, strict=True)),
    )


def protected_spans(prepared: Prepared, parts: Sequence[Traced]) -> tuple[Span, ...]:
    """Return where each of the request's protected spans stands in the joined parts."""
    whole = Traced.join(parts)
    edges = list(accumulate(map(len, whole.expanded(prepared.markup.objects)), initial=0))
    places = {whole.origins[at]: at for at, char in enumerate(whole.text) if char == OBJECT}
    return tuple((edges[places[s]], edges[places[s] + 1]) for s, _ in prepared.request.protected)
