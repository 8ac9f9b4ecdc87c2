"""Putting marks back into a translation, around the words that are aligned with theirs."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from data.masking.placeholders import OBJECT, Span
from inference.engines.interface import AnyEngine
from inference.text.candidates import Beams, needs_alignment
from inference.text.traced import Traced
from inference.text.word_alignment import Aligner, Matrix

THRESHOLD = 0.5  # the share of a word's weight that must lie between two marks

# An offset in the translation, and an order among the marks there: first by CLOSING or OPENING,
# and then by rank, so that inner pairs close first and open last.
Place = tuple[int, int, float]
CLOSING, OPENING, ACCELERATOR = range(3)


@dataclass(eq=False)
class MarkPair:
    """Two marks, by their origins. One that lies outside the sentence is None."""

    opening: int | None
    closing: int | None
    words: range  # the source's words between them
    parent: MarkPair | None
    depth: int

    @property
    def is_empty(self) -> bool:
        return not self.words and self.opening is not None and self.closing is not None


def aligned(candidates: Beams, finds_doubt: bool, engine: AnyEngine) -> Beams:
    """Insert the marks into the candidates, whose words stay as they are, and find lost words."""
    result = [list(beam) for beam in candidates]
    aligners = dict[tuple[int, int], Aligner]()
    for row, beam in enumerate(candidates):
        wanted = (rank for rank in range(len(beam)) if needs_alignment(beam[rank], finds_doubt))
        aligners |= {(row, rank): Aligner(beam[rank]) for rank in wanted}
    pairs = [aligner.occluded_pairs() for aligner in aligners.values()]
    scored = iter(engine.log_probabilities([pair for trials in pairs for pair in trials]))
    for ((row, rank), aligner), trials in zip(aligners.items(), pairs, strict=True):
        occluded, candidate = [next(scored) for _ in trials], result[row][rank]
        if candidate.sentence.marks:
            candidate = candidate._replace(marked=insert_marks(aligner, aligner.weights(occluded)))
        result[row][rank] = candidate._replace(left_out=aligner.left_out(occluded))
    return result


def insert_marks(aligner: Aligner, weights: Matrix) -> Traced:
    sentence, places = aligner.sentence, place_pairs(aligner, weights)
    for origin in sentence.markup.accelerators.intersection(sentence.marks):
        places[origin] = accelerator_place(origin, aligner, weights), ACCELERATOR, 0
    in_order = sorted((place, origin) for origin, place in places.items())
    return aligner.target.replaced((at, at, Traced(OBJECT, [o])) for (at, _, _), o in in_order)


def accelerator_place(origin: int, aligner: Aligner, weights: Matrix) -> int:
    """Return the start of a word with the same key, or else of the best aligned word."""
    at = bisect_left(aligner.source.origins, origin)
    key, text = aligner.source.text[at].casefold(), aligner.target.text
    column = bisect_right([start for start, _ in aligner.source_words], at) - 1
    options = [
        (text[start].isalpha(), text[start].casefold() == key, weights[row, column], start)
        for row, (start, _) in enumerate(aligner.words)
    ]
    return max(options)[-1] if options else 0


def nested_pairs(aligner: Aligner) -> list[MarkPair]:
    """Return the sentence's pairs in the order in which they choose their words.

    Outer ones come first, and of equals those that are tied to the sentence's start or end.
    """
    sentence, origins = aligner.sentence, aligner.source.origins
    partners, (start, end) = sentence.markup.partners, sentence.span
    firsts = [origins[first] for first, _ in aligner.source_words]
    lasts = [origins[last - 1] for _, last in aligner.source_words]
    openings = {min(mark, partners[mark]) for mark in sentence.marks if mark in partners}
    pairs: list[MarkPair] = []
    stack: list[tuple[int, MarkPair]] = []
    for opening in sorted(openings):
        closing = partners[opening]
        while stack and stack[-1][0] < opening:
            stack.pop()
        edges = opening if opening >= start else None, closing if closing < end else None
        words = range(bisect_left(lasts, opening), bisect_right(firsts, closing))
        pairs.append(MarkPair(*edges, words, stack[-1][1] if stack else None, len(stack)))
        stack.append((closing, pairs[-1]))
    return sorted(
        pairs, key=lambda p: (p.depth, p.is_empty, p.opening is not None, p.closing is not None)
    )


def place_pairs(aligner: Aligner, weights: Matrix) -> dict[int, Place]:
    """Give each pair the best run of its parent's words, so that the pairs nest as they did."""
    words, places = aligner.words, dict[int | None, Place]()
    owners: list[MarkPair | None] = [None] * len(words)  # the innermost pair around each word
    rooms: dict[MarkPair | None, Place] = {None: (0, OPENING, -0.5)}  # in each, for empty pairs
    for pair in nested_pairs(aligner):
        first, depth = pair.words.start, pair.depth
        gains = weights[:, first : max(pair.words.stop, first + 1)].sum(1) - THRESHOLD
        free = [float(g) if o is pair.parent else None for g, o in zip(gains, owners, strict=True)]
        run = best_run(free, from_start=pair.opening is None, to_end=pair.closing is None)
        if run and not pair.is_empty:
            start, end = words[run[0]][0], words[run[1] - 1][1]
            owners[slice(*run)] = [pair] * (run[1] - run[0])
            places[pair.opening] = start, OPENING, depth
            places[pair.closing] = end, CLOSING, -depth
            rooms[pair] = start, OPENING, depth + 0.5
            if pair.opening is None:
                rooms[pair.parent] = end, CLOSING, 0.5 - depth
            continue
        if run:  # an empty pair stands before the same word as in the source
            rooms[pair] = words[run[0]][0], OPENING, depth - 0.5
        elif pair.closing is None:
            rooms[pair] = len(aligner.target.text), OPENING, math.inf
        else:
            rooms[pair] = rooms[pair.parent]
        places[pair.opening] = places[pair.closing] = rooms[pair]
    return {origin: place for origin, place in places.items() if origin is not None}


def best_run(gains: Sequence[float | None], from_start: bool, to_end: bool) -> Span | None:
    """Return the run of words with the greatest total gain (Kadane). None is a word in use."""
    best: tuple[float, Span] | None = None
    total, start = 0.0, 0
    for at, gain in enumerate(gains):
        if gain is None:
            if from_start:
                break
            total, start = 0.0, at + 1
            continue
        if total < 0 and not from_start:
            total, start = 0.0, at
        total += gain
        if (not to_end or at == len(gains) - 1) and (best is None or total > best[0]):
            best = total, (start, at + 1)
    return best[1] if best else None
